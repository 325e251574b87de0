package destination

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
	"github.com/narrowfloat/narrow/internal/numeric/ggml"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// NotForOperator is a reason that only GGUF has. A pattern does not override it, since llama.cpp would abort.
const NotForOperator reason.Reason = "its operator does not take the type"

// A ggufFile is written from another, with all but the converted tensors as they were.
type ggufFile struct {
	singleFile
	isForNone bool // under --for none, a pattern overrides what an operator takes
}

func (*ggufFile) Traits() plan.Traits { return plan.Traits{IsLikeInput: true} }

func ggufTypeNamed(name string) gguf.Type {
	t, _ := gguf.TypeNamed(name)
	return t
}

func (d *ggufFile) Layout(r *plan.Recipe) (*layout.Layout, error) {
	holds := func(target plan.Target) bool {
		_, isWritten := gguf.FileType(target.Name())
		return isWritten
	}
	return ownLayout(r, layout.GGUF, d.Path, holds, "f32, f16, bf16, q8_0, mxfp4, nvfp4 and integer types such as q4_k")
}

func (d *ggufFile) Place(t *model.Tensor, to plan.Target, l *layout.Layout, isNamed bool) (layout.Arrangement, reason.Reason) {
	g, isInBlocks := family.OfGGUF(d.model), to.IsScheme() && !l.IsDense
	role, objection := g.Role(t), reason.Reason("")
	if to.IsFormat() || isInBlocks {
		objection = operatorsObjection(g.Operator(t), t, to.Name())
	}
	if role == "" && isInBlocks && to.Scheme == block.NVFP4 && g.IsTiedEmbedding(t) {
		role = reason.TiedEmbedding
	}
	isFirm := objection == NotForOperator && !d.isForNone
	if objection != "" && !isFirm && !role.NeedsOwnPattern() {
		role = reason.UnknownOperator
	}
	why := placeInOwnKind(t, to, role, isNamed)
	if why == reason.Undecodable && !isNamed {
		why = cmp.Or(role, why) // its values may not be needed
	}
	if why == "" && isFirm {
		why = objection
	}
	if why != "" || !to.IsScheme() {
		return layout.ByRows, why
	}
	a := layout.ByRowsInFile(t)
	m := a.Matrix(t, 0)
	switch {
	case to.Codec != nil && m.Cols%int64(to.Codec.BlockLen()) == 0:
		return a, ""
	case to.Codec != nil, isInBlocks && m.Cols%ggufTypeNamed(to.Name()).BlockLen() != 0:
		return a, reason.Misfit
	}
	return a, misfit(to.Scheme, m)
}

// operatorsObjection returns the reason to think that the operator of a tensor lacks a type, or "".
func operatorsObjection(o family.GGMLOperator, t *model.Tensor, dtype string) reason.Reason {
	switch hasChoice := len(o.Types) > 1; {
	case !o.Takes(dtype) && (o.IsKnown() || !hasChoice):
		return NotForOperator
	case !hasChoice, dtype == gguf.F32.String() && len(t.Shape) <= 2:
		return ""
	}
	// Some convolutions take only f16 and others only f32, and the type that a kernel has is the only sign of which.
	return reason.UnknownOperator
}

func (d *ggufFile) Check(*plan.Plan) error {
	if d.Path == "" {
		return nil
	}
	return d.checkPaths(d.Path)
}

func (*ggufFile) Warnings(*plan.Plan) []warning.Warning { return nil }

func (d *ggufFile) Create(p *plan.Plan) (Output, error) {
	return &singleOutput{create: d.create, recheck: func() error { return d.Check(p) }}, nil
}

type ggufWriter struct {
	*atomicfile.File
	places
}

func (d *ggufFile) create(p *plan.Plan) (writer, []warning.Warning, error) {
	header := d.header(p)
	encoded, size, err := header.Encode()
	if err != nil {
		return nil, nil, err
	}
	file, err := atomicfile.Create(d.Path, size, d.fileOptions())
	if err != nil {
		return nil, nil, err
	}
	if _, err := file.WriteAt(encoded, 0); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	out := ggufWriter{file, places{}}
	for _, t := range header.Tensors {
		out.places[t.Name] = io.NewOffsetWriter(file, t.Offset)
	}
	return out, nil, nil
}

func (d *ggufFile) header(p *plan.Plan) *gguf.Header {
	header := &gguf.Header{Keys: slices.Clone(d.model.GGUF.Keys)}
	elements := map[gguf.Type]int64{}
	add := func(h model.Header, t gguf.Type, size int64) {
		if folded, isFolded := d.model.GGUF.Folded[h.Name]; isFolded {
			h.Shape = folded
		}
		header.Tensors = append(header.Tensors, gguf.Tensor{Name: h.Name, Type: t, Shape: h.Shape, Size: size})
		elements[t] += h.Len()
	}
	for _, s := range p.Steps {
		switch t := s.Tensor; {
		case s.Action == plan.Copied:
			for _, part := range t.Parts() {
				add(part.Header, d.model.GGUF.Types[part], part.Bytes)
			}
		case s.IsQuantizing() && p.Recipe.Layout.IsDense:
			add(t.Header(), ggufTypeNamed(p.ValueFormat(t).String()), p.BytesOut(s))
		case s.IsConverted():
			add(t.Header(), ggufTypeNamed(s.To()), p.BytesOut(s))
		}
	}
	if !p.ConvertsAny() && !d.model.IsView() {
		return header
	}
	if fileType, ok := gguf.FileType(chiefType(p, elements)); ok {
		header.SetUint32(gguf.FileTypeKey, fileType)
	}
	if _, isStated := header.Key(gguf.QuantizationVersionKey); !isStated && p.Recipe.Layout == layout.GGUF {
		header.SetUint32(gguf.QuantizationVersionKey, 2)
	}
	return header
}

// chiefType returns the name of what most of the output is, given the elements of each type, or "" if the input's
// file type should stand. A mix has its own name, whatever its tensors have fallen back on.
func chiefType(p *plan.Plan, elements map[gguf.Type]int64) string {
	first := p.Recipe.Targets()[0]
	var all, converted int64
	for _, s := range p.Steps {
		if all += s.Tensor.Len(); s.IsConverted() || s.Reason == reason.SameFormat {
			converted += s.Tensor.Len()
		}
	}
	if first.Codec != nil && 2*converted > all {
		return first.Name()
	}
	chief := ggufTypeNamed(first.Name())
	for _, t := range slices.Sorted(maps.Keys(elements)) {
		if elements[t] > elements[chief] {
			chief = t
		}
	}
	// Integer types that were there already belong to a mix, such as Q4_K_M, which only the input's file type names.
	if ggml.Named(chief.String()) != nil && 2*converted <= all {
		return ""
	}
	return chief.String()
}
