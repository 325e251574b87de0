package model

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestAnyRangeOfSwizzledScalesIsRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range [][2]int64{{1, 1}, {130, 7}, {3, runCols + 5}} {
		rows, cols, across := size[0], size[1], (size[1]+3)/4
		shape := SwizzledShape(rows, cols)
		plain, tiled := make([]byte, rows*cols), make([]byte, shape[0]*shape[1])
		for i := range plain {
			r, c := int64(i)/cols, int64(i)%cols
			plain[i] = byte(random.Uint32())
			tiled[(r/128*across+c/4)*512+r%32*16+r%128/32*4+c%4] = plain[i]
		}
		view := Unswizzled(&Stored{Header: ByteHeader("scales", shape), Data: bytes.NewReader(tiled)}, e8m0, rows, cols)
		for range 50 {
			start := random.IntN(len(plain))
			got := make([]byte, 1+random.IntN(len(plain)-start))
			if err := view.Fill(got, int64(start)); err != nil || !bytes.Equal(got, plain[start:][:len(got)]) {
				t.Fatalf("%d×%d: the %d scales from %d on differ (%v)", rows, cols, len(got), start, err)
			}
		}
	}
}
