package layout_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/store"
)

// In e4m3fn, 0x38 is 1 and 0x44 is 3.
var oneAndThree = []byte{0x38, 0x44}

func wantValues(t *testing.T, m *model.Model, name string, want ...float32) {
	t.Helper()
	got := make([]float32, len(want))
	if check(t, model.Read(got, m.Tensor(name), 0)); !slices.Equal(got, want) {
		t.Errorf("%s is %v, want %v", name, got, want)
	}
}

func TestLoneShardIsRefusedWithoutItsScales(t *testing.T) {
	const elsewhere = `needs "w_scale_inv", which is in the shard`
	codes, scales := twoShards(nil)[first], twoShards(nil)[second]
	named := func(a, b string) string { return fmt.Sprintf(`{"weight_map": {"w": %q, "w_scale_inv": %q}}`, a, b) }
	for name, c := range map[string]struct {
		contents   files
		path, says string
	}{
		"whole model":       {twoShards(nil), first, elsewhere},
		"series alone":      {twoShards(files{index: absent, config: absent}), first, elsewhere},
		"partly downloaded": {twoShards(files{second: absent, config: absent}), first, elsewhere},
		"stale index":       {twoShards(files{index: fmt.Sprintf(`{"weight_map": {"w": %q}}`, first), config: absent}), first, elsewhere},
		"name alone":        {files{first: codes}, first, "may have a scale in the shard .*00002-of"},
		"config alone":      {files{"model.safetensors": codes, config: twoShards(nil)[config]}, "model.safetensors", "has no scale"},
		"index alone":       {files{"a.safetensors": codes, "b.safetensors": scales, index: named("a.safetensors", "b.safetensors")}, "a.safetensors", elsewhere},
		"index above":       {files{"p/a.safetensors": codes, "b.safetensors": scales, index: named("p/a.safetensors", "b.safetensors")}, "p/a.safetensors", elsewhere},
		"packed":            {files{first: shard("w U8 1x16"), second: shard("w_scale F8_E4M3 1x2; w_scale_2 F32 1")}, first, `needs "w_scale"`},
		"other convention":  {files{first: shard("l.weight F8_E4M3 1x2"), second: shard("l.qscale_weight F32 1")}, first, `needs "l.qscale_weight"`},
		"broken config":     {files{"model.safetensors": shard("w F8_E4M3 1x2; w_scale_inv F32 1x1"), config: "{"}, "model.safetensors", "size of its blocks"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(folder(t, c.contents), c.path)
			says(t, layout.Refusal(open(t, path)), c.says+".*give the model's directory")

			stored, err := store.Open(nil, path, store.OpenOptions{Stored: true})
			check(t, err)
			check(t, layout.Refusal(stored))
			check(t, stored.Close())
		})
	}
}

func TestLinkToALoneShard(t *testing.T) {
	link := filepath.Join(t.TempDir(), "w.safetensors")
	if err := os.Symlink(filepath.Join(folder(t, twoShards(nil)), first), link); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	says(t, layout.Refusal(open(t, link)), "give the model's directory")
}

// Blocks of 128 would give the scales the same shape.
func TestLoneFileTakesItsBlockSizeFromTheConfig(t *testing.T) {
	dir := folder(t, files{
		"model.safetensors": shard("w F8_E4M3 1x192; w_scale_inv F32 1x2", slices.Repeat(oneAndThree[:1], 192), floats(0.25, 2)),
		config:              `{"quantization_config": {"quant_method": "fp8", "weight_block_size": [96, 96]}}`,
	})
	wantValues(t, open(t, filepath.Join(dir, "model.safetensors")), "w",
		slices.Concat(slices.Repeat([]float32{0.25}, 96), slices.Repeat([]float32{2}, 96))...)
}

func TestPlainFP8IsReadAlone(t *testing.T) {
	plain, other := shard("w F8_E4M3 1x2", oneAndThree), shard("v F8_E4M3 1x2")
	for name, c := range map[string]struct {
		contents files
		path     string
	}{
		"series":              {files{first: plain, second: other}, first},
		"index of the absent": {files{first: plain, index: fmt.Sprintf(`{"weight_map": {"w": %q, "v": %q}}`, first, second)}, first},
		"unquantized config":  {files{first: plain, config: "{}"}, first},
		"one of one":          {files{"m-00001-of-00001.safetensors": plain}, "m-00001-of-00001.safetensors"},
		"beside a model":      {twoShards(files{"cast.safetensors": plain}), "cast.safetensors"},
		"among other files":   {files{"a.safetensors": plain, "b.safetensors": shard("w_scale F32 1"), config: "junk"}, "a.safetensors"},
	} {
		t.Run(name, func(t *testing.T) {
			wantValues(t, open(t, filepath.Join(folder(t, c.contents), c.path)), "w", 1, 3)
		})
	}
}

func TestScaleBesideADenseWeight(t *testing.T) {
	beside := func(values ...float32) *model.Model {
		return declared(t, "", shard("l.weight F32 1x2; l.weight_scale F32 1", floats(values...), floats(1e-4)))
	}
	says(t, layout.Refusal(beside(448, -1.75)), `"l.weight": is f32, but seems to hold FP8 codes that "l.weight_scale"`)
	for _, values := range [][]float32{{0.0448, -0.000175}, {0.5, -1.75}, {448, 0.1}} {
		wantValues(t, beside(values...), "l.weight", values...)
	}
}
