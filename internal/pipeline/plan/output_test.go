package plan_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/pipeline/destination"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// The tensors that are wanted are those that the comment of each layout, in package layout, lists.
func TestHeadersAndBytesOut(t *testing.T) {
	w := file("w bf16 128x256")
	stacks := func(family, tensors string) input { return directory(tensors, `"model_type": "`+family+`"`) }

	for _, c := range []struct {
		in          input
		flags, want string
	}{
		{w, "--to e5m2", "w e5m2 128x256"},
		{w, "--to fp8-tensor", "w e4m3fn 128x256; w_scale bf16 1"},
		{w, "--to fp8-channel", "w e4m3fn 128x256; w_scale bf16 128x1"},
		{w, "--to fp8-block", "w e4m3fn 128x256; w_scale bf16 1x2"},
		{w, "--to mxfp8", "w e4m3fn 128x256; w_scale u8 128x8"},
		{w, "--to mxfp8-e5m2", "w e5m2 128x256; w_scale u8 128x8"},
		{w, "--to mxfp4", "w_packed u8 128x128; w_scale u8 128x8"},
		{w, "--to nvfp4", "w_packed u8 128x128; w_scale e4m3fn 128x16; w_global_scale f32 1"},
		{file("w.weight bf16 4x32"), "--to fp8-tensor --layout comfy", "w.weight e4m3fn 4x32; w.weight_scale f32 scalar"},
		{w, "--to mxint8 --layout dense", "w bf16 128x256"},
		{file("w bf16 129x257"), "--to fp8-block --layout deepseek", "w e4m3fn 129x257; w_scale_inv f32 2x3"},

		// An FP8 scale has the type that loaders will compute in.
		{file("w f32 4x32"), "--to fp8-channel", "w e4m3fn 4x32; w_scale f32 4x1"},
		{directory("w.weight bf16 4x32; b bf16 4"), "--to f16 --set w=fp8-channel", "w.weight e4m3fn 4x32; w.weight_scale f16 4x1; b f16 4"},

		// Stacks of experts are split, and those with their inputs first are transposed.
		{stacks("qwen3_moe", "experts.gate_up_proj bf16 2x64x128"), "--to mxfp8",
			"experts.{0,1}.{gate,up}_proj.weight e4m3fn 32x128; experts.{0,1}.{gate,up}_proj.weight_scale u8 32x4"},
		{stacks("llama4", "experts.down_proj bf16 2x64x128"), "--to mxfp8",
			"experts.{0,1}.down_proj.weight e4m3fn 128x64; experts.{0,1}.down_proj.weight_scale u8 128x2"},
		{stacks("gpt_oss", "experts.down_proj bf16 2x64x128"), "--to mxfp4 --layout gpt-oss",
			"experts.down_proj_blocks u8 2x128x2x16; experts.down_proj_scales u8 2x128x2"},

		// Quantized input: decoded, copied, and renamed.
		{file(fp8Static("{a,b}")), "--to f16 --skip b.weight", "a.weight f16 128x128; " + fp8Static("b")},
		{directory(fp8DeepSeek("{a,b}"), deepSeekConfig), "--set a=fp8-channel", fp8Channel("a") + "b.weight e4m3fn 128x128; b.weight_scale f32 1x1"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			var got, want []string
			var gotBytes, wantBytes int64
			p := soundPlan(t, c.in, c.flags)
			for _, s := range p.Steps {
				gotBytes += p.BytesOut(s)
				for _, h := range p.Headers(s) {
					got = append(got, tensor{h.Name, h.DType, h.Shape}.String())
				}
			}
			for _, x := range parseTensors(t, c.want) {
				want = append(want, x.String())
				wantBytes += x.elements() * dtypes[x.dtype].bytes
			}
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(got, want) || gotBytes != wantBytes {
				t.Errorf("got %q in %d bytes, want %q in %d", got, gotBytes, want, wantBytes)
			}
		})
	}
}

func configOf(t *testing.T, p *plan.Plan) string {
	t.Helper()
	c, err := p.Config()
	must(t, err)
	text, err := c.Encode()
	must(t, err)
	return string(text)
}

// A loadedConfig is what a loader reads from config.json.
type loadedConfig struct {
	DType        string
	ModelType    string `json:"model_type"`
	Quantization struct {
		Method string `json:"quant_method"`
		Format string
		Ignore []string
		Groups map[string]struct {
			Format  string
			Targets []string
			Weights struct{ Strategy string }
			Inputs  *struct{ Dynamic bool } `json:"input_activations"`
		} `json:"config_groups"`
	} `json:"quantization_config"`
}

func load(t *testing.T, p *plan.Plan) (c loadedConfig) {
	t.Helper()
	must(t, json.Unmarshal([]byte(configOf(t, p)), &c))
	return c
}

// describe says how compressed-tensors would load a linear layer: ignore comes first, and a name or a pattern wins
// over a class. Loaders differ where groups overlap, so it lists all that apply.
func (c loadedConfig) describe(layer string) string {
	matches := func(target string) bool {
		expression, isExpression := strings.CutPrefix(target, "re:")
		return target == layer || isExpression && regexp.MustCompile("^(?:"+expression+")").MatchString(layer)
	}
	if slices.ContainsFunc(c.Quantization.Ignore, matches) {
		return "ignored"
	}
	var byName, byClass []string
	for _, g := range c.Quantization.Groups {
		text := g.Weights.Strategy
		if g.Format != "" {
			text = g.Format + " by " + text
		}
		if g.Inputs != nil {
			text += map[bool]string{true: ", dynamic inputs", false: ", static inputs"}[g.Inputs.Dynamic]
		}
		if slices.ContainsFunc(g.Targets, matches) {
			byName = append(byName, text)
		} else if slices.Contains(g.Targets, "Linear") {
			byClass = append(byClass, text)
		}
	}
	if len(byName) == 0 {
		byName = byClass
	}
	return strings.Join(byName, " and ")
}

func TestConfigDeclaresEachLayer(t *testing.T) {
	const (
		fp8   = "float-quantized by channel, dynamic inputs"
		nvfp4 = "nvfp4-pack-quantized by tensor_group"
		mxfp4 = "mxfp4-pack-quantized by group"
	)
	type layers = map[string]string // after "model.layers.0."
	for _, c := range []struct {
		name          string
		in            input
		flags, format string
		want          layers
	}{
		{"one scheme", llama, "--to nvfp4 --skip *o_proj*", "nvfp4-pack-quantized", layers{"self_attn.q_proj": nvfp4, "self_attn.o_proj": "ignored"}},
		{"one scheme under two rules", llama, "--to nvfp4 --set *mlp*=nvfp4:max", "nvfp4-pack-quantized", layers{"{self_attn.q,mlp.up}_proj": nvfp4}},
		{"two schemes", llama, "--to nvfp4 --set *self_attn*=fp8-channel", "mixed-precision",
			layers{"self_attn.{q,k,v,o}_proj": fp8, "mlp.{gate,up,down}_proj": nvfp4}},
		// transformers renames some layers as it loads them, which no pattern would follow.
		{"--to has the class", llama, "--to nvfp4 --set *self_attn*=fp8-channel", "mixed-precision", layers{"under_a_new_name": nvfp4}},
		{"three, and no --to", llama, "--set *down_proj=mxfp4 --set *mlp*=nvfp4 --set *o_proj=fp8-channel", "mixed-precision",
			layers{"mlp.down_proj": mxfp4, "mlp.{gate,up}_proj": nvfp4, "self_attn.o_proj": fp8, "self_attn.{q,k,v}_proj": "ignored"}},
		{"experts", moe, "--to fp8-channel --set *experts*=nvfp4", "mixed-precision",
			layers{"mlp.experts.{0,1}.{gate,up,down}_proj": nvfp4, "self_attn.q_proj": fp8, "mlp.gate": "ignored"}},
		// vLLM asks for the experts by these names, whatever the checkpoint calls them.
		{"experts under other names", directory(ends + attention + "model.layers.0.block_sparse_moe.experts.{0,1}.w{1,2,3}.weight bf16 4x32"),
			"--to fp8-channel --set *experts*=nvfp4", "mixed-precision", layers{"block_sparse_moe.experts.0.{gate,up,down}_proj": nvfp4}},

		{"a second pass", fp8Llama, "--set *mlp*=nvfp4", "mixed-precision", layers{"self_attn.{q,o}_proj": fp8, "mlp.{up,down}_proj": nvfp4}},
		{"over static inputs", staticLlama, "--set *mlp*=nvfp4", "mixed-precision",
			layers{"self_attn.q_proj": "float-quantized by tensor, static inputs", "mlp.up_proj": nvfp4}},
		{"over deepseek", deepSeekLlama, "--set *mlp*=nvfp4", "mixed-precision",
			layers{"self_attn.q_proj": "float-quantized by block, dynamic inputs", "mlp.up_proj": nvfp4}},
		{"decoding a part", fp8Llama, "--to bf16 --skip *self_attn*", "float-quantized",
			layers{"self_attn.q_proj": "channel, dynamic inputs", "mlp.{gate,up,down}_proj": "ignored"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			config := load(t, soundPlan(t, c.in, c.flags))
			if q := config.Quantization; q.Method != "compressed-tensors" || q.Format != c.format {
				t.Errorf("got %s in the format %q, want compressed-tensors in %q", q.Method, q.Format, c.format)
			}
			if got := config.describe("lm_head"); got != "ignored" {
				t.Errorf("lm_head: got %q, want it ignored", got)
			}
			for key, want := range c.want {
				for _, layer := range expand(key) {
					if got := config.describe("model.layers.0." + layer); got != want {
						t.Errorf("%s: got %q, want %q", layer, got, want)
					}
				}
			}
		})
	}
}

func TestConfigTypeAndMethod(t *testing.T) {
	for _, c := range []struct {
		in                   input
		flags, dtype, method string
	}{
		{llama, "--to f16", "float16", ""},
		{llama, "--to f16 --skip lm_head*", "float16", ""},
		{llama, "--to f16 --only lm_head*", "bfloat16", ""}, // most of the model is held back
		{llama, "--to nvfp4", "bfloat16", "compressed-tensors"},
		{llama, "--to nvfp4 --set *norm=f32", "bfloat16", "compressed-tensors"},
		{llama, "--to f16 --set *_proj=nvfp4", "float16", "compressed-tensors"},
		{llama, "--to fp8-block --layout deepseek", "bfloat16", "fp8"},
		{fp8Llama, "--to f32", "float32", ""},
		{fp8Llama, "--to nvfp4 --layout dense", "bfloat16", ""},
		{deepSeekLlama, "--to bf16 --skip *o_proj*", "bfloat16", "fp8"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			c.in.config = strings.Replace(c.in.config, "{", `{"model_type": "llama",`, 1)
			got := load(t, soundPlan(t, c.in, c.flags))
			if got.DType != c.dtype || got.Quantization.Method != c.method || got.ModelType != "llama" {
				t.Errorf("got a %q in %q, quantized by %q; want a llama in %q, by %q", got.ModelType, got.DType, got.Quantization.Method, c.dtype, c.method)
			}
		})
	}
}

func TestStringHasALineForEachStep(t *testing.T) {
	p := soundPlan(t, file("w.weight bf16 4x32; lm_head.weight f16 8x32"), "--to nvfp4 --rounding stochastic --seed 7 --min-snr 12")
	want := [][]string{
		{"nvfp4:search", "stochastic", "seed 7", "compressed-tensors", "min-snr 12"},
		{`"w.weight"`, "bf16", "[4 32]", "converted to nvfp4:search"},
		{`"lm_head.weight"`, "f16", "[8 32]", "copied", "the output head"},
	}
	lines := slices.Collect(strings.Lines(p.String()))
	if len(lines) != len(want) {
		t.Fatalf("want %d lines, got:\n%v", len(want), p)
	}
	for i, words := range want {
		for _, word := range words {
			if !strings.Contains(lines[i], word) {
				t.Errorf("no %q in the line %q", word, lines[i])
			}
		}
	}
}

// A run reuses the shards of another that has its digest, so a field that the digest misses would mix two outputs.
func TestDigestFollowsEveryFieldOfARecipe(t *testing.T) {
	const stochastic = "--to f16 --rounding stochastic"
	pairs := map[string][][2]string{
		"To":        {{"--to nvfp4", "--to mxfp4"}, {"--to nvfp4", "--to nvfp4:max"}, {"--to f16", "--to f32"}},
		"Set":       {{"--set *mlp*=nvfp4", "--set *mlp*=nvfp4:max"}, {"--set *mlp*=nvfp4", "--set *attn*=nvfp4"}, {"--set *mlp*=f16", "--set *mlp*=f32"}},
		"Only":      {{"--to f16", "--to f16 --only *mlp*"}},
		"Skip":      {{"--to f16 --skip *attn*", "--to f16 --skip *mlp*"}},
		"Layout":    {{"--to fp8-block", "--to fp8-block --layout deepseek"}, {"--to nvfp4", "--to nvfp4 --layout dense"}},
		"ScaleRule": {{"--set *mlp*=mxfp4", "--set *mlp*=mxfp4 --scale-rule floor"}},
		"Rounding":  {{"--to f16", "--to f16 --rounding zero"}},
		"Seed":      {{stochastic + " --seed 1", stochastic + " --seed 2"}},
		"Overflow":  {{"--to f16", "--to f16 --overflow nonfinite"}},
		"For":       {{"--to f16", "--to f16 --for none"}},
		"MinSNR":    {{"--to f16", "--to f16 --min-snr 0"}, {"--to f16", "--to f16 --min-snr -inf"}, {"--to f16 --min-snr 30", "--to f16 --min-snr 30.01"}},
	}
	for field := range reflect.TypeFor[plan.Recipe]().Fields() {
		if len(pairs[field.Name]) == 0 && field.Name != "Form" && field.Name != "Study" { // a form shows in the steps; see TestForms
			t.Errorf("the table has no case for Recipe.%s", field.Name)
		}
		for _, pair := range pairs[field.Name] {
			if soundPlan(t, llama, pair[0]).Digest() == soundPlan(t, llama, pair[1]).Digest() {
				t.Errorf("%q and %q have one digest", pair[0], pair[1])
			}
		}
	}
}

func TestDigestFollowsAStudy(t *testing.T) {
	seen := map[string]plan.Study{}
	for _, s := range []plan.Study{
		{}, {Calibrate: true}, {Calibrate: true, Tokens: 64}, {Calibrate: true, TextDigest: "a"}, {Calibrate: true, Activations: plan.StaticActivations},
		{Bits: 5}, {Bits: 5.5}, {Size: 5}, {Bits: 5, Calibrate: true},
	} {
		usual := soundPlan(t, llama, "--to nvfp4")
		r := usual.Recipe
		r.Study = s
		place, err := destination.For(usual.Model, &r, destination.Options{})
		if err != nil {
			t.Fatal(err)
		}
		p, err := plan.Make(usual.Model, r, place)
		if err != nil {
			t.Fatal(err)
		}
		if other, taken := seen[p.Digest()]; taken {
			t.Errorf("%+v and %+v have one digest", other, s)
		}
		seen[p.Digest()] = s
	}
}

func TestDigestFollowsTheTensors(t *testing.T) {
	seen := map[string]string{}
	for _, tensors := range []string{"w bf16 4x32", "v bf16 4x32", "w f32 4x32", "w bf16 32x4", "{w,v} bf16 4x32"} {
		digest := soundPlan(t, file(tensors), "--to f16").Digest()
		if other, taken := seen[digest]; taken {
			t.Errorf("%q and %q have one digest", other, tensors)
		}
		seen[digest] = tensors
	}
}

func TestEqualPlansHaveOneDigest(t *testing.T) {
	for _, pair := range [][2]string{
		{"--to nvfp4 --min-snr 20", "--to nvfp4 --min-snr 20"},
		{"--to nvfp4", "--to NVFP4A16:search --layout compressed-tensors --rounding nearest-even"},
		{"--to mxfp4:floor", "--to mxfp4 --scale-rule floor"},
		{"--set *experts*=nvfp4 --set *attn*=fp8-channel", "--set re:.*attn=FP8_DYNAMIC --set re:.*experts=nvfp4"},
		{"--to f16 --skip *norm* --skip lm_head*", "--to f16 --skip lm_head.weight --skip model.norm.weight"},
	} {
		t.Run(pair[1], func(t *testing.T) {
			if a, b := soundPlan(t, moe, pair[0]), soundPlan(t, moe, pair[1]); a.Digest() != b.Digest() {
				t.Errorf("the digests differ for:\n%v\nand:\n%v", a, b)
			}
		})
	}
}
