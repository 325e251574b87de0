//go:build !amd64 || purego

package simd

func (Tier) quantize(wideness, *byte, *byte, int, *Quantizer, *cursor, bool)    { panic(noAssembly) }
func (Tier) dequantize(wideness, *byte, *byte, int, *Codec, *cursor, bool)      { panic(noAssembly) }
func (Tier) blockPeaks(wideness, *uint32, *byte, int, uint8)                    { panic(noAssembly) }
func (Tier) exponents(*byte, *uint32, int, *ExponentRule)                       { panic(noAssembly) }
func (Tier) ratios(*float32, *float32, int, *Ratio)                             { panic(noAssembly) }
func (Tier) search(*Search, *byte, *uint32, *float32, int)                      { panic(noAssembly) }
func (Tier) scaledDot(*Products, *byte, *float32, int, *Codec, *cursor) float32 { panic(noAssembly) }
func (Tier) dotMXFP4(*float32, *byte, *byte, int, int, *float32, int, *byte)    { panic(noAssembly) }
func (Tier) fence()                                                             { panic(noAssembly) }
