package runtimes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// A server is vLLM or SGLang. The second began with the first's loader, so one set of rules judges both, and these
// fields hold where they differ. Both are judged on one NVIDIA GPU, with their default settings.
type server struct {
	// architectures and modelTypes are those of its registry, apart by white space.
	architectures, modelTypes string
	// exceptions has what is peculiar to its code for some model types.
	exceptions []exception
	// methods has the schemes that it has kernels for.
	methods map[block.Scheme]method
	// modelOptAlgorithms are the values of quant_algo that it takes, apart by white space.
	modelOptAlgorithms string

	// expertNames returns the projections by which it asks a compressed-tensors config about the experts of a layer,
	// given the name that one of them has in the checkpoint.
	expertNames func(stored string) []string
	// matchesClassFirst is set if a fused layer gets the group of the class Linear before that of its members.
	matchesClassFirst bool
	// needsWholeLastMember is set if, in the deepseek layout, even the last member of a fused layer must be whole blocks.
	needsWholeLastMember bool
	// alsoHalves lists the layers that it splits in two members, besides those of [rowsOfMembers].
	alsoHalves []string
	// refinesExpertBlocks is set if, in the deepseek layout, it tries smaller blocks for experts that are not whole ones.
	refinesExpertBlocks bool
	// roundsBlockScales is set if it rounds fp8-block again on Hopper and later, to scales that are powers of two.
	roundsBlockScales bool
	// wantsInputScales is set if to choose it is to ask for NVFP4 with stored scales for the inputs, where those are measured.
	wantsInputScales bool
	// onStrayName is what becomes of a tensor that it has no parameter for, such as the scale of a layer that it builds dense.
	onStrayName Status
	// onUnequalGlobalScales is what becomes of a fused layer whose members have different global scales.
	onUnequalGlobalScales Status
}

// A method is how a server runs one scheme.
type method struct {
	// capability is the least compute capability, times ten.
	capability int
	// Set if it has no kernel for that kind of layer unless the config quantizes the inputs too.
	linearNeedsInputs, expertsNeedInputs bool
	noExperts                            bool
	// expertsNeedOneFormat is set if it goes by the format of the whole config for experts, and not by that of their group.
	expertsNeedOneFormat bool
	// expertsOnlyIn, unless it is "", lists the model types whose experts it finds in compressed-tensors.
	// In those of expertsDroppedIn it runs without them.
	expertsOnlyIn, expertsDroppedIn string
	// note is worth knowing of a model that loads.
	note string
}

// An exception is what a server's code for some model types does unlike the rest.
type exception struct {
	modelTypes string // apart by white space
	// dense lists how the names end of more layers that it builds dense.
	dense []string
	// quantizes lists those of layers that it takes quantized, though most models do not.
	quantizes []string
	// cannotTake, unless it is nil, reports whether its loader trips over a weight in a scheme.
	cannotTake func(c *config.Object, t *model.Tensor, s block.Scheme) bool
	// asksByServerName is set if it asks the config about a layer by its [family.ServerName].
	asksByServerName bool
	// misnames, unless it is nil, reports whether it asks the config about a dense layer by a name that is not there.
	misnames func(*Subject, *model.Tensor) bool
	// fault, unless it is nil, returns what goes wrong with a tensor and why, or "" twice.
	fault func(*Subject, *model.Tensor) (Status, string)
	// isUnchecked is set if it has a loader of its own for quantized weights, which narrow does not follow.
	isUnchecked bool
}

func (sv *server) runtime(name, version string, order int) *Runtime {
	return &Runtime{
		Name: name, Version: version, Reads: "a model directory", order: order, judge: sv.judge, needs: sv.needs,
		concerns: func(s *Subject) bool {
			return s.IsDirectory() && s.Config != nil && !s.Config.Has("_diffusers_version")
		},
	}
}

// knows goes by the config's architectures, as the server does, and by its model_type only if it has none.
func (sv *server) knows(c *config.Object) bool {
	var names []string
	if _ = c.Get("architectures", &names); len(names) == 0 {
		return slices.Contains(strings.Fields(sv.modelTypes), c.Text("model_type"))
	}
	known := strings.Fields(sv.architectures)
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(known, name) })
}

// isAmong reports whether a list has the type of a model, or of its language model.
func isAmong(modelTypes string, c *config.Object) bool {
	listed := strings.Fields(modelTypes)
	return slices.Contains(listed, c.Text("model_type")) || slices.Contains(listed, c.Object("text_config").Text("model_type"))
}

func (sv *server) exceptionsFor(c *config.Object) []exception {
	return slices.DeleteFunc(slices.Clone(sv.exceptions), func(e exception) bool { return !isAmong(e.modelTypes, c) })
}

// The reasons for which a server has a tensor kept.
const (
	tripsLoader      reason.Reason = "one that the server's loader cannot take in this scheme"
	partialInFused   reason.Reason = "not in whole blocks, which a fused layer needs"
	partialInExperts reason.Reason = "not in whole blocks, which experts need"
)

func (sv *server) needs(r *Request) (f Form) {
	in := r.Input
	if !r.ToDirectory || in.Config == nil || !r.IsChosen && !sv.knows(in.Config) {
		return f
	}
	if in.Architecture.Stacking == family.Interleaved && slices.Equal(r.Schemes, []block.Scheme{block.MXFP4}) {
		f.Layout = layout.GPTOSS
	}
	f.PowerOfTwoBlocks = r.IsChosen && sv.roundsBlockScales && slices.Contains(r.Schemes, block.FP8Block)
	f.InputScales = r.IsChosen && r.IsCalibrated && sv.wantsInputScales && slices.Contains(r.Schemes, block.NVFP4)

	exceptions := sv.exceptionsFor(in.Config)
	whyDense := func(t *model.Tensor) (why reason.Reason) {
		if slices.Equal(r.Schemes, []block.Scheme{block.FP8Block}) {
			why = sv.needsWholeBlocks(in, t)
		}
		// Experts may be most of the model, and so may the layers of an exception.
		if !r.IsChosen && why == partialInExperts {
			return ""
		}
		for _, e := range exceptions {
			if r.IsChosen && family.EndsIn(t.Name, e.dense) {
				return reason.BuiltDense
			}
			if r.IsChosen && len(r.Schemes) == 1 && e.cannotTake != nil && e.cannotTake(in.Config, t, r.Schemes[0]) {
				return tripsLoader
			}
		}
		return why
	}
	if len(r.Schemes) > 0 && slices.ContainsFunc(in.Tensors, func(t *model.Tensor) bool { return whyDense(t) != "" }) {
		f.KeepsDense = append(f.KeepsDense, whyDense)
	}
	return f
}

// needsWholeBlocks returns the reason why the server cannot take t in fp8-block, or "".
// It loads each member of a fused layer into its own rows of the scales.
func (sv *server) needsWholeBlocks(s *Subject, t *model.Tensor) reason.Reason {
	if len(t.Shape) != 2 {
		return ""
	}
	height := model.BlockOf(block.FP8Block).Rows
	if t.Scaled != nil && t.Scaled.Scheme == block.FP8Block {
		height = max(t.Scaled.Grid.Block.Rows, 1)
	}
	leaf := lastWordOfLayer(t.Name)
	if slices.ContainsFunc(rowsOfMembers(s.Config, t), func(rows int64) bool { return rows%height != 0 }) {
		return partialInFused
	}
	if slices.Contains(sv.alsoHalves, leaf) && t.Shape[0]%(2*height) != 0 {
		return partialInFused
	}
	if t.Shape[0]%height == 0 {
		return ""
	}
	switch members := s.Architecture.FusedWith(t.Name); {
	case family.Experts(t.Name) != "" && slices.Contains([]string{"gate_proj", "up_proj", "w1", "w3"}, leaf):
		return partialInExperts
	case members == nil, leaf == "kv_a_proj_with_mqa": // both join it with q_a_proj as one matrix of one part
		return ""
	case leaf != members[len(members)-1] || sv.needsWholeLastMember:
		return partialInFused
	}
	return ""
}

// rowsOfMembers returns the sizes into which a server splits a layer that is stored fused, or nil.
func rowsOfMembers(c *config.Object, t *model.Tensor) []int64 {
	switch lastWordOfLayer(t.Name) {
	case "gate_up_proj":
		return []int64{t.Shape[0] / 2}
	case "qkv_proj", "query_key_value", "c_attn", "W_pack", "wqkv", "Wqkv":
		queries := cmp.Or(sizeIn(c, "head_dim")*sizeIn(c, "num_attention_heads"), t.Shape[1])
		return []int64{queries, (t.Shape[0] - queries) / 2}
	}
	return nil
}

// sizeIn returns the first of some sizes that the config of the language model has, or 0.
func sizeIn(c *config.Object, keys ...string) (size int64) {
	for _, key := range keys {
		if _ = cmp.Or(c.Object("text_config"), c).Get(key, &size); size != 0 {
			break
		}
	}
	return size
}

func hasScaleForTensor(s block.Scheme) bool { return s == block.FP8Tensor || s.HasGlobalScale() }

func lastWordOfLayer(tensor string) string {
	module := family.Module(tensor)
	return module[strings.LastIndexByte(module, '.')+1:]
}
