package plan_test

import (
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

func TestWhatATargetTakes(t *testing.T) {
	const stacks = "model.layers.0.mlp.experts.{gate_up,down}_proj bf16 2x128x128;"
	odd := file("a.weight f32 4x32; same.weight f16 4x32; embed_tokens.weight f32 4x32; a.bias f32 4; ids i64 4x32")
	widths := file("by16.weight bf16 4x48; by32.weight bf16 4x64; by128.weight bf16 128x128; by8.weight bf16 4x40")
	tower := directory(attention + "vision_tower.layers.0.fc1.weight bf16 4x32")

	checkFates(t, []fateCase{
		{"a scheme takes the linear layers", moe, "--to nvfp4", fates{
			"{q,k,v,o,gate,up,down}_proj": "nvfp4:search",
			"embed_tokens":                copied(reason.Embedding),
			"lm_head":                     copied(reason.Head),
			"mlp.gate":                    copied(reason.Router),
			"norm":                        copied(reason.NotMatrix),
		}},
		{"a norm or a bias may be a matrix", file(attention + "layers.0.q_norm.weight bf16 4x32; layers.0.bias bf16 4x32"), "--to mxfp4",
			fates{"q_norm": copied(reason.Norm), "bias": copied(reason.Bias)}},
		{"a tower stays dense", tower, "--to nvfp4", fates{"fc1": copied(reason.Tower), "o_proj": "nvfp4:search"}},
		{"unless it is the whole model", file("vision_tower.layers.0.fc1.weight bf16 4x32"), "--to nvfp4", fates{"fc1": "nvfp4:search"}},
		{"with a config, only a weight is linear", directory(attention+"model.layers.0.A_log bf16 4x32", `"model_type": "llama"`), "--to nvfp4",
			fates{"A_log": copied(reason.NotLinear)}},
		{"stacks of a known family", directory(attention+stacks, `"model_type": "qwen3_moe"`), "--to nvfp4",
			fates{"{gate_up,down}_proj": "nvfp4:search"}},
		{"stacks of an unknown one", directory(attention+stacks, `"model_type": "novel"`), "--to nvfp4",
			fates{"{gate_up,down}_proj": copied(reason.UnknownOrientation)}},

		{"a format takes every float", odd, "--to f16",
			fates{"{a,a.bias,embed_tokens}": "f16", "same": copied(reason.SameFormat), "ids": copied(reason.NotFloat)}},
		{"a scheme takes no integers", odd, "--to mxfp4", fates{"{a,same}": "mxfp4:even", "ids": copied(reason.NotFloat)}},

		{"blocks of 16", widths, "--to nvfp4", fates{"by{16,32,128}": "nvfp4:search", "by8": copied(reason.Misfit)}},
		{"blocks of 32", widths, "--to mxfp4", fates{"by{32,128}": "mxfp4:even", "by{8,16}": copied(reason.Misfit)}},
		{"whole blocks of 128", widths, "--to fp8-block", fates{"by128": "fp8-block", "by{8,16,32}": copied(reason.PartialBlocks)}},
		{"deepseek takes partial blocks", widths, "--to fp8-block --layout deepseek", fates{"by{8,16,32,128}": "fp8-block"}},
		{"the longest row with one scale", file("long.weight bf16 1x1048576; longer.weight bf16 1x1048577"), "--to fp8-channel",
			fates{"long": "fp8-channel", "longer": copied(reason.TooWide)}},
	})
}

func TestPatterns(t *testing.T) {
	checkFates(t, []fateCase{
		{"--to takes the rest", llama, "--to nvfp4 --set *self_attn*=fp8-channel",
			fates{"{q,k,v,o}_proj": "fp8-channel", "{gate,up,down}_proj": "nvfp4:search", "lm_head": copied(reason.Head)}},
		{"without --to the rest is kept", llama, "--set *mlp*=nvfp4",
			fates{"{gate,up,down}_proj": "nvfp4:search", "{q_proj,o_proj,lm_head,norm}": copied(reason.NotSet)}},
		{"keep", llama, "--to nvfp4 --set *down_proj=keep", fates{"down_proj": copied(reason.SetToKeep), "up_proj": "nvfp4:search"}},
		{"the first rule wins", llama, "--set *down_proj=fp8-channel --set *mlp*=nvfp4", fates{"down_proj": "fp8-channel", "up_proj": "nvfp4:search"}},
		{"even over a narrower one", llama, "--set *mlp*=nvfp4 --set *down_proj=fp8-channel", fates{"{up,down}_proj": "nvfp4:search"}},
		{"--skip, then --only, then --set, then --to", llama,
			"--to nvfp4 --set *down_proj=mxfp8 --set *o_proj=mxfp8 --set *norm=f32 --set *self_attn*=fp8-channel " +
				"--only *_proj.weight --skip *o_proj* --skip lm_head.weight",
			fates{
				"{o_proj,lm_head}": copied(reason.Skipped),
				"norm":             copied(reason.NotSelected),
				"down_proj":        "mxfp8:even",
				"{q,k,v}_proj":     "fp8-channel",
				"{gate,up}_proj":   "nvfp4:search",
			}},
		{"patterns of one flag add up", llama, "--to f16 --only *norm* --only lm_head*",
			fates{"{norm,lm_head}": "f16", "embed_tokens": copied(reason.NotSelected)}},
		{"a rule names a tensor or its layer", llama, "--set model.layers.0.mlp.down_proj=nvfp4 --set model.layers.0.self_attn.o_proj.weight=mxfp4",
			fates{"down_proj": "nvfp4:search", "o_proj": "mxfp4:even", "up_proj": copied(reason.NotSet)}},
		{"formats and schemes mix", llama, "--to f16 --set *mlp*=nvfp4 --set *norm=f32",
			fates{"up_proj": "nvfp4:search", "norm": "f32", "{q_proj,lm_head,embed_tokens}": "f16"}},
		{"each target has its scale rule", llama, "--to nvfp4 --set *down_proj=nvfp4:max --set *self_attn*=mxfp4 --scale-rule ceil",
			fates{"up_proj": "nvfp4:search", "down_proj": "nvfp4:max", "q_proj": "mxfp4:ceil"}},
		{"llm-compressor's spelling", llama, `--set re:.*self_attn\.[qkv]_proj$=FP8_DYNAMIC --set re:.*_proj=NVFP4A16 --skip re:.*down_proj$`,
			fates{"{q,k,v}_proj": "fp8-channel", "{o,gate,up}_proj": "nvfp4:search", "down_proj": copied(reason.Skipped)}},
		{"an expression matches from the start", file("{a,a.b,b.a}.weight bf16 4x32"), "--set re:c|b=nvfp4",
			fates{"b.a": "nvfp4:search", "a.b": copied(reason.NotSet)}},
	})
}

func TestPatternsAndRoles(t *testing.T) {
	checkFates(t, []fateCase{
		{"a wide rule takes no router", moe, "--set *mlp*=nvfp4", fates{"up_proj": "nvfp4:search", "mlp.gate": copied(reason.Router)}},
		{"nor the head or the embedding", moe, "--set re:.*=nvfp4",
			fates{"o_proj": "nvfp4:search", "lm_head": copied(reason.Head), "embed_tokens": copied(reason.Embedding)}},
		{"even if an earlier rule has all its weights", moe, "--set *experts*=nvfp4 --set *mlp*=fp8-channel", fates{"mlp.gate": copied(reason.Router)}},
		{"or --skip has", moe, "--set *attn*=nvfp4 --set *mlp*=nvfp4 --skip *experts*", fates{"mlp.gate": copied(reason.Router)}},
		{"a last rule for all is like --to", llama, "--set *_proj=nvfp4 --set *=fp8-channel", fates{"lm_head": copied(reason.Head)}},
		{"a rule for the head takes it", moe, "--to nvfp4 --set lm_head=fp8-channel",
			fates{"lm_head": "fp8-channel", "embed_tokens": copied(reason.Embedding), "mlp.gate": copied(reason.Router)}},
		{"and so does one for the router", moe, "--set *mlp.gate=fp8-channel --set *mlp*=nvfp4", fates{"mlp.gate": "fp8-channel", "up_proj": "nvfp4:search"}},
		{"a wide --only takes no router", moe, "--to nvfp4 --only *mlp*", fates{"up_proj": "nvfp4:search", "mlp.gate": copied(reason.Router)}},
		{"nor does a rule for stacks of unknown orientation", directory(attention + router + "model.layers.0.mlp.experts.w bf16 2x32x32"),
			"--to fp8-channel --set *mlp*=mxfp4", fates{"mlp.gate": copied(reason.Router)}},
		{"--skip takes a layer's name", llama, "--to nvfp4 --skip *.o_proj", fates{"o_proj": copied(reason.Skipped)}},
		{"unless another names it", moe, "--to nvfp4 --only *mlp* --only *.gate.weight", fates{"{up_proj,mlp.gate}": "nvfp4:search"}},
		{"but it takes a tower", directory(mlp + "visual.fc1.weight bf16 4x32"), "--to nvfp4 --only *", fates{"fc1": "nvfp4:search"}},
		{"nothing overrides a shape", file(mlp + "lm_head.weight bf16 4x40; norm.weight bf16 32"), "--to nvfp4 --only *",
			fates{"lm_head": copied(reason.Misfit), "norm": copied(reason.NotMatrix)}},
	})
}

func TestGGUF(t *testing.T) {
	in := input{path: "m.gguf", tensors: `{token_embd,output}.weight f16 4x64; blk.0.attn_{q,k}.weight f16 4x64; blk.0.attn_norm.weight f32 64;
		blk.0.ffn_up.weight q8_0 4x64; blk.0.ffn_down.weight f16 4x32`}
	checkFates(t, []fateCase{
		{"the embedding and the head are converted", in, "--to q8_0", fates{"{token_embd,output,attn_q}": "q8_0", "ffn_up": copied(reason.SameFormat)}},
		{"each tensor may have its own type", in, "--to mxfp4 --set *attn_k=q8_0 --set output=bf16 --set *ffn_up=keep",
			fates{"attn_q": "mxfp4:even", "attn_k": "q8_0", "output": "bf16", "ffn_up": copied(reason.SetToKeep)}},
		{"nvfp4 needs rows of 64", in, "--to nvfp4", fates{"attn_q": "nvfp4:search", "ffn_down": copied(reason.Misfit)}},
		{"no layers are fused", input{path: "m.gguf", tensors: "q_proj.weight f16 4x64; k_proj.weight f16 4x32"}, "--to nvfp4",
			fates{"q_proj": "nvfp4:search", "k_proj": copied(reason.Misfit)}},
		{"outside GGUF its blocks are decoded", in, "--to bf16 --skip *ffn_up* --out o.safetensors",
			fates{"attn_q": "bf16", "ffn_up": decoded("f32", reason.Skipped)}},
	})
}

func TestOnlyPicksTheTensorOfAFileThatHoldsOne(t *testing.T) {
	for out, want := range map[string]int{"o.npy": 1, "o.safetensors": 3} {
		p := soundPlan(t, file(ends), "--to f16 --only lm_head.weight --out "+out)
		fates{"lm_head": "f16"}.check(t, p)
		if len(p.Steps) != want {
			t.Errorf("%s: got %d steps, want %d", out, len(p.Steps), want)
		}
	}
}

func TestCheckRefuses(t *testing.T) {
	checkRefusals(t, []refusalCase{
		// A mere copy, under a name that promises a scheme.
		{file(ends), "--to nvfp4", "", "--only overrides"},
		{file("w.weight bf16 4x40"), "--to mxfp4", "", "rows do not fit the block"},
		{file("w.weight bf16 4x32; b bf16 4"), "--to fp8-block", "", "--to fp8-channel"},
		{llama, "--to nvfp4 --set *mlp*=mxfp4 --skip *", "", "no tensor would be converted to nvfp4 or mxfp4"},

		{file("w bf16 4x32; w_packed i64 1"), "--to mxfp4", "", `"w" would be written as "w_packed", but that name is taken`},
		{input{path: "m-00001-of-00002.safetensors", tensors: "{q,k}_proj.weight bf16 4x32"}, "--to nvfp4", "", `only part of "{q_proj,k_proj,v_proj}"`},
		// FP8 without scales, beside FP8 with them, looks like a checkpoint that has lost some.
		{fp8Llama, "--to e4m3fn --skip *self_attn*", "", "would fail `narrow check`"},
		{file("w.weight bf16 4x32; w.weight_scale f32 1"), "--to e4m3fn --only w.weight", "", `would be read as codes that "w.weight_scale" scales`},
	})
}

func TestCheckAccepts(t *testing.T) {
	shard := func(tensors string) input { return input{path: "m-00001-of-00002.safetensors", tensors: tensors} }
	checkFates(t, []fateCase{
		{"a copy that is in the target", file("w bf16 4"), "--to bf16", fates{"w": copied(reason.SameFormat)}},
		{"a copy of integers", file("ids i64 4"), "--to f16", fates{"ids": copied(reason.NotFloat)}},
		{"a copy that was asked for", file("w bf16 4"), "--to f16 --skip w", fates{"w": copied(reason.Skipped)}},
		{"a fault of the input's, here a wrong dtype", directory("w.weight f32 4x32; norm.weight f32 32"), "--to nvfp4", fates{"w": "nvfp4:search"}},
		{"a shard with whole groups", shard(attention), "--to nvfp4", fates{"q_proj": "nvfp4:search"}},
		{"part of a group that shares no scale", shard("q_proj.weight bf16 4x32"), "--to mxfp4", fates{"q_proj": "mxfp4:even"}},
	})
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct {
		name  string
		in    input
		flags string
		code  warning.Code // "" for no warning
		says  string
	}{
		{"a plain conversion", llama, "--to nvfp4", "", ""},
		{"a rule that takes some of its matches", llama, "--set *down_proj=mxfp4 --set *mlp*=nvfp4", "", ""},
		{"a rule that takes none", llama, "--set *mlp*=nvfp4 --set *down_proj=mxfp4", warning.Recipe, `"*down_proj" has no effect`},
		{"half stays dense", file("{w,wte}.weight bf16 4x32"), "--to nvfp4", "", ""},
		{"over half stays dense", file("w.weight bf16 4x32; wte.weight bf16 12x32"), "--to nvfp4", warning.Kept, "75%"},
		{"what stays quantized is not dense", fp8Llama, "--to nvfp4 --only *down_proj*", "", ""},
		{"a mere copy", file("w bf16 4"), "--to bf16", warning.Kept, "is a copy"},
		{"a scale beside a dense weight", file("w.weight bf16 4x32; w.weight_scale f32 1"), "--to f16", warning.Input, `"w.weight"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			switch got := soundPlan(t, c.in, c.flags).Warnings(); {
			case c.code == "" && len(got) > 0:
				t.Errorf("got %q, want no warning", got)
			case c.code != "" && (len(got) != 1 || got[0].Code != c.code || !strings.Contains(got[0].Message, c.says)):
				t.Errorf("got %q, want one of code %q with %q", got, c.code, c.says)
			}
		})
	}
}
