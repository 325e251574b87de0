package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// givenCheckpoint moves the test to a folder with the directory "in", which has the members of config and the shards.
func givenCheckpoint(t *testing.T, config string, shards ...[]tensor) {
	t.Helper()
	t.Chdir(t.TempDir())
	homes, size := map[string]string{}, 0
	for i, tensors := range shards {
		name := fmt.Sprintf("model-%05d-of-%05d.safetensors", i+1, len(shards))
		write(t, "in/"+name, safetensors(tensors...))
		for _, tensor := range tensors {
			homes[tensor.Name], size = name, size+len(tensor.Data)
		}
	}
	index, err := json.Marshal(map[string]any{"metadata": map[string]int{"total_size": size}, "weight_map": homes})
	check(t, err)
	write(t, "in/model.safetensors.index.json", index)
	write(t, "in/config.json", []byte("{"+config+"}"))
}

// fp8Layer returns a 2×4 weight of ones, with a scale for each row.
func fp8Layer(module string, scales ...float64) []tensor {
	return []tensor{coded(module+".weight", "F8_E4M3", shape(2, 4), 0x38), filled(module+".weight_scale", "F32", shape(2, 1), scales...)}
}

// nvfp4Layer returns a 2×16 weight of ones and sixes.
func nvfp4Layer(module string, global float64, scales ...byte) []tensor {
	return []tensor{
		coded(module+".weight_packed", "U8", shape(2, 8), 0x72), coded(module+".weight_scale", "F8_E4M3", shape(2, 1), scales...),
		filled(module+".weight_global_scale", "F32", shape(1), global),
	}
}

func denseLayer(module string) []tensor {
	return []tensor{filled(module+".weight", "BF16", shape(2, 4), 1)}
}

// finds checks every finding, in order, against a pattern for "kind tensor: message".
func finds(t *testing.T, arguments string, want ...string) (stderr string) {
	t.Helper()
	stdout, stderr := run(t, min(len(want), 1), "check --json "+arguments)
	doc := decode[struct {
		OK       bool
		Findings []struct{ Tensor, Kind, Message string }
	}](t, stdout)
	if doc.OK != (len(want) == 0) || len(doc.Findings) != len(want) || doc.Findings == nil {
		t.Fatalf("want %q, got %s", want, stdout)
	}
	for i, f := range doc.Findings {
		matches(t, fmt.Sprintf("%s %s: %s", f.Kind, f.Tensor, f.Message), "^"+want[i])
	}
	return stderr
}

func TestCheckValuesAndScales(t *testing.T) {
	oneNaN := slices.Repeat([]float64{1}, 512)
	oneNaN[5*64+17] = nan
	one := func(tensors ...tensor) []tensor { return tensors }
	for name, c := range map[string]struct {
		tensors []tensor
		want    []string
	}{
		"clean":   {slices.Concat(fp8Layer("a", 1), nvfp4Layer("b", 2, 0x38), denseLayer("c"), one(coded("ids", "U8", shape(3), 255))), nil},
		"one NaN": {one(filled("w", "F32", shape(8, 64), oneNaN...)), []string{`nan w: 1 value is NaN, at index 337 \[5, 17\]$`}},
		"both": {one(filled("w", "F64", shape(6), 1e300, -inf, nan)),
			[]string{`nan w: 2 of 6 values are NaN; the first is at index 2$`, `inf w: 2 of 6 .* index 1$`}},
		"NaN code": {one(coded("w", "F8_E4M3", shape(1, 3), 1, 0xff, 1), filled("w_scale", "F32", shape(1), 1)), []string{`nan w: 1 value .* 1 \[0, 1\]`}},
		"product overflows": {one(coded("e_blocks", "U8", shape(1, 2, 1, 16), 0, 0, 7), coded("e_scales", "U8", shape(1, 2, 1), 1, 254)),
			[]string{`inf e: 5 of 64 .* index 5 \[0, 2, 1\]`}},
		"NaN scale":      {fp8Layer("a", 1, nan), []string{`scale a.weight: 1 scale is NaN, at index 1 \[1, 0\] of "a.weight_scale"`}},
		"Inf scale":      {fp8Layer("a", inf), []string{`scale a.weight: 2 of 2 scales are Inf`}},
		"negative scale": {fp8Layer("a", 1, -0.5), []string{`scale a.weight: 1 scale is negative, -0.5 at index 1`}},
		"zero scale":     {fp8Layer("a", 1, 0), []string{`scale a.weight: 4 of 8 elements .* scale of zero; the first is at index 4`}},
		"zero block":     {one(coded("w", "F8_E4M3", shape(2, 2), 1, 1, 0, 0x80), filled("w_scale", "F32", shape(2, 1), 1, 0)), nil},
		"MX NaN scale":   {one(coded("w_packed", "U8", shape(1, 16), 1), coded("w_scale", "U8", shape(1, 1), 255)), []string{`scale w: 1 scale is NaN`}},
		"bad scale and code": {one(coded("w", "F8_E5M2", shape(1, 2), 0x7c, 1), filled("w_scale", "F32", shape(1), nan)),
			[]string{`scale w: 1 scale is NaN`, `inf w: 1 value`}},
		"global scales": {slices.Concat(nvfp4Layer("a", 0, 1), nvfp4Layer("b", nan, 1), nvfp4Layer("c", 1e-38, 0x7e)),
			[]string{`scale a.weight: its global scale .* is 0`, `scale b.weight: .* is NaN`, `scale c.weight: .* 448, overflows`}},
		"input scale":   {append(fp8Layer("a", 1), filled("a.input_scale", "F32", shape(), 0)), []string{`scale a.input_scale: 1 scale is not positive`}},
		"wrong shape":   {one(coded("w", "F8_E4M3", shape(2, 4), 1), filled("w_scale", "F32", shape(3), 1)), []string{`scale w: .* should be`}},
		"cast alone":    {append(denseLayer("a"), fp8Layer("a", 1)[1]), []string{`scale a.weight: is bf16, so the scale .* is not applied`}},
		"missing scale": {append(fp8Layer("a", 1), fp8Layer("b")[0]), []string{`missing-scale b.weight: has no scale "b.weight_scale"`}},
		"fused alike":   {slices.Concat(nvfp4Layer("0.q_proj", 2, 1), nvfp4Layer("0.k_proj", 2, 1), nvfp4Layer("1.k_proj", 3, 1)), nil},
		"fused scales": {slices.Concat(nvfp4Layer("gate_proj", 2, 1), nvfp4Layer("up_proj", 3, 1)),
			[]string{`fused-scale up_proj.weight: has the global scale 3, but "gate_proj.weight" has 2`}},
		"fused with dense": {slices.Concat(denseLayer("q_proj"), fp8Layer("v_proj", 1)), []string{`fused-scale v_proj.weight: is fp8-channel, but .* bf16`}},
		"dense expert": {slices.Concat(fp8Layer("m.experts.0.w2", 1), denseLayer("m.experts.1.w2")),
			[]string{`fused-scale m.experts.1.w2.weight: .* stack`}},
	} {
		t.Run(name, func(t *testing.T) {
			given(t, c.tensors...)
			finds(t, inFile, c.want...)
		})
	}
}

func TestCheckTheGlobalScaleOfEachExpert(t *testing.T) {
	for _, bad := range []float64{nan, 0, -1} {
		givenGGUF(t, inBlocks("b.weight", "NVFP4", shape(2, 2, 64), 0x38), filled("b.scale", "F32", shape(2), 2, bad))
		finds(t, "in.gguf", fmt.Sprintf(`scale b.weight: its global scale "b.scale", at index 1, is %g`, bad))
	}
}

func TestCheckFits(t *testing.T) {
	for _, c := range []struct {
		format string
		values []float64
		want   []string
	}{
		{"e4m3fn", []float64{464, -464, 1e-9}, nil}, // the tie goes to the even 448
		{"e4m3fn", []float64{1, -464.0001, 1e3}, []string{`range w: 2 of 3 values .* e4m3fn; the first is -464.0001 at index 1; .* is 1000$`}},
		{"f16", []float64{65519.9}, nil},
		{"f16", []float64{65520, nan}, []string{"nan w", `range w: 1 value`}},
		{"e2m1", []float64{6.9, -7}, []string{`range w: 1 value .* -7 at index 1`}},
		{"e2m1", []float64{0, -0.25}, []string{`range w: every value would be zero in e2m1; the largest magnitude is 0.25`}},
		{"e2m1", []float64{0, 0}, nil},
		{"ue4m3", []float64{0, 1, -1}, []string{`range w: 1 value .* -1 at index 2`}},
	} {
		for _, dtype := range []string{"F32", "F64"} {
			given(t, filled("w", dtype, shape(int64(len(c.values))), c.values...))
			finds(t, inFile+" --fits "+c.format, c.want...)
		}
	}
	given(t, append(nvfp4Layer("a", 1, 0x38, 0x7e), filled("a.input_global_scale", "F32", shape(1), 1e9))...)
	finds(t, inFile+" --fits e4m3fn", `range a.weight: 8 of 32 values .* 2688 at index 17 \[1, 1\]`)
}

func TestCheckAcrossChunks(t *testing.T) {
	w, _ := large("w", 3*mib)
	for _, i := range []int{300_000, 300_001, 1_500_000} {
		copy(w.Data[2*i:], []byte{0xc1, 0xff})
	}
	given(t, w)
	for _, workers := range []string{"1", "5"} {
		finds(t, inFile+" -j"+workers, `nan w: 3 of 1,572,864 values are NaN; the first is at index 300000 \[292, 992\]`)
	}
}

func TestCheckConfig(t *testing.T) {
	const channel = `"weights": {"num_bits": 8, "type": "float", "strategy": "channel"}`
	declaring := func(group, rest string) string {
		return `"quantization_config": {"quant_method": "compressed-tensors", "config_groups": {"g": {"targets": ["Linear"], ` + group + `}}` + rest + `}`
	}
	ignoring := func(list string) string { return declaring(channel, `, "ignore": [`+list+`]`) }
	method := func(members string) string { return `"quantization_config": {` + members + `}` }
	fp8, embedding := fp8Layer("o_proj", 1), denseLayer("model.embed_tokens")
	withHead := slices.Concat(fp8, embedding, denseLayer("lm_head"), denseLayer("mlp.gate"))
	deepSeek := func(members string) string {
		return method(`"quant_method": "fp8", "weight_block_size": [2, 2], ` + members)
	}
	blocks := []tensor{fp8[0], filled("o_proj.weight_scale_inv", "F32", shape(1, 2), 1)}
	tower := append(denseLayer("vision_tower.0.fc1"), fp8...)
	for name, c := range map[string]struct {
		config  string
		tensors []tensor
		want    []string
	}{
		"agrees":        {ignoring(`"lm_head"`), withHead, nil},
		"by pattern":    {ignoring(`"re:.*head"`), withHead, nil},
		"by ending":     {ignoring(`"re:(.*\\.)?lm_head$", "re:.*x_proj$"`), withHead, nil},
		"renamed":       {ignoring(`"model.vision_tower.0.fc1"`), tower, nil},
		"not ignored":   {ignoring(`"re:head"`), withHead, []string{`config lm_head.weight: is bf16, but .* lacks it in ignore`}},
		"tied head":     {`"tie_word_embeddings": true, ` + ignoring(""), slices.Concat(fp8, embedding), []string{`config lm_head.weight: is tied`}},
		"ignored":       {ignoring(`"re:.*_proj$"`), fp8, []string{`config o_proj.weight: is fp8-channel, but .* in ignore`}},
		"undeclared":    {"", fp8, []string{`config : "o_proj.weight" is fp8-channel, but no quantization_config`}},
		"left behind":   {ignoring(""), denseLayer("o_proj"), []string{`config : .* no tensor is quantized`}},
		"not yet":       {declaring(channel, `, "quantization_status": "frozen"`), append(denseLayer("o_proj"), fp8[1]), nil},
		"other width":   {ignoring(""), nvfp4Layer("o_proj", 1, 1), []string{`config o_proj.weight: is nvfp4, .* 8-bit`}},
		"other format":  {declaring(channel, `, "format": "nvfp4-pack-quantized"`), fp8, []string{`config o_proj.weight: .* the format`}},
		"other blocks":  {strings.Replace(ignoring(""), "channel", "tensor", 1), fp8, []string{`config o_proj.weight: .* strategy "tensor"`}},
		"no target":     {strings.Replace(ignoring(""), "Linear", "re:.*mlp", 1), fp8, []string{`config o_proj.weight: .* no group`}},
		"static inputs": {declaring(channel+`, "input_activations": {"dynamic": false}`, ""), fp8, []string{`missing-scale o_proj.weight: .* its input`}},
		"partial block": {strings.Replace(ignoring(""), `"channel"`, `"block", "block_structure": [2, 3]`, 1),
			[]tensor{fp8[0], filled("o_proj.weight_scale", "F32", shape(1, 2), 1)}, []string{`config o_proj.weight: .* partial blocks`}},
		"typed MX scale": {strings.Replace(ignoring(""), `"channel"`, `"group", "group_size": 32`, 1),
			[]tensor{coded("w", "F8_E4M3", shape(1, 32), 1), coded("w_scale", "F8_E8M0", shape(1, 1), 127)}, []string{`scale w: .* needs U8`}},
		"tied in a wrapper": {`"architectures": ["Gemma3ForConditionalGeneration"], ` + ignoring(""),
			append(denseLayer("language_model.model.embed_tokens"), fp8...), []string{`config lm_head.weight: is tied`}},
		"no head": {`"architectures": ["Qwen3ForSequenceClassification"], "tie_word_embeddings": true, ` + ignoring(""), slices.Concat(fp8, embedding), nil},
		"tied in an encoder": {`"vocab_size": 2, ` + ignoring(`"lm_head"`),
			append(fp8, filled("cls.predictions.bias", "BF16", shape(2), 1)), []string{`config cls.predictions.bias: .* is tied`}},
		"tied and quantized": {`"tie_word_embeddings": true, ` + ignoring(""), fp8Layer("lm_head", 1), []string{`config lm_head.weight: .* ties it`}},
		"exempt":             {deepSeek(`"ignored_layers": ["layers.0.mlp"]`), append(denseLayer(firstMLP+"down_proj"), blocks...), nil},
		"not exempt": {deepSeek(`"modules_to_not_convert": ["lm_head"]`), append(denseLayer(firstMLP+"down_proj"), blocks...),
			[]string{`config .*down_proj.weight: is bf16, .* lacks it in modules_to_not_convert`}},
		"exempt but scaled": {deepSeek(`"modules_to_not_convert": ["o_proj"]`), blocks, []string{`config o_proj.weight: .* exempts it`}},
		"one scale for blocks": {deepSeek(`"fmt": "e4m3"`), []tensor{fp8[0], filled("o_proj.weight_scale_inv", "F32", shape(1), 1)},
			[]string{`config o_proj.weight: is fp8-tensor .* blocks of`}},
		"AutoFP8":      {method(`"quant_method": "fp8"`), fp8, nil},
		"static FP8":   {method(`"quant_method": "fp8", "activation_scheme": "static"`), fp8, []string{`missing-scale o_proj.weight`}},
		"not DeepSeek": {method(`"quant_method": "fp8", "weight_block_size": [128, 128]`), fp8, []string{`config o_proj.weight: .* blocks of`}},
		"not NVFP4":    {method(`"quant_method": "modelopt", "quant_algo": "NVFP4"`), fp8, []string{`config o_proj.weight: .* "NVFP4"`}},
		"dtype":        {`"torch_dtype": "float16"`, embedding, []string{`config : .* torch_dtype as float16, but .* bf16`}},
		"vocabulary":   {`"vocab_size": 3, "hidden_size": 4`, embedding, []string{`config model.embed_tokens.weight: is \[2 4\]`}},
		"layers":       {`"num_hidden_layers": 2`, denseLayer("model.layers.0.a"), []string{`config : .* as 2, but there are tensors for 1`}},
		"orphan scale": {"", fp8[1:], []string{`scale o_proj.weight_scale: scales nothing`}},
		"lookahead":    {ignoring(`"re:(?!o_proj)"`), withHead, []string{`unchecked : .*\(\?!o_proj\).* only in part`}},
		"lookahead in exemptions": {deepSeek(`"ignored_layers": ["re:(?!o_proj)"]`), append(denseLayer(firstMLP+"down_proj"), blocks...),
			[]string{`unchecked : .*\(\?!o_proj\)`}},
		"unknown method": {method(`"quant_method": "unheard-of"`), embedding, []string{`unchecked : .* declares quant_method "unheard-of"`}},
		"broken":         {`"model_type": `, fp8Layer("a", nan, 1), []string{`config : config.json: line 1`, `scale a.weight`}},
	} {
		t.Run(name, func(t *testing.T) {
			givenCheckpoint(t, c.config, c.tensors)
			if stderr := finds(t, "in", c.want...); stderr != "" {
				t.Error(stderr)
			}
		})
	}
}

func TestCheckIndex(t *testing.T) {
	const index, second = "in/model.safetensors.index.json", "in/model-00002-of-00002.safetensors"
	givenCheckpoint(t, "", []tensor{filled("a", "F32", shape(1), inf)}, denseLayer("b"))
	finds(t, "in", "inf a")
	write(t, index, []byte(strings.Replace(string(read(t, index)), ":20", ":21", 1)))
	finds(t, "in", `index : .* total_size as 21, but the tensors have 20 bytes`, "inf a")
	write(t, second, safetensors(denseLayer("c")...))
	finds(t, "in", `index b.weight: .* no shard has it`, `index c.weight: .* not in the index`, "inf a")
	check(t, os.Remove(second))
	finds(t, "in", `index : shard "model-00002`, "inf a")
	run(t, 2, "check "+second)
}

func TestCheckOfAnUnknownLayout(t *testing.T) {
	awq := func(scale float64) []tensor {
		return []tensor{{"l.qweight", "I32", shape(1), make([]byte, 4)}, filled("l.scales", "F32", shape(1), scale)}
	}
	given(t, awq(1)...)
	finds(t, inFile, "unchecked l.qweight: .*AWQ")
	stdout, _ := run(t, 1, "check "+inFile)
	matches(t, stdout, `\Aunchecked: l.qweight: .*\n\n1 finding .*1 tensor could not be decoded`)
	stdout, _ = run(t, 1, "check --json "+inFile)
	matches(t, stdout, `"undecoded": ?\[\s*"l.qweight"`)
	_, stderr := run(t, 2, "check --fits f16 "+inFile)
	matches(t, stderr, "AWQ.*--fits")
	given(t, awq(nan)...)
	finds(t, inFile, "nan l.scales", "unchecked l.qweight")
}

func TestCheckOwnsUpToWhatItDidNotRead(t *testing.T) {
	given(t, coded("ids", "U8", shape(3), 1))
	finds(t, inFile, "unchecked : .* no value was read")
	given(t, append(denseLayer("a"), coded("b.weight", "I8", shape(2, 2), 1), coded("attn.bias", "U8", shape(2, 2), 1))...)
	finds(t, inFile, "unchecked b.weight: .* i8 codes")
	given(t, tensor{"z", "C64", shape(2), filled("", "F32", shape(4), 1, 1e9, 3, nan).Data})
	finds(t, inFile+" --fits f16", `nan z: 1 value is NaN, at index 3 \[1, 1\]`)

	const sparseInitializer = 15 // its values are field 1, where an initializer of the graph is field 5
	values := initializer(filled("sparse", "F32", shape(1), nan))
	values[0] = protoBytes(1, "")[0]
	givenONNX(t, 21, initializer(tensor{"q", "I4", shape(2, 2), []byte{1, 2}}), initializer(filled("s", "F32", shape(), 1)),
		onnxNode("DequantizeLinear q s w"), protoBytes(sparseInitializer, values))
	finds(t, "in.onnx", "unchecked q: is a weight in", "unchecked sparse: is sparse")
}

func TestCheckText(t *testing.T) {
	tensors := []tensor{filled("\x1b[2J", "F32", shape(1), inf)}
	for i := range 40 {
		tensors = append(tensors, filled(fmt.Sprint("t", i), "F32", shape(1), nan))
	}
	given(t, tensors...)
	stdout, _ := run(t, 1, "check "+inFile)
	matches(t, stdout, `\Anan: t0: 1 value is NaN, at index 0\n(.*\n){4}nan: and 35 more; -v lists all\ninf: \\x1b\[2J: .*\n\n`+
		`41 findings \(40 nan, 1 inf\) in 41 tensors, 41 elements.\n\z`)
	stdout, _ = run(t, 1, "check -v "+inFile)
	matches(t, stdout, `\A(nan: t.*\n){40}inf: `)
}

func TestCheckPassesWhatOtherToolsWrote(t *testing.T) {
	all := func(t *testing.T, pattern string, count int) {
		paths, err := filepath.Glob(pattern)
		if paths = slices.DeleteFunc(paths, func(path string) bool { return filepath.Ext(path) == ".json" }); len(paths) != count {
			t.Fatalf("found %q: %v", paths, err)
		}
		for _, path := range paths {
			if _, stderr := run(t, 0, "check", path); stderr != "" {
				t.Error(stderr)
			}
		}
	}
	all(t, "../../../tensorfile/testdata/quantized/*", 8)
	t.Run("golden", func(t *testing.T) { all(t, testenv.Shared(t, "golden/hf/*"), 6) })
}
