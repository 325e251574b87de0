//go:build !(amd64 || arm64) || purego

package simd

import "github.com/narrowfloat/narrow/internal/numeric/soft"

// This build has only the Scalar tier, which calls none of these.

func (Tier) call(*step, *byte, *byte, int, bool)                                { panic(noAssembly) }
func (Tier) peakWords(*byte, int, uint32) uint32                                { panic(noAssembly) }
func (Tier) peakDwords(*byte, int, uint32) uint32                               { panic(noAssembly) }
func (Tier) blockPeaks(wideness, *uint32, *byte, int, uint8)                    { panic(noAssembly) }
func (Tier) exponents(*byte, *uint32, int, *ExponentRule)                       { panic(noAssembly) }
func (Tier) ratios(*float32, *float32, int, *Ratio)                             { panic(noAssembly) }
func (Tier) quantize(wideness, *byte, *byte, int, *Quantizer, *cursor, bool)    { panic(noAssembly) }
func (Tier) dequantize(wideness, *byte, *byte, int, *Codec, *cursor, bool)      { panic(noAssembly) }
func (Tier) dot(soft.Format, *dots, *byte, int, int, *float32, int)             { panic(noAssembly) }
func (Tier) scaledDot(*Products, *byte, *float32, int, *Codec, *cursor) float32 { panic(noAssembly) }
func (Tier) dotMXFP4(*float32, *byte, *byte, int, int, *float32, int, *byte)    { panic(noAssembly) }
func (Tier) decodeGGML(*float32, *byte, int, uint8, bool) bool                  { panic(noAssembly) }

func (Tier) difference(*lanes, *float32, *float32, int)                      { panic(noAssembly) }
func (Tier) search(*Search, *byte, *uint32, *float32, int)                   { panic(noAssembly) }
func (Tier) estimate(*Search, *byte, *byte, *uint32, *float32, int, float32) { panic(noAssembly) }
func (Tier) quantizeInt4(*byte, *float32, *float32, int)                     { panic(noAssembly) }
func (Tier) int4Errors(*float32, *float32, *float32, int)                    { panic(noAssembly) }

func (Tier) decodeGroups(_ *float32, _ *byte, _, _ int, _, _, _, _ *float32, _ CodePacking, _ wideness, _ bool) {
	panic(noAssembly)
}
