package layout

import (
	"fmt"
	"maps"
	"slices"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// An InputScheme is how runtimes quantize the input of a layer, a token at a time. The zero value leaves it as it is.
type InputScheme struct {
	// Scheme is MXFP8, MXFP4, NVFP4, or FP8Tensor for FP8 with plain scales. It is zero for integers.
	Scheme      block.Scheme
	IntegerBits int
	// GroupSize is how many inputs share a plain scale, or 0 for all those of a token.
	GroupSize int
	// HasPowerScales is set if a plain scale is rounded up to a power of two.
	HasPowerScales bool
	// MostPeak, unless it is 0, is the largest magnitude that a token's own scale allows for. Larger values are clipped.
	MostPeak float32
	// LeastOutlier, unless it is 0, is the magnitude from which a value stays as it is, and has no say in the scale.
	LeastOutlier float32
	// OmitsLeastInteger is set if the peak becomes 127, as in bitsandbytes, and not 127.5, as in compressed-tensors.
	OmitsLeastInteger bool
}

// Inputs is the InputScheme of one layer, with its stored scale.
type Inputs struct {
	InputScheme
	// Scale is the one scale of FP8 or of integers, or the global one of NVFP4. It is nil if each token finds its own.
	Scale   *model.Stored
	divides bool
}

// Group returns the number that the layer's inputs must be a multiple of, or 0. Under plain scales, the last group may be short.
func (in Inputs) Group() int {
	if in.Scheme == 0 || in.Scheme == block.FP8Tensor {
		return 0
	}
	return in.Scheme.Block().Cols
}

// PeakOf returns the largest magnitude that a value of the stored scale allows for.
func (in Inputs) PeakOf(scale float32) float32 {
	largest := float32(e4m3fn.Max())
	switch {
	case in.IntegerBits > 0:
		largest = float32(int(1)<<(in.IntegerBits-1)) - 0.5
	case in.Scheme == block.NVFP4:
		largest *= float32(e2m1.Max())
	}
	if in.divides {
		return largest / scale
	}
	return largest * scale
}

// String describes it for a report, and is "" for the zero value.
func (in Inputs) String() string {
	name := "FP8"
	switch {
	case in.IntegerBits > 0:
		name = fmt.Sprint("int", in.IntegerBits)
	case in.Scheme == 0:
		return ""
	case in.Scheme != block.FP8Tensor:
		return in.Scheme.String()
	}
	switch {
	case in.Scale != nil:
		return name + " with stored scales"
	case in.GroupSize > 0:
		return fmt.Sprintf("%s in groups of %d", name, in.GroupSize)
	}
	return name + " by token"
}

// InputsOf returns a function that says how the model's config has the input of a weight's layer quantized.
// That fails for a way that narrow cannot follow.
func InputsOf(m *model.Model) func(*model.Tensor) (Inputs, error) {
	if name := weightlessGroup(m.Quantization); name != "" {
		return func(*model.Tensor) (Inputs, error) {
			return Inputs{}, fmt.Errorf("%s: %s of the config quantizes activations and no weights, which narrow cannot follow", m.Path, quote(name))
		}
	}
	l := Declared(m.Quantization)
	if l == nil || l.inputs == nil {
		return func(*model.Tensor) (Inputs, error) { return Inputs{}, nil }
	}
	of := l.inputs(m.Quantization)
	return func(t *model.Tensor) (Inputs, error) {
		if !t.IsQuantized() {
			return Inputs{}, nil
		}
		return of(t)
	}
}

// weightlessGroup returns the name of a group that quantizes only activations, such as attention's queries, or "".
func weightlessGroup(q *config.Quantization) string {
	if q == nil {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(q.Groups)) {
		if g := q.Groups[name]; g.Weights == nil && (hasInputs(&g) || g.Outputs != nil) {
			return name
		}
	}
	return ""
}

func hasInputs(g *config.Group) bool {
	return g.Inputs.Bits != 0 || g.Inputs.Type != "" || g.Inputs.Strategy != "" || g.Inputs.Dynamic != nil
}

// numberIn returns a key of a quantization_config that is 0 or more, or else what transformers assumes.
func numberIn(q *config.Quantization, key string, usual float32) (float32, error) {
	if err := q.Whole.Get(key, &usual); err != nil || usual < 0 {
		return 0, fmt.Errorf("the config's %s cannot be %.40s", key, q.Whole.Raw(key))
	}
	return usual, nil
}

var fp8ByToken = Inputs{InputScheme: InputScheme{Scheme: block.FP8Tensor}}

// withScaleOf returns in with the stored scale of a layer's input, which it must have.
func (in Inputs) withScaleOf(t *model.Tensor) (Inputs, error) {
	i := slices.IndexFunc(t.Companions, isInputScale)
	if i < 0 || !t.Companions[i].IsFloat() || t.Companions[i].Len() == 0 {
		return in, t.Errorf("has no scale for its input, which its config calls for")
	}
	if in.Scale = t.Companions[i]; in.Scale.Len() > 1 && (len(t.Shape) != 3 || in.Scale.Len() != t.Shape[0]) {
		return in, t.Errorf("has %d scales for its input, where its config calls for one", in.Scale.Len())
	}
	_, leaf := splitName(in.Scale.Name)
	in.divides = leaf == "input_global_scale"
	return in, nil
}

// HasFP8Cache reports whether a model's config has its keys and values quantized. It fails if that is to anything else.
func HasFP8Cache(m *model.Model) (bool, error) {
	q := m.Quantization
	if q == nil {
		return false, nil
	}
	scheme, _ := q.Cache.(map[string]any)
	switch {
	case q.Cache == nil && q.CacheAlgorithm == "":
		return false, nil
	case q.CacheAlgorithm == "FP8", q.Cache == "FP8", q.Cache == "static", scheme["num_bits"] == 8.0 && scheme["type"] == "float" && scheme["dynamic"] != true:
		return true, nil
	}
	return false, fmt.Errorf("%s: narrow cannot follow the config's kv_cache_scheme, only FP8 with stored scales", m.Path)
}
