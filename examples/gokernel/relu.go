// Package gokernel is a small kernel with a test, to show package kerneltest at work.
package gokernel

import (
	"encoding/binary"

	"github.com/narrowfloat/narrow"
)

// relu copies src to dst, with +0 in place of every value whose sign bit is set.
// It takes four values at a time, in one 64-bit word. The slices may be the same.
func relu(dst, src []narrow.BF16) {
	in, out := narrow.Cast[byte](src), narrow.Cast[byte](dst)
	for ; len(in) >= 8; in, out = in[8:], out[8:] {
		binary.LittleEndian.PutUint64(out, clearNegative(binary.LittleEndian.Uint64(in)))
	}
	var tail [8]byte
	n := copy(tail[:], in)
	binary.LittleEndian.PutUint64(tail[:], clearNegative(binary.LittleEndian.Uint64(tail[:])))
	copy(out, tail[:n])
}

func clearNegative(word uint64) uint64 {
	signs := word >> 15 & 0x0001_0001_0001_0001
	return word &^ (signs * 0xffff)
}
