package family

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// spared has parts of the names of the matrices that llama-quantize passes over, as of commit f5e6915c2.
// One that starts with "^" must start the name.
var spared = []string{
	"^position_embd.weight", "^token_types.weight", "attn_rel_b.weight", "ffn_gate_tid2eid.weight", "engram_gate.weight",
	"altup", "laurel", "per_layer_model_proj", "ssm_conv1d", "shortconv.conv.weight", "indexer.k_proj.weight", "indexer.q_proj.weight",

	"time_mix_first.", "time_mix_w0.", "time_mix_w1.", "time_mix_w2.", "time_mix_v0.", "time_mix_v1.", "time_mix_v2.",
	"time_mix_a0.", "time_mix_a1.", "time_mix_a2.", "time_mix_g1.", "time_mix_g2.",
	"time_mix_decay_w1.", "time_mix_decay_w2.", "time_mix_lerp_fused.",

	".position_embd", ".rel_pos", ".patch_embd", ".patch_merger", "sam.pos_embd", "sam.neck.", "sam.net_", "conv2d_spatial.weight",
	"^a.conv1d.", "conv_dw", "^a.gen.wav.quant.", "a.rvq.codebook", "mm.a.code_embd",
}

var sparedInInkling = []string{"_conv.weight", "_clip.weight", "_res_query.weight", "attn_rel_bias.weight", ".loop_"}

// sparedIn has those that it passes over only in one architecture.
var sparedIn = map[string][]string{
	"glm5-next": {
		"hc_", "indexer.attn_q_b", "indexer.attn_k", "indexer.proj", "indexer_compressor_gate", "indexer_compressor_ape",
		"ssm_f_a.", "ssm_f_b.", "ssm_g_a.", "ssm_g_b.", "ssm_beta.", "attn_kv_a_mqa.", "attn_k_b.", "attn_v_b.",
	},
	"inkling2":       sparedInInkling,
	"inkling2_loop":  sparedInInkling,
	"kimi-k31":       {"indexer.attn_q_b", "indexer.attn_k", "indexer.proj"},
	"limite":         {"attn_gate.weight", "attn_ve_gate.weight", "mudd_"},
	"metis16":        {"^depth_mem_", "^cont_", "stream_embd", "attn_pass_lora", "ffn_exp_embd", "hc_"},
	"vllm-decision2": {"^decision."},
	"xing4_0":        {"hc_"},
	"zaya1":          {"ffn_router_", "cca_conv_grp"},
}

// GGUFProjector is the architecture of a file that brings images or sound to a language model.
const GGUFProjector = "clip"

// A GGUF is a model in that container, as llama.cpp sees it.
type GGUF struct {
	Architecture string // general.architecture, or ""
	hasOwnHead   bool
}

// OfGGUF describes a GGUF file.
func OfGGUF(m *model.Model) GGUF {
	return GGUF{Architecture: m.Shards[0].Metadata["general.architecture"], hasOwnHead: m.Tensor("output.weight") != nil}
}

// Role returns the reason why llama-quantize leaves a tensor as it is, or "".
func (g GGUF) Role(t *model.Tensor) reason.Reason {
	has := func(part string) bool {
		if start, isAnchored := strings.CutPrefix(part, "^"); isAnchored {
			return strings.HasPrefix(t.Name, start)
		}
		return strings.Contains(t.Name, part)
	}
	switch {
	case ggmlRank(t) < 2:
		return reason.NotMatrix
	case !strings.HasSuffix(t.Name, "weight"):
		return reason.NotWeight
	case has("_norm.weight"):
		return reason.Norm
	case has("ffn_gate_inp.weight"):
		return reason.Router
	case slices.ContainsFunc(spared, has), slices.ContainsFunc(sparedIn[g.Architecture], has):
		return reason.Sensitive
	}
	return ""
}

// ggmlRank counts dimensions as ggml does, without the outer ones of 1.
func ggmlRank(t *model.Tensor) int {
	shape := t.Shape
	for len(shape) > 1 && shape[0] == 1 {
		shape = shape[1:]
	}
	return len(shape)
}

// IsTiedEmbedding reports whether llama.cpp loads t, the token embedding, a second time as the output head.
func (g GGUF) IsTiedEmbedding(t *model.Tensor) bool {
	loadsNoHead := strings.Contains(g.Architecture, "bert") || g.Architecture == "bitnet"
	return t.Name == "token_embd.weight" && !g.hasOwnHead && !loadsNoHead
}
