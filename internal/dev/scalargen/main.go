// Scalargen writes the root package's scalar types from the table of formats.
package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"go/format"
	"log"
	"os"
	"strings"
	"text/template"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

var (
	//go:embed types.tmpl
	typesTemplate string
	//go:embed tables.tmpl
	tablesTemplate string
)

type scalar struct {
	soft.Format
	About string
}

var scalars = []scalar{
	{soft.F16, "IEEE 754's half precision"},
	{soft.BF16, "bfloat16, the top half of a float32"},
	{soft.E4M3FN, "the OCP FP8 format that has NaN but no Inf"},
	{soft.E5M2, "the OCP FP8 format that is the top half of an F16"},
	{soft.E4M3FNUZ, "an FP8 format with one NaN, no Inf and no -0"},
	{soft.E5M2FNUZ, "an FP8 format with one NaN, no Inf and no -0"},
	{soft.E8M0, "the scale of an MX block, a power of two or NaN"},
	{soft.E2M3, "an OCP FP6 format, with no Inf and no NaN"},
	{soft.E3M2, "an OCP FP6 format, with no Inf and no NaN"},
	{soft.E2M1, "the OCP FP4 format, with no Inf and no NaN"},
}

// Type is the name of the Go type.
func (s scalar) Type() string { return strings.ToUpper(s.String()) }

// Mask has a one for each bit of a code.
func (s scalar) Mask() string { return fmt.Sprintf("%#x", 1<<s.Width()-1) }

// NaNTest is a Go expression that is true if x is NaN.
func (s scalar) NaNTest() string {
	switch {
	case !s.HasNaN():
		return "false"
	case s.Layout().NaN == soft.NaNNegativeZero:
		return fmt.Sprintf("x.Bits == %#x", s.SignBit())
	case s.HasInf():
		return fmt.Sprintf("x.Bits&^%#x > %#x", s.SignBit(), s.MaxCode()+1)
	case s.SignBit() == 0:
		return fmt.Sprintf("x.Bits > %#x", s.MaxCode())
	}
	return fmt.Sprintf("x.Bits&^%#x > %#x", s.SignBit(), s.MaxCode())
}

// InfTest is a Go expression that is true if x is an infinity.
func (s scalar) InfTest() string {
	if !s.HasInf() {
		return "false"
	}
	return fmt.Sprintf("x.Bits&^%#x == %#x", s.SignBit(), s.MaxCode()+1)
}

// SignTest is a Go expression that is true if x is negative.
func (s scalar) SignTest() string {
	switch {
	case s.SignBit() == 0:
		return "false"
	case s.Layout().NaN == soft.NaNNegativeZero:
		return fmt.Sprintf("x.Bits > %#x", s.SignBit())
	}
	return fmt.Sprintf("x.Bits&%#x != 0", s.SignBit())
}

// Values lists the float32 bits of every code, eight to a line.
func (s scalar) Values() string {
	var b strings.Builder
	for code := range uint64(1) << s.Width() {
		if code%8 == 0 {
			b.WriteByte('\n')
		}
		wide, _ := soft.F32.Convert(code, s.Format, soft.Mode{})
		fmt.Fprintf(&b, "0x%08x, ", wide)
	}
	return b.String()
}

func write(path, text string) error {
	var b bytes.Buffer
	if err := template.Must(template.New(path).Parse(text)).Execute(&b, scalars); err != nil {
		return err
	}
	source, err := format.Source(b.Bytes())
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.WriteFile(path, source, 0o644)
}

func main() {
	for path, text := range map[string]string{"types_gen.go": typesTemplate, "tables_gen.go": tablesTemplate} {
		if err := write(path, text); err != nil {
			log.Fatal(err)
		}
	}
}
