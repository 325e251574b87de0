package checkpoint

import (
	"cmp"
	"context"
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
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// The reasons that only ONNX has.
const (
	Steering      Reason = "steers an operator"
	Overridable   Reason = "an input that a caller may override"
	Fixed         Reason = "in a function, or an input of a subgraph"
	Quantized     Reason = "already quantized"
	Narrower      Reason = "the graph uses it in a narrower type"
	NoScaleType   Reason = "not f32, f16 or bf16"
	WouldOverflow Reason = "would overflow"
)

// scalesOf is added to the name of a tensor for the place of its scales, whose real name the graph chooses.
const scalesOf = "\x00scales"

type onnxHost struct{ *job }

func (h onnxHost) source(t *layout.Tensor) *onnx.Tensor { return h.model.ONNX.Sources[t.Stored] }

// elementType returns the type in which the target's elements are stored.
func (h onnxHost) elementType() (onnx.Type, bool) {
	if h.Target.IsScheme() {
		t, _ := onnx.TypeNamed(h.Target.Scheme.ElementFormat().String())
		return t, ONNX.Holds(h.Target.Scheme)
	}
	t, known := onnx.TypeNamed(h.Target.String())
	return t, known && t.FirstOpset() > 0
}

func (h onnxHost) check() error {
	t, ok := h.elementType()
	if !ok {
		return h.cannotHold("ONNX", "f64, f32, f16, bf16, e4m3fn, e4m3fnuz, e5m2, e5m2fnuz, e2m1, e8m0, fp8-tensor and fp8-channel")
	}
	if opset := h.model.ONNX.Opset; opset < t.FirstOpset() && h.Output != "" {
		remedy := "export the model again with that opset, or use onnx.version_converter"
		if opset >= onnx.Float16.FirstOpset() {
			remedy += "; --to f16 works as it is"
		}
		return fmt.Errorf("%s: %v needs opset %d, but the model has opset %d, and raising it could change other operators; %s",
			h.in.Path, h.Target, t.FirstOpset(), opset, remedy)
	}
	return nil
}

func (h onnxHost) role(t *layout.Tensor) Reason {
	switch graph := h.model.ONNX; {
	case t.Scaled != nil:
		return Quantized
	case len(t.Shape) < 2 || t.Len() == 1:
		return NotMatrix
	case graph.Steers(h.source(t)):
		return Steering
	case graph.IsOverridable(h.source(t)):
		return Overridable
	}
	return ""
}

func (h onnxHost) obstacle(t *layout.Tensor) Reason {
	switch f := t.Format(); {
	case t.Scaled != nil:
		return Quantized
	case h.source(t).IsFixed():
		return Fixed
	case h.Target.IsScheme() && f != f32 && f != f16 && f != bf16:
		return NoScaleType
	case !h.Target.IsScheme() && h.Target.Format.Width() > f.Width() && !h.model.ONNX.IsOnlyCast(h.source(t)):
		return Narrower
	}
	return ""
}

// isTurned reports whether the rows that a scheme sees in t are its columns.
func (h onnxHost) isTurned(t *layout.Tensor) bool {
	return h.Target.Scheme != block.FP8Tensor && h.model.ONNX.HasOutputsLast(h.source(t))
}

// matrix has a row for each output, which for a convolution is all of a filter.
func (h onnxHost) matrix(t *layout.Tensor) Matrix {
	if h.isTurned(t) {
		return transposedMatrix(t)
	}
	cols := t.Len() / t.Shape[0]
	return Matrix{Name: t.Name, Rows: t.Shape[0], Cols: cols, tensor: t, view: view{0, cols, 1}}
}

// screen keeps what the target has not the range for, unless --overflow says what to do with it.
func (h onnxHost) screen(ctx context.Context) error {
	if h.Target.IsScheme() {
		return h.keepInfinite(ctx)
	}
	if h.Converter.Overflow != stats.Auto {
		return nil
	}
	// This policy refuses no number, and gives the same figures wherever nothing overflows.
	defer func(usual stats.Converter) { h.Converter = usual }(h.Converter)
	h.Converter.Overflow, h.Converter.SkipErrors = stats.Nonfinite, false
	if err := h.measure(ctx, h.steps); err != nil {
		return err
	}
	for _, s := range h.steps {
		if s.Loss.Overflow > 0 {
			h.keep(s, WouldOverflow)
		}
	}
	h.settle()
	return nil
}

// keepInfinite keeps the tensors that no scale can bring into range, such as the masks of attention.
func (h onnxHost) keepInfinite(ctx context.Context) error {
	steps := convertedOf(h.steps)
	tensors := make([]*layout.Tensor, len(steps))
	for i, s := range steps {
		tensors[i] = s.Tensor
	}
	summaries, err := summarizeTensors(ctx, h.Runner, tensors)
	if err != nil {
		return err
	}
	for _, s := range steps {
		if summaries[s.Tensor.Name].Inf > 0 {
			h.keep(s, WouldOverflow)
		}
	}
	h.settle()
	return nil
}

func (h onnxHost) paths() []string {
	if len(h.model.ExternalPaths) == 0 {
		return []string{h.Output}
	}
	return []string{h.Output, h.dataPath()}
}

func (h onnxHost) dataPath() string { return h.Output + dataSuffix }

func (h onnxHost) change(t *layout.Tensor) onnx.Change {
	elements, _ := h.elementType()
	switch {
	case !h.Target.IsScheme():
		return onnx.Change{Type: elements}
	case h.Layout == Dense:
		return onnx.Change{Type: h.source(t).Type}
	case h.Target.Scheme == block.FP8Tensor:
		return onnx.Change{Type: elements, Scaled: true, Axis: onnx.WholeTensor}
	case h.isTurned(t):
		return onnx.Change{Type: elements, Scaled: true, Axis: 1}
	}
	return onnx.Change{Type: elements, Scaled: true}
}

func (h onnxHost) create() (output, []*Step, error) {
	graph, converted := h.model.ONNX, convertedOf(h.steps)
	changes := map[*onnx.Tensor]onnx.Change{}
	for _, s := range converted {
		changes[h.source(s.Tensor)] = h.change(s.Tensor)
	}
	if len(h.model.ExternalPaths) > 0 {
		if err := checkDataIsOwn(h.Output); err != nil {
			return nil, nil, err
		}
	}
	plan, err := graph.Rewrite(changes, filepath.Base(h.dataPath()))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", h.in.Path, err)
	}
	if plan.IRVersion != graph.IRVersion {
		h.warn(warning.Output, "the IR version is raised from %d to %d, the first that has %v", graph.IRVersion, plan.IRVersion, h.Target)
	}

	out := &onnxOutput{places: places{}, path: h.Output, options: h.fileOptions(), plan: plan}
	if out.graph, err = atomicfile.Create(h.Output, plan.Size, h.fileOptions()); err != nil {
		return nil, nil, err
	}
	if plan.HasExternal {
		out.data, err = atomicfile.Create(h.dataPath(), plan.ExternalSize, h.fileOptions())
	}
	if err == nil {
		err = plan.WriteGraph(out.graph, graph.File)
	}
	buffer := make([]byte, parallel.ChunkBytes)
	for _, t := range slices.Concat(graph.Tensors, graph.Others) {
		if _, changed := changes[t]; err == nil && t.External != nil && !changed {
			_, err = io.CopyBuffer(out.place(plan.Data[t]), graph.DataOf(t), buffer)
		}
	}
	if err != nil {
		return nil, nil, errors.Join(err, out.Close())
	}
	for _, s := range converted {
		name, t := s.Tensor.Name, h.source(s.Tensor)
		if out.places[name] = out.place(plan.Data[t]); changes[t].Scaled {
			out.places[name+scalesOf] = out.place(plan.Scales[t])
		}
	}
	return out, converted, nil
}

func (h onnxHost) warnings() (warnings []warning.Warning) {
	if kept := h.keptFor(WouldOverflow); kept != "" {
		text := fmt.Sprintf("out of range for %v, and kept: %s", h.Target, kept)
		if !h.Target.IsScheme() {
			text += "; --overflow saturate clamps instead"
		}
		warnings = warning.Each(warning.Kept, text)
	}
	if kept := h.keptFor(Overridable); kept != "" {
		warnings = append(warnings, warning.New(warning.Kept,
			"listed among the graph's inputs, and kept: %s; --only converts such weights, which are then inputs no more", kept))
	}
	if t, _ := h.elementType(); !h.Target.IsScheme() && t.FirstOpset() > 19 && h.convertsAny() {
		warnings = append(warnings, warning.New(warning.Loader,
			"the result is valid ONNX, but onnxruntime 1.24 cannot cast from %v on a CPU", h.Target))
	}
	return warnings
}

// writeTurned writes the FP8 elements of a tile whose rows are the columns of its tensor.
func (q *quantizer) writeTurned(m *block.Matrix, tile Tile, scratch *parallel.Scratch) (err error) {
	column := scratch.Buffer(turnBuffer, tile.Rows)
	for c := 0; c < tile.Cols && err == nil; c++ {
		gather(column, m.Elements.Bytes()[c:], tile.Cols)
		err = q.sinks[0].put(column, q.index(tile.Top, tile.Left+int64(c)))
	}
	return cmp.Or(err, q.sinks[1].put(m.Scales.Bytes(), m.Scales.Format().Size(tile.Top)))
}
