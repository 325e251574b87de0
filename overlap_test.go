package narrow_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
)

func TestOverlapPanicsBeforeAnyWrite(t *testing.T) {
	const n = 200
	floats := ramp(2 * n)
	memory, halves, m := narrow.Cast[byte](floats), narrow.Cast[narrow.F16](floats), narrow.Mode{}
	fp4 := func(at int) narrow.Array { return narrow.ArrayOf(format("e2m1"), memory[at:], n) }
	for name, call := range map[string]func(){
		"widening in place":         func() { narrow.Convert(floats, halves[:n], m) },
		"shifted up":                func() { narrow.Convert(floats[1:], floats[:n], m) },
		"shifted down":              func() { narrow.Convert(floats, floats[1:n], m) },
		"narrowing into the middle": func() { narrow.Convert(halves[n/2:], floats[:n], m) },
		"the last element":          func() { narrow.Convert(halves[2*n-1:], floats[:n], m) },
		"Pack, shifted":             func() { narrow.Pack(fp4(1), floats[:n], m) },
		"Unpack in place":           func() { narrow.Unpack(narrow.Cast[narrow.E2M1](memory), fp4(0), m) },
		"Unpack, the last byte":     func() { narrow.Unpack(narrow.Cast[narrow.E2M1](memory), fp4(n-1), m) },
		"Transcode from 4 to 6":     func() { narrow.Transcode(narrow.ArrayOf(format("e2m3"), memory, n), fp4(0), m) },
	} {
		before := bytes.Clone(memory)
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, "overlaps source") || !bytes.Equal(memory, before) {
					t.Errorf("%s: the panic is %q, and nothing should be written", name, got)
				}
			}()
			call()
		}()
	}
}

// Only the elements that are written count, so the rest of a destination may hold the source.
func TestSourceMayLieInTheSpareRoom(t *testing.T) {
	want := []float32{0.5, -6, 3, 1}
	floats := slices.Concat(make([]float32, 4), want)
	if narrow.Convert(floats, floats[4:], narrow.Mode{}); !slices.Equal(floats[:4], want) {
		t.Errorf("Convert gives %v, want %v", floats[:4], want)
	}
	memory := []byte{0, 0, 0, 0, 0xf1, 0x25}
	fp4 := narrow.ArrayOf(format("e2m1"), memory[4:], 4)
	if narrow.Unpack(narrow.Cast[narrow.E2M1](memory), fp4, narrow.Mode{}); !bytes.Equal(memory[:4], []byte{1, 0xf, 5, 2}) {
		t.Errorf("Unpack gives % x", memory)
	}
	memory = []byte{0, 0, 1, 0xf, 5, 2}
	narrow.Pack(narrow.ArrayOf(format("e2m1"), memory, 12), narrow.Cast[narrow.E2M1](memory[2:]), narrow.Mode{})
	if !bytes.Equal(memory[:2], []byte{0xf1, 0x25}) {
		t.Errorf("Pack gives % x", memory)
	}
}
