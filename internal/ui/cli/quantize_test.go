package cli

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
)

const (
	firstMLP = "model.layers.0.mlp."
	downProj = firstMLP + "down_proj.weight"
)

var fp4Codes = []float64{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6}

// valuesOf decodes the types that schemes are stored in. It takes bytes for FP4.
func valuesOf(w tensor) (values []float64) {
	for data := w.Data; len(data) > 0; {
		switch code := data[0]; w.DType {
		case "F32":
			values, data = append(values, float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))), data[4:]
		case "BF16":
			values, data = append(values, float64(math.Float32frombits(uint32(binary.LittleEndian.Uint16(data))<<16))), data[2:]
		case "F8_E4M3":
			exponent := int(code >> 3 & 15)
			x := math.Ldexp(float64(int(code&7)+8*min(exponent, 1)), max(exponent, 1)-10)
			values, data = append(values, math.Copysign(x, float64(int8(code)))), data[1:]
		default:
			values, data = append(values, fp4Codes[code&15], fp4Codes[code>>4]), data[1:]
		}
	}
	return values
}

// weights returns a BF16 tensor of seeded values, whose size varies from one run of 16 to the next.
func weights(name string, sizes ...int64) tensor {
	random := rand.New(rand.NewPCG(uint64(len(name)), uint64(sizes[0])))
	data := make([]byte, 0, 2*length(sizes))
	var exponent uint16
	for i := range length(sizes) {
		if i%16 == 0 {
			exponent = uint16(118+random.IntN(4)) << 7
		}
		data = binary.LittleEndian.AppendUint16(data, uint16(random.Uint32())&0x81ff+exponent)
	}
	return tensor{name, "BF16", sizes, data}
}

func snrOf(got, want []float64) float64 {
	var signal, noise float64
	for i, x := range want {
		signal, noise = signal+x*x, noise+(x-got[i])*(x-got[i])
	}
	return 10 * math.Log10(signal/noise)
}

// headers spells each tensor as "name DTYPE [shape]", in the order of the names.
func headers(tensors map[string]tensor) (list []string) {
	for _, w := range tensors {
		list = append(list, fmt.Sprint(w.Name, " ", w.DType, " ", w.Shape))
	}
	slices.Sort(list)
	return list
}

func fates(t *testing.T, stdout string) map[string]string {
	t.Helper()
	byName := map[string]string{}
	for _, row := range decode[conversion](t, stdout).Tensors {
		reason, _ := row["reason"].(string)
		byName[fmt.Sprint(row["name"])] = strings.TrimSuffix(fmt.Sprint(row["action"], ": ", reason), ": ")
	}
	return byName
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.3000s", what, diff)
	}
}

func TestLayoutsOfSchemes(t *testing.T) {
	w := weights("p.weight", 128, 256)
	given(t, w)
	const fp8 = "p.weight F8_E4M3 [128 256]"
	for flags, c := range map[string]struct {
		snr  float64
		want []string
	}{
		"fp8-tensor":                  {31, []string{fp8, "p.weight_scale BF16 [1]"}},
		"fp8-tensor --layout comfy":   {31, []string{fp8, "p.weight_scale F32 []"}},
		"fp8-channel":                 {31, []string{fp8, "p.weight_scale BF16 [128 1]"}},
		"fp8-block":                   {31, []string{fp8, "p.weight_scale BF16 [1 2]"}},
		"fp8-block --layout deepseek": {31, []string{fp8, "p.weight_scale_inv F32 [1 2]"}},
		"mxfp8":                       {31, []string{fp8, "p.weight_scale U8 [128 8]"}},
		"mxfp8-e5m2":                  {25, []string{"p.weight F8_E5M2 [128 256]", "p.weight_scale U8 [128 8]"}},
		"mxfp4":                       {17, []string{"p.weight_packed U8 [128 128]", "p.weight_scale U8 [128 8]"}},
		"nvfp4":                       {19, []string{"p.weight_global_scale F32 [1]", "p.weight_packed U8 [128 128]", "p.weight_scale F8_E4M3 [128 16]"}},
		"mxfp6-e2m3 --layout dense":   {29, []string{"p.weight BF16 [128 256]"}},
		"q8_0 --layout dense":         {43, []string{"p.weight BF16 [128 256]"}},
	} {
		stdout, _ := convertIn(t, 0, "--force --json --to "+flags)
		out, metadata := readSafetensors(t, outFile)
		same(t, flags, headers(out), c.want)
		if strings.Contains(flags, "comfy") {
			same(t, flags, metadata["_quantization_metadata"], `{"format_version":"1.0","layers":{"p":{"format":"float8_e4m3fn","full_precision_matrix_mult":true}}}`)
		}
		size := 0
		for _, part := range out {
			size += len(part.Data)
		}
		total := decode[conversion](t, stdout).Total
		has(t, total, object{"bytes_in": len(w.Data), "bytes_out": size})

		run(t, 0, "convert out.safetensors back.safetensors --force --to f32")
		back, metadata := readSafetensors(t, "back.safetensors")
		snr := snrOf(valuesOf(back[w.Name]), valuesOf(w))
		if reported := total["snr_db"].(float64); snr < c.snr || math.Abs(snr-reported) > 1e-4 || len(back) != 1 || len(metadata) != 1 {
			t.Errorf("%s: %.4f dB, reported as %.4f, want over %g; decoded to %q with %q", flags, snr, reported, c.snr, headers(back), metadata)
		}
	}
}

func TestMXFP4TiesGoToEven(t *testing.T) {
	var ties []float64
	for _, sign := range []float64{1, -1} {
		for _, x := range []float64{0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 6} {
			ties = append(ties, sign*x/8)
		}
	}
	given(t, filled(downProj, "BF16", shape(4, 32), ties...))
	convertIn(t, 0, "--to mxfp4")
	holds(t, outFile, coded(downProj+"_scale", "U8", shape(4, 1), 124),
		coded(downProj+"_packed", "U8", shape(4, 16), 0x20, 0x42, 0x64, 0x76, 0xa8, 0xca, 0xec, 0xfe))
}

func TestZeroBlockStaysZero(t *testing.T) {
	row := append(slices.Repeat([]float64{0.875, -0.5, 0.25, 0.125}, 32), make([]float64, 128)...)
	given(t, filled(downProj, "BF16", shape(128, 256), row...))
	convertIn(t, 0, "--to fp8-block")
	codes := append(bytes.Repeat([]byte{0x7e, 0xf8, 0x70, 0x68}, 32), make([]byte, 128)...)
	holds(t, outFile, coded(downProj, "F8_E4M3", shape(128, 256), codes...), filled(downProj+"_scale", "BF16", shape(1, 2), 0x1p-9, 0x1p-7))
}

// A matrix that is cut into tiles, across its rows or along them, must give the bytes that it does in one piece.
func TestTilesChangeNothing(t *testing.T) {
	for _, c := range []struct {
		scheme     block.Scheme
		layout     string
		rows, cols int
	}{
		{block.NVFP4, "compressed-tensors", 700, 1040},
		{block.NVFP4, "compressed-tensors", 2, 524320},
		{block.MXFP4, "dense", 2, 524320},
		{block.FP8Tensor, "comfy", 2, 524321},
		{block.FP8Channel, "compressed-tensors", 2, 524321},
		{block.FP8Block, "deepseek", 130, 16500},
	} {
		w := weights("p.weight", int64(c.rows), int64(c.cols))
		given(t, w)
		convertIn(t, 0, fmt.Sprintf("--to %v --layout %s -j 3", c.scheme, c.layout))
		var o block.Options
		if c.layout == "compressed-tensors" {
			o.ScaleFormat = narrow.FormatOf[narrow.BF16]()
		}
		if c.scheme == block.NVFP4 {
			o.ScaleRule = block.ScaleSearch
		}
		m, err := block.Quantize(narrow.Cast[narrow.BF16](w.Data), c.rows, c.cols, c.scheme, o)
		check(t, err)
		want := [][]byte{m.Elements.Bytes(), m.Scales.Bytes()}
		if c.layout == "dense" {
			block.Dequantize(narrow.Cast[narrow.BF16](w.Data), m)
			want = [][]byte{w.Data}
		}
		out, _ := readSafetensors(t, outFile)
		for _, part := range out {
			want = slices.DeleteFunc(want, func(data []byte) bool { return bytes.Equal(data, part.Data) })
		}
		if len(want) > 0 {
			t.Errorf("%+v: %d parts differ", c, len(want))
		}
	}
}

func TestSchemesRefuseNaNAndInf(t *testing.T) {
	for _, c := range []struct {
		dtype string
		value float64
		says  string
	}{{"BF16", nan, "NaN would spoil"}, {"F32", -inf, "-Inf would spoil"}, {"F64", 1e300, `1e\+300 is out of range for float32`}} {
		w, bad := filled(downProj, c.dtype, shape(384, 1024), 1), filled("", c.dtype, shape(1), c.value).Data
		copy(w.Data[len(bad)*(300*1024+17):], bad)
		copy(w.Data[len(bad)*(383*1024):], bad)
		given(t, w)
		done := unchanged(t)
		for _, flags := range []string{"mxfp4", "nvfp4 --no-stats", "fp8-block --dry-run", "fp8-channel --rounding stochastic"} {
			_, stderr := convertIn(t, 2, "--to "+flags)
			matches(t, stderr, `down_proj.weight", index 307217 \[300, 17\]: `+c.says+`.*--skip`)
		}
		done()
	}
}

func TestChoiceOfTensors(t *testing.T) {
	const layer = "model.layers.0."
	want := map[string]string{
		layer + "self_attn.o_proj.weight":          "converted",
		layer + "mlp.gate_proj.weight":             "converted",
		layer + "attention.output.weight":          "converted",
		layer + "norm1.linear.weight":              "converted",
		"rnn.weight_ih":                            "converted",
		"model.embed_tokens.weight":                "copied: an embedding",
		"transformer.wte.weight":                   "copied: an embedding",
		"language_model.lm_head.weight":            "copied: the output head",
		"output.weight":                            "copied: the output head",
		layer + "mlp.gate.weight":                  "copied: a router",
		layer + "mlp.shared_expert_gate.weight":    "copied: a router",
		layer + "self_attn.q_norm.weight":          "copied: a norm",
		layer + "mlp.experts.down_proj_bias":       "copied: a bias",
		"vision_tower.encoder.layers.0.fc1.weight": "copied: in a vision or audio tower",
		layer + "self_attn.q_proj.weight":          "copied: fused with a tensor that is kept",
		layer + "mlp.experts.0.gate_proj.weight":   "copied: fused with a tensor that is kept",
	}
	var tensors []tensor
	for name := range want {
		tensors = append(tensors, weights(name, 4, 32))
	}
	for reason, others := range map[string][]tensor{
		"rows do not fit the block":  {weights(layer+"self_attn.k_proj.weight", 4, 48), weights(layer+"mlp.experts.1.down_proj.weight", 4, 48)},
		"not a matrix":               {weights("v", 32), weights("conv.weight", 2, 2, 32), filled("empty", "F32", shape(0, 32))},
		"its orientation is unknown": {weights("model.layers.1.mlp.experts.down_proj", 2, 32, 32)},
		"not floating-point":         {coded("ids", "U8", shape(4, 32), 1)},
	} {
		for _, w := range others {
			tensors, want[w.Name] = append(tensors, w), "copied: "+reason
		}
	}
	given(t, tensors...)
	stdout, stderr := convertIn(t, 0, "--to mxfp4 --json")
	same(t, "the choice", fates(t, stdout), want)
	matches(t, stderr, `\Awarning: \d\d% of the elements are not quantized.*\n\z`)
	out, _ := readSafetensors(t, outFile)
	for _, w := range tensors {
		if want[w.Name] != "converted" && !bytes.Equal(out[w.Name].Data, w.Data) {
			t.Errorf("%s is not copied", w.Name)
		}
	}

	_, stderr = convertIn(t, 2, "--to mxfp4 --force --only *q_proj*")
	matches(t, stderr, `the patterns split "model.layers.0.self_attn.\{q_proj,k_proj,v_proj\}"`)
	stdout, _ = convertIn(t, 0, "--to mxfp4 --json --force --only *embed* --only conv* --only v")
	got := fates(t, stdout)
	for name, fate := range map[string]string{
		"model.embed_tokens.weight": "converted", "conv.weight": "converted",
		"v": "copied: not a matrix", "rnn.weight_ih": "copied: not matched by --only",
	} {
		same(t, name, got[name], fate)
	}
	run(t, 0, "compare out.safetensors in.safetensors --min-snr 15")
}

func TestNameOfAScaleIsTaken(t *testing.T) {
	given(t, filled("w_scale", "F32", shape(1)), weights("w", 2, 32))
	_, stderr := convertIn(t, 2, "--to mxfp4")
	matches(t, stderr, `tensor "w" would be written as "w_scale", but that name is taken`)
}

func TestDequantizingAFile(t *testing.T) {
	norm, activation := filled("norm.weight", "F32", shape(4)), filled("b.input_scale", "F32", shape(1), 3)
	b := fp8Layer("b", 0.5, nan)
	given(t, slices.Concat(fp8Layer("a", 2, 3), b, []tensor{norm, activation, filled("a.input_scale", "F32", shape(1), 3)})...)
	_, stderr := convertIn(t, 2, "--to bf16")
	matches(t, stderr, `"b.weight": its scale "b.weight_scale" is NaN at index 1 .*--skip`)

	stdout, _ := convertIn(t, 0, "--to bf16 --skip b.weight --json")
	holds(t, outFile, filled("a.weight", "BF16", shape(2, 4), 2, 2, 2, 2, 3, 3, 3, 3), b[0], b[1], activation, norm)
	same(t, "the report", fates(t, stdout), map[string]string{
		"a.weight": "converted", "a.input_scale": "dropped: an activation scale", "norm.weight": "copied: not quantized",
		"b.weight": "copied: matched by --skip", "b.input_scale": "copied: an activation scale",
	})
}

func TestComfyMetadataFollowsTheLayers(t *testing.T) {
	a, b := filled("a.weight", "F16", shape(2, 4), 0.875, -0.5), filled("b.weight", "F16", shape(2, 4), 3.5, 1)
	given(t, a, b)
	convertIn(t, 0, "--to fp8-tensor --layout comfy")
	run(t, 0, "convert out.safetensors half.safetensors --to f16 --skip b.weight")
	holds(t, "half.safetensors", a, coded(b.Name, "F8_E4M3", b.Shape, 0x7e, 0x70), filled("b.weight_scale", "F32", shape(), 0x1p-7))
	_, metadata := readSafetensors(t, "half.safetensors")
	same(t, "the layers", metadata["_quantization_metadata"], `{"format_version":"1.0","layers":{"b":{"format":"float8_e4m3fn","full_precision_matrix_mult":true}}}`)
}

func TestSchemeFlagsAreChecked(t *testing.T) {
	given(t, weights("w", 2, 32))
	defer unchanged(t)()
	for flags, says := range map[string]string{
		"--to mxint8":                              "use --layout dense",
		"--to nvfp4 --layout deepseek":             "compressed-tensors, comfy, modelopt or dense",
		"--to nvfp4 --layout awq":                  "want one of compressed-tensors",
		"--to nvfp4 --scale-rule floor":            "max, search",
		"--to fp8-block --scale-rule max":          "no choice",
		"--to nvfp4 --overflow saturate":           "--overflow is for plain formats",
		"--to bf16 --layout dense":                 "--layout is for a scheme",
		"--to nvfp8":                               "use nvfp4",
		"--to q4_k":                                "only GGUF holds q4_k",
		"--to mxfp4 --resume":                      "model directory",
		"--to mxfp4 --part 2/2":                    "from 0 to N-1",
		"--to mxfp4 --part 1":                      "such as 0/4",
		"--to mxfp4 --no-stats --report page.html": "--report needs",
	} {
		_, stderr := convertIn(t, 2, flags)
		matches(t, stderr, says)
	}
	_, stderr := run(t, 2, "convert in.safetensors out.npy --to mxfp4")
	matches(t, stderr, `\.safetensors.*--layout dense`)
	run(t, 0, "convert in.safetensors --to mxint8 --dry-run")
}

func TestConvertWritesAPage(t *testing.T) {
	given(t, filled("w", "BF16", shape(77, 32), 1.5), weights("lm_head.weight", 2, 32))
	for _, target := range []string{"mxfp4", "e4m3fn"} {
		run(t, 0, "convert in.safetensors --dry-run --force --report page.html --to "+target)
		matches(t, string(read(t, "page.html")), `"lm_head.weight"`, `"`+target+`"`, `\[2464[],]`) // all of w lies in one binade
	}
}
