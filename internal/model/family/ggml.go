package family

import (
	"slices"
	"strings"
	"sync"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model"
)

// A GGMLOperator is what llama.cpp does with a tensor. A GGUF file has no graph, so only the name and the shape tell.
type GGMLOperator struct {
	// Name completes "goes to". It is "" if narrow cannot tell the operator.
	Name string
	// Types are those that the operator takes on a CPU, in build 9222. If there are none, it takes nearly all.
	// For an operator that is not known, they are the types that such tensors have in llama.cpp's own files.
	Types []string
	// Misreads is set if it takes the bytes of another type for its own, where other operators abort.
	Misreads bool
}

// neverMultiplied are the types of ggml that have no kernel for a matrix product.
var neverMultiplied = []string{"f64", "q8_1", "q8_k"}

// Takes reports whether the operator takes a type, such as "q8_0".
func (o GGMLOperator) Takes(dtype string) bool {
	if o.Types == nil {
		return !slices.Contains(neverMultiplied, dtype)
	}
	return slices.Contains(o.Types, dtype)
}

// IsKnown reports whether narrow can tell the operator.
func (o GGMLOperator) IsKnown() bool { return o.Name != "" }

var (
	onlyF32  = []string{"f32"}
	f32OrF16 = []string{"f32", "f16"}

	ggmlProduct     = GGMLOperator{Name: "a matrix product or a lookup"}
	ggmlElementwise = GGMLOperator{Name: "an elementwise operator", Types: onlyF32}
	ggmlRecurrence  = GGMLOperator{Name: "a recurrent operator", Types: onlyF32}
	ggmlWKV         = GGMLOperator{Name: "a recurrent operator", Types: onlyF32, Misreads: true}
	ggmlConv1D      = GGMLOperator{Name: "a convolution", Types: []string{"f16"}}
	ggmlConv2D      = GGMLOperator{Name: "a convolution", Types: f32OrF16}

	unknownInF32      = GGMLOperator{Types: onlyF32}
	unknownInF32OrF16 = GGMLOperator{Types: f32OrF16}
)

// ggmlKinds has each kind of tensor in llama.cpp's llama-arch.cpp, as of commit f5e6915c2, that is no norm and does not
// go to a matrix product or a lookup. Where that file and a model's graph disagree, it follows the graph.
var ggmlKinds = sync.OnceValue(func() map[string]GGMLOperator {
	kinds := map[string]GGMLOperator{}
	add := func(o GGMLOperator, names string) {
		for name := range strings.FieldsSeq(names) {
			kinds[name] = o
		}
	}
	add(ggmlElementwise, `
		altup_correct_scale attn_conv_base attn_pass_gate attn_q_clip attn_rel_clip attn_res_scale_hs attn_res_score
		attn_resid_alpha attn_resid_beta attn_resid_scale attn_sinks attn_ssmax attn_vres_lambda attn_xsa_alpha cca_temp
		channel_mix_lerp_k channel_mix_lerp_r convnext.gamma decision.scales exp_probs_b exp_probs_b_vl ffn.act
		ffn_conv_base ffn_res_scale_hs ffn_res_score ffn_resid_alpha ffn_resid_beta ffn_resid_scale ffn_router_eda
		hc_attn_base hc_attn_scale hc_ffn_base hc_ffn_scale hrm.z_l_init indexer.ssmax layer_output_scale output_hc_base
		output_hc_scale output_res_score res_scale_in rope_factors_long rope_factors_short rope_freqs ssm_d time_mix_a0
		time_mix_decay time_mix_k_a time_mix_k_k time_mix_lerp_fused time_mix_lerp_g time_mix_lerp_k time_mix_lerp_r
		time_mix_lerp_v time_mix_lerp_w time_mix_lerp_x time_mix_ln time_mix_r_k time_mix_v0 time_mix_w0 token_types`)
	add(ggmlRecurrence, `
		attn_k_conv attn_post_conv attn_v_conv ffn_post_conv ple_conv1d shortconv.conv ssm_a ssm_conv1d ssm_conv1d_k
		ssm_conv1d_q ssm_conv1d_v`)
	add(ggmlWKV, "time_mix_first")
	add(ggmlConv1D, "conv1d convnext.dw posnet.attn_k posnet.attn_output posnet.attn_q posnet.attn_v posnet.conv1 posnet.conv2")
	// What becomes of these depends on the architecture.
	add(unknownInF32OrF16, `
		attn_compressor_ape cca_conv_grp indexer_compressor_ape lilicorr.attention_bias
		lilicorr.rank_embedding lilicorr.slot_embedding stream_embd`)
	add(unknownInF32, "engram_gate") // which may be quantized, but not f16
	// These look like vectors if they have one output.
	add(ggmlProduct, "cls cls.output ffn_gate_inp_shexp ffn_norm_ada_down ffn_norm_ada_up indexer.proj ssm_beta")
	return kinds
})

// ggmlKind returns what a name has besides its layer and ".weight": "indexer.proj" for "blk.3.indexer.proj.weight".
func ggmlKind(name string) string {
	parts := strings.Split(strings.TrimSuffix(name, ".weight"), ".")
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "blk" || strings.Trim(part, "0123456789") == "" }), ".")
}

// projectorProduct matches the matrices of a projector that are multiplied as they are. Others may be added, resized or transposed.
var projectorProduct = lazy.Regexp(`^(?:[va]\.(?:attn_(?:q|k|v|qkv|out)|ffn_(?:up|gate|down)(?:_1|_exps)?|deepstack\.fc\d)` +
	`|mm(?:\.(?:up|gate|down|model\.fc|model\.mlp|merger\.fc\d|a\.fc|a\.mlp))?)$`)

// Operator returns what llama.cpp does with a tensor.
func (g GGUF) Operator(t *model.Tensor) GGMLOperator {
	kind, rank := ggmlKind(t.Name), ggmlRank(t)
	if o, isListed := ggmlKinds()[kind]; isListed {
		return o
	}
	switch last := kind[strings.LastIndexByte(kind, '.')+1:]; {
	case last == "bias", last == "scale", strings.Contains(last, "norm"):
		return ggmlElementwise
	case g.Architecture == "": // a bare file of tensors, which no operator awaits
		return ggmlProduct
	case rank < 2:
		return unknownInF32
	case rank > 3:
		return ggmlConv2D
	case g.Architecture != GGUFProjector:
		return ggmlProduct
	case projectorProduct().MatchString(kind) && (rank == 2 || strings.HasSuffix(kind, "_exps")):
		return ggmlProduct
	}
	return unknownInF32OrF16
}
