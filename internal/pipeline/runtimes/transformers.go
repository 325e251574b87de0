package runtimes

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// transformers is judged as from_pretrained behaves with its default settings, and PEFT's for an adapter.
// What it does with each architecture is in [family.Loading]. tools/runtimes/transformers_matrix.py runs the verdicts.
var _ = register(&Runtime{
	Name: "transformers", Version: "5.27.1, with compressed-tensors 0.21", Reads: "a model directory", order: 1,
	concerns: func(s *Subject) bool {
		if s.isMistralsOwn() && !s.isFor("transformers") {
			return false
		}
		if s.IsDirectory() {
			return s.Config != nil && !s.Config.Has("_diffusers_version") || isAdapter(s)
		}
		return s.Beside != nil && !s.Beside.Has("_diffusers_version")
	},
	judge: judgeTransformers,
	needs: transformersNeeds,
})

// The reasons for which transformers has a tensor kept.
const (
	readAtLoading    reason.Reason = "transformers reads it before it decodes it"
	runsUndecoded    reason.Reason = "transformers runs the encoder before it decodes it"
	partedFromScales reason.Reason = "transformers would part it from its scales"
	sharedWithOthers reason.Reason = "transformers ties other layers to it"
	denseExpertsOnly reason.Reason = "transformers takes these experts only dense"
)

var bf16 = narrow.FormatOf[narrow.BF16]()

// isAdapter knows a directory by the names that PEFT gives its tensors.
func isAdapter(s *Subject) bool {
	return s.IsAdapter || s.IsDirectory() && !s.Config.Has("model_type") &&
		slices.ContainsFunc(s.Tensors, func(t *model.Tensor) bool { return strings.HasPrefix(t.Name, "base_model.model.") })
}

// isPacked reports whether a layer in a scheme has weight_packed in place of its weight.
func isPacked(s block.Scheme) bool { return s.ElementFormat().Width() < 8 }

// elementsOf returns the format of the elements of a tensor that has a scheme.
func elementsOf(t *model.Tensor) narrow.Format {
	if t.Scaled != nil {
		return t.Scaled.ElementFormat
	}
	return t.Scheme().ElementFormat()
}

// computeFormat returns the dtype that transformers gives a model: the config's, or else that of its weights.
func computeFormat(c *config.Object, tensors []*model.Tensor) narrow.Format {
	for _, t := range tensors {
		if slices.ContainsFunc(config.DTypeKeys, func(key string) bool { return c.Text(key) != "" }) {
			break
		}
		if t.Stored.Role == model.Plain && config.DTypeName(t.Format()) != "" {
			return t.Format()
		}
	}
	return config.DType(c)
}

// An expertHome is the kind of module in which transformers keeps an expert's weight.
type expertHome uint8

const (
	inLinearLayer expertHome = iota // also for all that is no expert
	inJoinedStack                   // which it decodes and joins from the checkpoint's experts
	inWholeStack                    // which the checkpoint must have as it is
)

func homeOf(t *model.Tensor, a *family.Architecture, l *family.Loading, isCompressedTensors bool) expertHome {
	switch {
	case family.Experts(t.Name) == "", a.IsApartOnceQuantized && isCompressedTensors:
		return inLinearLayer
	case l.JoinsExperts:
		return inJoinedStack
	case l.StacksExperts, a.NeedsStacks:
		return inWholeStack
	}
	return inLinearLayer
}

func transformersNeeds(r *Request) (f Form) {
	in := r.Input
	if !r.ToDirectory || in.Config == nil || len(r.Schemes) == 0 || r.Layout != nil && r.Layout.IsDense {
		return f
	}
	n := transformersRequest{Request: r, Loading: family.LoadingOf(in.Config), layout: r.Layout}
	if n.layout == nil {
		n.layout = layout.CompressedTensors
	}
	joinsExperts := slices.ContainsFunc(in.Tensors, func(t *model.Tensor) bool { return n.homeOf(t) == inJoinedStack })
	switch {
	case r.Layout != nil || len(r.Schemes) > 1:
	case r.Schemes[0] == block.FP8Block && joinsExperts:
		f.Layout, n.layout = deepSeekLayout(), deepSeekLayout()
	case r.Schemes[0] == block.MXFP4 && in.Architecture.Stacking == family.Interleaved:
		f.Layout, n.layout = layout.GPTOSS, layout.GPTOSS
	}
	f.UnitExpertScale = joinsExperts && slices.Contains(r.Schemes, block.NVFP4)
	if (n.IsKnown || r.IsChosen) && n.layout == layout.CompressedTensors && slices.ContainsFunc(r.Schemes, layout.DecodesToBF16) &&
		computeFormat(in.Config, in.Tensors) != bf16 {
		f.DType = bf16
	}
	if n.layout != layout.GPTOSS && n.keepsAny(n.whyDense) {
		f.KeepsDense = append(f.KeepsDense, n.whyDense)
	}
	if slices.ContainsFunc(r.Schemes, isPacked) && n.keepsAny(n.whyNotFP4) {
		f.KeepsOutOfFP4 = n.whyNotFP4
	}
	return f
}

func deepSeekLayout() *layout.Layout { return layout.Named("deepseek") }

// A transformersRequest is a request, with the layout that transformers would have it in.
type transformersRequest struct {
	*Request
	*family.Loading
	layout *layout.Layout
}

func (n *transformersRequest) homeOf(t *model.Tensor) expertHome {
	return homeOf(t, n.Input.Architecture, n.Loading, n.layout == layout.CompressedTensors)
}

// keepsAny passes over the tensors that are kept anyway, so that most models need no second plan.
func (n *transformersRequest) keepsAny(why func(*model.Tensor) reason.Reason) bool {
	return n.IsKnown && slices.ContainsFunc(n.Input.Tensors, func(t *model.Tensor) bool {
		return len(t.Shape) >= 2 && why(t) != "" && !n.Input.Architecture.Role(t).NeedsOwnPattern()
	})
}

func (n *transformersRequest) whyNotFP4(t *model.Tensor) reason.Reason {
	if n.homeOf(t) == inLinearLayer && n.Read.Has(t.Name) {
		return readAtLoading
	}
	return ""
}

func (n *transformersRequest) whyDense(t *model.Tensor) reason.Reason {
	isDeepSeek, home := n.layout == deepSeekLayout(), n.homeOf(t)
	switch {
	case home == inWholeStack:
		return denseExpertsOnly
	case isDeepSeek && hasPartialBlocks(t):
		return reason.PartialBlocks
	case home == inJoinedStack, family.IsStack(t):
		return ""
	case !isLinear(t, n.Loading), isDeepSeek && n.Unreplaced.Has(t.Name):
		return reason.NotLinear
	case n.Shared.Has(t.Name):
		return sharedWithOthers
	case !isDeepSeek && n.InEncoder(family.Module(t.Name)):
		return runsUndecoded
	case n.Reshapes(family.Module(t.Name)) && !n.cutsScalesToo(t), n.Unscaled.Has(t.Name):
		return partedFromScales
	}
	return ""
}

// cutsScalesToo reports whether a weight that is cut or joined had better be quantized, since it fails if it is dense.
func (n *transformersRequest) cutsScalesToo(t *model.Tensor) bool {
	return n.Converted.Has(t.Name) && (len(n.Names(family.Module(t.Name))) > 1 || slices.Contains(n.Schemes, block.MXFP4))
}

func isLinear(t *model.Tensor, l *family.Loading) bool {
	return len(t.Shape) == 2 && family.IsWeight(t.Name) && !l.Nonlinear.Has(t.Name)
}

// hasPartialBlocks reports whether a matrix, or each of a stack, has whole blocks of fp8-block and then part of one.
func hasPartialBlocks(t *model.Tensor) bool {
	b := model.BlockOf(block.FP8Block)
	rows, cols := t.Shape[len(t.Shape)-2], t.Shape[len(t.Shape)-1]
	if family.IsStack(t) {
		rows /= int64(family.MembersPerExpert(t.Name))
	}
	return rows > b.Rows && rows%b.Rows != 0 || cols > b.Cols && cols%b.Cols != 0
}
