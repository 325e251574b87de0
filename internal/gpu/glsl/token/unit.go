package token

import "sort"

// A Unit is a preprocessed source.
type Unit struct {
	Tokens     List // the last is EOF
	End        Pos
	ES         bool
	Version    int
	Pragmas    map[string]bool     // by first word
	Extensions map[string][]Switch // each in the order of the source
	Requested  []string            // the extensions that the source turns on by name
}

// A Switch turns an extension on or off, from a token onward.
type Switch struct {
	Order int32
	On    bool
}

// Enabled reports whether any of the extensions is on at a place.
func (u *Unit) Enabled(at Pos, extensions ...string) bool {
	for _, name := range extensions {
		switches := u.Extensions[name]
		if n := sort.Search(len(switches), func(i int) bool { return switches[i].Order > at.Order }); n > 0 && switches[n-1].On {
			return true
		}
	}
	return false
}
