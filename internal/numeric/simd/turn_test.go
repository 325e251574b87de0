package simd_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

func seededBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	return data
}

func TestTurn(t *testing.T) {
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			for _, size := range []int{1, 2, 4, 8} {
				for _, rows := range []int{1, 7, 8, 16, 31, 32, 33, 64, 100, 259} {
					for _, cols := range []int{1, 7, 8, 9, 40, 261} {
						dstStride, srcStride := (rows+3)*size, (cols+5)*size
						src, got := seededBytes((rows-1)*srcStride+cols*size), seededBytes(cols*dstStride)
						want := slices.Clone(got)
						for i := range rows * cols {
							r, c := i/cols, i%cols
							copy(want[c*dstStride+r*size:][:size], src[r*srcStride+c*size:])
						}
						if tier.Turn(got, dstStride, src, srcStride, rows, cols, size); !bytes.Equal(got, want) {
							t.Fatalf("%d×%d items of %d bytes are wrong", rows, cols, size)
						}
					}
				}
			}
		})
	}
}

func TestEveryOther(t *testing.T) {
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			for _, size := range []int{2, 4, 8} {
				for n := 1; n < 100; n++ {
					src, got := seededBytes((2*n-1)*size), make([]byte, n*size)
					var want []byte
					for pair := range slices.Chunk(src, 2*size) {
						want = append(want, pair[:size]...)
					}
					if tier.EveryOther(got, src, size); !bytes.Equal(got, want) {
						t.Fatalf("%d items of %d bytes are wrong", n, size)
					}
				}
			}
		})
	}
}

func TestAFactorForEachValue(t *testing.T) {
	values := [16]float32{0, 0.5, 1, 1.5, 2, 3, 4, 6, -8, -7, -6, -5, -4, -3, -2, -1}
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			for n := range 70 {
				codes, shift := seededBytes(n), uint32(n%2*4)
				factors, multiplied, scaled := make([]float32, n), make([]float32, n), make([]float32, n)
				for i, code := range codes {
					factors[i], multiplied[i] = float32(math.Ldexp(1.1, 4*i-149)), values[code>>shift&15]
				}
				tier.MultiplyEach(multiplied, factors)
				tier.ScaleNibbles(scaled, codes, factors, &values, shift)
				for i, code := range codes {
					want := float32(float64(values[code>>shift&15]) * float64(factors[i]))
					if bits := math.Float32bits(want); math.Float32bits(multiplied[i]) != bits || math.Float32bits(scaled[i]) != bits {
						t.Fatalf("element %d of %d is %g and %g, want %g", i, n, multiplied[i], scaled[i], want)
					}
				}
			}
		})
	}
}

func TestTurnNibbles(t *testing.T) {
	nibble := func(row []byte, i int) byte { return row[i/2] >> (i % 2 * 4) & 15 }
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			for length := 4; length < 150; length += 4 {
				var rows [8][]byte
				for i := range rows {
					rows[i] = seededBytes(8 * length)[i*length:][:length]
				}
				stride := length + 12
				dst := make([]byte, 7*stride+length)
				tier.TurnNibbles(dst, stride, &rows)
				for i := range 16 * length {
					if r, c := i%8, i/8; nibble(dst[c%8*stride:], c&^7+r) != nibble(rows[r], c) {
						t.Fatalf("nibble %d of row %d is misplaced, in %d bytes", c, r, length)
					}
				}
			}
		})
	}
}
