package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/model/reason"
)

func TestARecipeMayNotSplitAGroup(t *testing.T) {
	const (
		qkv        = `"model.layers.0.self_attn.{q_proj,k_proj,v_proj}"`
		gateUp     = `"model.layers.0.mlp.{gate_proj,up_proj}"`
		allExperts = `"model.layers.0.mlp.experts"`
	)
	checkRefusals(t, []refusalCase{
		{llama, "--to nvfp4 --set *k_proj=fp8-channel", "set[0].match", qkv},
		{llama, "--to nvfp4 --set *o_proj=keep --set *v_proj=keep", "set[1].match", qkv},
		{llama, "--to nvfp4 --set *q_proj=f16", "set[0].match", qkv},
		{llama, "--set *up_proj=mxfp4", "set[0].match", gateUp},
		{llama, "--to nvfp4 --skip *o_proj* --skip *gate_proj*", "skip[1]", gateUp},
		{llama, "--to nvfp4 --only *q_proj*", "only", qkv},
		{llama, "--to fp8-block --layout deepseek --skip *q_proj*", "skip[0]", qkv},
		{file("{w1,w2,w3}.weight bf16 4x32"), "--to nvfp4 --skip w3.weight", "skip[0]", `"{w1,w3}"`},

		{moe, "--to nvfp4 --set *experts.1.*=fp8-channel", "set[0].match", allExperts},
		{moe, "--to nvfp4 --set *down_proj=fp8-channel", "set[0].match", allExperts},

		// The rest of the group stays in the input's scheme.
		{fp8Llama, "--to nvfp4 --only *v_proj*", "only", qkv},
		{fp8Llama, "--to bf16 --skip *up_proj*", "skip[0]", gateUp},
	})
}

func TestGroups(t *testing.T) {
	const otherLayer = "model.layers.1.self_attn.{q,k,v}_proj.weight bf16 128x128;"
	// 64 rows are half a block of fp8-block.
	narrowKeys := directory(otherLayer + "model.layers.0.self_attn.{q,o}_proj.weight bf16 128x128; model.layers.0.self_attn.{k,v}_proj.weight bf16 64x128")
	oddExperts := directory(attention + "model.layers.0.mlp.experts.{0,1}.{gate,up}_proj.weight bf16 40x128;" +
		"model.layers.0.mlp.experts.{0,1}.down_proj.weight bf16 128x40; model.layers.0.mlp.shared_experts.up_proj.weight bf16 40x128")

	checkFates(t, []fateCase{
		{"a member that does not fit keeps its group", narrowKeys, "--to fp8-block", fates{
			"0.self_attn.{k,v}_proj":   copied(reason.PartialBlocks),
			"0.self_attn.q_proj":       copied(reason.Fused),
			"0.self_attn.o_proj":       "fp8-block",
			"1.self_attn.{q,k,v}_proj": "fp8-block",
		}},
		{"and an expert keeps all of its layer", oddExperts, "--to nvfp4", fates{
			"down_proj":                    copied(reason.Misfit),
			"experts.{0,1}.{gate,up}_proj": copied(reason.Fused),
			"shared_experts.up_proj":       "nvfp4:search",
		}},
		{"a member that is in the target keeps nothing", file("q_proj.weight f16 4x32; {k,v}_proj.weight bf16 4x32"), "--to f16",
			fates{"q_proj": copied(reason.SameFormat), "{k,v}_proj": "f16"}},
		{"a bias is no member", file(attention + "model.layers.0.self_attn.q_proj.bias bf16 128"), "--to nvfp4",
			fates{"q_proj.bias": copied(reason.NotMatrix), "q_proj": "nvfp4:search"}},

		{"layers may differ", directory(attention + otherLayer), "--to nvfp4 --set *.1.*=fp8-channel",
			fates{"0.self_attn.q_proj": "nvfp4:search", "1.self_attn.q_proj": "fp8-channel"}},
		{"scale rules may differ", llama, "--to nvfp4 --set *q_proj=nvfp4:max", fates{"q_proj": "nvfp4:max", "k_proj": "nvfp4:search"}},
		{"formats may differ", llama, "--to f16 --set *q_proj=f32 --skip *k_proj*", fates{"q_proj": "f32", "k_proj": copied(reason.Skipped), "v_proj": "f16"}},
		{"the dense layout has no groups to split", llama, "--to nvfp4 --layout dense --set *q_proj=mxfp4 --skip *k_proj*",
			fates{"q_proj": "mxfp4:even", "k_proj": copied(reason.Skipped), "v_proj": "nvfp4:search"}},
		{"ComfyUI fuses nothing", file(attention), "--to fp8-tensor --layout comfy --skip *k_proj*",
			fates{"k_proj": copied(reason.Skipped), "{q,v}_proj": "fp8-tensor"}},
		{"a split that the input had", file(fp8Channel("q_proj") + "{k,v,o}_proj.weight bf16 128x128"), "--set o_proj=nvfp4",
			fates{"{q,k,v}_proj": copied(reason.NotSet), "o_proj": "nvfp4:search"}},
	})
}

func TestWithGroups(t *testing.T) {
	p := soundPlan(t, moe, "--to nvfp4")
	for given, group := range map[string]string{
		"k_proj":            "{q,k,v}_proj",
		"o_proj":            "o_proj",
		"experts.1.up_proj": "experts.{0,1}.{gate,up,down}_proj",
	} {
		if got, want := p.WithGroups(stepsOf(t, p, given)), stepsOf(t, p, group); !slices.Equal(got, want) {
			t.Errorf("%s: got the steps %v, want %v", given, got, want)
		}
	}
}

func TestKeep(t *testing.T) {
	low, fused := copied(reason.BelowMinSNR), copied(reason.Fused)
	for _, c := range []struct {
		name        string
		in          input
		flags, keep string
		why         reason.Reason
		want        fates
	}{
		{"a tensor alone", llama, "--to nvfp4", "o_proj", reason.BelowMinSNR, fates{"o_proj": low, "{q,down}_proj": "nvfp4:search"}},
		{"a group", llama, "--to nvfp4", "k_proj", reason.BelowMinSNR, fates{"k_proj": low, "{q,v}_proj": fused, "{o,up}_proj": "nvfp4:search"}},
		{"two of a group", llama, "--to nvfp4", "{q,k}_proj", reason.BelowMinSNR, fates{"{q,k}_proj": low, "v_proj": fused}},
		{"experts", moe, "--to nvfp4", "1.down_proj", reason.BelowMinSNR, fates{"{0.down,gate,up}_proj": fused, "q_proj": "nvfp4:search"}},
		{"a format has no groups", llama, "--to f16", "k_proj", reason.BelowMinSNR, fates{"k_proj": low, "{q,v}_proj": "f16"}},
		{"unless it decodes them", fp8Llama, "--to bf16", "k_proj", reason.BelowMinSNR, fates{"k_proj": low, "{q,v}_proj": fused, "o_proj": "bf16"}},
		{"a quantized tensor that is too small", fp8Llama, "--to f16", "o_proj", reason.TooSmall, fates{"o_proj": decoded("f32", reason.TooSmall)}},
		{"an activation scale comes back", staticLlama, "--to nvfp4", "o_proj", reason.BelowMinSNR,
			fates{"o_proj": low, "o_proj.input_scale": copied(reason.ActivationScale), "q_proj.input_scale": dropped}},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := soundPlan(t, c.in, c.flags)
			steps, config := slices.Clone(p.Steps), configOf(t, p)
			reasons := map[int]reason.Reason{}
			for _, i := range stepsOf(t, p, c.keep) {
				reasons[i] = c.why
			}

			next := p.Keep(reasons)
			c.want.check(t, next)
			must(t, next.Check())
			must(t, next.CheckReadsBack())
			if !slices.Equal(p.Steps, steps) || configOf(t, p) != config {
				t.Errorf("the first plan has changed to:\n%v%s", p, configOf(t, p))
			}
			// The parts of a shared job keep different tensors, and must still know each other's work.
			if next.Digest() != soundPlan(t, c.in, c.flags).Digest() {
				t.Error("the digest has changed")
			}
		})
	}
}

func TestKeepingWhatIsTooSmallIsToldOf(t *testing.T) {
	p := soundPlan(t, file("{a,b} f32 4"), "--to e4m3fn")
	one := p.Keep(map[int]reason.Reason{1: reason.TooSmall})
	if got := one.Warnings(); len(got) != 1 || !strings.Contains(got[0].Message, `too small for e4m3fn, and kept: "b"`) {
		t.Errorf("got %q, want one warning that names b", got)
	}
	if err := one.Keep(map[int]reason.Reason{0: reason.TooSmall}).Check(); err == nil || !strings.Contains(err.Error(), "--min-snr") {
		t.Errorf("with nothing left to convert: got %v, want an error that offers --min-snr", err)
	}
}
