package ir

// Debug says which instructions a program has for watching it. With none, it has no such cost.
type Debug struct {
	Print  bool // debugPrintfEXT has its effect
	Trace  bool
	Check  bool // what Vulkan leaves undefined is marked by a Doubt
	Robust bool // so reading past an image or a variable is defined
	Traps  Traps
}

// Traps is a set of the ways in which a float operation can go wrong.
type Traps uint8

// The traps.
const (
	MakesNaN Traps = 1 << iota
	MakesInf
	Overflows
)

// A Probe is the Detail of an instruction that watches a shader.
type Probe struct {
	Traced bool // a Note or a Print is only for the invocation that is being traced

	// Text gives the line of a Print from what was noted, or the complaint of a Doubt from its C and D.
	Text func(values []uint64) string

	// An Alarm calls Judge where A&Magnitude is at least Largest. That returns the trap that springs, if any.
	Magnitude, Largest uint64
	Judge              func(result uint64, operands [3]uint64) (Traps, string)
}
