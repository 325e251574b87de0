package lower

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// maxLineBytes is where a printed line is cut.
const maxLineBytes = 4096

// A line is text with values in it.
type line []piece

// A piece is some text, or else a register and how to show it.
type piece struct {
	text string
	reg  ir.Reg
	show func(code uint64) string
}

// plus returns a new line, and leaves this one as it was.
func (s line) plus(more ...piece) line { return append(s[:len(s):len(s)], more...) }

func words(text string) piece { return piece{text: text} }

// print adds the instructions that log a line.
func (l *lowerer) print(s line, traced bool) {
	l.spend(len(s))
	detail := &ir.Detail{Probe: ir.Probe{Traced: traced, Text: func(values []uint64) string {
		var b strings.Builder
		for _, p := range s {
			if b.WriteString(p.text); p.show != nil {
				b.WriteString(p.show(values[0]))
				values = values[1:]
			}
			if b.Len() > maxLineBytes {
				return strings.ToValidUTF8(b.String()[:maxLineBytes], "") + "…"
			}
		}
		return b.String()
	}}}
	for _, p := range s {
		if p.show != nil {
			l.Do(ir.Instr{Op: ir.Note, A: p.reg, Detail: detail})
		}
	}
	l.Do(ir.Instr{Op: ir.Print, Detail: detail})
}

// A conversion is C's, and may have vN for a vector. Its groups are the flags and width, the precision and the letter.
var conversionSyntax = lazy.Regexp(`%%|%([-+ #0]*\d{0,3})(\.\d{0,3})?(?:hh?|ll?)?(?:v\d+)?(?:hh?|ll?)?(ul\b|[cdiuoxXpsaAeEfFgG])`)

// printf lowers an instruction of NonSemantic.DebugPrintf. A conversion with no argument is printed as it stands.
func (l *lowerer) printf() {
	if l.Prints = true; !l.Debug.Print {
		return
	}
	def := l.module.Def(l.id(2))
	l.need(def != nil && def.Op == spirv.OpString, "the format of a printf must be an OpString")
	l.spend(len(def.Args))
	format, _ := spirv.String(def.Args)
	format = strings.TrimSuffix(format, "\n")
	var s line
	next, done := 3, 0
	for _, at := range conversionSyntax().FindAllStringIndex(format, -1) {
		s, done = append(s, words(format[done:at[0]])), at[1]
		switch match := conversionSyntax().FindStringSubmatch(format[at[0]:at[1]]); {
		case match[0] == "%%":
			s = append(s, words("%"))
		case next >= len(l.in.Args):
			s = append(s, words(match[0]))
		default:
			v := l.arg(next)
			next++
			t := v.t.scalar()
			l.need(t.isScalar(), "%v cannot be printed", v.t)
			for i, r := range v.regs {
				s = append(s, piece{ifElse(i > 0, ", ", ""), r, func(code uint64) string { return t.printed(code, match[1], match[2], match[3][0]) }})
			}
		}
	}
	l.print(append(s, words(format[done:])), false)
}

// printed applies a conversion to a scalar of any type. %x shows the bits of a float, and %d or %s its value.
func (t *typ) printed(code uint64, flags, precision string, letter byte) string {
	if t.kind == boolean {
		code &= 1
	}
	asText := func(text string) string { return fmt.Sprintf("%"+strings.TrimLeft(flags, "0")+"s", text) }
	switch {
	case letter == 'p':
		return asText(fmt.Sprintf("%#x", code))
	case letter == 'o' || letter == 'x' || letter == 'X':
		return fmt.Sprintf("%"+flags+precision+string(letter), code)
	case letter == 'c' && t.kind == integer:
		return asText(string(rune(byte(code))))
	case letter == 'c' || letter == 's' || t.kind == float && strings.IndexByte("diu", letter) >= 0:
		return asText(t.text(code))
	case letter == 'u':
		return fmt.Sprintf("%"+flags+precision+"d", code)
	case letter == 'd' || letter == 'i':
		return fmt.Sprintf("%"+flags+precision+"d", ifElse(t.signed || t.width >= 32, t.signExtended(code), int64(code)))
	}
	x := ifElse(t.signed, float64(t.signExtended(code)), float64(code))
	if t.kind == float {
		x = decode(t.format, code)
	}
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return asText(strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(x, 'g', -1, 64)), "+"))
	case letter == 'a' || letter == 'A': // C's exponent has no leading zero
		return asText(strings.NewReplacer("p+0", "p+", "p-0", "p-", "P+0", "P+", "P-0", "P-").Replace(fmt.Sprintf("%"+precision+string(letter+'x'-'a'), x)))
	case precision == "":
		precision = ".6"
	}
	return fmt.Sprintf("%"+flags+precision+string(letter), x)
}
