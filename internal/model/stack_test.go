package model

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/narrowfloat/narrow"
)

// numbered returns f32 matrices in which each value is its own index among them all.
func numbered(count int, rows, cols int64) (members []*Tensor) {
	for m := range int64(count) {
		values := make([]float32, rows*cols)
		for i := range values {
			values[i] = float32(m*rows*cols + int64(i))
		}
		header := FloatHeader(fmt.Sprint(m), f32, []int64{rows, cols})
		members = append(members, NewPlain(&Stored{Header: header, Bytes: header.Size(), Data: bytes.NewReader(narrow.Cast[byte](values))}))
	}
	return members
}

func TestAnyBytesOfAStack(t *testing.T) {
	sizes := [][2]int64{{3, 5}, {33, 70}, {50, 20001}, {1201, 700}}
	if testing.Short() {
		sizes = sizes[:2]
	}
	for _, size := range sizes {
		rows, cols := size[0], size[1]
		members := numbered(4, rows, cols)
		for order, place := range map[StackOrder]func(half, r, c int64) int64{
			{PerExpert: 2}:                     func(half, r, c int64) int64 { return (half*rows+r)*cols + c },
			{PerExpert: 2, IsTransposed: true}: func(half, r, c int64) int64 { return (2*c+half)*rows + r },
			{PerExpert: 2, IsTransposed: true, IsInterleaved: true}: func(half, r, c int64) int64 { return 2*(c*rows+r) + half },
		} {
			values := make([]float32, 4*rows*cols)
			for i := range int64(len(values)) {
				member := i / cols / rows
				values[member/2*2*rows*cols+place(member%2, i/cols%rows, i%cols)] = float32(i)
			}
			want, stack := narrow.Cast[byte](values), new(Stacker).Stack("stack", members, order)
			var readers sync.WaitGroup
			for seed := range uint64(3) {
				readers.Go(func() {
					random := rand.New(rand.NewPCG(seed, 0))
					for range 8 {
						start := random.IntN(len(want))
						got := make([]byte, 1+random.IntN(min(len(want)-start, 2<<20)))
						if err := stack.Stored.Fill(got, int64(start)); err != nil || !bytes.Equal(got, want[start:][:len(got)]) {
							t.Errorf("%v, %+v: %d bytes from %d are wrong: %v", size, order, len(got), start, err)
						}
					}
				})
			}
			readers.Wait()
		}
	}
}

func TestUnstackUndoesStack(t *testing.T) {
	const rows, cols = 40, 72
	members := numbered(6, rows, cols)
	for _, order := range []StackOrder{{PerExpert: 1}, {PerExpert: 2}, {PerExpert: 2, IsTransposed: true}} {
		stack := new(Stacker).Stack("stack", members, order)
		again := new(Stacker).Unstack(stack, order, func(expert, i int) string { return fmt.Sprint(expert*order.PerExpert + i) })
		if len(again) != len(members) {
			t.Fatalf("%+v: %d members", order, len(again))
		}
		for i, member := range members {
			got, want := make([]float32, rows*cols), make([]float32, rows*cols)
			err := errors.Join(Read(got, again[i], 0), Read(want, member, 0))
			if err != nil || again[i].Name != member.Name || !slices.Equal(again[i].Shape, member.Shape) || !slices.Equal(got, want) {
				t.Errorf("%+v: member %d differs: %v", order, i, err)
			}
		}
	}
}
