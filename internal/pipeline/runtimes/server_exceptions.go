package runtimes

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
)

// transformers 5 saves some models unlike their published checkpoints, which are all that vLLM and SGLang read.
var (
	towerOfVersion5 = exception{modelTypes: "gemma3 llava llava_next llava_next_video llava_onevision paligemma", fault: func(_ *Subject, t *model.Tensor) (Status, string) {
		if strings.HasPrefix(t.Name, "vision_tower.embeddings.") {
			return Fails, "it looks for the tower under vision_tower.vision_model, where transformers 4 saves it"
		}
		return "", ""
	}}
	stacksOfVersion5 = exception{modelTypes: "qwen3_vl_moe", fault: func(s *Subject, t *model.Tensor) (Status, string) {
		if s.Architecture.StackingOf(t) == family.OutputsFirst {
			return Fails, "it reads dense experts only with their inputs first, as transformers 4 saves them"
		}
		return "", ""
	}}
)
