package layout_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
)

const (
	first  = "model-00001-of-00002.safetensors"
	second = "model-00002-of-00002.safetensors"
	index  = "model.safetensors.index.json"
	config = "config.json"
	absent = "no such file"
)

func indexOf(scaleShard string) string {
	return fmt.Sprintf("{\n\"weight_map\": {\"w\": %q, \"w_scale_inv\": %q}\n}", first, scaleShard)
}

// twoShards returns a model whose one tensor has its scale in the other shard, after some changes.
func twoShards(changes files) files {
	contents := files{
		first: shard("w F8_E4M3 1x2", []byte{0x38, 0x44}), second: shard("w_scale_inv F32 1x2", floats(0.25, 2)),
		index: indexOf(second), config: "{\n\"quantization_config\": {\"quant_method\": \"fp8\", \"weight_block_size\": [1, 1]}\n}",
	}
	maps.Copy(contents, changes)
	maps.DeleteFunc(contents, func(_, content string) bool { return content == absent })
	return contents
}

func decodesTwoShards(t *testing.T, m *model.Model) {
	t.Helper()
	var got [2]float32
	check(t, model.Read(got[:], m.Tensor("w"), 0))
	if want := [2]float32{0.25, 6}; got != want {
		t.Errorf("w is %v, want %v", got, want)
	}
}

func TestDirectoriesAsPeopleSaveThem(t *testing.T) {
	clean := twoShards(nil)
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	wide := func(text string) string { return string(narrow.Cast[byte](utf16.Encode([]rune(windows(text))))) }
	for name, changes := range map[string]files{
		"clean":              nil,
		"byte-order marks":   {config: windows(clean[config]), index: windows(clean[index])},
		"UTF-16":             {config: wide(clean[config]), index: wide(clean[index])},
		"Python's Infinity":  {config: `{"limit": [0, Infinity, NaN], ` + clean[config][1:]},
		"text_config":        {config: `{"text_config": ` + clean[config] + `}`},
		"no index":           {index: absent},
		"diffusers' index":   {index: absent, "diffusion_pytorch_model.safetensors.index.json": clean[index]},
		"a subfolder":        {index: indexOf(`.\parts\b.safetensors`), second: absent, "parts/b.safetensors": clean[second]},
		"macOS and Mistral":  {index: absent, "._" + first: "junk", "consolidated.safetensors": clean[first]},
		"an unrelated shard": {"adapter.safetensors": "junk"},
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, folder(t, twoShards(changes)))
			if decodesTwoShards(t, m); len(m.Faults) > 0 {
				t.Errorf("faults: %v", m.Faults)
			}
		})
	}
}

func TestVariantsOfDiffusersAreNotShards(t *testing.T) {
	m := open(t, folder(t, files{
		"diffusion_pytorch_model.safetensors": shard("w F32 2"), "diffusion_pytorch_model.fp16.safetensors": shard("w F16 2"),
	}))
	if got := listing(m); got != "w f32 [2]" || len(m.Faults) > 0 {
		t.Errorf("the model has %s, and the faults %v", got, m.Faults)
	}
}

func TestNoWeightsAreLeftOut(t *testing.T) {
	says(t, listing(open(t, folder(t, files{"consolidated.safetensors": shard("w F32 2"), "lora.safetensors": shard("a F32 1")}))),
		`^w f32 \[2\]; a f32 \[1\]$`)
	decodesTwoShards(t, open(t, folder(t, twoShards(files{index: fmt.Sprintf(`{"weight_map": {"w": %q}}`, first)}))))
}

func TestHuggingFaceCache(t *testing.T) {
	root := t.TempDir()
	snapshot := filepath.Join(root, "snapshots", "0123abc")
	check(t, os.MkdirAll(snapshot, 0o777))
	check(t, os.Mkdir(filepath.Join(root, "blobs"), 0o777))
	for name, content := range twoShards(nil) {
		blob := fmt.Sprintf("blobs/%x", name)
		check(t, os.WriteFile(filepath.Join(root, blob), []byte(content), 0o666))
		if err := os.Symlink(filepath.FromSlash("../../"+blob), filepath.Join(snapshot, name)); err != nil {
			t.Skip("no symbolic links here:", err)
		}
	}
	decodesTwoShards(t, open(t, snapshot))
	_, err := store.Open(nil, root, store.OpenOptions{})
	says(t, err, "one of the folders under snapshots")

	check(t, os.Remove(filepath.Join(root, fmt.Sprintf("blobs/%x", second))))
	_, err = store.Open(nil, snapshot, store.OpenOptions{})
	says(t, err, second)
}

func TestIndexCannotLeaveTheFolder(t *testing.T) {
	outside := filepath.Join(folder(t, twoShards(nil)), second)
	relative := "../" + filepath.Base(filepath.Dir(outside)) + "/" + second // temporary folders are siblings
	for _, path := range []string{outside, relative, "sub/../" + relative, strings.ReplaceAll(relative, "/", `\`)} {
		_, err := store.Open(nil, folder(t, twoShards(files{index: indexOf(path), second: absent})), store.OpenOptions{})
		says(t, err, "outside the model's folder")
	}
}

func TestDamagedDirectories(t *testing.T) {
	clean := twoShards(nil)
	for want, changes := range map[string]files{
		second:                           {second: absent},
		second + `" is missing`:          {second: absent, index: absent},
		second + ".*truncated":           {second: clean[second][:len(clean[second])-1]},
		second + ".*Git LFS":             {second: "version https://git-lfs.github.com/spec/v1\n"},
		index + ".*Git LFS":              {index: "version https://git-lfs.github.com/spec/v1\n"},
		"config.json: line 2":            {config: clean[config][:20]},
		"config.json.*not a JSON object": {config: "[]"},
		"weight_block_size":              {config: `{"quantization_config": {"quant_method": "fp8", "weight_block_size": "big"}}`},
		"weight_map is missing":          {index: "{}"},
		"w_scale_inv.*no shard has it":   {second: shard("other F32 1")},
		`"w": is in both`:                {index: absent, second: clean[first]},
		"both indexes":                   {index: absent, "a.safetensors.index.json": "{}", "b.safetensors.index.json": "{}"},
		"pytorch_model.bin.*empty":       {index: absent, first: absent, second: absent, "pytorch_model.bin": ""},
		"diffusers pipeline":             {index: absent, first: absent, second: absent, "model_index.json": "{}"},
	} {
		dir := folder(t, twoShards(changes))
		_, err := store.Open(nil, dir, store.OpenOptions{})
		if says(t, err, want); err != nil && !strings.HasPrefix(err.Error(), dir+": ") {
			t.Errorf("%q does not start with the path", err)
		}
	}
}

func TestWrongIndexIsAWarning(t *testing.T) {
	for want, changes := range map[string]files{
		`"b": is in .* but not in the index`: {second: shard("w_scale_inv F32 1x2; b F32 1", floats(0.25, 2))},
		"the one that the index names":       {second: shard("w_scale_inv F32 1x2; w F8_E4M3 1x2", floats(0.25, 2))},
		"00003.* but not in the index":       {"model-00003-of-00002.safetensors": shard("b F32 1")},
		"but the index places it in":         {index: fmt.Sprintf(`{"weight_map": {"w": %q, "w_scale_inv": %q}}`, second, first)},
	} {
		m := open(t, folder(t, twoShards(changes)))
		decodesTwoShards(t, m)
		says(t, m.Faults, want)
	}
}

// Each scale is in the shard after that of its weight.
func TestManyTensorsInManyShards(t *testing.T) {
	shards, each := 500, 100
	if testing.Short() {
		shards = 20
	}
	contents, homes := files{}, map[string]string{}
	for i := range shards {
		name := fmt.Sprintf("model-%05d-of-%05d.safetensors", i+1, shards)
		var list []string
		var data [][]byte
		for j := range each {
			earlier := (i+shards-1)%shards*each + j
			weight, scale := fmt.Sprintf("l.%d.weight", i*each+j), fmt.Sprintf("l.%d.weight_scale", earlier)
			list, data = append(list, weight+" F8_E4M3 1x1", scale+" F32 1"), append(data, []byte{0x40}, floats(float32(earlier)))
			homes[weight], homes[scale] = name, name
		}
		contents[name] = shard(strings.Join(list, ";"), data...)
	}
	text, err := json.Marshal(map[string]any{"weight_map": homes})
	check(t, err)
	contents[index] = string(text)

	m := open(t, folder(t, contents))
	if len(m.Shards) != shards || len(m.Tensors) != shards*each || len(m.Faults) > 0 {
		t.Fatalf("%d shards, %d tensors, %d faults", len(m.Shards), len(m.Tensors), len(m.Faults))
	}
	for i := 0; i < len(m.Tensors); i += 37 {
		var got [1]float32
		if check(t, model.Read(got[:], m.Tensors[i], 0)); got[0] != float32(2*i) {
			t.Fatalf("%s is %g, want %d", m.Tensors[i].Name, got[0], 2*i)
		}
	}
}
