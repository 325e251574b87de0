package simd

import (
	"math"
	"sync"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Factors gives a number to each element of a run. Element i is in block b = i>>Shift, where Shift
// is at least 4. Its number is Values[b] or, if there are Codes, Values[Codes[b]] out of 256.
// A NaN among them must have no payload.
type Factors struct {
	Values []float32
	Codes  []byte
	Shift  uint
}

// OneFactor is the Shift under which a whole run is one block.
const OneFactor = 62

// of returns the factor of element i, and how many of the n elements from i on share it.
func (f *Factors) of(i, n int) (factor float32, count int) {
	size, index := int64(1)<<f.Shift, i>>f.Shift
	if f.Codes != nil {
		index = int(f.Codes[index])
	}
	return f.Values[index], int(min(int64(n), size-int64(i)&(size-1)))
}

// A cursor is how a kernel finds its factors: that of element i is values[codes[i/16*step>>32]].
type cursor struct {
	values *float32
	codes  *byte
	step   uint64
}

// counting stands in for the codes of factors that have none.
var counting = func() (codes [256]byte) {
	for i := range codes {
		codes[i] = byte(i)
	}
	return codes
}()

// seek returns a cursor at element i, and the end of the elements before limit that one call of a kernel may take.
// From zero, these ends lead only to the start of a block, or to a call that lies within one.
func (f *Factors) seek(i, limit int) (c cursor, end int) {
	first, step := i>>f.Shift, uint64(1)<<32>>(f.Shift-4)
	if f.Codes != nil {
		end = i + min(limit-i, maxCall)
		return cursor{&f.Values[:256][0], &f.Codes[first : (end-1)>>f.Shift+1][0], step}, end
	}
	end = i + min(limit-i, maxCall, len(counting)<<min(f.Shift, 16))
	return cursor{&f.Values[first : (end-1)>>f.Shift+1][0], &counting[0], step}, end
}

// A Codec is what the scaled kernels know about a format of at most 8 bits.
// They read its fields, so a change to them needs go generate.
type Codec struct {
	values   [256]float32 // of each code
	format   soft.Format
	width    int // in storage
	packing  uint8
	nibbles  planes    // of the values, for asNibbles
	sextets  embedding // for asSextets
	decoding decoding  // for asOctets
	grid     grid      // zero if the kernels cannot round to the format
}

// planes holds the low and the high bytes of 16 values in bf16.
type planes [2][16]uint8

// fit reports whether the values are exact in bf16.
func (p *planes) fit(values []float32) (exact bool) {
	var rest uint16
	for i, value := range values[:len(p[0])] {
		bits := math.Float32bits(value)
		p[0][i], p[1][i], rest = uint8(bits>>16), uint8(bits>>24), rest|uint16(bits)
	}
	return rest == 0
}

// An embedding moves a 6-bit code from the top of a word down to where an f16 has
// its last bits of exponent, so that subnormals meet. The sign stays behind.
type embedding struct {
	lower, mask uint16  // the f16 is word×lower>>16 & mask, in signed arithmetic
	scale       float32 // takes the f16 to the value
}

// fit reports whether every value comes out right.
func (e *embedding) fit(f soft.Format, values []float32) bool {
	l := f.Layout()
	shift := max(5-l.ExponentBits, 2)
	*e = embedding{1 << (16 - shift), 0x8000 | 0x7c00>>shift, float32(math.Ldexp(1, 15-l.Bias))}
	for code, value := range values[:64] {
		half := uint16(int16(code<<10)>>shift) & e.mask
		if math.Float32bits(float32(soft.F16.Decode(uint64(half)))*e.scale) != math.Float32bits(value) {
			return false
		}
	}
	return true
}

// The ways that the kernels read and write elements. The generator loads only fields of basic types.
const (
	noAssemblyPacking uint8 = iota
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
	c := &Codec{format: f.Detached(), width: f.StorageWidth()}
	table := buildTable(soft.F32, f, soft.Mode{})
	copy(c.values[:], view[float32](table, len(c.values)))
	switch tame := holds(soft.F16, f, 0); {
	case f.Layout().TwosComplement && f.Width() == 8 && tame:
		c.packing = asIntegers
	case c.width == 4 && c.nibbles.fit(c.values[:]):
		c.packing = asNibbles
	case c.width == 6 && c.sextets.fit(f, c.values[:]):
		c.packing = asSextets
	case c.width == 8 && c.decoding.fit(table, 32) != noKernel:
		c.packing = asOctets
	}
	switch {
	case c.packing == asIntegers:
		c.grid = integerGridOf(f)
	case c.packing != noAssemblyPacking && hasGrid(f) && holds(soft.F16, f, 0) && f.Layout().NaN != soft.NaNNegativeZero:
		c.grid = gridOf(f)
	}
	stored, _ := codecs.LoadOrStore(f.ID(), c)
	return stored.(*Codec)
}

// Values returns the value of each code. The caller must not change them.
func (c *Codec) Values() *[256]float32 { return &c.values }

// size is the number of bytes that n elements take.
func (c *Codec) size(n int) int { return n/8*c.width + (n%8*c.width+7)/8 }

// From returns the elements of o from i on. Element i must start a byte, unless o is not packed.
func (o Operand) From(i int) Operand {
	width := o.Format.StorageWidth()
	if !o.Packed {
		width = max(width, 8)
	}
	return Operand{o.Format, o.Bytes[int64(i)*int64(width)>>3:], o.Packed}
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

// size is the number of bytes in a value.
func (w wideness) size() int {
	if w == wideF32 {
		return 4
	}
	return 2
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
