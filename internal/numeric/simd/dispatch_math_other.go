//go:build !amd64 || purego

package simd

import "github.com/narrowfloat/narrow/internal/numeric/soft"

func (Tier) calculate(Operation, soft.Format, *byte, *byte, *byte, *byte, int, bool) {
	panic(noAssembly)
}
func (Tier) compute(Formula, soft.Format, *byte, *byte, int, *corrections, bool) { panic(noAssembly) }
func (Tier) moveSigns(*Signs, *byte, *byte, *byte, int)                          { panic(noAssembly) }
