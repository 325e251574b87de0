package layout

// This file has what gives away the layouts that are not read, so that each is refused by its name.

var foreignNames = naming{afterTensor: []string{".scale"}}

// signatures are the endings of telltale parts. The first to fit names the layout.
var signatures = []struct{ ending, what string }{
	{".g_idx", "GPTQ"}, {"qzeros", "AWQ or GPTQ"}, {"_g_idx", "reordered columns (GPTQ)"},
}

// foreign names the layout of c if its config or its parts show it to be one that is not read.
func (r *recognizer) foreign(c *candidate) string {
	if r.unsupported != "" {
		return r.unsupported
	}
	for _, s := range signatures {
		if c.has(s.ending) && (c.IsFloat() || c.isPacked()) {
			return s.what
		}
	}
	return ""
}
