package tensorfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/text"
	"github.com/narrowfloat/narrow/internal/element"
	"github.com/narrowfloat/narrow/internal/soft"
)

// textBatch is the number of values handled at a time. It fills whole bytes in any format.
const textBatch = 1 << 13

// openText reads the whole table, since nothing less gives its shape.
func openText(file *io.SectionReader, o Options) (*contents, error) {
	if err := disguise(file, container.Unknown); err != nil {
		return nil, err
	}
	f := narrow.FormatOf[float64]()
	if o.hasFormat() {
		f = o.Format
	}
	scratch := &container.Scratch{Memory: container.ScratchMemory}
	room, err := scratch.Room(f.Size(file.Size()/2 + 1))
	if err != nil {
		return nil, err
	}
	out := bufio.NewWriter(io.NewOffsetWriter(room, 0))
	batch, n := narrow.NewArray(f, textBatch), 0
	table, err := text.Read(file, file.Size(), func(number string) error {
		code, err := parseCell(number, f, o.ForNarrowing)
		if batch.SetBits(n, code); err != nil {
			return err
		}
		if n = (n + 1) % textBatch; n == 0 {
			_, err = out.Write(batch.Bytes())
			clear(batch.Bytes())
		}
		return err
	})
	if err == nil {
		_, _ = out.Write(batch.Bytes()[:f.Size(int64(n))]) // Flush repeats the error
		err = out.Flush()
	}
	if err != nil {
		return nil, errors.Join(err, scratch.Close())
	}
	t := dtype{format: f}.tensor(soleName, []int64{table.Rows, table.Cols})
	if n, err := container.Elements(o.Shape); o.Shape != nil && err == nil && n == t.Len() {
		t.Shape = append([]int64{}, o.Shape...)
	}
	return &contents{tensors: []Tensor{t}, warnings: table.Warnings, closer: scratch,
		data: func(int) io.ReaderAt { return io.NewSectionReader(room, 0, t.Size()) }}, nil
}

// parseCell rounds a number once to f or, for narrowing, gives a float64 that rounds as its digits would.
func parseCell(number string, f narrow.Format, forNarrowing bool) (uint64, error) {
	x, err := strconv.ParseFloat(number, 64)
	isDouble := f == narrow.FormatOf[float64]()
	var mode soft.Mode
	switch {
	case strings.Contains(number, "_"):
		return 0, strconv.ErrSyntax
	case isDouble && err == nil && x == x && (!forNarrowing || narrowsAsDigitsDo(x, number)):
		return math.Float64bits(x), nil
	case isDouble && forNarrowing:
		mode.Rounding = soft.ToOdd
	}
	code, flags, err := soft.Format(f).Parse(number, mode)
	lost := narrow.Flags(flags)&(narrow.Overflow|narrow.Invalid) != 0 || math.IsInf(x, 0) && !math.IsInf(f.Decode(code), 0)
	if err == nil && lost && mode.Rounding != soft.ToOdd {
		err = fmt.Errorf("it is out of range for %v", f)
	}
	return code, err
}

// narrowsAsDigitsDo reports whether x, the float64 nearest to a number, is sure to lie on the same
// side as that of every value and every tie of float32, and so of any narrower format.
func narrowsAsDigitsDo(x float64, number string) bool {
	const belowTies = 1<<(52-24) - 1
	if math.Float64bits(x)&belowTies != 0 {
		return true
	}
	// x has at most 25 bits and 5^12 has 28, so the product is exact: whole only if x is the number itself.
	_, fraction, _ := strings.Cut(number, ".")
	scaled := x * math.Pow10(len(fraction))
	return len(number) <= 15 && len(fraction) <= 12 && !strings.ContainsAny(number, "eEpP") && scaled == math.Trunc(scaled)
}

func planText(delimiter byte) func([]Tensor, map[string]string) (*plan, error) {
	return func(tensors []Tensor, metadata map[string]string) (*plan, error) {
		t, p, err := soleTensor("text", tensors, metadata)
		if err != nil {
			return nil, err
		}
		d, _ := t.dtype()
		typ := element.Integer(8*d.npy.Size, d.npy.Kind == 'i')
		switch {
		case t.isFloat():
			typ = element.Packed(t.Format)
		case d.npy.Kind == 'c':
			return nil, t.errorf("a text table cannot hold complex numbers")
		}
		if t.Len() == 0 {
			return nil, t.errorf("a text table cannot be empty")
		}
		cols := int64(1)
		if len(t.Shape) >= 2 {
			cols = t.Shape[len(t.Shape)-1]
		}
		if len(t.Shape) > 2 {
			p.warnings = append(p.warnings, fmt.Sprintf("shape %v is written as %d rows of %d", t.Shape, t.Len()/cols, cols))
		}
		p.size = t.Size()
		p.data = func(staged io.WriterAt, _ int) io.WriterAt { return staged }
		p.finish = func(out *bufio.Writer, staged io.ReaderAt, _ bool) error {
			return writeTable(out, staged, typ, t.Len(), cols, delimiter)
		}
		return p, nil
	}
}

func writeTable(out *bufio.Writer, data io.ReaderAt, typ element.Type, n, cols int64, delimiter byte) error {
	values, batch := io.NewSectionReader(data, 0, math.MaxInt64), make([]byte, typ.Size(textBatch))
	for i := range n {
		if i%textBatch == 0 {
			if _, err := io.ReadFull(values, batch[:typ.Size(int(min(textBatch, n-i)))]); err != nil {
				return err
			}
		}
		cell := appendCell(out.AvailableBuffer(), typ, typ.Load(batch, int(i%textBatch)))
		if i == 0 && string(cell) == "0" {
			cell = append(cell, ".0"...) // so that no row or column 0, 1, 2… is taken for pandas' labels
		}
		end := delimiter
		if (i+1)%cols == 0 {
			end = '\n'
		}
		if _, err := out.Write(append(cell, end)); err != nil {
			return err
		}
	}
	return nil
}

// appendCell spells a value so that a reader of float64 gets it exactly.
func appendCell(cell []byte, typ element.Type, code uint64) []byte {
	switch x := typ.Decode(code); {
	case !typ.IsFloat():
		return typ.Exact(code).Append(cell, 'f', 0)
	case math.IsNaN(x):
		return append(cell, "nan"...)
	case math.IsInf(x, 1):
		return append(cell, "inf"...)
	case math.IsInf(x, -1):
		return append(cell, "-inf"...)
	case x == 0 && math.Signbit(x):
		return append(cell, "-0.0"...) // a reader of integers would drop the sign of -0
	default:
		return strconv.AppendFloat(cell, x, 'g', -1, 64)
	}
}
