package runtimes

import (
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// transformers is judged as from_pretrained behaves with its default settings, on a CPU.
var _ = register(&Runtime{
	Name: "transformers", Version: "5.27.1, with compressed-tensors 0.21", Reads: "a model directory", order: 1,
	concerns: func(s *Subject) bool {
		if s.IsDirectory() {
			return s.Config != nil && !s.Config.Has("_diffusers_version")
		}
		return s.Beside != nil && !s.Beside.Has("_diffusers_version")
	},
	judge: judgeTransformers,
	needs: func(r *Request) Form {
		hasExperts := slices.ContainsFunc(r.Input.Tensors, func(t *model.Tensor) bool { return family.Experts(t.Name) != "" })
		return Form{UnitExpertScale: r.ToDirectory && hasExperts && slices.Contains(r.Schemes, block.NVFP4)}
	},
})

func judgeTransformers(s *Subject) (Status, string) {
	for _, t := range s.Tensors {
		isExpert := t.Layout == layout.CompressedTensors.Name && family.Experts(t.Name) != ""
		switch {
		case !t.IsQuantized():
			if s.IsDirectory() && t.IsFloat() && t.Format().Width() < 8 {
				return Fails, fmt.Sprintf("it cannot read weights in %s", t.DType())
			}
		case !s.IsDirectory() && !s.Beside.Has("quantization_config"):
			return Wrong, "the config beside the file does not declare its scales"
		case isExpert && !s.HasUnitGlobalScale(t):
			return Wrong, "it drops the global scale of NVFP4 experts"
		case isExpert && (t.Scaled.Scheme == block.FP8Block || t.Scaled.Scheme == block.MXFP8):
			return Fails, fmt.Sprintf("it cannot decode experts in %s", t.DType())
		}
	}
	if slices.Contains([]string{"llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "mixtral"}, s.Config.Text("model_type")) {
		return Loads, ""
	}
	return Unknown, "narrow does not know this architecture"
}
