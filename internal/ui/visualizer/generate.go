package visualizer

import (
	"embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/lazy"
)

//go:embed natvis.tmpl scripts/*.py scripts/*.star
var sources embed.FS

// Debuggers are the names that [Generate] accepts.
var Debuggers = []string{"natvis", "gdb", "lldb", "delve"}

// Generate returns the visualizer for a debugger. A type of the user's own replaces a built-in one of its name.
func Generate(debugger string, own []Type) (string, error) {
	builtin := slices.Concat(nativeTypes(), typedefs(), goTypes())
	var write func([]Type) (string, error)
	switch strings.ToLower(debugger) {
	case "natvis":
		write, builtin = natvis, nativeTypes()
	case "gdb":
		write = python("scripts/gdb_printers.py")
	case "lldb":
		write = python("scripts/lldb_formatters.py")
	case "delve":
		write, builtin = starlark, goTypes()
	default:
		return "", fmt.Errorf("unknown debugger %.40q; want one of %s", debugger, strings.Join(Debuggers, ", "))
	}
	types, err := withOwn(builtin, own)
	if err != nil {
		return "", err
	}
	return write(types)
}

var (
	// A script is one file, so the line that would import the decoder gives way to its text.
	decoderImport = lazy.Regexp(`(?m)^(from codes import |load\("codes.py").*\n`)
	// Starlark is Python without type hints, as far as the decoder goes.
	hintedLine = lazy.Regexp(`(?m)^(def |\w+: ).*`)
	hint       = lazy.Regexp(`: \w+(\[[^:=]*\])?| -> [^:]+`)
)

func python(path string) func([]Type) (string, error) {
	return func(types []Type) (string, error) {
		return script(path, types, func(decoder string) string { return decoder })
	}
}

func starlark(types []Type) (string, error) {
	return script("scripts/delve.star", types, func(decoder string) string {
		return hintedLine().ReplaceAllStringFunc(decoder, func(line string) string { return hint().ReplaceAllString(line, "") }) +
			"\n\nARRAY = " + quote(goName[narrow.Array]()) + "\n"
	})
}

func script(path string, types []Type, translate func(string) string) (string, error) {
	text, err := sources.ReadFile(path)
	if err != nil {
		return "", err
	}
	decoder, err := sources.ReadFile("scripts/codes.py")
	if err != nil {
		return "", err
	}
	return decoderImport().ReplaceAllLiteralString(string(text), translate(string(decoder))) + tables(types), nil
}

// tables returns the statements that fill the decoder's tables.
func tables(types []Type) string {
	var b strings.Builder
	b.WriteString("\n\n")
	bit := map[bool]int{true: 1}
	for _, f := range narrow.Formats() {
		if d := describe(f); d.Width <= widestFormat {
			fmt.Fprintf(&b, "FORMATS[%s] = dict(width=%d, storage=%d, padding=%d, fraction_bits=%d, exponent_bits=%d, bias=%d,\n"+
				"    sign=%#x, max_finite=%#x, inf=%#x, nan_is_negative_zero=%d, min_normal=%#x, min_exponent=%d, fixed=%d)\n",
				quote(d.Name), d.Width, d.StorageWidth, d.Padding, d.FractionBits, d.ExponentBits, d.Bias,
				d.SignBit, d.MaxFinite, d.Inf, bit[d.NaNIsNegativeZero], d.MinNormal, d.MinExponent, bit[d.TwosComplement])
		}
	}
	b.WriteString("\n")
	entry := func(table, name string, t Type) {
		shifts := strings.ReplaceAll(fmt.Sprint(t.shifts()), " ", ", ")
		fmt.Fprintf(&b, "%s[%s] = (%s, %s, %d, %s)\n", table, quote(name), quote(t.Format.String()), shifts, t.size(), quote(t.Field))
	}
	for _, t := range types {
		entry("TYPES", t.Name, t)
	}
	for _, t := range rawTypes() {
		entry("RAW", "raw "+t.Name, t)
	}
	return b.String()
}

// quote returns a literal for printable text that Python and Starlark both read, whatever the file's encoding.
func quote(text string) string { return strconv.QuoteToASCII(text) }
