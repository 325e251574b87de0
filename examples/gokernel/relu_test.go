package gokernel

import (
	"fmt"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/kerneltest"
)

func reluOneByOne(dst, src []narrow.BF16) {
	for i, x := range src {
		if x.Signbit() {
			x = narrow.BF16{}
		}
		dst[i] = x
	}
}

func TestReLU(t *testing.T) {
	k := kerneltest.Unary(relu, reluOneByOne)
	k.InPlace = true
	kerneltest.Check(t, k)
}

func BenchmarkReLU(b *testing.B) {
	kerneltest.Benchmark(b, kerneltest.Unary(relu, reluOneByOne), 4096)
}

// reluWithoutTail forgets the values after the last whole word.
func reluWithoutTail(dst, src []narrow.BF16) {
	relu(dst, src[:len(src)&^3])
}

// expectFailure keeps the message of a failure, in place of failing.
type expectFailure struct {
	testing.TB
	message string
}

func (e *expectFailure) Errorf(format string, args ...any) { e.message = fmt.Sprintf(format, args...) }

func TestAForgottenTailIsCaught(t *testing.T) {
	caught := &expectFailure{TB: t}
	kerneltest.Check(caught, kerneltest.Unary(reluWithoutTail, reluOneByOne))
	if t.Log(caught.message); !strings.Contains(caught.message, "never wrote out[0]") {
		t.Error("Check missed the tail")
	}
}
