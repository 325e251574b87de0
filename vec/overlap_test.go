package vec_test

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
	"github.com/narrowfloat/narrow/vec"
)

func mustRefuse(t *testing.T, name string, memory []byte, call func()) {
	t.Helper()
	before := bytes.Clone(memory)
	defer func() {
		message := fmt.Sprint(recover())
		if !strings.HasPrefix(message, "vec: ") || !strings.Contains(message, "overlap") || !bytes.Equal(memory, before) {
			t.Errorf("%s: the panic is %q, and nothing should be written", name, message)
		}
	}()
	call()
}

func TestOverlapPanicsBeforeAnyWrite(t *testing.T) {
	const n, room = 16, 32 // elements in a slice, and words of memory for each
	forEachFunction(t, func(t *testing.T, name string, g goType, fn mathnames.Function, _ narrow.Format, cases columns) {
		c := g.prepare(fn, cases)
		words := slices.Repeat([]uint64{0x0001000100010001}, room*len(c.slices))
		// refuse starts two slices at the given words, and gives the others memory of their own.
		refuse := func(dst, dstWord, other, otherWord int) {
			for i, s := range c.slices {
				word := map[int]int{i: i * room}
				word[dst], word[other] = dst*room+dstWord, dst*room+otherWord
				c.slices[i] = reflect.SliceAt(s.Type().Elem(), unsafe.Pointer(&words[word[i]]), n)
			}
			what := fmt.Sprintf("%s with slice %d at word %d and slice %d at word %d", name, dst, dstWord, other, otherWord)
			mustRefuse(t, what, narrow.Cast[byte](words), func() { c.run() })
		}
		for dst := range c.results {
			for other := dst + 1; other < len(c.slices); other++ {
				refuse(dst, 1, other, 0)
				refuse(dst, 0, other, 1)
				if other < c.results || c.slices[dst].Type().Elem().Size() > c.slices[other].Type().Elem().Size() {
					refuse(dst, 0, other, 0)
				}
			}
		}
	})
}

func TestMatVecRefusesOverlap(t *testing.T) {
	memory := []float32{1, 2, 3, 4, 5, 6}
	w, x := memory[:4], memory[4:]
	mustRefuse(t, "dst as x", narrow.Cast[byte](memory), func() { vec.MatVec(x, w, x) })
	mustRefuse(t, "dst in w", narrow.Cast[byte](memory), func() { vec.MatVec(w[:2], w, x) })
}

func TestSourceMayLieInTheSpareRoom(t *testing.T) {
	memory := []float32{0, 0, 1, 2, 30, 40}
	if vec.Add(memory, memory[2:4], memory[4:]); !slices.Equal(memory, []float32{31, 42, 1, 2, 30, 40}) {
		t.Errorf("got %v", memory)
	}
	memory = []float32{0, 0, 1.5, -2.25}
	if vec.Modf(memory, memory[2:], memory[2:]); !slices.Equal(memory, []float32{1, -2, 0.5, -0.25}) {
		t.Errorf("got %v", memory)
	}
}

func TestExponentsMayReplaceTheSource(t *testing.T) {
	values := []float32{3, -0.1, 1e30, 0}
	src, fractions := slices.Clone(values), make([]float32, len(values))
	exponents := narrow.Cast[int32](src)
	vec.Frexp(fractions, exponents, src)
	for i, x := range values {
		if fraction, exponent := math.Frexp(float64(x)); float64(fractions[i]) != fraction || int(exponents[i]) != exponent {
			t.Errorf("%g is %g × 2^%d, want %g × 2^%d", x, fractions[i], exponents[i], fraction, exponent)
		}
	}
}
