package narrow_test

import (
	"encoding"
	"math"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/narrowfloat/narrow"
)

type scalar interface {
	narrow.Small
	encoding.TextMarshaler
	Float32() float32
	Float64() float64
	IsNaN() bool
	IsInf() bool
	Signbit() bool
	String() string
}

func checkScalar[T scalar](t *testing.T, name string) {
	f, size := format(name), unsafe.Sizeof(*new(T))
	if narrow.FormatOf[T]() != f || int(size) != (f.Width()+7)/8 {
		t.Fatalf("%s: the type has format %v and %d bytes", name, narrow.FormatOf[T](), size)
	}
	for stored := range 1 << (8 * size) {
		x, want := narrow.Cast[T]([]uint16{uint16(stored)})[0], f.Decode(uint64(stored))
		code := uint64(stored) % (1 << f.Width())
		if math.Float64bits(x.Float64()) != math.Float64bits(want) || math.Float64bits(narrow.Float64(x)) != math.Float64bits(want) ||
			math.Float32bits(x.Float32()) != math.Float32bits(float32(want)) ||
			x.IsNaN() != math.IsNaN(want) || x.IsInf() != math.IsInf(want, 0) || x.Signbit() != math.Signbit(want) ||
			narrow.Bits(x) != code || narrow.Inspect(x) != f.Inspect(code) ||
			x.String() != strconv.FormatFloat(want, 'g', -1, 32) {
			t.Fatalf("%#v: its methods disagree with the value %g", x, want)
		}
		var back T
		err := any(&back).(encoding.TextUnmarshaler).UnmarshalText(must(x.MarshalText()))
		if clean := narrow.FromBits[T](uint64(stored)); err != nil || !x.IsNaN() && (back != clean || narrow.From[T](want) != clean) {
			t.Fatalf("%#v comes back as %#v, %v", x, back, err)
		}
	}
}

func TestScalars(t *testing.T) {
	for name, check := range map[string]func(*testing.T, string){
		"F16": checkScalar[narrow.F16], "BF16": checkScalar[narrow.BF16], "E8M0": checkScalar[narrow.E8M0],
		"E4M3FN": checkScalar[narrow.E4M3FN], "E4M3FNUZ": checkScalar[narrow.E4M3FNUZ],
		"E5M2": checkScalar[narrow.E5M2], "E5M2FNUZ": checkScalar[narrow.E5M2FNUZ],
		"E2M3": checkScalar[narrow.E2M3], "E3M2": checkScalar[narrow.E3M2], "E2M1": checkScalar[narrow.E2M1],
	} {
		check(t, strings.ToLower(name))
	}
}
