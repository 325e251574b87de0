// Package element reads, writes and picks the elements of test data, whose type is a
// floating-point format or an integer and is known only at run time.
package element

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Type says how elements are stored, little-endian with the first in the low bits, and what they mean.
type Type struct {
	format  narrow.Format // the zero Format for an integer
	storage uint8         // bits from one element to the next
	width   uint8         // bits of a code
	shift   uint8         // where the code starts in its storage
	signed  bool
}

// Packed returns the type of the elements of a [narrow.Array].
func Packed(f narrow.Format) Type {
	t := Unpacked(f, f.StorageWidth())
	t.shift = uint8(soft.Format(f).Padding())
	return t
}

// Unpacked returns the type that keeps a code of f in the low bits of a word.
func Unpacked(f narrow.Format, storage int) Type {
	return Type{format: f, storage: uint8(storage), width: uint8(f.Width()), signed: f.Signed()}
}

// Integer returns the integer type of 8, 16, 32 or 64 bits.
func Integer(width int, signed bool) Type {
	return Type{storage: uint8(width), width: uint8(width), signed: signed}
}

// Format returns the format, which is the zero Format for an integer.
func (t Type) Format() narrow.Format { return t.format }

// IsFloat reports whether t has a format.
func (t Type) IsFloat() bool { return t.format != narrow.Format{} }

// Width returns the number of bits in a code.
func (t Type) Width() int { return int(t.width) }

// StorageWidth returns the number of bits from one element to the next.
func (t Type) StorageWidth() int { return int(t.storage) }

// Size returns the number of bytes that n elements take, rounded up.
func (t Type) Size(n int) int { return int((int64(n)*int64(t.storage) + 7) / 8) }

// String returns the format's name, or one such as i8 or u32.
func (t Type) String() string {
	switch {
	case t.IsFloat():
		return t.format.String()
	case t.signed:
		return fmt.Sprint("i", t.width)
	}
	return fmt.Sprint("u", t.width)
}

func (t Type) mask() uint64    { return 1<<t.width - 1 }
func (t Type) signBit() uint64 { return 1 << (t.width - 1) }

// Load returns the code of element i.
func (t Type) Load(data []byte, i int) uint64 {
	return t.word(data, i) >> t.shift & t.mask()
}

func (t Type) word(data []byte, i int) uint64 {
	switch t.storage {
	case 8:
		return uint64(data[i])
	case 16:
		return uint64(binary.LittleEndian.Uint16(data[2*i:]))
	case 32:
		return uint64(binary.LittleEndian.Uint32(data[4*i:]))
	case 64:
		return binary.LittleEndian.Uint64(data[8*i:])
	}
	return soft.Format(t.format).Load(data, i)
}

// Store sets element i to the low bits of code, and the rest of its storage to zero.
func (t Type) Store(data []byte, i int, code uint64) {
	word := code & t.mask() << t.shift
	switch t.storage {
	case 8:
		data[i] = byte(word)
	case 16:
		binary.LittleEndian.PutUint16(data[2*i:], uint16(word))
	case 32:
		binary.LittleEndian.PutUint32(data[4*i:], uint32(word))
	case 64:
		binary.LittleEndian.PutUint64(data[8*i:], word)
	default:
		soft.Format(t.format).Store(data, i, word)
	}
}

// Decode returns the value of a code. Only an integer beyond 2^53 is rounded.
func (t Type) Decode(code uint64) float64 {
	switch {
	case t.IsFloat():
		return t.format.Decode(code)
	case t.signed:
		return float64(t.extend(code))
	}
	return float64(code)
}

// DecodeEach fills values from the first elements of data, one at a time and with no kernel's help.
func (t Type) DecodeEach(values []float64, data []byte) {
	for i := range values {
		values[i] = t.Decode(t.Load(data, i))
	}
}

// Exact returns the value of a finite code.
func (t Type) Exact(code uint64) *big.Float {
	switch {
	case t.IsFloat():
		return big.NewFloat(t.format.Decode(code))
	case t.signed:
		return new(big.Float).SetInt64(t.extend(code))
	}
	return new(big.Float).SetUint64(code)
}

func (t Type) extend(code uint64) int64 {
	return int64(code<<(64-t.width)) >> (64 - t.width)
}

// Encode returns the code of the finite value nearest to the finite x.
func (t Type) Encode(x float64) uint64 {
	if t.IsFloat() {
		if !t.signed {
			x = max(x, 0)
		}
		code, _ := t.format.Encode(x, narrow.Mode{Saturate: true})
		return code
	}
	lowest, highest := uint64(0), t.mask()
	if t.signed {
		lowest, highest = t.signBit(), t.signBit()-1
	}
	switch x = math.RoundToEven(x); {
	case x <= t.Decode(lowest):
		return lowest
	case x >= t.Decode(highest):
		return highest
	case t.signed:
		return uint64(int64(x)) & t.mask()
	}
	return uint64(x)
}

// Hex returns a code with as many digits as any code of the type needs.
func (t Type) Hex(code uint64) string {
	return fmt.Sprintf("0x%0*x", (t.Width()+3)/4, code)
}

// Decimal returns the value of a code: every digit of an integer, and enough of any other number
// to tell it from its neighbours in f32, or in f64 if it is wider.
func (t Type) Decimal(code uint64) string {
	if !t.IsFloat() {
		return t.Exact(code).Text('f', 0)
	}
	x, size := t.Decode(code), 64
	if t.width <= 32 && float64(float32(x)) == x {
		size = 32
	}
	return strconv.FormatFloat(x, 'g', -1, size)
}

// Describe returns the value and the bits of a code, as in "1.5 (0x3e00)".
func (t Type) Describe(code uint64) string {
	return t.Decimal(code) + " (" + t.Hex(code) + ")"
}
