package vec

// ForgetTables makes the next call of each function its first.
func ForgetTables() { tables.Clear() }
