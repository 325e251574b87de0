package family

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// Sensitive is the reason for the small matrices that llama-quantize passes over.
const Sensitive reason.Reason = "one that llama.cpp never converts"

// sensitive has the parts of their names.
var sensitive = []string{
	"altup", "laurel", "per_layer_model_proj", "ffn_gate_tid2eid", "ssm_conv1d", "shortconv.conv.weight", "attn_rel_b.weight",
	"time_mix_first.", "time_mix_w0.", "time_mix_w1.", "time_mix_w2.", "time_mix_v0.", "time_mix_v1.", "time_mix_v2.",
	"time_mix_a0.", "time_mix_a1.", "time_mix_a2.", "time_mix_g1.", "time_mix_g2.",
	"time_mix_decay_w1.", "time_mix_decay_w2.", "time_mix_lerp_fused.",
	".position_embd", ".rel_pos", ".patch_embd", ".patch_merger", "sam.pos_embd", "sam.neck.", "sam.net_",
}

// GGUFRole returns the reason why llama-quantize leaves a tensor of a GGUF file as it is, or "".
func GGUFRole(t *model.Tensor) reason.Reason {
	has := func(part string) bool { return strings.Contains(t.Name, part) }
	switch {
	case len(t.Shape) < 2 || t.Len() == t.Shape[len(t.Shape)-1]: // ggml does not count outer dimensions of 1
		return reason.NotMatrix
	case !strings.HasSuffix(t.Name, "weight"):
		return reason.NotWeight
	case has("_norm.weight"):
		return reason.Norm
	case has("ffn_gate_inp.weight"):
		return reason.Router
	case t.Name == "position_embd.weight", t.Name == "token_types.weight", slices.ContainsFunc(sensitive, has):
		return Sensitive
	}
	return ""
}

// IsTiedGGUFEmbedding reports whether t is a token embedding that serves as the output head too.
func IsTiedGGUFEmbedding(m *model.Model, t *model.Tensor) bool {
	return t.Name == "token_embd.weight" && m.Tensor("output.weight") == nil
}
