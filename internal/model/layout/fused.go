package layout

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

// fusedModules lists the layers that loaders join into one matrix.
var fusedModules = [][]string{
	{"q_proj", "k_proj", "v_proj"},
	{"gate_proj", "up_proj"},
	{"wq", "wk", "wv"},
	{"w1", "w3"},
	{"in_proj_qkv", "in_proj_z"},
	{"in_proj_b", "in_proj_a"},
	{"wq_a", "wkv_a_with_mqa"},
	{"q_a_proj", "kv_a_proj_with_mqa"},
	{"to_q", "to_k", "to_v"},
}

// Module returns the name of the layer that a weight belongs to, as a config spells it.
func Module(tensor string) string { return strings.TrimSuffix(tensor, ".weight") }

// FusedGroup returns a key that is the same for the weights that loaders join into one matrix, such as
// "model.layers.0.mlp.{gate_proj,up_proj}", or "" for a tensor that stands alone. The members of a group must be
// all quantized or all dense, and share one NVFP4 global scale.
func FusedGroup(tensor string) string {
	module, isWeight := strings.CutSuffix(tensor, ".weight")
	if !isWeight {
		return ""
	}
	cut := strings.LastIndexByte(module, '.') + 1
	for _, group := range fusedModules {
		if slices.Contains(group, module[cut:]) {
			return module[:cut] + "{" + strings.Join(group, ",") + "}"
		}
	}
	return ""
}

var expertNumber = lazy.Regexp(`\.experts\.\d+\.`)

// ExpertStack returns a name that is the same for the tensors that loaders stack, one from each numbered expert.
// The name of any other tensor is unchanged.
func ExpertStack(tensor string) string {
	return expertNumber().ReplaceAllLiteralString(tensor, ".experts.*.")
}
