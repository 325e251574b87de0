package simd

// Corrections returns how many results the tier's kernel for a table must put right, or -1 if it has no kernel.
func (t Tier) Corrections(table *Table) int {
	if c := t.correctionsFor(table); c != nil {
		return c.count
	}
	return -1
}
