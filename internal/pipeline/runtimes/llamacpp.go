package runtimes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/model/family"
)

var _ = register(&Runtime{
	Name: "llama.cpp", Version: "build 9222", Reads: "a GGUF file that names its architecture", order: 6,
	concerns: func(s *Subject) bool { return s.GGUF != nil && family.OfGGUF(s.Model).Architecture != "" },
	judge:    judgeForLlamaCpp,
})

// llamaCppProjectorKeys name a projector's type. A file for several kinds of input has one for each.
var llamaCppProjectorKeys = []string{
	"clip.projector_type", "clip.vision.projector_type", "clip.audio.projector_type", "clip.gen.audio.projector_type",
}

func judgeForLlamaCpp(s *Subject) (Status, string) {
	g := family.OfGGUF(s.Model)
	status, note := llamaCppSupport(g, s.Shards[0].Metadata)
	if status != Loads {
		return status, note // the file is for another program, whose names may mean something else
	}
	misread, doubt := "", ""
	for _, t := range s.Tensors {
		dtype, operator := s.TypeOf(t), g.Operator(t)
		_, isKnownType := gguf.TypeNamed(dtype)
		switch {
		case dtype == block.NVFP4.String() && g.IsTiedEmbedding(t):
			return Fails, fmt.Sprintf("%s is the output head too, which it cannot run in nvfp4", container.Quote(t.Name))
		case !isKnownType:
			doubt = cmp.Or(doubt, fmt.Sprintf("%s is in %s, which narrow does not know", container.Quote(t.Name), dtype))
		case operator.Takes(dtype), !t.IsFloat() && t.Refusal == nil: // integers are indexes
		case operator.IsKnown():
			why := fmt.Sprintf("%s is %s, but goes to %s, which does not take that", container.Quote(t.Name), dtype, operator.Name)
			if !operator.Misreads {
				return Fails, why
			}
			misread = cmp.Or(misread, why)
		case doubt == "":
			doubt = fmt.Sprintf("%s is %s, and narrow cannot tell whether its operator takes that", container.Quote(t.Name), dtype)
		}
	}
	switch {
	case misread != "":
		return Wrong, misread
	case doubt != "":
		return Unknown, doubt
	}
	return Loads, note
}

// llamaCppSupport says whether llama.cpp has the architecture and, for a projector, its types.
func llamaCppSupport(g family.GGUF, keys map[string]string) (status Status, note string) {
	kind, names, present, later := "architecture", []string{g.Architecture}, llamaCppArchitectures, llamaCppLaterArchitectures
	if g.Architecture == family.GGUFProjector {
		kind, names, present, later = "projector", nil, llamaCppProjectors, llamaCppLaterProjectors
		for _, key := range llamaCppProjectorKeys {
			if keys[key] != "" {
				names = append(names, keys[key])
			}
		}
	}
	if len(names) == 0 {
		return Unknown, "the file names no " + kind
	}
	for _, name := range names {
		switch {
		case slices.Contains(strings.Fields(present), name):
		case slices.Contains(strings.Fields(later), name):
			note = fmt.Sprintf("the %s %s needs a build later than 9222", kind, name)
		default:
			return Unknown, fmt.Sprintf("narrow does not know the %s %s there", kind, container.Quote(name))
		}
	}
	return Loads, note
}
