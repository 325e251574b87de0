package report

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/inspect/vectors"
)

// Vectors is the report of `narrow vectors`.
type Vectors struct {
	Output string
	Job    vectors.Job
	vectors.Set
}

// Text says what was written, and how it is named.
func (v Vectors) Text(style Style) string {
	suffix, inputs := "", "edge values, then seeded cases"
	if v.Folder {
		suffix = ".bin"
	}
	if v.Holds != nil {
		return v.rowsText(style, suffix)
	}
	if v.Exhaustive {
		inputs = "every code, in order"
	}
	table := Table{Columns: []Column{{Title: "name"}, {Title: "format"}, {Title: "holds"}}}
	row := func(tensor int, holds string) {
		table.Row(v.Tensors[tensor].Name+suffix, v.Tensors[tensor].DType, holds)
	}
	row(0, inputs)
	switch job := v.Job.(type) {
	case vectors.Conversion:
		row(1, "x rounded "+job.Mode.Rounding.String()+map[bool]string{true: ", saturating"}[job.Mode.Saturate])
		table.Row("want.MODE"+suffix, job.To.String(), "nearest-even, nearest-away, zero, up, down, odd")
		table.Row("want.MODE.saturate"+suffix, job.To.String(), "the same, saturating")
	case vectors.Evaluation:
		fn, names := job.Function, "x"
		for i := 1; i < len(fn.Arguments); i++ {
			row(i, inputs+map[bool]string{true: ", for each " + v.Tensors[i-1].Name}[v.Exhaustive])
			names += ", " + v.Tensors[i].Name
		}
		for i, result := range fn.Results {
			holds := fn.Name + "(" + names + ")"
			if len(fn.Results) > 1 {
				holds = "the " + result.Name + " from " + holds
			}
			if fn.Rounding != narrow.ToNearestEven {
				holds += " rounded " + fn.Rounding.String()
			}
			row(len(fn.Arguments)+i, holds)
		}
	}
	return fmt.Sprintf("%s\nWrote %s to %s.\n", table.Text(style), spell.Count(v.Tensors[0].Len(), "case"), Escape(v.Output))
}

// rowsText is Text for a set whose rows are hard cases.
func (v Vectors) rowsText(style Style, suffix string) string {
	table := Table{Columns: []Column{{Title: "name"}, {Title: "format"}, {Title: "shape"}, {Title: "holds"}}}
	for i, t := range v.Tensors {
		table.Row(t.Name+suffix, t.DType, shapeText(t.Shape), v.Holds[i])
	}
	turns := "The rows take turns"
	if v.RowsOfCase > 1 {
		turns += fmt.Sprintf(", %d at a time", v.RowsOfCase)
	}
	turns = Wrap(turns+": "+strings.Join(vectors.HardCases, ", ")+".", 80, "")
	return fmt.Sprintf("%s\n%s\nWrote %s to %s.\n", table.Text(style), turns, spell.Count(v.Tensors[0].Shape[0], "row"), Escape(v.Output))
}

type vectorsJSON struct {
	Output     string       `json:"output"`
	Cases      int64        `json:"cases"`
	Exhaustive bool         `json:"exhaustive"`
	Tensors    []tensorJSON `json:"tensors"`
}

// Document returns the value that --json prints.
func (v Vectors) Document() any {
	doc := vectorsJSON{Output: v.Output, Cases: v.Tensors[0].Shape[0], Exhaustive: v.Exhaustive}
	for _, t := range v.Tensors {
		doc.Tensors = append(doc.Tensors, tensorJSON{Name: t.Name, DType: t.DType, Shape: t.Shape, Bytes: t.Size()})
	}
	return doc
}
