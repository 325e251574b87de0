package layout_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
)

var fp4 = [16]float32{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6}

func e4m3(code byte) float32 { return float32(math.Ldexp(float64(8+code%8), int(code/8)-10)) }

func randomBytes(n int, low, high byte) []byte {
	random, data := rand.New(rand.NewPCG(uint64(n), 0)), make([]byte, n)
	for i := range data {
		data[i] = low + byte(random.IntN(int(high-low)+1))
	}
	return data
}

func floats(values ...float32) []byte { return narrow.Cast[byte](values) }

// readsAs reads ranges of every length, from several goroutines at once.
func readsAs(t *testing.T, tensor *model.Tensor, want func(i int) float32) {
	t.Helper()
	var readers sync.WaitGroup
	for seed := range uint64(3) {
		readers.Go(func() {
			random, n := rand.New(rand.NewPCG(seed, 0)), int(tensor.Len())
			for shift := range 19 {
				got := make([]float32, min(n, 1<<shift+random.IntN(1<<shift)))
				start := []int{0, n - len(got), random.IntN(n - len(got) + 1)}[seed]
				if err := model.Read(got, tensor, int64(start)); err != nil {
					t.Error(err)
					return
				}
				for i, x := range got {
					if x != want(start+i) {
						t.Errorf("element %d of %d from %d is %g, want %g", i, len(got), start, x, want(start+i))
						return
					}
				}
			}
		})
	}
	readers.Wait()
}

func TestPartialBlocks(t *testing.T) {
	for _, c := range []struct{ stack, rows, cols, height, width int }{
		{1, 1, 1, 128, 128}, {1, 129, 127, 128, 128}, {1, 300, 513, 128, 128}, {3, 130, 200, 128, 128},
		{1, 2, 140_001, 128, 128}, {2, 7, 11, 3, 5}, {1, 5, 96, 1, 64},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			down, across := (c.rows-1)/c.height+1, (c.cols-1)/c.width+1
			codes, scales := randomBytes(c.stack*c.rows*c.cols, 8, 126), make([]float32, c.stack*down*across)
			for i := range scales {
				scales[i] = 1 / float32(i+3)
			}
			list := fmt.Sprintf("w F8_E4M3 %dx%dx%d; w_scale_inv F32 %[1]dx%[4]dx%d", c.stack, c.rows, c.cols, down, across)
			config := fmt.Sprintf(`{"quant_method":"fp8","weight_block_size":[%d,%d]}`, c.height, c.width)
			readsAs(t, declared(t, config, shard(list, codes, floats(scales...))).Tensor("w"), func(i int) float32 {
				matrix, row, col := i/c.cols/c.rows, i/c.cols%c.rows, i%c.cols
				return e4m3(codes[i]) * scales[(matrix*down+row/c.height)*across+col/c.width]
			})
		})
	}
}

func TestTransposedExperts(t *testing.T) {
	sizes := [][3]int{{1, 1, 1}, {3, 21, 5}, {2, 200, 9}}
	if !testing.Short() {
		sizes = append(sizes, [3]int{1, 500, 600}, [3]int{1, 270_000, 1}) // more than a panel holds, either way
	}
	for _, size := range sizes {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			experts, rows, blocks := size[0], size[1], size[2]
			cols := blocks * 32
			codes, scales := randomBytes(experts*rows*cols/2, 0, 255), randomBytes(experts*rows*blocks, 127, 140)
			list := fmt.Sprintf("e_blocks U8 %dx%dx%dx16; e_scales U8 %[1]dx%dx%d", experts, rows, blocks)
			stored := func(i int) float32 { return fp4[codes[i/2]>>(i%2*4)&15] * float32(int(1)<<(scales[i/32]-127)) }
			place := func(i int) int { return (i/rows/cols*rows+i%rows)*cols + i/rows%cols }
			tensor := declared(t, "", shard(list, codes, scales)).Tensor("e")
			readsAs(t, tensor, func(i int) float32 { return stored(place(i)) })
			readsAs(t, tensor.Untransposed(), stored)
			if i := experts*rows*cols - 2; tensor.IndexOfStored(int64(place(i))) != int64(i) {
				t.Errorf("stored element %d is not element %d", place(i), i)
			}
		})
	}
}

func TestBadScalesAreErrors(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	const nvfp4 = "w_scale F8_E4M3 2x2; w_global_scale F32 1; w_packed U8 2x16"
	for content, want := range map[string]string{
		shard("w_scale F32 3x1; w F8_E4M3 3x8", floats(1, 1, nan)):                 `"w_scale" is NaN at index 2 \[2, 0\]`,
		shard("w_scale_inv F32 1x2; w F8_E4M3 3x200", floats(1, inf)):              `is \+Inf at index 1 \[0, 1\]`,
		shard("w_scale U8 2x1; w_packed U8 2x16", []byte{127, 255}):                `is NaN at index 1 \[1, 0\]`,
		shard("w_scales U8 2x2x2; w_blocks U8 2x2x2x16", []byte{6: 255}):           `is NaN at index 6 \[1, 1, 0\]`,
		shard(nvfp4, []byte{1, 1, 0x7f, 1}, floats(1)):                             `is NaN at index 2`,
		shard(nvfp4, []byte{1, 1, 1, 1}, floats(0)):                                `global scale "w_global_scale" is 0`,
		shard("w_scale F64 1; w F8_E4M3 3x8", narrow.Cast[byte]([]float64{1e300})): `is \+Inf`,
	} {
		tensor := declared(t, "", content).Tensor("w")
		says(t, model.Read(make([]narrow.BF16, tensor.Len()), tensor, 0), `model.safetensors: tensor "w": .*`+want)
	}
}

func TestMatrixOfAStack(t *testing.T) {
	scales := floats(1, 2, 3, 4, 5, 6)
	for stored, want := range map[string][]float32{
		"w_scale F32 2x3x1": {1, 2, 3, 4, 5, 6},
		"w_scale F32 2x1x1": {1, 1, 1, 2, 2, 2},
		"w_scale F32 1":     {1, 1, 1, 1, 1, 1},
	} {
		m, err := declared(t, "", shard(stored+"; w F8_E4M3 2x3x4", scales, bytes.Repeat([]byte{0x38}, 24))).Tensor("w").Matrix()
		check(t, err)
		got := make([]float32, 24)
		block.Dequantize(got, m)
		for i, x := range got {
			if x != want[i/4] {
				t.Fatalf("%s: got %v, want the rows %v", stored, got, want)
			}
		}
	}
	_, err := declared(t, "", shard("w F8_E4M3 2x130x4; w_scale_inv F32 2x2x1")).Tensor("w").Matrix()
	says(t, err, "partial blocks")
}
