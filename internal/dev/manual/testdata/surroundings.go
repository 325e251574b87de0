package snippet

import (
	"context"
	"fmt"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/kerneltest"
	"github.com/narrowfloat/narrow/matmul"
	"github.com/narrowfloat/narrow/nmath"
	"github.com/narrowfloat/narrow/shader"
	"github.com/narrowfloat/narrow/tensorfile"
	"github.com/narrowfloat/narrow/vec"
)

var (
	ctx context.Context
	err error

	weights, values, x, y, z, src []float32

	fp8  []narrow.E4M3FN
	text []byte

	m                    *block.Matrix
	o                    block.Options
	rows, cols, top, end int

	relu func(dst, src []narrow.BF16)
)
