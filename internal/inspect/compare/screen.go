package compare

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/element"
)

// A screen tells that stored values are all finite, without decoding them.
//
// A NaN or an infinity has a larger magnitude code than the largest value. The screen takes 64 bits of codes at
// a time, and adds to each magnitude what would carry just such a code into its sign bit.
type screen struct {
	signs, headroom uint64 // in every lane; both are zero if the type has only finite values
	signIsNaN       bool   // as in the fnuz formats, where the code of -0 is the NaN
	blind           bool   // the codes do not fill whole lanes under a sign bit
}

func newScreen(t element.Type) screen {
	if !t.IsFloat() || !t.Format().HasNaN() && !t.Format().HasInf() {
		return screen{}
	}
	width := t.StorageWidth()
	if width < 8 || 64%width != 0 {
		return screen{blind: true}
	}
	inEveryLane := func(x float64) uint64 {
		var word [8]byte
		for lane := range 64 / width {
			t.Store(word[:], lane, t.Encode(x))
		}
		return binary.LittleEndian.Uint64(word[:])
	}
	largest := inEveryLane(t.Format().Max())
	signs := largest ^ inEveryLane(-t.Format().Max())
	signIsNaN := math.IsNaN(t.Decode(1 << (t.Width() - 1)))
	return screen{
		signs: signs, headroom: ^signs - largest, signIsNaN: signIsNaN,
		blind: !t.Format().Signed() || signs>>63 == 0 || signIsNaN && width > 8,
	}
}

// allFinite reports whether data is known to hold no NaN and no infinity.
func (s screen) allFinite(data []byte) bool {
	switch {
	case s.blind, s.signIsNaN && bytes.IndexByte(data, 0x80) >= 0:
		return false
	case s.signs == 0:
		return true
	}
	magnitudes, headroom := ^s.signs, s.headroom
	carries := func(b *[32]byte) uint64 {
		le := binary.LittleEndian
		return (le.Uint64(b[:])&magnitudes + headroom) | (le.Uint64(b[8:])&magnitudes + headroom) |
			(le.Uint64(b[16:])&magnitudes + headroom) | (le.Uint64(b[24:])&magnitudes + headroom)
	}
	var sums uint64
	for ; len(data) >= 32; data = data[32:] {
		sums |= carries((*[32]byte)(data))
	}
	var tail [32]byte
	copy(tail[:], data)
	return (sums|carries(&tail))&s.signs == 0
}
