package soft

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The built-in formats. Aliases are the spellings of torch, ml_dtypes,
// safetensors, ONNX, GLSL and MLIR, in lower case.
var (
	F16  = define(ieee("f16", 5, 10), "fp16", "half", "float16", "float16_t")
	BF16 = define(ieee("bf16", 8, 7), "bfloat16", "bfloat16_t")
	TF32 = define(ieee("tf32", 8, 10))

	E4M3FN = define(finite("e4m3fn", 4, 3, 7, NaNAllOnes),
		"e4m3", "float8_e4m3fn", "f8_e4m3", "float8e4m3fn", "floate4m3_t", "f8e4m3fn")
	E4M3FNUZ = define(finite("e4m3fnuz", 4, 3, 8, NaNNegativeZero),
		"float8_e4m3fnuz", "f8_e4m3fnuz", "float8e4m3fnuz", "f8e4m3fnuz")
	E4M3B11FNUZ = define(finite("e4m3b11fnuz", 4, 3, 11, NaNNegativeZero),
		"float8_e4m3b11fnuz", "f8e4m3b11fnuz")
	E4M3IEEE = define(ieee("e4m3ieee", 4, 3), "float8_e4m3", "f8e4m3")
	E3M4     = define(ieee("e3m4", 3, 4), "float8_e3m4", "f8e3m4")
	E5M2     = define(ieee("e5m2", 5, 2), "float8_e5m2", "f8_e5m2", "float8e5m2", "floate5m2_t", "f8e5m2")
	E5M2FNUZ = define(finite("e5m2fnuz", 5, 2, 16, NaNNegativeZero),
		"float8_e5m2fnuz", "f8_e5m2fnuz", "float8e5m2fnuz", "f8e5m2fnuz")

	E8M0 = define(Layout{Name: "e8m0", ExponentBits: 8, Bias: 127, Unsigned: true, NaN: NaNAllOnes, NoInf: true, NoZero: true},
		"ue8m0", "e8m0fnu", "float8_e8m0fnu", "f8_e8m0", "float8e8m0", "floatue8m0_t", "f8e8m0fnu")

	E2M3 = define(finite("e2m3", 2, 3, 1, NaNNone), "float6_e2m3fn", "f6_e2m3", "floate2m3_t", "f6e2m3fn")
	E3M2 = define(finite("e3m2", 3, 2, 3, NaNNone), "float6_e3m2fn", "f6_e3m2", "floate3m2_t", "f6e3m2fn")
	E2M1 = define(finite("e2m1", 2, 1, 1, NaNNone),
		"f4", "float4_e2m1fn", "float4_e2m1fn_x2", "float4e2m1", "floate2m1_t", "f4e2m1fn")

	// With one exponent bit the steps are even, so these magnitudes are int8/64.
	MXInt8 = define(Layout{Name: "mxint8", ExponentBits: 1, FractionBits: 6, Bias: 1, NaN: NaNNone, NoInf: true, TwosComplement: true},
		"floatmxint8_t")
	UE4M3 = define(Layout{Name: "ue4m3", ExponentBits: 4, FractionBits: 3, Bias: 7, Unsigned: true, NaN: NaNAllOnes, NoInf: true})

	F32 = define(ieee("f32", 8, 23), "fp32", "float", "float32", "float32_t")
	F64 = define(ieee("f64", 11, 52), "fp64", "double", "float64", "float64_t")
)

// Formats lists the built-in formats.
var Formats = []Format{
	F16, BF16, TF32, E4M3FN, E4M3FNUZ, E4M3B11FNUZ, E4M3IEEE, E3M4, E5M2, E5M2FNUZ,
	E8M0, E2M3, E3M2, E2M1, MXInt8, UE4M3, F32, F64,
}

func ieee(name string, exponentBits, fractionBits int) Layout {
	return Layout{Name: name, ExponentBits: exponentBits, FractionBits: fractionBits, Bias: 1<<(exponentBits-1) - 1}
}

func finite(name string, exponentBits, fractionBits, bias int, nan NaNRule) Layout {
	return Layout{Name: name, ExponentBits: exponentBits, FractionBits: fractionBits, Bias: bias, NaN: nan, NoInf: true}
}

// Lookup returns the built-in format with the given name or alias, in any case, or else the one that the name spells out.
func Lookup(name string) (Format, error) {
	if f, ok := builtIn(name); ok {
		return f, nil
	}
	if l, ok := parseLayout(plainName(name)); ok {
		return custom(l)
	}
	return Format{}, fmt.Errorf("unknown format %.40q; %s", name, suggest(plainName(name)))
}

func builtIn(name string) (Format, bool) {
	plain := plainName(name)
	for _, f := range Formats {
		if f.s.Name == plain || slices.Contains(f.s.aliases, plain) {
			return f, true
		}
	}
	return Format{}, false
}

func plainName(name string) string { return strings.TrimPrefix(strings.ToLower(name), "torch.") }

// suggest names the formats most like name, or all of them if none is like it.
func suggest(name string) string {
	family := map[string][]Format{"fp8": {E4M3FN, E5M2}, "fp6": {E2M3, E3M2}, "fp4": {E2M1}}
	near := family[strings.NewReplacer("float", "fp", "f8", "fp8", "f6", "fp6").Replace(name)]
	if near == nil {
		near = slices.DeleteFunc(slices.Clone(Formats), func(f Format) bool { return f.likeness(name) < 0.4 })
		slices.SortStableFunc(near, func(a, b Format) int { return cmp.Compare(b.likeness(name), a.likeness(name)) })
	}
	if len(near) == 0 {
		return "the formats are " + join(Formats, ", ") + ", and any eXmY, such as e8m13"
	}
	return "did you mean " + join(near[:min(len(near), 3)], " or ") + "?"
}

// likeness is the largest share of letter pairs that name has in common with a spelling of f.
func (f Format) likeness(name string) (best float64) {
	for _, spelling := range append([]string{f.s.Name}, f.s.aliases...) {
		shared := 0
		for i := range len(spelling) - 1 {
			if strings.Contains(name, spelling[i:i+2]) {
				shared++
			}
		}
		best = max(best, float64(2*shared)/float64(len(spelling)-1+max(len(name)-1, 1)))
	}
	return best
}

func join(formats []Format, separator string) string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.s.Name
	}
	return strings.Join(names, separator)
}
