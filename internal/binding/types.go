package binding

import (
	"fmt"
	"strings"
	"sync"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// byteEach follows the name of FP4 or FP6 whose codes take a byte each, as in ml_dtypes, and are not packed.
const byteEach = ":byte"

var (
	f16  = narrow.FormatOf[narrow.F16]()
	bf16 = narrow.FormatOf[narrow.BF16]()
	f32  = narrow.FormatOf[float32]()
	f64  = narrow.FormatOf[float64]()
)

// elementTypes has the types by their full names, so that a short call does not spend its time among the aliases.
var elementTypes = sync.OnceValue(func() map[string]element.Type {
	types := map[string]element.Type{"bool": element.Integer(8, false)}
	for width := 8; width <= 64; width *= 2 {
		for _, t := range []element.Type{element.Integer(width, true), element.Integer(width, false)} {
			types[t.String()] = t
		}
	}
	for _, f := range narrow.Formats() {
		if types[f.String()] = element.Packed(f); f.StorageWidth() < 8 {
			types[f.String()+byteEach] = element.Unpacked(f, 8)
		}
	}
	return types
})

// parseType accepts a format, perhaps followed by byteEach, or an integer such as "u8".
func parseType(name string) (element.Type, error) {
	if t, ok := elementTypes()[name]; ok {
		return t, nil
	}
	name, isUnpacked := strings.CutSuffix(name, byteEach)
	f, err := narrow.ParseFormat(name)
	switch {
	case err != nil:
		return element.Type{}, err
	case isUnpacked && f.StorageWidth() < 8:
		return element.Unpacked(f, 8), nil
	}
	return element.Packed(f), nil
}

// A run is elements in a row, with just the bytes that they take.
type run struct {
	element.Type
	bytes []byte
	n     int
}

// maxElements leaves room to count the bits of any run.
const maxElements = int(^uint(0)>>1) / 64

// runOf checks that a buffer has room for n elements. What names it in an error.
func runOf(what, typeName string, buffer []byte, n int) (run, error) {
	t, err := parseType(typeName)
	switch {
	case err != nil:
		return run{}, fmt.Errorf("%s: %w", what, err)
	case n < 0 || n > maxElements:
		return run{}, fmt.Errorf("%s cannot have %d elements", what, uint(n))
	case len(buffer) < t.Size(n):
		return run{}, fmt.Errorf("%s has %d bytes, but %d elements of %v take %d", what, len(buffer), n, t, t.Size(n))
	}
	return run{t, buffer[:t.Size(n)], n}, nil
}

func newRun(f narrow.Format, n int) run {
	return run{element.Packed(f), narrow.NewArray(f, n).Bytes(), n}
}

// part returns up to n elements from the given one, which must start a byte.
func (r run) part(start, n int) run {
	n = min(n, r.n-start)
	return run{r.Type, r.bytes[r.Size(start):][:r.Size(n)], n}
}

func (r run) operand() simd.Operand {
	return simd.Operand{Format: soft.Format(r.Format()), Bytes: r.bytes, Packed: r.StorageWidth() < 8}
}

// as returns the values in a format that must hold them: r itself if it is stored so, and otherwise a copy.
func (r run) as(f narrow.Format) run {
	if r.Type == element.Packed(f) && r.isAligned() {
		return r
	}
	other := newRun(f, r.n)
	transcode(other, r, soft.Mode{})
	return other
}

// packed returns the elements as files hold them: r itself, unless its codes take a byte each.
func (r run) packed() run {
	if !r.IsFloat() || r.Type == element.Packed(r.Format()) {
		return r
	}
	return r.as(r.Format())
}

func (r run) checkFloat() error {
	if !r.IsFloat() {
		return fmt.Errorf("the destination is %v; want a floating-point format", r.Type)
	}
	return nil
}
