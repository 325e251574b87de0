//go:build !amd64 || purego

package simd

import "github.com/narrowfloat/narrow/internal/soft"

func (Tier) dot(soft.Format, *dots, *byte, int, int, *float32, int) { panic(noAssembly) }
