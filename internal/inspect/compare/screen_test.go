package compare

import (
	"math"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/element"
)

func TestScreenAgreesWithDecoding(t *testing.T) {
	const length = 37 // past one step of the loop, in every width
	for _, f := range narrow.Formats() {
		typ := element.Packed(f)
		s, codes := newScreen(typ), typ.Edges()
		for code := range uint64(1) << min(f.Width(), 16) {
			codes = append(codes, code<<max(f.Width()-16, 0))
		}
		for i, code := range codes {
			data := make([]byte, typ.Size(length))
			typ.Store(data, i%length, code)
			x := f.Decode(code)
			if want := !math.IsNaN(x) && !math.IsInf(x, 0) && !s.blind; s.allFinite(data) != want {
				t.Fatalf("%v: allFinite of %#x, which is %g, is %t", f, code, x, !want)
			}
		}
		if s.blind && f.Signed() {
			t.Errorf("%v is always decoded", f)
		}
	}
}
