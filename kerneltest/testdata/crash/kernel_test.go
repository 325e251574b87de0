package crash

import (
	"testing"

	"github.com/narrowfloat/narrow/kerneltest"
)

func TestOverread(t *testing.T) {
	kerneltest.Check(t, kerneltest.Unary(overread, func(dst, src []uint8) { copy(dst, src) }))
}
