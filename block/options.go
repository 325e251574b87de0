package block

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Options say how to quantize. The zero value suits every scheme.
type Options struct {
	// ScaleRule chooses each block's scale. It must be one of [Scheme.ScaleRules], or zero.
	ScaleRule ScaleRule

	// ScaleFormat is the format in which the FP8 schemes and Int4 store scales: f32, which is
	// the default, bf16 or f16. Other schemes ignore it.
	ScaleFormat narrow.Format

	// PowerOfTwoScales rounds the scales of the FP8 schemes up to powers of two, which
	// is all that some kernels take. Other schemes ignore it.
	PowerOfTwoScales bool

	// AbsMax is the largest magnitude in the whole matrix, or in a group of matrices
	// that must share a scale, as [AbsMax] finds it. Larger values are clipped. If it
	// is zero, it is found from the values given. Only FP8Tensor and NVFP4 use it.
	AbsMax float32

	// GlobalMultiplies makes NVFP4's global scale a multiplier, as ModelOpt has it,
	// rather than a divisor, as compressed-tensors has it.
	GlobalMultiplies bool

	// Rounding is that of the elements; it has no effect on the scales.
	// Under ToNearestEven, Q8_0 follows ggml, whose ties go away from zero.
	Rounding narrow.Rounding

	// Seed is for stochastic rounding.
	Seed uint64

	// Index is the place of the first value in the whole matrix, when a band of it is
	// quantized. Stochastic rounding and the index in a [NonFiniteError] count from it.
	Index int64
}

// Validate reports whether s can be used with o.
func (o Options) Validate(s Scheme) error {
	scale := soft.Format(s.ScaleFormat(o))
	switch {
	case s.recipe().family == 0:
		return errors.New("no scheme is given")
	case !s.takes(o.ScaleRule) && s.ScaleRules() == nil:
		return fmt.Errorf("%v has no choice of scale rule", s)
	case !s.takes(o.ScaleRule):
		return fmt.Errorf("%v has no scale rule %v; want one of %s", s, o.ScaleRule, list(s.ScaleRules()))
	case s.hasWideScales() && scale != soft.F32 && scale != soft.BF16 && scale != soft.F16:
		return fmt.Errorf("%v cannot store its scales as %s; want f32, bf16 or f16", s, scale.String())
	case !(o.AbsMax >= 0 && o.AbsMax <= math.MaxFloat32):
		return fmt.Errorf("the largest magnitude is given as %g; want a finite number that is not negative", o.AbsMax)
	case o.Rounding > narrow.Stochastic:
		return fmt.Errorf("unknown rounding %d", o.Rounding)
	}
	return nil
}

// ScaleRule is a way to choose a block's scale. Every rule decodes in the same way.
// The zero ScaleRule is the scheme's default.
type ScaleRule uint8

// An MX scale is a power of two.
const (
	ScaleEven   ScaleRule = iota + 1 // MX: as ScaleFloor, but doubled if the largest significand is 1.75 or more
	ScaleFloor                       // MX: the largest value falls in the elements' top binade, and may be clipped
	ScaleCeil                        // MX: the smallest scale that clips nothing
	ScaleMax                         // NVFP4 and Int4: the scale nearest to that which takes the largest magnitude to 6, or to 7.5
	ScaleSearch                      // MX, NVFP4 and Int4: the least squared error among the neighbours of ScaleFloor or ScaleMax
)

var (
	ruleNames   = []string{"default", "even", "floor", "ceil", "max", "search"}
	familyRules = [...][]ScaleRule{
		mx: {ScaleEven, ScaleFloor, ScaleCeil, ScaleSearch}, nv: {ScaleMax, ScaleSearch}, integer: {ScaleMax, ScaleSearch},
	}
)

// ScaleRules returns the rules that the scheme can use, the default first, or nil if it has no choice.
func (s Scheme) ScaleRules() []ScaleRule { return slices.Clone(familyRules[s.recipe().family]) }

func (s Scheme) takes(r ScaleRule) bool {
	return r == 0 || slices.Contains(familyRules[s.recipe().family], r)
}

// String returns default, even, floor, ceil, max or search.
func (r ScaleRule) String() string {
	if int(r) >= len(ruleNames) {
		return fmt.Sprintf("ScaleRule(%d)", uint8(r))
	}
	return ruleNames[r]
}

// MarshalText returns the name that String gives.
func (r ScaleRule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText accepts the names that String gives, in any case.
func (r *ScaleRule) UnmarshalText(text []byte) error {
	i := slices.Index(ruleNames, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("unknown scale rule %.40q; want one of %s", text, strings.Join(ruleNames[1:], ", "))
	}
	*r = ScaleRule(i)
	return nil
}
