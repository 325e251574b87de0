package plan_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/reason"
	"github.com/narrowfloat/narrow/internal/pipeline/destination"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
)

func TestCastSparesWhatIsNoWeight(t *testing.T) {
	in := file(`conv.{weight,bias} f32 4; bn.running_{mean,var} f32 4; rotary_emb.inv_freq f32 4; attn.masked_bias f32 scalar;
		mlp.gate.{e_score_correction_bias,bias} f32 4; mixer.A_log f32 4x4; norm.running_var bf16 4`)
	spared := fates{
		"conv": "bf16", "conv.bias": "bf16", "bn.running_{mean,var}": copied(reason.Statistic), "inv_freq": copied(reason.Frequencies),
		"masked_bias": copied(reason.Mask), "gate.{e_score_correction_bias,bias}": copied(reason.RoutingBias), "A_log": copied(reason.StateDecay),
	}
	checkFates(t, []fateCase{
		{"by default", in, "--to bf16", spared},
		{"under a wide pattern", in, "--to bf16 --only *", spared},
		{"but not under its own", in, "--to bf16 --only *running*", fates{"bn.running_var": "bf16"}},
		{"f16 has less range than bf16", in, "--to f16", fates{"norm.running_var": copied(reason.Statistic)}},
		{"a wider format harms nothing", in, "--to f32", fates{"norm.running_var": "f32"}},
		{"in a file that is no model, names say nothing", file("{x,mask} f32 4"), "--to f16", fates{"mask": "f16"}},
	})
}

func TestForms(t *testing.T) {
	inForm := func(in input, flags string, form runtimes.Form) *plan.Plan {
		m := in.open(t)
		r, _ := parseFlags(t, flags)
		r.Form = form
		policy, err := destination.For(m, &r, destination.Options{})
		must(t, err)
		p, err := plan.Make(m, r, policy)
		must(t, err)
		must(t, cmp.Or(p.Check(), p.CheckReadsBack()))
		return p
	}
	const why reason.Reason = "read directly"
	keeps := runtimes.Form{KeepsDense: []func(*model.Tensor) reason.Reason{func(t *model.Tensor) reason.Reason {
		return map[bool]reason.Reason{true: why}[strings.Contains(t.Name, "k_proj")]
	}}}
	fates{"k_proj": copied(why), "{q,v}_proj": copied(reason.Fused), "o_proj": "nvfp4:search"}.check(t, inForm(llama, "--to nvfp4", keeps))

	inF32 := input{"m", strings.ReplaceAll(llama.tensors, "bf16", "f32"), `{"dtype": "float32"}`}
	p := inForm(inF32, "--to nvfp4", runtimes.Form{DType: narrow.FormatOf[narrow.BF16]()})
	fates{"embed_tokens": copied(reason.Embedding), "o_proj": "nvfp4:search"}.check(t, p)
	c, err := p.Config()
	must(t, err)
	if got := config.DType(c); got != narrow.FormatOf[narrow.BF16]() || p.Digest() == inForm(inF32, "--to nvfp4", runtimes.Form{}).Digest() {
		t.Errorf("the config's dtype is %v, want bf16, and a digest of its own", got)
	}

	plain, unit := inForm(moe, "--to nvfp4", runtimes.Form{}), inForm(moe, "--to nvfp4", runtimes.Form{UnitExpertScale: true})
	if plain.Digest() == unit.Digest() {
		t.Error("a global scale of 1 does not show in the digest")
	}
	for p, want := range map[*plan.Plan]int{plain: 0, unit: 6} {
		s, err := p.Subject("")
		must(t, err)
		if got := slices.DeleteFunc(slices.Clone(s.Tensors), func(t *model.Tensor) bool { return !t.IsQuantized() || !s.HasUnitGlobalScale(t) }); len(got) != want {
			t.Errorf("%d tensors have a global scale of 1, want %d", len(got), want)
		}
	}
}
