package runtimes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// ComfyUI loads weights leniently: a scale that no layer asks for is at most a line in its log, and the codes are then
// taken for values. So nearly every fault here is Wrong, and not Fails.
var _ = register(&Runtime{
	Name: comfyUIName, Version: "0.33.0", Reads: "a single safetensors file", order: 5,
	concerns: func(s *Subject) bool {
		return s.Container == "safetensors" && (s.isFor(comfyUIName) || slices.ContainsFunc(s.Tensors, isInComfyLayout))
	},
	judge: judgeComfyUI,
	needs: comfyUINeeds,
})

const comfyUIName = "comfyui"

const (
	takesNoComfyScales reason.Reason = "ComfyUI would ignore its scale"
	isMeasuredByComfy  reason.Reason = "ComfyUI sizes the model by its shape"
)

func isInComfyLayout(t *model.Tensor) bool { return t.Layout == layout.Comfy.Name }

func comfyUINeeds(r *Request) Form {
	isWanted := r.Layout == layout.Comfy || r.Layout == nil && r.IsChosen
	if !isWanted || r.ToDirectory || len(r.Schemes) == 0 || !layout.Comfy.Holds(r.Schemes...) {
		return Form{}
	}
	file, hasNVFP4 := detectComfyFile(r.Input.Model), slices.Contains(r.Schemes, block.NVFP4)
	return Form{Layout: layout.Comfy, KeepsDense: []func(*model.Tensor) reason.Reason{func(t *model.Tensor) reason.Reason {
		switch {
		case file.unscaledPart(t.Name) != "":
			return takesNoComfyScales
		case hasNVFP4 && file.isMeasured(t.Name):
			return isMeasuredByComfy
		}
		return ""
	}}}
}

func judgeComfyUI(s *Subject) (Status, string) {
	file, hasMetadata := detectComfyFile(s.Model), layout.HasComfyMetadata(s.Model)
	hasOldMarker := false
	for stored := range s.AllStored {
		hasOldMarker = hasOldMarker || strings.HasSuffix(stored.Name, "scaled_fp8")
	}
	doubt := ""
	for _, t := range s.Tensors {
		switch isEncoder := strings.HasPrefix(t.Name, layout.ComfyEncoders); {
		case t.Refusal != nil:
			doubt = fmt.Sprintf("narrow cannot decode %q", t.Name)
		case !t.IsQuantized() && t.IsFloat() && t.Format().Width() < 8:
			return Fails, fmt.Sprintf("torch cannot compute with %s", t.DType())
		case !t.IsQuantized():
		case t.Grouped() != nil:
			doubt = fmt.Sprintf("narrow has not checked how it loads the %s layout", t.Layout)
		case file.isRenamed:
			return Wrong, fmt.Sprintf("it renames %s from diffusers' names and leaves the scales behind, so start from the model's original single file", file.name)
		case file.unscaledPart(t.Name) != "":
			return Wrong, fmt.Sprintf("it ignores scales in %s, as that of %q", file.unscaledPart(t.Name), t.Name)
		case !isInComfyLayout(t):
			return Wrong, fmt.Sprintf("it ignores the scales of the %s layout", t.Layout)
		case layout.HasOldComfyScale(t) && (!hasOldMarker || hasMetadata && !isEncoder):
			return Wrong, fmt.Sprintf("it reads %q only in a file that has scaled_fp8 and no newer metadata", t.Scaled.Scales.Name)
		case t.Scaled.Scheme == block.NVFP4 && file.isMeasured(t.Name):
			return Fails, fmt.Sprintf("it sizes the model by the stored shape of %q, which is packed", t.Name)
		case t.Scaled.Swizzled != nil && s.Architecture.Role(t) == reason.Embedding:
			return Fails, fmt.Sprintf("it takes an embedding such as %q in FP8 only", t.Name)
		case t.Scaled.Swizzled == nil && t.Scaled.Scheme != block.FP8Tensor:
			doubt = fmt.Sprintf("it expects one scale for %q", t.Name)
		case isEncoder && !strings.HasPrefix(t.Name, layout.ComfyEncoders+"t5xxl."):
			doubt = fmt.Sprintf("narrow does not know whether the text encoder of %q takes scales", t.Name)
		}
	}
	switch {
	case doubt != "":
		return Unknown, doubt
	case file.name == "":
		return Unknown, "narrow does not know the model by the names of its tensors"
	}
	return Loads, ""
}

// A comfyFile is what ComfyUI takes a file for. It has no config to go by, only the names of the tensors.
type comfyFile struct {
	comfyModel        // the zero value if the model is not known
	prefix     string // of the diffusion model's tensors
}

func detectComfyFile(m *model.Model) comfyFile {
	for _, known := range comfyModels {
		prefixes := comfyPrefixes
		if known.isEncoder || known.takesNoScales {
			prefixes = []string{""}
		}
		for _, prefix := range prefixes {
			if known.matches(m, prefix) {
				return comfyFile{known, prefix}
			}
		}
	}
	return comfyFile{}
}

// unscaledPart names the part of the model that a tensor is in, if ComfyUI builds that from layers that take no scales.
func (f comfyFile) unscaledPart(tensor string) string {
	if f.takesNoScales {
		return f.name
	}
	for _, part := range comfyUnscaledParts {
		if slices.ContainsFunc(part.prefixes, func(prefix string) bool { return strings.HasPrefix(tensor, prefix) }) {
			return part.name
		}
	}
	switch {
	case slices.ContainsFunc(comfyAdapterWords, func(word string) bool { return strings.Contains(tensor, word) }):
		return "a LoRA"
	case strings.Contains(tensor, "pixel_blocks.") && strings.Contains(tensor, ".adaLN_modulation.0."):
		return "the layers of PixelDiT that it splits"
	case slices.Contains(comfyPlainLayers, strings.TrimPrefix(tensor, f.prefix)):
		return "torch's own layers"
	}
	return ""
}

// isMeasured reports whether ComfyUI takes one of the model's sizes from the width of a tensor.
func (f comfyFile) isMeasured(tensor string) bool {
	layer := family.Module(strings.TrimPrefix(tensor, f.prefix))
	// A UNet is measured in each of its blocks.
	return slices.Contains(comfyMeasuredLayers, layer) || strings.HasSuffix("."+layer, ".transformer_blocks.0.attn2.to_k")
}
