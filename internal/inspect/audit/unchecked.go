package audit

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// noteUnchecked makes a finding of whatever holds weights that the audit cannot vouch for, besides the refused tensors.
func (a *auditor) noteUnchecked(subjects []subject) {
	m := a.model
	if what := layout.Unsupported(m.Quantization); what != "" && len(a.Undecoded) == 0 {
		a.note(model.Unchecked, "", "%s declares %s, which narrow cannot decode", a.model.ConfigName(), what)
	}
	for _, t := range m.Tensors {
		if a.isIntegerWeight(t) {
			a.note(model.Unchecked, t.Name, "is a weight in %s codes, which narrow cannot decode", t.DType())
		}
	}
	if m.ONNX != nil {
		for _, t := range m.ONNX.Others {
			if t.IsValue() && t.Kind() != "string" {
				a.note(model.Unchecked, t.Name, "is %s, which narrow cannot read", t.Kind())
			}
		}
	}
	if len(subjects) == 0 && len(a.Findings) == 0 {
		a.note(model.Unchecked, "", "no tensor is floating-point or scaled, so no value was read")
	}
}

// isIntegerWeight tells codes that no layout has claimed from masks, indices and counters, which have nothing to check.
func (a *auditor) isIntegerWeight(t *model.Tensor) bool {
	s := t.Stored
	if s.Role != model.Plain || s.IsFloat() || !slices.Contains([]string{"i8", "u8", "i16", "u16", "i32", "u32"}, s.DType) {
		return false
	}
	if graph := a.model.ONNX; graph != nil {
		// A graph's names say little, but it keeps its masks and indices in bool, i32 and i64.
		isMatrixOfBytes := len(s.Shape) >= 2 && strings.HasSuffix(s.DType, "8")
		return isMatrixOfBytes || len(graph.Dequantizations(graph.Sources[s])) > 0
	}
	leaf := strings.ToLower(s.Name[strings.LastIndexByte(s.Name, '.')+1:])
	return len(s.Shape) >= 2 && (strings.Contains(leaf, "weight") || strings.Contains(leaf, "kernel") || leaf == "w_q")
}
