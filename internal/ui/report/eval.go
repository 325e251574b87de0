package report

import (
	"strconv"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/describe"
	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
)

// Evaluation is the report of `narrow eval`.
type Evaluation struct {
	Function  mathnames.Function
	Format    narrow.Format
	Given     []string // for each argument, its text if that had to be rounded
	Arguments mathnames.Arguments
	Results   mathnames.Results
}

// Text has a line for each argument, and then for each result.
func (e Evaluation) Text(style Style) string {
	table := Table{Columns: []Column{{Title: e.Format.String()}, {Title: "value"}, {Title: "code"}, {}}}
	cells := func(o mathnames.Operand, bits uint64, note string) []string {
		if o.Integer {
			return []string{o.Name, strconv.Itoa(int(int32(bits))), "", note}
		}
		v := describe.Code(e.Format, bits)
		return []string{o.Name, v.String(), v.Hex(), note}
	}
	for i, o := range e.Function.Arguments {
		var note string
		if e.Given[i] != "" {
			note = "rounded from " + elide(e.Given[i], 30)
		}
		table.Row(cells(o, e.Arguments[i], note)...)
	}
	for i, o := range e.Function.Results {
		table.Total(cells(o, e.Results[i], "")...)
	}
	return table.Text(style)
}

type operandJSON struct {
	Bits  string `json:"bits,omitempty"`
	Value Number `json:"value"`
}

type evaluationJSON struct {
	Function  string        `json:"function"`
	Format    narrow.Format `json:"format"`
	Arguments []operandJSON `json:"arguments"`
	Results   []operandJSON `json:"results"`
}

// Document returns the value that --json prints.
func (e Evaluation) Document() any {
	list := func(operands []mathnames.Operand, bits []uint64) (doc []operandJSON) {
		for i, o := range operands {
			if v := describe.Code(e.Format, bits[i]); o.Integer {
				doc = append(doc, operandJSON{Value: Number(int32(bits[i]))})
			} else {
				doc = append(doc, operandJSON{v.Hex(), Number(v.Float)})
			}
		}
		return doc
	}
	return evaluationJSON{e.Function.Name, e.Format, list(e.Function.Arguments, e.Arguments[:]), list(e.Function.Results, e.Results[:])}
}
