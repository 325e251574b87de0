package cli

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	llamaConfig = `"model_type": "llama", "torch_dtype": "bfloat16"`
	staged      = "out.narrow-partial"
)

func shardOf(i, n int) string { return fmt.Sprintf("model-%05d-of-%05d.safetensors", i, n) }

// readModel returns the tensors of a directory, once it has checked them against the index.
func readModel(t *testing.T, dir string) map[string]tensor {
	t.Helper()
	shards, err := filepath.Glob(dir + "/*.safetensors")
	check(t, err)
	all, homes, size := map[string]tensor{}, map[string]string{}, 0
	for _, shard := range shards {
		tensors, _ := readSafetensors(t, shard)
		for name, w := range tensors {
			all[name], homes[name], size = w, filepath.Base(shard), size+len(w.Data)
		}
	}
	if text, err := os.ReadFile(dir + "/model.safetensors.index.json"); err == nil || len(shards) != 1 {
		index := decode[struct {
			Metadata  map[string]int
			WeightMap map[string]string `json:"weight_map"`
		}](t, string(text))
		same(t, "the index", index.WeightMap, homes)
		same(t, "total_size", index.Metadata["total_size"], size)
	}
	return all
}

func configOf(t *testing.T, dir string) object {
	t.Helper()
	return decode[object](t, string(read(t, dir+"/config.json")))
}

// ignores reports whether compressed-tensors would leave a module of the directory "out" dense.
func ignores(t *testing.T, module string) bool {
	t.Helper()
	return slices.ContainsFunc(configOf(t, "out")["quantization_config"].(object)["ignore"].([]any), func(entry any) bool {
		pattern, isPattern := strings.CutPrefix(entry.(string), "re:")
		return entry == module || isPattern && regexp.MustCompile("^"+pattern).MatchString(module)
	})
}

func treeOf(t *testing.T, dir string) map[string]string {
	t.Helper()
	contents := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			contents[path] = string(read(t, filepath.Join(dir, path)))
		}
		return err
	}))
	return contents
}

func absent(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			t.Errorf("%s exists", path)
		}
	}
}

// equalsSingleRun checks that "out" is complete, and the same as one run with the flags gives.
func equalsSingleRun(t *testing.T, flags string) {
	t.Helper()
	run(t, 0, "convert in single --force "+flags)
	if got, want := treeOf(t, "out"), treeOf(t, "single"); !maps.Equal(got, want) {
		t.Errorf("%s: out has %q, and differs from a single run with %q", flags, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
	absent(t, staged)
}

// givenLayers writes four shards that split every fused group. The up_proj and down_proj of layer 1 are exact in FP4.
func givenLayers(t *testing.T) {
	t.Helper()
	shards := make([][]tensor, 4)
	for i := range 14 {
		part := []string{"self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"}[i%7]
		w := weights(fmt.Sprintf("model.layers.%d.%s_proj.weight", i/7, part), int64(4+i), 64)
		if i >= 12 {
			w = filled(w.Name, "BF16", w.Shape, fp4Codes...)
		}
		shards[i%4] = append(shards[i%4], w)
	}
	givenCheckpoint(t, llamaConfig, shards...)
	write(t, "in/extras/tokenizer.json", []byte("{}"))
}

func TestScaleInAnotherShard(t *testing.T) {
	scales := []float64{0.5, 2, 4, 0.25}
	givenCheckpoint(t, llamaConfig+`, "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}`,
		[]tensor{coded(downProj, "F8_E4M3", shape(130, 200), 0x3c)}, []tensor{filled(downProj+"_scale_inv", "F32", shape(2, 2), scales...)})
	run(t, 0, "convert in out --to f16")
	var want []float64
	for i := range 130 * 200 {
		want = append(want, 1.5*scales[i/200/128*2+i%200/128])
	}
	same(t, "tensors", readModel(t, "out"), map[string]tensor{downProj: filled(downProj, "F16", shape(130, 200), want...)})
	same(t, "config", configOf(t, "out"), object{"model_type": "llama", "torch_dtype": "float16"})
	absent(t, "out/"+shardOf(2, 2))
	finds(t, "out")
}

func TestFusedLayersShareAGlobalScale(t *testing.T) {
	var quarters []float64
	for _, x := range fp4Codes {
		quarters = append(quarters, x/4)
	}
	gate, up := filled(firstMLP+"gate_proj.weight", "BF16", shape(32, 32), fp4Codes...), filled(firstMLP+"up_proj.weight", "BF16", shape(32, 32), quarters...)
	givenCheckpoint(t, llamaConfig, []tensor{gate}, []tensor{up, filled(downProj, "BF16", shape(32, 32), quarters...)})
	run(t, 0, "convert in out --to nvfp4")
	out := readModel(t, "out")
	for name, want := range map[string][2]float64{gate.Name: {448, 448}, up.Name: {448, 112}, downProj: {1792, 448}} {
		same(t, name, [2]float64{valuesOf(out[name+"_global_scale"])[0], valuesOf(out[name+"_scale"])[0]}, want)
		same(t, name, valuesOf(out[name+"_packed"]), valuesOf(gate))
	}
}

func TestFusedLayersOfOtherFamilies(t *testing.T) {
	for _, pair := range [][2]string{{"wq", "wv"}, {"in_proj_qkv", "in_proj_z"}, {"in_proj_b", "in_proj_a"}} {
		first, second := "layers.0."+pair[0]+".weight", "layers.0."+pair[1]+".weight"
		givenCheckpoint(t, "", []tensor{filled(first, "BF16", shape(2, 16), 6)}, []tensor{filled(second, "BF16", shape(2, 16), 1)})
		run(t, 0, "convert in out --to nvfp4")
		same(t, second, valuesOf(readModel(t, "out")[second+"_global_scale"]), []float64{448})
	}
}

func TestDenseLayersAreIgnored(t *testing.T) {
	const text, vision = "language_model.model.layers.0.self_attn.o_proj", "vision_tower.encoder.layers.0.self_attn.o_proj"
	embedding := weights("language_model.model.embed_tokens.weight", 8, 32)
	givenCheckpoint(t, llamaConfig, []tensor{embedding, weights(text+".weight", 32, 32), weights(vision+".weight", 8, 32), weights("a.A_log", 2, 32)})
	const loadedText, loadedVision = "model.language_model.layers.0.self_attn.o_proj", "model." + vision
	run(t, 0, "convert in out --to fp8-channel")
	out := readModel(t, "out")
	same(t, "the embedding", out[embedding.Name], embedding)
	same(t, "a parameter of no linear layer", out["a.A_log"].DType, "BF16")
	for module, want := range map[string]bool{"lm_head": true, vision: true, loadedVision: true, text: false, loadedText: false} {
		same(t, module, ignores(t, module), want)
	}
	finds(t, "out")

	// The name of the dense layer is now the end of that of the quantized one.
	run(t, 0, "convert in out --to fp8-channel --force --only vision*")
	for module, want := range map[string]bool{vision: false, loadedVision: false, text: true, loadedText: true} {
		same(t, module, ignores(t, module), want)
	}
}

// The names are those of the models in transformers.
func TestTiedHeadsAreIgnored(t *testing.T) {
	const dense = "encoder.layer.0.output.dense"
	for _, c := range []struct{ config, bias, head string }{
		{`"model_type": "electra"`, "generator_lm_head.bias", "generator_lm_head"},
		{`"model_type": "a relative of BERT"`, "cls.predictions.bias", "cls.predictions.decoder"},
		{`"model_type": "camembert"`, "lm_head.bias", "lm_head.decoder"},
		{`"model_type": "t5gemma"`, dense + ".bias", "lm_head.out_proj"},
		{`"decoder": {"model_type": "trocr"}`, dense + ".bias", "decoder.output_projection"},
	} {
		givenCheckpoint(t, c.config+`, "vocab_size": 8`, []tensor{weights(dense+".weight", 8, 32), weights("lm_head.dense.weight", 2, 32), weights(c.bias, 8)})
		run(t, 0, "convert in out --to nvfp4 --for none")
		same(t, c.head, [...]bool{ignores(t, c.head), ignores(t, "lm_head.dense"), ignores(t, dense)}, [...]bool{true, true, false})
		finds(t, "out")
	}
}

func TestDTypeFollowsMostOfTheModel(t *testing.T) {
	const config = `"dtype": "bfloat16", "thinker_config": {"text_config": {"dtype": "bfloat16"}}`
	givenCheckpoint(t, config, []tensor{weights("large", 8, 8), weights("small", 8)})
	for flags, want := range map[string]string{"--only small": "bfloat16", "--skip small": "float16"} {
		run(t, 0, "convert in out --to f16 --force "+flags)
		same(t, flags, configOf(t, "out"), decode[object](t, "{"+strings.ReplaceAll(config, "bfloat16", want)+"}"))
		finds(t, "out")
	}
}

func TestConfigKeepsWhatIsNotOurs(t *testing.T) {
	givenCheckpoint(t, "", denseLayer("a"))
	write(t, "in/config.json", []byte("\ufeff"+`{"z": 1e-06, "limit": [0.0, Infinity], "text_config": {"dtype": "bfloat16", "é": "<s>"}}`))
	index := "in/model.safetensors.index.json"
	write(t, index, []byte(strings.Replace(string(read(t, index)), `"total_size"`, `"total_parameters":8,"total_size"`, 1)))
	run(t, 0, "convert in out --to f32")
	matches(t, string(read(t, "out/model.safetensors.index.json")), `"total_parameters": 8,\s+"total_size": 32`)
	same(t, "config.json", strings.Join(strings.Fields(string(read(t, "out/config.json"))), " "),
		`{ "z": 1e-06, "limit": [ 0.0, Infinity ], "text_config": { "dtype": "float32", "é": "<s>" }, "dtype": "float32" }`)
}

func TestDamagedDirectoryWritesNothing(t *testing.T) {
	for says, damage := range map[string]func(){
		shardOf(2, 4): func() { check(t, os.Remove("in/"+shardOf(2, 4))) },
		"LFS": func() {
			write(t, "in/"+shardOf(2, 4), []byte("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"))
		},
		"config.json": func() { write(t, "in/config.json", []byte(`{"model_type": "ll`)) },
		"outside": func() {
			write(t, "in/model.safetensors.index.json", []byte(`{"weight_map": {"w": "../w.safetensors"}}`))
		},
	} {
		givenLayers(t)
		damage()
		_, stderr := run(t, 2, "convert in out --to f16")
		matches(t, stderr, says)
		absent(t, "out", staged)
	}
}

func TestMixedInput(t *testing.T) {
	const config = llamaConfig + `, "quantization_config": {"quant_method": "compressed-tensors", "ignore": ["lm_head"]}`
	givenCheckpoint(t, config, nvfp4Layer("a", 2, 0x38), append(nvfp4Layer("b", 2, 0x38), filled("b.input_global_scale", "F32", shape(1), 3)))
	run(t, 0, "convert in out --to bf16 --skip b.* --for none")
	same(t, "a format", [...]any{len(readModel(t, "out")), ignores(t, "lm_head"), ignores(t, "a"), ignores(t, "b")}, [...]any{5, true, true, false})

	stdout, _ := run(t, 0, "convert in out --to fp8-channel --skip b.weight --force --json")
	same(t, "a scheme", fates(t, stdout), map[string]string{
		"a.weight": "converted", "b.weight": "copied: matched by --skip", "b.input_global_scale": "dropped: an activation scale",
	})
	for _, part := range nvfp4Layer("b", 2, 0x38) {
		same(t, part.Name, readModel(t, "out")[part.Name], part)
	}
	same(t, "ignored", [...]bool{ignores(t, "a"), ignores(t, "b")}, [...]bool{false, false})
	finds(t, "out")

	// ComfyUI's NVFP4 has other bytes.
	stdout, _ = run(t, 0, "convert in out --to fp8-tensor --layout comfy --skip b.weight --for none --force --json")
	same(t, "its fate", fates(t, stdout)["b.weight"], "decoded: matched by --skip")
	same(t, "b", readModel(t, "out")["b.weight"], filled("b.weight", "BF16", shape(2, 16), 0.5, 3))
}

func TestUnknownQuantizationIsRefusedByName(t *testing.T) {
	givenCheckpoint(t, `"quantization_config": {"quant_method": "awq"}`, []tensor{coded("a.qweight", "U8", shape(2, 2), 1), coded("a.qzeros", "U8", shape(2), 1)})
	defer unchanged(t)()
	for _, flags := range []string{"--to bf16", "--to nvfp4", "--to nvfp4 --skip a.*"} {
		_, stderr := run(t, 2, "convert in out "+flags)
		matches(t, stderr, "AWQ")
	}
}

// expertStack returns the experts' matrices of one projection or two, as a model of the given type stacks them.
func expertStack(name, modelType string, experts [][]tensor) tensor {
	rows, cols, halves := int(experts[0][0].Shape[0]), int(experts[0][0].Shape[1]), len(experts[0])
	stack := tensor{name, "BF16", shape(int64(len(experts)), int64(cols), int64(halves*rows)), make([]byte, 2*len(experts)*halves*rows*cols)}
	if modelType == "qwen3_moe" {
		stack.Shape[1], stack.Shape[2] = stack.Shape[2], stack.Shape[1]
	}
	for e, projections := range experts {
		for h, w := range projections {
			for i := range rows * cols {
				r, c := i/cols, i%cols
				at := (c*halves+h)*rows + r
				switch modelType {
				case "qwen3_moe":
					at = h*rows*cols + i
				case "gpt_oss":
					at = (c*rows+r)*halves + h
				}
				copy(stack.Data[2*(e*halves*rows*cols+at):], w.Data[2*i:][:2])
			}
		}
	}
	return stack
}

func stacked(modelType string, apart map[string]tensor) []tensor {
	var gateUp, down [][]tensor
	for e := range len(apart) / 3 {
		of := func(name string) tensor { return apart[fmt.Sprintf("%sexperts.%d.%s_proj.weight", firstMLP, e, name)] }
		gateUp, down = append(gateUp, []tensor{of("gate"), of("up")}), append(down, []tensor{of("down")})
	}
	return []tensor{expertStack(firstMLP+"experts.gate_up_proj", modelType, gateUp), expertStack(firstMLP+"experts.down_proj", modelType, down)}
}

func expertsApart(count int, hidden, inner int64) map[string]tensor {
	apart := map[string]tensor{}
	for e := range count {
		for name, sizes := range map[string][]int64{"gate": {inner, hidden}, "up": {inner, hidden}, "down": {hidden, inner}} {
			w := weights(name+strings.Repeat(".", 3*e), sizes...)
			w.Name = fmt.Sprintf("%sexperts.%d.%s_proj.weight", firstMLP, e, name)
			apart[w.Name] = w
		}
	}
	return apart
}

func TestStackedExpertsEqualSeparateOnes(t *testing.T) {
	apart := expertsApart(2, 96, 64)
	for _, scheme := range []string{"nvfp4", "fp8-channel"} {
		givenCheckpoint(t, llamaConfig, slices.Collect(maps.Values(apart)))
		run(t, 0, "convert in out --to "+scheme)
		run(t, 0, "convert in dense --layout dense --to "+scheme)
		want, dense := readModel(t, "out"), readModel(t, "dense")
		for _, modelType := range []string{"qwen3_moe", "llama4", "gpt_oss"} {
			givenCheckpoint(t, fmt.Sprintf(`"text_config": {"model_type": %q, "hidden_size": 96}`, modelType), stacked(modelType, apart))
			run(t, 0, "convert in out --for none --to "+scheme)
			same(t, modelType, readModel(t, "out"), want)
			run(t, 0, "convert in dense --layout dense --to "+scheme)
			holds(t, "dense/"+shardOf(1, 1), stacked(modelType, dense)...)
		}
	}

	// This model has its experts the other way round than its type says.
	givenCheckpoint(t, `"model_type": "llama4", "hidden_size": 96`, stacked("qwen3_moe", apart))
	_, stderr := run(t, 2, "convert in out --to nvfp4")
	matches(t, stderr, `no tensor would be converted.*its orientation is unknown`)
}

func TestTransposedMatrixInSeveralTiles(t *testing.T) {
	if testing.Short() {
		t.Skip("slow when emulated")
	}
	w := weights(firstMLP+"experts.0.down_proj.weight", 258, 8224)
	given(t, w)
	convertIn(t, 0, "--to mxfp4")
	want, _ := readSafetensors(t, outFile)
	givenCheckpoint(t, `"model_type": "llama4"`, []tensor{expertStack(firstMLP+"experts.down_proj", "llama4", [][]tensor{{w}})})
	run(t, 0, "convert in out --to mxfp4")
	holds(t, "out/"+shardOf(1, 1), slices.Collect(maps.Values(want))...)
}

func TestLayoutOfGPTOSS(t *testing.T) {
	givenCheckpoint(t, `"model_type": "gpt_oss"`, append(stacked("gpt_oss", expertsApart(2, 96, 64)), weights("model.layers.0.self_attn.o_proj.weight", 2, 32)))
	run(t, 0, "convert in dense --to mxfp4 --layout dense --skip *o_proj*")
	run(t, 0, "convert in out --to mxfp4")
	same(t, "tensors", headers(readModel(t, "out")), []string{
		firstMLP + "experts.down_proj_blocks U8 [2 96 2 16]", firstMLP + "experts.down_proj_scales U8 [2 96 2]",
		firstMLP + "experts.gate_up_proj_blocks U8 [2 128 3 16]", firstMLP + "experts.gate_up_proj_scales U8 [2 128 3]",
		"model.layers.0.self_attn.o_proj.weight BF16 [2 32]",
	})
	run(t, 0, "compare out dense")
	finds(t, "out")

	// Quantized experts are read as they lie, and dense ones across their rows.
	for _, flags := range []string{"--to nvfp4", "--to nvfp4 --layout dense", "--to mxfp4 --layout gpt-oss"} {
		run(t, 0, "convert out a --for none --force "+flags)
		run(t, 0, "convert dense b --for none --force "+flags)
		same(t, flags, readModel(t, "a"), readModel(t, "b"))
	}
}

func TestWarningsAboutLoaders(t *testing.T) {
	givenCheckpoint(t, llamaConfig, []tensor{weights(downProj, 64, 64), weights("model.embed_tokens.weight", 2, 64)})
	for arguments, says := range map[string]string{
		"out --to nvfp4":                                `\A\z`,
		"out --to mxint8 --layout dense":                `\A\z`,
		"out --to fp8-tensor --layout comfy --for none": `\A\z`,
		"out --to mxfp4 --only *embed* --for none":      "97% .*not matched by --only",
		"out.safetensors --to mxfp4":                    "no loader.*config.json",
	} {
		_, stderr := run(t, 0, "convert --force in "+arguments)
		matches(t, stderr, says)
	}
}

func TestWarningAboutIdleScales(t *testing.T) {
	given(t, weights("a.weight", 2, 32), filled("a.weight_scale_inv", "F32", shape(1, 1)), filled("b.weight_scale", "F32", shape(1)))
	_, stderr := convertIn(t, 0, "--to f16")
	matches(t, stderr, `\Awarning: .*not applied: "a.weight"; .*\n\z`)
}

func TestUntiedHeadIsQuantizedWithoutAWarning(t *testing.T) {
	givenCheckpoint(t, `"tie_word_embeddings": false`, []tensor{weights("lm_head.weight", 2, 32)})
	_, stderr := run(t, 0, "convert in out --to fp8-channel --only lm_head.weight")
	same(t, "warnings", stderr, "")
}

func TestTiedHeadIsNotQuantized(t *testing.T) {
	givenCheckpoint(t, `"tie_word_embeddings": true`, []tensor{weights("lm_head.weight", 2, 32)})
	defer unchanged(t)()
	_, stderr := run(t, 2, "convert in out --to fp8-channel --only lm_head.weight")
	matches(t, stderr, "lm_head.*ties it")
}

func TestOtherFiles(t *testing.T) {
	givenCheckpoint(t, llamaConfig, denseLayer("a"))
	copied := []string{".gitattributes", "2_Dense/model.safetensors", "README.md", "tokenizer.model"}
	left := []string{".git/HEAD", "consolidated.safetensors", "model.fp16.safetensors", "original/params.json", "pytorch_model-1.bin", "x.pth",
		"runs/checkpoint-500/model.safetensors", "runs/optimizer.pt"}
	for _, name := range slices.Concat(copied, left) {
		write(t, "in/"+name, []byte(name))
	}
	stdout, _ := run(t, 0, "convert in/ out/ --to f16")
	matches(t, stdout, `Files left out: \.git, consolidated.safetensors and 6 more`)
	want := append(copied, ".narrow-stamp", "config.json", shardOf(1, 1), "model.safetensors.index.json")
	slices.Sort(want)
	same(t, "files", slices.Sorted(maps.Keys(treeOf(t, "out"))), want)
	same(t, "a copy", string(read(t, "out/tokenizer.model")), "tokenizer.model")

	// Outputs inside the input are no part of it.
	for _, name := range []string{"in/first", "in/second"} {
		run(t, 0, "convert in "+name+" --to f16")
		same(t, name, treeOf(t, name), treeOf(t, "out"))
	}
}

func TestLinksOfACache(t *testing.T) {
	givenLayers(t)
	check(t, os.Rename("in", "blobs"))
	check(t, os.MkdirAll("in/extras", 0o777))
	for name := range treeOf(t, "blobs") {
		if os.Symlink(strings.Repeat("../", 1+strings.Count(name, "/"))+"blobs/"+name, "in/"+name) != nil {
			t.Skip("no symbolic links here")
		}
	}
	check(t, os.Symlink("..", "in/loop"))
	check(t, os.Symlink("in", "alias"))
	stdout, _ := run(t, 0, "convert alias out --to nvfp4")
	matches(t, stdout, "Files left out: loop")
	run(t, 0, "convert blobs want --to nvfp4")
	defer unchanged(t)()
	for _, out := range []string{"blobs", "alias"} {
		_, stderr := run(t, 2, "convert in "+out+" --to nvfp4 --force")
		matches(t, stderr, "is or holds the input")
	}
	same(t, "files", treeOf(t, "out"), treeOf(t, "want"))
}

func TestOutputDirectoryIsGuarded(t *testing.T) {
	givenLayers(t)
	write(t, "out/"+shardOf(1, 4), []byte(older))
	for _, name := range []string{"project/config.json", "clone/.git/HEAD", "clone/config.json", "clone/model.safetensors",
		"downloads/model.safetensors", "downloads/thesis.pdf", "loras/a.safetensors", "loras/b.safetensors"} {
		write(t, name, []byte(older))
	}
	write(t, "file", []byte(older))
	done := unchanged(t)
	for arguments, says := range map[string]string{
		"out": "--force replaces it", "out --resume": "--force replaces it", "out --part 0/2": "--force replaces it",
		"project --force": "no model directory", "file --force": "not a directory", "in/ --force": "is or holds the input",
		". --force": "is or holds the input", "no/such": "no/such", "clone --force": `holds ".git"`,
		"downloads --force": `holds "model.safetensors"`, "loras --force": `holds "a.safetensors"`,
	} {
		_, stderr := run(t, 2, "convert --to nvfp4 in "+arguments)
		matches(t, stderr, says)
	}
	run(t, 0, "convert in out --to nvfp4 --dry-run")
	done()
	run(t, 0, "convert in out --to nvfp4 --force")
	equalsSingleRun(t, "--to nvfp4")
	check(t, os.Mkdir("empty", 0o777))
	run(t, 0, "convert in empty --to nvfp4")
}

func TestFailureSparesTheOlderDirectory(t *testing.T) {
	good, bad := weights(downProj, 2, 32), filled("z.weight", "BF16", shape(2, 32), nan)
	givenCheckpoint(t, llamaConfig, []tensor{bad}, []tensor{good})
	run(t, 2, "convert in out --to mxfp4")
	absent(t, "out", staged)

	givenCheckpoint(t, llamaConfig, []tensor{good}, []tensor{bad})
	write(t, "out/"+shardOf(1, 2), []byte(older))
	_, stderr := run(t, 2, "convert in out --to mxfp4 --force")
	matches(t, stderr, `"z.weight".*kept in out.narrow-partial, for --resume`)
	same(t, "the older output", treeOf(t, "out"), map[string]string{shardOf(1, 2): older})
	run(t, 0, "convert in out --to mxfp4 --force --skip z.*")
	equalsSingleRun(t, "--to mxfp4 --skip z.*")
}

func TestPartsInAnyOrder(t *testing.T) {
	for flags, parts := range map[string]string{
		"--to nvfp4": "2/3 0/3 2/3 1/3", "--to nvfp4 --min-snr 40": "5/6 3/6 2/6 1/6 4/6 0/6",
		"--to fp8-tensor --rounding stochastic": "0/2 3/4 2/4", "--to f16": "1/2 0/2",
	} {
		givenLayers(t)
		for part := range strings.FieldsSeq(parts) {
			absent(t, "out")
			run(t, 0, "convert in out --part "+part+" "+flags)
		}
		stdout, _ := run(t, 0, "convert in out --part 0/3 "+flags)
		matches(t, stdout, "out is complete")
		equalsSingleRun(t, flags)
	}
}

func TestPartsAtOnce(t *testing.T) {
	givenLayers(t)
	for round := range 4 {
		check(t, os.RemoveAll("out"))
		flags := "--to nvfp4 --resume=" + fmt.Sprint(round%3 == 0)
		if round%2 == 1 {
			write(t, "out/"+shardOf(1, 4), []byte(older))
			flags += " --force"
		}
		var group sync.WaitGroup
		for i := range 6 {
			group.Go(func() {
				var stderr strings.Builder
				if Run(strings.Fields(fmt.Sprintf("convert in out --part %d/3 %s", i%3, flags)), io.Discard, &stderr) != 0 {
					t.Errorf("%s: %s", flags, stderr.String())
				}
			})
		}
		group.Wait()
		equalsSingleRun(t, "--to nvfp4")
	}
}

func TestResume(t *testing.T) {
	// Under --min-snr, an exact tensor is kept because of its partner, which the first run has dealt with.
	for _, c := range [][2]string{{"--to nvfp4", ""}, {"--to nvfp4", " --no-stats"}, {"--to mxfp4 --min-snr 40", ""}} {
		givenLayers(t)
		flags := c[0]
		run(t, 0, "convert in out --part 3/4 "+flags+c[1])
		stdout, _ := run(t, 0, "convert in out --resume --json "+flags)
		has(t, decode[struct{ Directory object }](t, stdout).Directory, object{"complete": true, "written": 3, "resumed": 1})
		whole, _ := run(t, 0, "convert in single --json "+flags)
		same(t, "the report", decode[conversion](t, stdout).Tensors, decode[conversion](t, whole).Tensors)
		equalsSingleRun(t, flags)
	}
}

func TestMinSNRKeepsAGroupWhole(t *testing.T) {
	givenLayers(t)
	stdout, _ := run(t, 0, "convert in out --to mxfp4 --min-snr 40 --json")
	got := fates(t, stdout)
	matches(t, got["model.layers.1.mlp.gate_proj.weight"], `copied: would fall below --min-snr, to 1\d`)
	same(t, "the exact tensor", got["model.layers.1.mlp.up_proj.weight"], "copied: fused with a tensor that is kept")
	const up = "model.layers.1.mlp.up_proj.weight"
	same(t, "its bytes", readModel(t, "out")[up], readModel(t, "in")[up])
	same(t, "an exact tensor that stands alone", got["model.layers.1.mlp.down_proj.weight"], "converted")
	has(t, configOf(t, "out"), object{"torch_dtype": "bfloat16"})
	finds(t, "out")
}

func TestStaleWorkIsNeverUsed(t *testing.T) {
	shard := "in/" + shardOf(1, 4)
	edit := func(shift time.Duration) {
		info, err := os.Stat(shard)
		check(t, err)
		data := read(t, shard)
		data[len(data)-1] ^= 0x80
		write(t, shard, data)
		check(t, os.Chtimes(shard, time.Time{}, info.ModTime().Add(shift)))
	}
	stagedShard := func() string {
		found, _ := filepath.Glob(staged + "/*/model/" + shardOf(1, 4))
		return found[0]
	}
	for name, c := range map[string]struct {
		change  func()
		flags   string
		resumed int
	}{
		"nothing":            {func() {}, "--to nvfp4 --scale-rule search -j 1", 2},
		"target":             {func() {}, "--to mxfp4", 0},
		"rule":               {func() {}, "--to nvfp4 --scale-rule max", 0},
		"pattern":            {func() {}, "--to nvfp4 --skip *o_proj*", 0},
		"rounding":           {func() {}, "--to nvfp4 --rounding zero", 0},
		"input":              {func() { edit(time.Second) }, "--to nvfp4", 0},
		"input, at one time": {func() { edit(0) }, "--to nvfp4", 0},
		"config":             {func() { write(t, "in/config.json", []byte("{}")) }, "--to nvfp4", 0},
		"lost shard":         {func() { check(t, os.Remove(stagedShard())) }, "--to nvfp4", 1},
		"short shard":        {func() { check(t, os.Truncate(stagedShard(), 99)) }, "--to nvfp4", 1},
	} {
		givenLayers(t)
		run(t, 0, "convert in out --to nvfp4 --part 0/2")
		c.change()
		stdout, stderr := run(t, 0, "convert in out --resume --json "+c.flags)
		has(t, decode[struct{ Directory object }](t, stdout).Directory, object{"resumed": c.resumed})
		same(t, name+" warns", strings.Contains(stderr, "it is not used"), c.resumed == 0)
		if c.resumed == 0 {
			same(t, name+" spares the part's shard", len(read(t, stagedShard())) > 0, true)
			check(t, os.RemoveAll(staged))
		}
		equalsSingleRun(t, c.flags)
	}

	// Nor is a finished directory taken for the work of another job.
	givenLayers(t)
	run(t, 0, "convert in out --to nvfp4")
	run(t, 0, "convert in out --to nvfp4 --resume")
	run(t, 2, "convert in out --to mxfp4 --resume")
	write(t, "in/extras/tokenizer.json", []byte("[]"))
	run(t, 2, "convert in out --to nvfp4 --resume")
}

func TestSchemesDoNotDependOnWorkers(t *testing.T) {
	given(t, weights("a", 1280, 1024), filled("b", "F32", shape(128, 128), math.Pi))
	for _, target := range []string{"fp8-block", "nvfp4 --rounding stochastic --seed 7"} {
		var results []string
		for _, workers := range []string{"1", "7"} {
			stdout, _ := convertIn(t, 0, "--force --json -j "+workers+" --to "+target)
			results = append(results, timeTaken.ReplaceAllString(stdout, "")+string(read(t, outFile)))
		}
		if results[0] != results[1] {
			t.Errorf("--to %s depends on -j", target)
		}
	}
}
