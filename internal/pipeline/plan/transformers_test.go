package plan_test

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/pipeline/destination"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
)

func modelOfType(modelType, tensors string) input {
	return directory(tensors, `"model_type": "`+modelType+`"`)
}

// inTransformers plans an output as it was asked for, or in the form that transformers needs, and judges it.
func inTransformers(t *testing.T, in input, flags string, suitsIt bool) (*runtimes.Subject, runtimes.Verdict) {
	t.Helper()
	m := in.open(t)
	r, out := parseFlags(t, flags+" --for transformers")
	if suitsIt {
		request := runtimes.Request{Input: runtimes.NewSubject(m, r.For), Schemes: plan.SchemesOf(r.Targets()), Layout: r.Layout, ToDirectory: m.IsDirectory()}
		forms := runtimes.FormsFor(request)
		r.Form = forms[len(forms)-1]
		r.Layout = cmp.Or(r.Layout, r.Form.Layout)
	}
	policy, err := destination.For(m, &r, destination.Options{Path: out})
	must(t, err)
	p, err := plan.Make(m, r, policy)
	must(t, err)
	must(t, cmp.Or(p.Check(), p.CheckReadsBack()))
	s, err := p.Subject(out)
	must(t, err)
	return s, runtimes.Judge(s)[0]
}

// The statuses are what transformers did with such models in tools/runtimes/transformers_matrix.py.
func TestVerdictsOfTransformers(t *testing.T) {
	const loads, fails, wrong = runtimes.Loads, runtimes.Fails, runtimes.Wrong
	const twoLayers = "model.layers.{0,1}.mlp.experts.{0,1}.{gate,up,down}_proj.weight bf16 256x256;"
	dense, sparse := modelOfType("llama", ends+attention+mlp), modelOfType("qwen3_moe", ends+attention+router+twoLayers)
	inF32 := input{"m", strings.ReplaceAll(ends+attention, "bf16", "f32"), `{"model_type": "llama", "dtype": "float32"}`}
	stacked := modelOfType("gemma4", ends+attention+"model.layers.0.experts.gate_up_proj bf16 2x256x128; model.layers.0.experts.down_proj bf16 2x128x128")
	mamba := modelOfType("mamba2", "backbone.layers.0.mixer.{in,out}_proj.weight bf16 128x128")
	partial := func(rows string) input {
		return modelOfType("llama", attention+"model.layers.0.mlp.down_proj.weight bf16 "+rows+"x128")
	}
	for _, c := range []struct {
		name            string
		in              input
		flags           string
		asked, suitedTo runtimes.Status
	}{
		{"a dense model", dense, "--to nvfp4", loads, loads},
		{"an architecture of its own", modelOfType("homemade", ends+attention), "--to nvfp4", runtimes.Unknown, runtimes.Unknown},
		{"no scales", dense, "--to e2m1", fails, fails},
		{"e5m2 elements", dense, "--to mxfp8-e5m2", wrong, wrong},
		{"ComfyUI's layout", dense, "--to fp8-tensor --layout comfy", wrong, wrong},
		{"f32 beside FP4", inF32, "--to mxfp4", fails, loads},
		{"f32 beside FP8", inF32, "--to fp8-channel", loads, loads},
		{"a buffer that stays f32", modelOfType("ctrl", attention), "--to fp8-channel", fails, fails},
		{"and in the deepseek layout", modelOfType("ctrl", attention), "--to fp8-block --layout deepseek", loads, loads},
		{"experts with a global scale", sparse, "--to nvfp4", wrong, loads},
		{"experts in blocks", sparse, "--to fp8-block", fails, loads},
		{"experts in MXFP8", sparse, "--to mxfp8", fails, fails},
		{"dense experts beside FP8", sparse, "--to fp8-channel --skip *layers.0.mlp.experts*", loads, loads},
		{"dense experts beside FP4", sparse, "--to mxfp4 --skip *layers.0.mlp.experts*", fails, fails},
		{"experts in FP8 and FP4", sparse, "--to fp8-channel --set *layers.0.mlp.experts*=mxfp4", fails, fails},
		{"int4 from f32", inF32, "--to int4", loads, loads},
		{"experts in int4 beside FP8", sparse, "--to fp8-channel --set *experts*=int4", loads, loads},
		{"experts in int4 and FP4", sparse, "--to int4 --set *layers.0.mlp.experts*=mxfp4", fails, fails},
		{"a layer that is read early, in int4", mamba, "--to int4", fails, loads},
		{"a router", sparse, "--to fp8-channel --set *.gate.weight=fp8-channel", wrong, wrong},
		{"stacks that it wants whole", stacked, "--to fp8-channel", wrong, loads},
		{"a layer that is read early", mamba, "--to nvfp4", fails, loads},
		{"an encoder that generate() calls", modelOfType("bart", "model.{en,de}coder.layers.0.fc1.weight bf16 128x128"), "--to fp8-channel", fails, loads},
		{"a layer that is read early, in FP8", mamba, "--to mxfp8", loads, loads},
		{"partial blocks that divide evenly", partial("192"), "--to fp8-block --layout deepseek", wrong, loads},
		{"and that do not", partial("320"), "--to fp8-block --layout deepseek", fails, loads},
		{"less than one block", partial("64"), "--to fp8-block --layout deepseek", loads, loads},
	} {
		for suitsIt, want := range map[bool]runtimes.Status{false: c.asked, true: c.suitedTo} {
			if _, got := inTransformers(t, c.in, c.flags, suitsIt); got.Status != want {
				t.Errorf("%s, in its form %t: %v; want %s", c.name, suitsIt, got, want)
			}
		}
	}
}

// The loaded names are those of named_modules() in transformers 5.27.1.
func TestIgnoreHasTheNamesOfLoadedLayers(t *testing.T) {
	const linear = ".weight bf16 128x128;"
	for _, c := range []struct {
		modelType, tensors, flags, loaded string
		isIgnored                         bool
	}{
		{"llava", attention + "vision_tower.vision_model.encoder.layers.0.mlp.fc1" + linear, "", "model.vision_tower.encoder.layers.0.mlp.fc1", true},
		{"phimoe", attention + "model.layers.0.block_sparse_moe.gate" + linear, "", "model.layers.0.mlp.router", true},
		{"vit", "vit.encoder.layer.{0,1}.output.dense" + linear, "--skip *.1.*", "vit.layers.1.mlp.fc2", true},
		{"vit", "vit.encoder.layer.{0,1}.output.dense" + linear, "--skip *.1.*", "vit.layers.0.mlp.fc2", false},
		{"bert", "bert.encoder.layer.{0,1}.output.dense" + linear, "--skip *.1.*", "encoder.layer.1.output.dense", true},
		{"nomic_bert", "encoder.layers.0.attn.{Wqkv,out_proj}" + linear, "--skip *Wqkv*", "layers.0.self_attn.v_proj", true},
		{"gpt_neox", "gpt_neox.layers.0.attention.dense" + linear + "embed_out" + linear, "", "lm_head", true},
		{"gpt_neox", "gpt_neox.layers.0.attention.dense" + linear + "embed_out" + linear, "--set embed_out.weight=fp8-channel", "lm_head", false},
	} {
		s, verdict := inTransformers(t, modelOfType(c.modelType, c.tensors), "--to fp8-channel "+c.flags, false)
		got := slices.ContainsFunc(s.Quantization.Ignore, func(entry string) bool {
			pattern, isPattern := strings.CutPrefix(entry, "re:")
			return entry == c.loaded || isPattern && regexp.MustCompile("^(?:"+pattern+")").MatchString(c.loaded)
		})
		if got != c.isIgnored || verdict.Status != runtimes.Loads {
			t.Errorf("%s %s: ignoring %s is %t, want %t, in %q; %v", c.modelType, c.flags, c.loaded, got, c.isIgnored, s.Quantization.Ignore, verdict)
		}
		if c.isIgnored { // a config that has only the names of the checkpoint
			s.Quantization.Ignore = slices.DeleteFunc(s.Quantization.Ignore, func(entry string) bool { return s.Tensor(entry+".weight") == nil })
			if verdict := runtimes.Judge(s)[0]; verdict.Status != runtimes.Wrong && c.modelType != "bert" {
				t.Errorf("%s, without the loaded names: %v; want wrong", c.modelType, verdict)
			}
		}
	}
}

func TestFileBesideAConfig(t *testing.T) {
	for name, text := range map[string]string{config.Name: `{"model_type": "llama"}`, "adapter_config.json": `{"peft_type": "LORA"}`} {
		folder := t.TempDir()
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
		for to, want := range map[string]runtimes.Status{"fp8-channel": runtimes.Wrong, "nvfp4": runtimes.Wrong, "f16": runtimes.Loads} {
			if _, got := inTransformers(t, file(attention), "--to "+to+" --out "+filepath.Join(folder, "model.safetensors"), false); got.Status != want {
				t.Errorf("%s beside %s: %v; want %s", to, name, got, want)
			}
		}
	}
}

func TestWidePatternSparesTheEmbeddingsOfATower(t *testing.T) {
	in := directory(attention + "vision_tower.{embeddings.position_embedding,encoder.layers.0.mlp.fc1}.weight bf16 128x128")
	checkFates(t, []fateCase{{"", in, "--to fp8-channel --set *vision_tower*=mxfp8", fates{"fc1": "mxfp8:even", "position_embedding": copied("an embedding")}}})
}

func TestFailingWhereverItIsKnownIsAnObjection(t *testing.T) {
	for modelType, want := range map[string]bool{"t5": true, "homemade": false} {
		s, _ := inTransformers(t, modelOfType(modelType, "decoder.block.0.layer.0.SelfAttention.q.weight bf16 128x128"), "--to nvfp4", false)
		if verdicts := runtimes.Judge(s); (len(verdicts.Objections(runtimes.Choice{})) > 0) != want {
			t.Errorf("%s: objecting is %t, want %t, with %v", modelType, !want, want, verdicts)
		}
	}
}
