package run

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// A ValueError is the first value of the input that its target cannot hold.
type ValueError struct {
	Path   string
	Tensor *model.Tensor
	Index  int64
	Value  float64
	Cause  string // what is wrong with the value, and what gets past it
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("%s: tensor %q, index %s: %s %s",
		e.Path, e.Tensor.Name, spell.Position(e.Tensor.Shape, e.Index), spell.Value(e.Tensor.Format(), e.Value), e.Cause)
}

func (c *caster) refusalError(index int64, r *stats.Refusal) error {
	target := c.step.Target.Format
	var why, remedy string
	switch r.Cause {
	case stats.OutOfRange:
		why, remedy = fmt.Sprintf("is out of range for %v", target), "--overflow saturate clamps it to "+limitOf(target)
	case stats.NoInf:
		why, remedy = fmt.Sprintf("has no code in %v", target), "--overflow saturate clamps it to "+limitOf(target)
	case stats.NoNaN:
		why = fmt.Sprintf("has no code in %v", target)
	case stats.Negative:
		why, remedy = fmt.Sprintf("is negative and %v has no sign", target), "--overflow nonfinite makes it NaN"
	}
	const skip = "--skip copies the tensor as it is"
	switch {
	case c.step.Action == plan.Decoded:
		remedy = "the output cannot keep the tensor's scheme, and decodes it to the model's dtype, so convert the model to bf16 first"
	case len(c.plan.Steps) == 1: // skipping would leave nothing
		remedy = cmp.Or(remedy, "choose a format that has one, such as e4m3fn")
	case remedy == "":
		remedy = skip
	default:
		remedy += ", or " + skip
	}
	return &ValueError{c.plan.Model.Path, c.step.Tensor, index, r.Value, why + "; " + remedy}
}

// limitOf spells what saturation gives.
func limitOf(f narrow.Format) string {
	if !f.Signed() {
		return spell.Value(f, f.Max())
	}
	return "±" + spell.Value(f, f.Max())
}

// explainValue restates an error of package block about a tile, whose indexes count from first.
func (q *quantizer) explainValue(err error, tile layout.Tile, first int64) error {
	const skip = "--skip leaves the tensor unquantized"
	bad, isNonFinite := errors.AsType[*block.NonFiniteError](err)
	switch {
	case err == nil:
		return nil
	case !isNonFinite:
		return q.Tensor.Errorf("%v; %s", err, skip)
	}
	i, cols := bad.Index-first, int64(tile.Cols)
	index := q.Index(tile.Top+i/cols, tile.Left+i%cols)
	value, why := []float64{bad.Value}, "would spoil every value that shares its scale"
	if model.Read(value, q.Tensor, index) == nil && math.Abs(value[0]) <= math.MaxFloat64 {
		why = "is out of range for float32"
	}
	return &ValueError{q.plan.Model.Path, q.Tensor, index, value[0], fmt.Sprintf("%s in %v; %s", why, q.TypeName(), skip)}
}

// explainScale adds a way past a scale that is NaN or Inf, if err is about one and there is a way.
func explainScale(p *plan.Plan, t *model.Tensor, err error) error {
	fault, ok := errors.AsType[*model.Fault](err)
	switch {
	case !ok:
		return err
	case !p.CanCopy(t):
		return fault
	}
	return fmt.Errorf("%w; --skip copies the tensor as it is", fault)
}
