package mathfn

import (
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// These lie between 2^-39 and 2^-52 from a tie, where a float64 estimate cannot be trusted. The results are MPFR's.
func TestHardestPowers(t *testing.T) {
	for i, c := range [][2]uint64{
		{Pow.Code(soft.F16, 0x01fe, 0xa0ea), 0x3c6b},
		{Pow.Code(soft.F16, 0x39ba, 0x187d), 0x3bff},
		{Pow.Code(soft.F16, 0x4886, 0x8744), 0x3c00},
		{Pow.Code(soft.F16, 0x4cb9, 0x8572), 0x3c00},
		{Pow.Code(soft.F16, 0x51aa, 0xb5c6), 0x340b},
		{Pow.Code(soft.F16, 0x7713, 0xb328), 0x2e6e},
		{Rootn.Code(soft.BF16, 0x0190, -22016), 0x3f80},
		{Rootn.Code(soft.BF16, 0x7f49, -45258), 0x3f80},
		{Rootn.Code(soft.F16, 0x043d, 39506), 0x3c00},
		{Rootn.Code(soft.F16, 0x08e0, 36094), 0x3bff},
		{Rootn.Code(soft.F16, 0x0a48, 35056), 0x3bff},
		{Rootn.Code(soft.F16, 0x0c6a, 33662), 0x3c00},
		{Rootn.Code(soft.F16, 0x0f3d, -15824), 0x3c01},
		{Rootn.Code(soft.F16, 0x13be, 28522), 0x3bff},
		{Rootn.Code(soft.F16, 0x25af, 15594), 0x3c00},
		{Rootn.Code(soft.F16, 0x2bd6, 11440), 0x3c00},
		{Rootn.Code(soft.F16, 0x6e90, -36093), 0x3bff},
		{Rootn.Code(soft.F16, 0x79e4, -44167), 0x3c00},
		{Rootn.Code(soft.F16, 0x7aa2, -44653), 0x3c00},
		{Rootn.Code(soft.F16, 0x7b97, -45205), 0x3c00},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d gives %#x, want %#x", i, c[0], c[1])
		}
	}
}
