package soft

import "encoding/binary"

// Padding is the number of bits below a stored code. Only tf32 has any:
// hardware keeps it as a float32 with a short fraction.
func (f Format) Padding() int {
	if f == TF32 {
		return 32 - f.s.width
	}
	return 0
}

// Load returns the code of element i of an array.
// Arrays are little-endian, with the first element in the low bits of a byte.
func (f Format) Load(array []byte, i int) uint64 {
	var stored uint64
	switch w := f.StorageWidth(); w {
	case 8:
		stored = uint64(array[i])
	case 16:
		stored = uint64(binary.LittleEndian.Uint16(array[2*i:]))
	case 32:
		stored = uint64(binary.LittleEndian.Uint32(array[4*i:])) >> f.Padding()
	case 64:
		stored = binary.LittleEndian.Uint64(array[8*i:])
	default:
		at, shift := bitPosition(i, w)
		stored = uint64(array[at]) >> shift
		if shift+w > 8 {
			stored |= uint64(array[at+1]) << (8 - shift)
		}
	}
	return stored & (f.s.signBit | f.s.magnitudes)
}

// Store sets the code of element i of an array, and leaves its neighbours as they are.
func (f Format) Store(array []byte, i int, code uint64) {
	code &= f.s.signBit | f.s.magnitudes
	switch w := f.StorageWidth(); w {
	case 8:
		array[i] = byte(code)
	case 16:
		binary.LittleEndian.PutUint16(array[2*i:], uint16(code))
	case 32:
		binary.LittleEndian.PutUint32(array[4*i:], uint32(code)<<f.Padding())
	case 64:
		binary.LittleEndian.PutUint64(array[8*i:], code)
	default:
		at, shift := bitPosition(i, w)
		mask := uint64(1)<<w - 1
		array[at] = array[at]&^byte(mask<<shift) | byte(code<<shift)
		if shift+w > 8 {
			array[at+1] = array[at+1]&^byte(mask>>(8-shift)) | byte(code>>(8-shift))
		}
	}
}

func bitPosition(i, width int) (at, shift int) {
	bit := uint64(i) * uint64(width)
	return int(bit / 8), int(bit % 8)
}
