package dis

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/bits"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Assembly is the [Style] of spirv-dis --raw-id, which spirv-as reads.
func Assembly(w io.Writer, m *spirv.Module, clean func(string) string) error {
	l := listing{bufio.NewWriter(w), m, clean}
	l.printf("; SPIR-V\n; Version: %d.%d\n", m.Version>>16, m.Version>>8&0xff)
	l.printf("; Generator: %d; %d\n; Bound: %d\n; Schema: 0\n", m.Generator>>16, m.Generator&0xffff, m.Bound)
	for i := range m.Instructions {
		in, result := &m.Instructions[i], ""
		if in.Result != 0 {
			result = fmt.Sprintf("%%%d = ", in.Result)
		}
		l.printf("%15s%v", result, in.Op)
		if in.Type != 0 {
			l.printf(" %%%d", in.Type)
		}
		for _, o := range m.Operands(in) {
			l.printf(" %s", l.assemblyOperand(in, o))
		}
		l.printf("\n")
	}
	return l.Flush()
}

func (l listing) assemblyOperand(in *spirv.Instruction, o spirv.Operand) string {
	word := o.Words[0]
	switch o.Kind {
	case spirv.KindLiteralString:
		s, _ := spirv.String(o.Words)
		return `"` + l.clean(strings.ReplaceAll(strings.ReplaceAll(s, `\`, `\\`), `"`, `\"`)) + `"`
	case spirv.KindLiteralContextDependentNumber:
		return number(join(o.Words), l.module.Def(o.Type))
	case spirv.KindLiteralFloat:
		return float(uint64(word), soft.F32)
	case spirv.KindLiteralSpecConstantOpInteger:
		return shortName(spirv.Op(word))
	case spirv.KindLiteralExtInstInteger:
		if name := l.extendedName(in); name != "" {
			return name
		}
	}
	switch o.Kind.Category() {
	case spirv.CategoryID:
		return fmt.Sprintf("%%%d", word)
	case spirv.CategoryLiteral:
		return fmt.Sprint(word)
	}
	return o.Kind.Name(word)
}

func number(code uint64, typ *spirv.Instruction) string {
	if typ.Op == spirv.OpTypeInt && typ.Args[1] != 0 {
		unused := 64 - typ.Args[0]
		return fmt.Sprint(int64(code<<unused) >> unused)
	}
	if f, ok := spirv.FloatFormat(typ); ok && typ.Op == spirv.OpTypeFloat {
		return float(code, f)
	}
	return fmt.Sprint(code)
}

// float gives decimal only for zeros and normal values of 32 or 64 bits.
func float(code uint64, f soft.Format) string {
	switch x := f.Decode(code); {
	case f == soft.F32 && isPlain(x, 0x1p-126):
		return fmt.Sprintf("%.9g", x)
	case f == soft.F64 && isPlain(x, 0x1p-1022):
		return fmt.Sprintf("%.17g", x)
	}
	return hexFloat(code, f)
}

func isPlain(x, minNormal float64) bool {
	return x == 0 || math.Abs(x) >= minNormal && !math.IsInf(x, 0)
}

// hexFloat spells Inf and NaN as the numbers that their fields would otherwise make.
func hexFloat(code uint64, f soft.Format) string {
	layout, sign := f.Layout(), ""
	if code&f.SignBit() != 0 {
		sign = "-"
		if layout.TwosComplement {
			code = -code
		}
	}
	exponentBits := layout.ExponentBits
	if layout.TwosComplement {
		exponentBits++ // for the most negative code
	}
	exponent := int(code >> layout.FractionBits & (1<<exponentBits - 1))
	significand := code & (1<<layout.FractionBits - 1)
	if exponent > 0 || layout.NoZero {
		significand |= 1 << layout.FractionBits
	} else {
		exponent = 1
	}
	if significand == 0 {
		return sign + "0x0p+0"
	}
	length := bits.Len64(significand)
	digits := strings.TrimRight(fmt.Sprintf(".%016x", significand<<(65-length)), "0")
	return fmt.Sprintf("%s0x1%sp%+d", sign, strings.TrimSuffix(digits, "."), exponent-layout.Bias-layout.FractionBits+length-1)
}
