package report

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/checkpoint"
	"github.com/narrowfloat/narrow/internal/vectors"
)

// Vectors is the report of `narrow vectors`.
type Vectors struct {
	Output string
	vectors.Conversion
	vectors.Set
}

// Text says what was written, and how it is named.
func (v Vectors) Text(style Style) string {
	suffix, inputs, saturating := "", "edge values, then seeded cases", ""
	if v.Folder {
		suffix = ".bin"
	}
	if v.Exhaustive {
		inputs = "every code, in order"
	}
	if v.Mode.Saturate {
		saturating = ", saturating"
	}
	table := Table{Columns: []Column{{Title: "name"}, {Title: "format"}, {Title: "holds"}}}
	table.Row("x"+suffix, v.From.String(), inputs)
	table.Row("want"+suffix, v.To.String(), "x rounded "+v.Mode.Rounding.String()+saturating)
	table.Row("want.MODE"+suffix, v.To.String(), "nearest-even, nearest-away, zero, up, down, odd")
	table.Row("want.MODE.saturate"+suffix, v.To.String(), "the same, saturating")
	return fmt.Sprintf("%s\nWrote %s to %s.\n", table.Text(style), checkpoint.Count(v.Tensors[0].Len(), "case"), Escape(v.Output))
}

type vectorsJSON struct {
	Output     string       `json:"output"`
	Cases      int64        `json:"cases"`
	Exhaustive bool         `json:"exhaustive"`
	Tensors    []tensorJSON `json:"tensors"`
}

// Document returns the value that --json prints.
func (v Vectors) Document() any {
	doc := vectorsJSON{Output: v.Output, Cases: v.Tensors[0].Len(), Exhaustive: v.Exhaustive}
	for _, t := range v.Tensors {
		doc.Tensors = append(doc.Tensors, tensorJSON{Name: t.Name, DType: t.DType, Shape: t.Shape, Bytes: t.Size()})
	}
	return doc
}
