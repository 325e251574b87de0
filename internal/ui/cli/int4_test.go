package cli

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// Under max, ±3.75 gives the scale 0.5, so these are -7.5, 7.5, -1.5, 2.5, 0, 1, -6 and 5 steps. Ties go to the even
// integer, and 8 is clipped. compressed-tensors adds 8 to each, and packs them from the lowest nibble up.
var (
	int4Values  = []float64{-3.75, 3.75, -0.75, 1.25, 0, 0.5, -3, 2.5}
	int4Decoded = []float64{-4, 3.5, -1, 1, 0, 0.5, -3, 2.5}
	int4Word    = []byte{0xf0, 0xa6, 0x98, 0xd2}
)

func TestInt4IsW4A16(t *testing.T) {
	// The second has more than one tile, and the third a row of several.
	for _, size := range [][2]int64{{3, 128}, {1100, 512}, {1, 5 << 17}} {
		rows, cols := size[0], size[1]
		given(t, filled("p.weight", "BF16", shape(rows, cols), int4Values...), filled("odd.weight", "BF16", shape(2, 192), 1))
		stdout, _ := convertIn(t, 0, "--to w4a16:max --json")
		same(t, "fates", fates(t, stdout), map[string]string{"p.weight": "converted", "odd.weight": "copied: rows do not fit the block"})
		holds(t, outFile, filled("odd.weight", "BF16", shape(2, 192), 1),
			tensor{"p.weight_packed", "I32", shape(rows, cols/8), bytes.Repeat(int4Word, int(rows*cols/8))},
			filled("p.weight_scale", "BF16", shape(rows, cols/128), 0.5),
			tensor{"p.weight_shape", "I64", shape(2), binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(rows)), uint64(cols))})

		run(t, 0, "convert --to bf16", outFile, "back.safetensors")
		holds(t, "back.safetensors", filled("odd.weight", "BF16", shape(2, 192), 1), filled("p.weight", "BF16", shape(rows, cols), int4Decoded...))

		convertIn(t, 0, "--to int4:max --layout dense --force")
		holds(t, outFile, filled("odd.weight", "BF16", shape(2, 192), 1), filled("p.weight", "BF16", shape(rows, cols), int4Decoded...))
	}
}

func TestInt4ModelsReadBack(t *testing.T) {
	givenEveryKindOfInput(t)
	for in, targets := range map[string]string{"llama": "--to int4 --set *o_proj*=fp8-channel", "qwen3_moe": "--to int4", "llama4": "--to int4"} {
		run(t, 0, "convert --no-sync --for none "+targets, in, in+"-int4")
		run(t, 0, "convert --no-sync --layout dense "+targets, in, in+"-dense")
		run(t, 0, "check", in+"-int4")
		stdout, _ := run(t, 0, "info", in+"-int4")
		matches(t, stdout, `int4-`)
		run(t, 0, "convert --no-sync --for none --to bf16", in+"-int4", in+"-back")
		run(t, 0, "compare", in+"-back", in+"-dense")
	}
}
