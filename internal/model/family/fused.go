package family

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// commonFused lists the layers that loaders join into one matrix in many families.
var commonFused = [][]string{
	{"q_proj", "k_proj", "v_proj"},
	{"gate_proj", "up_proj"},
	{"wq", "wk", "wv"},
	{"w1", "w3"},
	{"to_q", "to_k", "to_v"},
}

// fusedWith maps the last word of a layer's name to those of its whole group.
var fusedWith = sync.OnceValue(func() map[string][]string {
	groups := slices.Clone(commonFused)
	for _, f := range families {
		groups = append(groups, f.Fused...)
	}
	byMember := map[string][]string{}
	for _, group := range groups {
		for _, member := range group {
			byMember[member] = group
		}
	}
	return byMember
})

// Module returns the name of the layer that a weight belongs to, as a config spells it.
func Module(tensor string) string { return strings.TrimSuffix(tensor, ".weight") }

// IsWeight reports whether a tensor is named as the weight of a torch module.
func IsWeight(tensor string) bool { return strings.HasSuffix(tensor, ".weight") }

// FusedGroup returns a name for the weights that loaders join into one matrix, such as
// "model.layers.0.mlp.{gate_proj,up_proj}", and how many they are. For a tensor that stands alone it returns "" and 0.
// The members share one NVFP4 global scale.
func FusedGroup(tensor string) (name string, members int) {
	module, isWeight := strings.CutSuffix(tensor, ".weight")
	cut := strings.LastIndexByte(module, '.') + 1
	group := fusedWith()[module[cut:]]
	if !isWeight || group == nil {
		return "", 0
	}
	return module[:cut] + "{" + strings.Join(group, ",") + "}", len(group)
}

// Group names the weights that loaders need in one scheme, or all dense: a fused group, or all the experts of a layer.
// It returns "" for a tensor that stands alone.
func Group(tensor string) string {
	fused, _ := FusedGroup(tensor)
	return cmp.Or(Experts(tensor), fused)
}
