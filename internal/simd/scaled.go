package simd

import (
	"math"
	"sync"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/soft"
)

// Factors gives a number to each element of a run: element i has Values[i>>Shift].
// Shift is at least 4.
type Factors struct {
	Values []float32
	Shift  uint
}

// OneFactor is the Shift under which a whole run has the first value.
const OneFactor = 62

// of returns the factor of element i, and how many of the n elements from i on share it.
func (f Factors) of(i, n int) (factor float32, count int) {
	size := int64(1) << f.Shift
	return f.Values[i>>f.Shift], int(min(int64(n), size-int64(i)&(size-1)))
}

// from returns the factors of the elements from i on.
// Element i must start a block, or share its block with all that will be used.
func (f Factors) from(i int) Factors { return Factors{f.Values[i>>f.Shift:], f.Shift} }

// A Codec is what the scaled kernels know about a format of at most 8 bits.
type Codec struct {
	values   [256]float32 // of each code
	format   soft.Format
	packing  packing
	encoding encoding
	decoding decoding
}

// packing is the way that the kernels read and write the elements.
type packing uint8

const (
	noAssemblyPacking packing = iota
	asNibbles
	asSextets
	asOctets
	asIntegers
)

var codecs sync.Map

// CodecOf returns the codec of f.
func CodecOf(f soft.Format) *Codec {
	if c, ok := codecs.Load(f.ID()); ok {
		return c.(*Codec)
	}
	c := &Codec{format: f.Detached()}
	table := buildTable(soft.F32, f, soft.Mode{})
	copy(c.values[:], view[float32](table, len(c.values)))
	switch {
	case f.Layout().TwosComplement && f.Width() == 8:
		c.packing = asIntegers
	case !c.encoding.fit(f, soft.Mode{Saturate: true}):
	case f.Width() == 4:
		c.packing = asNibbles
	case c.decoding.fit(table, 32) == noKernel:
	case f.Width() == 6:
		c.packing = asSextets
	default:
		c.packing = asOctets
	}
	codecs.Store(f.ID(), c)
	return c
}

// Values returns the value of each code. The caller must not change them.
func (c *Codec) Values() *[256]float32 { return &c.values }

// size is the number of bytes that n elements take.
func (c *Codec) size(n int) int { return int(c.format.Size(int64(n))) }

// From returns the elements of o from i on. Element i must start a byte, unless o is not packed.
func (o Operand) From(i int) Operand {
	if o.isPacked() {
		o.Bytes = o.Bytes[o.Format.Size(int64(i)):]
	} else {
		o.Bytes = o.Bytes[i*((o.Format.StorageWidth()+7)/8):]
	}
	return o
}

// Floats returns the operand that shares its memory with x.
func Floats(x []float32) Operand {
	return Operand{Format: soft.F32, Bytes: unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), 4*len(x))}
}

// wideness numbers the formats that the scaled kernels read and write.
type wideness uint8

const (
	notWide wideness = iota
	wideF32
	wideF16
	wideBF16
)

func widenessOf(f soft.Format) wideness {
	switch f {
	case soft.F32:
		return wideF32
	case soft.F16:
		return wideF16
	case soft.BF16:
		return wideBF16
	}
	return notWide
}

// scaledProduct is value×factor, with the NaN that amd64 gives.
func scaledProduct(value, factor float32) float32 {
	product := value * factor
	switch {
	case product == product:
		return product
	case value != value:
		return value
	case factor != factor:
		return factor
	}
	return math.Float32frombits(f32Sign | f32QuietNaN)
}
