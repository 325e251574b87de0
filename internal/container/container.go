// Package container holds what the tensor file formats share: their limits,
// the arithmetic of shapes, and the recognition of a file by its first bytes.
//
// It and the packages below it deal in bytes only. Their errors give the
// cause, and leave the file's name to the caller.
package container

import (
	"fmt"
	"strconv"
)

// Limits on what is read and written.
const (
	MaxHeader   = 100_000_000 // bytes
	MaxTensors  = 1_000_000
	MaxMetadata = 1_000_000 // keys
	MaxRank     = 64
	maxElements = 1 << 55 // so that a tensor's size in bits fits an int64
)

// BOM is the UTF-8 byte-order mark.
const BOM = "\ufeff"

// ErrRank reports a shape of more than MaxRank dimensions.
var ErrRank = fmt.Errorf("shape has more than the limit of %d dimensions", MaxRank)

// Elements returns the number of elements in a shape that is within the limits.
// A zero dimension does not excuse the others, so any partial product is safe too.
func Elements(shape []int64) (int64, error) {
	if len(shape) > MaxRank {
		return 0, ErrRank
	}
	product, empty := int64(1), false
	for _, dim := range shape {
		switch {
		case dim < 0:
			return 0, fmt.Errorf("shape %v has a negative dimension", shape)
		case dim == 0:
			empty = true
		case dim > maxElements/product:
			return 0, fmt.Errorf("shape %v overflows the limit of 2^55 elements", shape)
		default:
			product *= dim
		}
	}
	if empty {
		return 0, nil
	}
	return product, nil
}

// CheckHeaderSize judges a header's stated size, given the bytes that remain in the file.
func CheckHeaderSize(stated uint64, remaining int64) error {
	if stated > MaxHeader {
		return fmt.Errorf("header of %d bytes is over the limit of %d", stated, MaxHeader)
	}
	if int64(stated) > remaining {
		return fmt.Errorf("truncated: the header needs %d bytes, but the file has only %d left", stated, remaining)
	}
	return nil
}

// CheckDataSize requires the data that a header describes to fill the rest of the file.
func CheckDataSize(described, present int64) error {
	if present < described {
		return fmt.Errorf("truncated: the header describes %d bytes of data, but the file has only %d", described, present)
	}
	if present > described {
		return fmt.Errorf("trailing bytes: the header describes %d bytes of data, but the file has %d", described, present)
	}
	return nil
}

// Quote makes text from a file fit for a message: quoted, escaped, and cut if long.
func Quote(text string) string {
	const most = 120
	count := 0
	for i := range text {
		if count++; count > most {
			return strconv.Quote(text[:i]) + "..."
		}
	}
	return strconv.Quote(text)
}

// Product returns the number of elements in a shape that [Elements] has accepted, or in a part of one.
func Product(shape []int64) int64 {
	n := int64(1)
	for _, dim := range shape {
		n *= dim
	}
	return n
}

// CeilDiv returns how many pieces of the given size cover n elements. It cannot overflow.
func CeilDiv(n, size int64) int64 { return n/size + min(n%size, 1) }
