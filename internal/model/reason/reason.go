// Package reason has the reasons why a tensor is not converted, in the words that reports use.
// One that a single layout or destination gives is declared there.
package reason

import "slices"

// A Reason says why a tensor is not converted. The empty one says that it is.
type Reason string

// What the recipe asks for.
const (
	Skipped     Reason = "matched by --skip"
	NotSelected Reason = "not matched by --only"
	SetToKeep   Reason = "kept by --set"
	NotSet      Reason = "not matched by --set"
)

// IsAsked reports whether the user's own patterns give the reason.
func (r Reason) IsAsked() bool {
	return r == Skipped || r == NotSelected || r == SetToKeep || r == NotSet
}

// What the tensor is for. A pattern can override these.
const (
	Embedding          Reason = "an embedding"
	Head               Reason = "the output head"
	Router             Reason = "a router"
	Norm               Reason = "a norm"
	Bias               Reason = "a bias"
	Tower              Reason = "in a vision or audio tower"
	BuiltDense         Reason = "vLLM or SGLang builds it dense"
	NotLinear          Reason = "not the weight of a linear layer"
	NotWeight          Reason = `not named "weight"`
	UnknownOrientation Reason = "its orientation is unknown"
	NeverApart         Reason = "no runtime reads these experts apart"
	UnfitComponent     Reason = "diffusers cannot run it so quantized"
	NotScaled          Reason = "not quantized"
)

// What a cast to fewer bits would harm, though it is no weight. A pattern can override these too.
const (
	Statistic   Reason = "a running statistic"
	Mask        Reason = "a mask"
	Frequencies Reason = "rotary frequencies"
	RoutingBias Reason = "a routing bias"
	StateDecay  Reason = "the decay of a recurrent state"
)

// What a tensor of GGUF or ONNX is for. A pattern can override these too.
const (
	Sensitive       Reason = "one that llama.cpp never converts"
	TiedEmbedding   Reason = "the output head too, which llama.cpp cannot run in nvfp4"
	UnknownOperator Reason = "its operator may not take the type"
	NoOperand       Reason = "not the weight of a layer"
	Angle           Reason = "part of an angle"
	Rotation        Reason = "a table of cosines or sines"
)

// NeedsOwnPattern reports whether a pattern overrides the reason only if it matches no ordinary weight too.
func (r Reason) NeedsOwnPattern() bool {
	return slices.Contains([]Reason{Sensitive, TiedEmbedding, UnknownOperator, NoOperand, Angle, Rotation}, r) ||
		slices.Contains([]Reason{Embedding, Head, Router, BuiltDense, Norm, Bias, Statistic, Mask, Frequencies, RoutingBias, StateDecay}, r)
}

// Its type or shape.
const (
	NotFloat        Reason = "not floating-point"
	SameFormat      Reason = "already in the target format"
	ActivationScale Reason = "an activation scale"
	Undecodable     Reason = "in a type that cannot be decoded"
	Empty           Reason = "empty"
	NotMatrix       Reason = "not a matrix"
	Misfit          Reason = "rows do not fit the block"
	PartialBlocks   Reason = "not in whole blocks of 128×128"
	TooWide         Reason = "rows of over 1,048,576 elements"
)

// Its values, or its neighbours.
const (
	BelowMinSNR   Reason = "would fall below --min-snr"
	TooSmall      Reason = "too small for the target"
	WouldOverflow Reason = "would overflow"
	Fused         Reason = "fused with a tensor that is kept"
)
