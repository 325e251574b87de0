package runtimes

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
)

// The files that from_pretrained looks for, in transformers, in PEFT and in diffusers. It finds weights under no other name.
var (
	transformersFiles = []string{model.SoleShardName, model.IndexName, "pytorch_model.bin", "pytorch_model.bin.index.json"}
	adapterFiles      = []string{"adapter_model.safetensors", "adapter_model.bin"}
	diffusersFiles    = []string{
		model.DiffusersShardName, model.DiffusersShardName + ".index.json", "diffusion_pytorch_model.bin", "diffusion_pytorch_model.bin.index.json",
	}
)

// isMistralsOwn reports whether a directory has only Mistral's consolidated files, whose tensors have names of their own.
func (s *Subject) isMistralsOwn() bool {
	return len(s.ShardNames) > 0 && !slices.ContainsFunc(s.ShardNames, func(name string) bool { return !strings.HasPrefix(name, "consolidated") })
}

// findsWeights judges the names of the files for a runtime that looks for the wanted ones, and would load their tensors.
// The other faults come first, so that an output which is renamed afterwards computes no garbage.
func (s *Subject) findsWeights(wanted []string) (Status, string) {
	if !s.IsDirectory() {
		if name := filepath.Base(s.Path); name != wanted[0] && !strings.Contains(name, "-of-") {
			return Loads, "once it is named " + wanted[0]
		}
		return Loads, ""
	}
	first := s.IndexName
	switch {
	case first != "", len(s.ShardNames) == 0:
	case len(s.ShardNames) > 1:
		return Fails, "it finds shards only through an index, and there is none"
	default:
		first = s.ShardNames[0]
	}
	plain, variant, _ := model.SplitVariant(first)
	switch {
	case first == "", slices.Contains(wanted, first), first == s.Config.Text("transformers_weights"):
		return Loads, ""
	case slices.Contains(wanted, plain):
		return Loads, fmt.Sprintf("given variant=%q", variant)
	case s.IndexName != "":
		return Fails, fmt.Sprintf("it does not look for %s, so rename that to %s.index.json", container.Quote(first), wanted[0])
	}
	return Fails, fmt.Sprintf("it does not look for %s, so rename that to %s", container.Quote(first), wanted[0])
}

// globsWeights is findsWeights for vLLM and SGLang, which take every file of a folder that has the right extension.
func (s *Subject) globsWeights() (Status, string) {
	for _, name := range s.ShardNames {
		switch {
		case !slices.Contains([]string{".safetensors", ".bin", ".pt"}, path.Ext(name)):
			return Fails, fmt.Sprintf("it does not look for files that end as %s does", container.Quote(name))
		case path.Dir(name) != ".":
			return Unknown, "narrow has not checked whether it finds shards in a folder below"
		}
	}
	return Loads, ""
}
