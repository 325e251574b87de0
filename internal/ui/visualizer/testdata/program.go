// The program that Delve is tested on. The test appends an array for each type.
package main

import (
	"runtime"
	"unsafe"

	"github.com/narrowfloat/narrow"
)

type (
	Pair     uint8
	Halves   struct{ words [2]uint16 }
	Fixed    int8
	Tf32     struct{ bits uint32 }
	B11      uint8
	Scale    uint8
	Größe    struct{ maß uint8 }
	Misspelt struct{ bits uint16 }
	Nested   struct {
		raw   struct{ bits uint8 }
		after uint8
	}
	Layer struct {
		Name    string
		Scale   narrow.F16
		Weights []narrow.F16
		Next    *Layer
	}
)

var kept []any

func filled[T any](words []uint64) []T {
	values := make([]T, len(words))
	for i := range words {
		values[i] = *(*T)(unsafe.Pointer(&words[i]))
	}
	kept = append(kept, values)
	return values
}

func packed(format string, n int, data ...byte) narrow.Array {
	f, _ := narrow.ParseFormat(format)
	return narrow.ArrayOf(f, data, n)
}

func stop(argument narrow.F16, inRegisters narrow.Array) {}

func main() {
	one := narrow.F16{Bits: 0x3e00}
	slice := []narrow.F16{{Bits: 0x3e00}, {Bits: 0xfc00}, {Bits: 0x0001}, {Bits: 0x7e00}}
	matrix := [2][2]narrow.E4M3FN{{{Bits: 0x7e}, {Bits: 0x80}}, {{Bits: 0x01}, {Bits: 0xff}}}
	layer := &Layer{Name: "fc", Scale: one, Weights: slice[:2]}
	byName := map[string]narrow.F16{"a": one}
	var boxed any = one
	var empty []narrow.F16
	fp4 := packed("e2m1", 3, 0x21, 0x0f)
	fp6 := packed("e2m3", 4, 0xc1, 0x8f, 0x40)
	tf32 := packed("tf32", 1, 0, 0, 0xc0, 0x3f)
	long := packed("f16", 1000, append(make([]byte, 1999), 0x40)...)
	var unset narrow.Array
	misspelt := Misspelt{0x3c00}
	integer := uint16(0x3c00)
	stop(one, fp4)
	runtime.KeepAlive([]any{slice, matrix, layer, byName, boxed, empty, fp6, tf32, long, unset, misspelt, integer})
}
