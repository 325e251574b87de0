package layout

import "strings"

// This file has what gives away the layouts that are not read, so that each is refused by its name.

var foreignMethods = map[string]string{"awq": "AWQ", "gptq": "GPTQ", "bitsandbytes": "bitsandbytes"}

var foreignNames = naming{
	afterTensor: []string{
		".scale", "_g_idx", ".absmax", ".quant_map", ".nested_absmax", ".nested_quant_map",
		".quant_state.bitsandbytes__nf4", ".quant_state.bitsandbytes__fp4",
	},
	afterLayer: []string{"scales", "biases", "qzeros", "g_idx", "SCB", "weight_format"},
}

// signatures are the endings of telltale parts. The first to fit names the layout.
var signatures = []struct{ ending, what string }{
	{".g_idx", "GPTQ"}, {"qzeros", "AWQ or GPTQ"}, {"absmax", "bitsandbytes"}, {"SCB", "bitsandbytes"},
	{"_g_idx", "reordered columns (GPTQ)"},
}

// foreign names the layout of c if its config or its parts show it to be one that is not read.
func (r *recognizer) foreign(c *candidate) string {
	if r.unsupported != "" {
		return r.unsupported
	}
	for _, s := range signatures {
		if c.has(s.ending) && (s.ending != "pre_quant_scale" || !c.isPacked() || !r.isComfyLayer(c)) {
			return s.what
		}
	}
	switch {
	case c.IsFloat():
	case strings.HasSuffix(c.Name, "qweight"):
		return "AWQ or GPTQ"
	case c.DType == "u32" && c.has("scales"):
		return "MLX's packed codes"
	case c.DType == "i32" && c.name != c.Name:
		return "the packed integers of compressed-tensors (W4A16 or W8A16)"
	case c.DType == "i8" && r.declared != deepSeekName:
		return "8-bit integers"
	}
	return ""
}
