package destination

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/container/onnx"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// The reasons that only ONNX has.
const (
	Overridable reason.Reason = "an input that a caller may override"
	Fixed       reason.Reason = "in a function, or an input of a subgraph"
	Quantized   reason.Reason = "already quantized"
	Narrower    reason.Reason = "the graph uses it in a narrower type"
	NoScaleType reason.Reason = "not f32, f16 or bf16"
)

// An onnxFile is written from another. Its graph computes in the same types as before.
type onnxFile struct{ singleFile }

func (*onnxFile) Traits() plan.Traits {
	return plan.Traits{IsLikeInput: true, KeepsOutOfRange: true, MakesOwnCopies: true}
}

func (d *onnxFile) source(t *model.Tensor) *onnx.Tensor { return d.model.ONNX.Sources[t.Stored] }

// elementTypeOf returns the type in which a target's elements are stored.
func elementTypeOf(target plan.Target) onnx.Type {
	f := target.Format
	if target.IsScheme() {
		f = target.Scheme.ElementFormat()
	}
	t, _ := onnx.TypeNamed(f.String())
	return t
}

func (d *onnxFile) Layout(r *plan.Recipe) (*layout.Layout, error) {
	holds := func(target plan.Target) bool {
		t, isKnown := onnx.TypeNamed(target.Name())
		return isKnown && t.FirstOpset() > 0
	}
	l, err := ownLayout(r, layout.ONNX, d.Path, holds, "f64, f32, f16, bf16, e4m3fn, e4m3fnuz, e5m2, e5m2fnuz, e2m1, e8m0, fp8-tensor and fp8-channel")
	if err != nil || d.Path == "" {
		return l, err
	}
	for _, target := range r.Targets() {
		opset, needed := d.model.ONNX.Opset, elementTypeOf(target).FirstOpset()
		if opset >= needed || target.IsScheme() && l.IsDense {
			continue
		}
		remedy := "export the model again with that opset, or use onnx.version_converter"
		if opset >= onnx.Float16.FirstOpset() {
			remedy += "; --to f16 works as it is"
		}
		return nil, &plan.RecipeError{Key: r.KeyOf(target), Err: fmt.Errorf(
			"%s: %s needs opset %d, but the model has opset %d, and raising it could change other operators; %s",
			d.model.Path, target.Name(), needed, opset, remedy)}
	}
	return l, nil
}

// Place gives a matrix a row for each output, which for a convolution is all of a filter.
func (d *onnxFile) Place(t *model.Tensor, to plan.Target, _ *layout.Layout, isNamed bool) (layout.Arrangement, reason.Reason) {
	a, why := layout.ByFilters, cmp.Or(placeInOwnKind(t, to, d.role(t, to), isNamed), d.obstacle(t, to))
	if why != "" || !to.IsScheme() {
		return a, why
	}
	if to.Scheme != block.FP8Tensor && d.model.ONNX.HasOutputsLast(d.source(t)) {
		a = layout.ByColumns
	}
	return a, misfit(to.Scheme, a.Matrix(t, 0))
}

// notWeights has the reason for each role that rounding would harm.
var notWeights = map[onnx.Role]reason.Reason{onnx.NoWeight: reason.NoOperand, onnx.Angle: reason.Angle, onnx.Rotation: reason.Rotation}

func (d *onnxFile) role(t *model.Tensor, to plan.Target) reason.Reason {
	source := d.source(t)
	switch {
	case t.IsQuantized():
		return Quantized
	case t.IsFloat() && to.IsFormat() && holdsAll(to.Format, t.Format()) && d.model.ONNX.IsOnlyCast(source):
		return "" // it was narrowed before, and loses nothing now
	case notWeights[source.Role] != "":
		return notWeights[source.Role]
	case len(t.Shape) < 2 || t.Len() == 1:
		return reason.NotMatrix
	case d.model.ONNX.IsOverridable(source):
		return Overridable
	}
	return ""
}

func (d *onnxFile) obstacle(t *model.Tensor, to plan.Target) reason.Reason {
	switch f := t.Format(); {
	case !t.IsFloat():
	case t.IsQuantized():
		return Quantized
	case d.source(t).IsFixed():
		return Fixed
	case to.IsScheme() && (config.DTypeName(f) == "" || f.Width() > 32):
		return NoScaleType
	case to.IsFormat() && to.Format.Width() > f.Width() && !d.model.ONNX.IsOnlyCast(d.source(t)):
		return Narrower
	}
	return ""
}

func (d *onnxFile) Check(*plan.Plan) error {
	switch {
	case d.Path == "":
		return nil
	case len(d.model.ExternalPaths) == 0:
		return d.checkPaths(d.Path)
	}
	if err := d.checkPaths(d.Path, d.Path+dataSuffix); err != nil {
		return err
	}
	if other := otherGraphOf(d.Path+dataSuffix, d.Path); other != "" {
		return fmt.Errorf("%s: it is the data of %s, so not even --force replaces it; choose another name", d.Path+dataSuffix, other)
	}
	return nil
}

func (*onnxFile) Warnings(p *plan.Plan) (warnings []warning.Warning) {
	targets := p.Recipe.Targets()
	if kept := p.KeptFor(reason.WouldOverflow); kept != "" {
		text := fmt.Sprintf("out of range for %s, and kept: %s", plan.NameTargets(targets), kept)
		if slices.ContainsFunc(targets, plan.Target.IsFormat) {
			text += "; --overflow saturate clamps instead"
		}
		warnings = warning.Each(warning.Kept, text)
	}
	if kept := p.KeptFor(Overridable); kept != "" {
		warnings = append(warnings, warning.New(warning.Kept,
			"listed among the graph's inputs, and kept: %s; --only converts such weights, which are then inputs no more", kept))
	}
	return warnings
}

func (d *onnxFile) Create(p *plan.Plan) (Output, error) {
	return &singleOutput{create: d.create, recheck: func() error { return d.Check(p) }}, nil
}

func (d *onnxFile) change(p *plan.Plan, s plan.Step) onnx.Change {
	switch elements := elementTypeOf(s.Target); {
	case s.Target.IsFormat():
		return onnx.Change{Type: elements}
	case p.Recipe.Layout.IsDense:
		return onnx.Change{Type: d.source(s.Tensor).Type}
	case s.Target.Scheme == block.FP8Tensor:
		return onnx.Change{Type: elements, Scaled: true, Axis: onnx.WholeTensor}
	case s.Arrangement == layout.ByColumns:
		return onnx.Change{Type: elements, Scaled: true, Axis: 1}
	default:
		return onnx.Change{Type: elements, Scaled: true}
	}
}

func (d *onnxFile) create(p *plan.Plan) (w writer, warnings []warning.Warning, err error) {
	graph, changes := d.model.ONNX, map[*onnx.Tensor]onnx.Change{}
	converted := slices.DeleteFunc(slices.Clone(p.Steps), func(s plan.Step) bool { return !s.IsConverted() })
	for _, s := range converted {
		changes[d.source(s.Tensor)] = d.change(p, s)
	}
	rewrite, err := graph.Rewrite(changes, filepath.Base(d.Path+dataSuffix))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", d.model.Path, err)
	}
	if rewrite.IRVersion != graph.IRVersion {
		warnings = append(warnings, warning.New(warning.Output, "the IR version is raised from %d to %d, the first that has %s",
			graph.IRVersion, rewrite.IRVersion, plan.NameTargets(p.Recipe.Targets())))
	}

	out := &onnxWriter{places: places{}, path: d.Path, options: d.fileOptions(), rewrite: rewrite}
	if out.graph, err = atomicfile.Create(d.Path, rewrite.Size, out.options); err != nil {
		return nil, nil, err
	}
	if rewrite.HasExternal {
		out.data, err = atomicfile.Create(d.Path+dataSuffix, rewrite.ExternalSize, out.options)
	}
	if err == nil {
		err = rewrite.WriteGraph(out.graph, graph.File)
	}
	buffer := make([]byte, parallel.ChunkBytes)
	for _, t := range slices.Concat(graph.Tensors, graph.Others) {
		if _, isChanged := changes[t]; err == nil && t.External != nil && !isChanged {
			_, err = io.CopyBuffer(out.place(rewrite.Data[t]), graph.DataOf(t), buffer)
		}
	}
	if err != nil {
		return nil, nil, errors.Join(err, out.Close())
	}
	for _, s := range converted {
		name, t := s.Tensor.Name, d.source(s.Tensor)
		if out.places[name] = out.place(rewrite.Data[t]); changes[t].Scaled {
			out.places[name+layout.ONNXScales] = out.place(rewrite.Scales[t])
		}
	}
	return out, warnings, nil
}
