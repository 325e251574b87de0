package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/tensorfile"
)

// A host is a kind of file that holds a whole model: GGUF or ONNX. It is written only from another of its kind,
// with all but the converted tensors as they were, and has its own idea of which tensors are weights.
type host interface {
	// check says why the model cannot take the job's target.
	check() error
	// role returns the reason why t is better left as it is, which --only overrides, or "".
	role(t *layout.Tensor) Reason
	// obstacle returns the reason why t, which is floating-point or scaled, cannot be converted, or "".
	obstacle(t *layout.Tensor) Reason
	// matrix returns how a scheme sees t.
	matrix(t *layout.Tensor) Matrix
	// screen keeps the tensors whose values rule them out.
	screen(ctx context.Context) error
	// paths returns those of the files that are written.
	paths() []string
	// create starts the output, and returns the steps that are still to be written to it.
	create() (output, []*Step, error)
	warnings() []warning.Warning
}

// An output is a file in the making, as a tensorfile.Writer is.
type output interface {
	Data(name string) (io.WriterAt, error)
	Warnings() []string
	Commit() error
	Close() error
}

// places are those of the tensors in the output of a host, by name.
type places map[string]io.WriterAt

func (p places) Data(name string) (io.WriterAt, error) {
	if place := p[name]; place != nil {
		return place, nil
	}
	return nil, fmt.Errorf("the output has no place for tensor %q", name)
}

func (places) Warnings() []string { return nil }

// The reasons that both hosts have.
const (
	Undecodable Reason = "in a type that cannot be decoded"
	Empty       Reason = "empty"
)

// OwnLayout returns the layout that goes with the extension of a path, if that names a host.
func OwnLayout(path string) (Layout, bool) {
	for _, l := range []Layout{GGUF, ONNX} {
		if strings.EqualFold(filepath.Ext(path), "."+l.String()) {
			return l, true
		}
	}
	return CompressedTensors, false
}

func (j *job) isFromHost() bool { return j.model.GGUF != nil || j.model.ONNX != nil }

func (j *job) hostOfInput() (host, Layout) {
	switch {
	case j.model.GGUF != nil:
		return ggufHost{j}, GGUF
	case j.model.ONNX != nil:
		return onnxHost{j}, ONNX
	}
	return nil, CompressedTensors
}

// create starts the output, and returns the steps that are still to be written to it.
func (j *job) create(ctx context.Context) (output, []*Step, error) {
	if j.host != nil {
		w, steps, err := j.host.create()
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err) // the end of ctx closes the input
		}
		return w, steps, err
	}
	o := tensorfile.CreateOptions{Metadata: j.metadata(j.in.Metadata(), j.steps), Compress: j.Compress, NoReplace: !j.Force, NoSync: j.NoSync}
	w, err := tensorfile.Create(j.Output, j.outputs(j.steps, j.model.Shards...), o)
	if err != nil {
		return nil, nil, err
	}
	return w, j.steps, nil
}

// pickHost sets j.host if the output is one. A dry run with no output is taken to be for the input's kind, if it can be.
func (j *job) pickHost() error {
	h, own := j.hostOfInput()
	wanted, isHost := OwnLayout(j.Output)
	title := strings.ToUpper(wanted.String())
	var err error
	switch {
	case isHost && wanted != own:
		return fmt.Errorf("%s: %s output needs %[2]s input, because the file holds a whole model; use .safetensors", j.Output, title)
	case h == nil, !isHost && j.Output != "":
		return nil
	case !j.Target.IsScheme():
		err = h.check()
	case j.Layout == Dense:
	case j.Layout != own:
		err = fmt.Errorf("%s: the %v layout is for safetensors; leave out --layout", j.Output, j.Layout)
	default:
		err = h.check()
	}
	if err == nil {
		j.host = h
	}
	if j.Output == "" {
		return nil
	}
	return err
}

// cannotHold is the error for a target that a host has no type for.
func (j *job) cannotHold(title, holds string) error {
	remedy := ".safetensors can"
	switch {
	case !j.Target.IsScheme() && tensorfile.CheckCreate(".safetensors", []tensorfile.Tensor{floatTensor("w", j.Target.Format, []int64{8})}, tensorfile.CreateOptions{}) != nil:
		remedy = ".npz can"
	case j.Target.IsScheme() && CompressedTensors.Holds(j.Target.Scheme):
		remedy += ", and --layout dense gives the values after a round trip"
	case j.Target.IsScheme():
		remedy = "--layout dense gives the values after a round trip"
	}
	return fmt.Errorf("%s: %s cannot hold %v, only %s; %s", j.Output, title, j.Target, holds, remedy)
}

func (j *job) planHost() error {
	reasons, err := j.in.patterns(j.Only, j.Skip)
	if err != nil {
		return err
	}
	for i, t := range j.model.Tensors {
		s := &Step{Tensor: t, Action: Converted, To: j.Target.String(), format: j.Target.Format}
		reason := cmp.Or(reasons[i], j.hostReason(t))
		if reason == "" && j.Target.IsScheme() {
			m := j.host.matrix(t)
			m.Group = t.Name
			s.matrices, reason = []Matrix{m}, j.misfit(&m)
		}
		if reason != "" {
			j.keep(s, reason)
		}
		j.steps = append(j.steps, s)
	}
	return nil
}

func (j *job) hostReason(t *layout.Tensor) Reason {
	switch {
	case t.Refusal != nil:
		return Undecodable
	case t.Scaled == nil && !t.Stored.IsFloat():
		return NotFloat
	case t.Stored.Role == layout.ActivationScale:
		return ActivationScale
	case t.DType() == j.Target.String():
		return SameFormat
	case len(j.Only) == 0 && j.host.role(t) != "":
		return j.host.role(t)
	case t.Len() == 0:
		return Empty
	case j.Target.IsScheme() && len(t.Shape) < 2:
		return NotMatrix
	}
	return j.host.obstacle(t)
}

func (j *job) misfit(m *Matrix) Reason {
	switch scheme := j.Target.Scheme; {
	case !scheme.Fits(m.Cols), j.Layout == GGUF && m.Cols%ggufTypeOf(j.Target).BlockLen() != 0:
		return Misfit
	case scheme == block.FP8Channel && m.Cols > maxRow:
		return TooWide
	}
	return ""
}

// keptFor names the tensors that are kept for a reason, as in `"w" and 2 other tensors`, or returns "".
func (j *job) keptFor(reason Reason) string {
	kept := slices.DeleteFunc(slices.Clone(j.steps), func(s *Step) bool { return s.Reason != reason })
	if len(kept) == 0 {
		return ""
	}
	return andOthers(kept[0].Tensor.Name, len(kept)-1, "other tensor")
}
