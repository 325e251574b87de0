package family

import (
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

// fusedNames has the usual names of fused layers in vLLM and SGLang, by their first members.
var fusedNames = map[string]string{
	"q_proj": "qkv_proj", "gate_proj": "gate_up_proj", "w1": "gate_up_proj",
	"q_a_proj": "fused_qkv_a_proj_with_mqa", "in_proj_qkv": "in_proj_qkvz", "in_proj_b": "in_proj_ba",
}

// FusedName returns the last word in the name of a fused layer, given that of its first member, or "".
func FusedName(first string) string { return fusedNames[first] }

// Module returns the name of the layer that a weight belongs to, as a config spells it.
func Module(tensor string) string { return strings.TrimSuffix(tensor, ".weight") }

// IsWeight reports whether a tensor is named as the weight of a torch module.
func IsWeight(tensor string) bool { return strings.HasSuffix(tensor, ".weight") }

// FusedWith returns the last words in the names of a weight's fused group, in the order of their rows, or nil.
func (a *Architecture) FusedWith(tensor string) []string {
	module, isWeight := strings.CutSuffix(tensor, ".weight")
	if !isWeight {
		return nil
	}
	leaf := module[strings.LastIndexByte(module, '.')+1:]
	usual := fusedWith()[leaf]
	for _, own := range a.OwnFused {
		if slices.Contains(own, leaf) {
			return own
		}
		if slices.ContainsFunc(usual, func(member string) bool { return slices.Contains(own, member) }) {
			usual = nil
		}
	}
	return usual
}

// FusedGroup returns a name for the weights that loaders join into one matrix, such as
// "model.layers.0.mlp.{gate_proj,up_proj}", and how many they are. For a tensor that stands alone it returns "" and 0.
// The members share one NVFP4 global scale.
func (a *Architecture) FusedGroup(tensor string) (name string, members int) {
	group := a.FusedWith(tensor)
	if group == nil {
		return "", 0
	}
	parent := tensor[:strings.LastIndexByte(Module(tensor), '.')+1]
	return parent + "{" + strings.Join(group, ",") + "}", len(group)
}

// Group names the weights that loaders need in one scheme, or all dense: a fused group, or all the experts of a layer.
// It returns "" for a tensor that stands alone.
func (a *Architecture) Group(tensor string) string {
	if experts := Experts(tensor); experts != "" {
		return experts
	}
	fused, _ := a.FusedGroup(tensor)
	return fused
}
