package store

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/text"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// textBatch is the number of values handled at a time. It fills whole bytes in any format.
const textBatch = 1 << 13

// openText reads the whole table, since nothing less gives its shape.
func openText(file *io.SectionReader, o OpenOptions) (*contents, error) {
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
	} else if table.Doubt != nil {
		err := fmt.Errorf("%w; if the data is %dx%d, giving that shape will do too", table.Doubt, table.Rows, table.Cols)
		return nil, errors.Join(err, scratch.Close())
	}
	return &contents{tensors: []model.Header{t}, warnings: table.Warnings, closer: scratch,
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
	case isDouble && forNarrowing:
		if code, ok := narrowable(x, number); ok && err == nil {
			return code, nil
		}
		mode.Rounding = soft.ToOdd
	case isDouble && err == nil && x == x:
		return math.Float64bits(x), nil
	}
	code, flags, err := soft.Format(f).Parse(number, mode)
	lost := narrow.Flags(flags)&(narrow.Overflow|narrow.Invalid) != 0 || math.IsInf(x, 0) && !math.IsInf(f.Decode(code), 0)
	if err == nil && lost && mode.Rounding != soft.ToOdd {
		err = fmt.Errorf("it is out of range for %v", f)
	}
	return code, err
}

// narrowable returns a float64 that lies on the same side as a number of every value and every tie of float32,
// and so of any narrower format, given x, the nearest. It gives up on unusual numbers.
func narrowable(x float64, number string) (code uint64, ok bool) {
	const tieBits = 25
	code = math.Float64bits(x)
	if code&(1<<(53-tieBits)-1) != 0 {
		return code, x == x
	}
	digits, places, ok := decimalParts(number)
	if !ok {
		return 0, false
	}
	// Compare the number and x, both scaled to integers. Those are under 2^115 and differ by at most
	// 2^-53 of that, so their low 64 bits are enough.
	fraction, exponent := math.Frexp(math.Abs(x))
	scaled, shift := uint64(fraction*(1<<tieBits)), exponent-tieBits+places
	for range places {
		scaled *= 5
	}
	excess := int64(digits<<max(-shift, 0) - scaled<<max(shift, 0))
	return code + uint64(cmp.Compare(excess, 0)), true
}

// decimalParts returns a number's magnitude as digits / 10^places, the digits modulo 2^64.
// It requires that they be under 2^115, and 5^places under 2^90.
func decimalParts(number string) (digits uint64, places int, ok bool) {
	mantissa := strings.TrimLeft(number, "+-")
	if i := strings.IndexAny(mantissa, "eE"); i >= 0 {
		exponent, err := strconv.ParseInt(mantissa[i+1:], 10, 16)
		if err != nil {
			return 0, 0, false
		}
		mantissa, places = mantissa[:i], -int(exponent)
	}
	for i, c := range []byte(mantissa) {
		switch {
		case c == '.':
			places += len(mantissa) - 1 - i
		case c < '0' || c > '9':
			return 0, 0, false
		default:
			digits = digits*10 + uint64(c-'0')
		}
	}
	return digits, places, len(mantissa) <= 34 && places >= 0 && places <= 38
}

func planText(delimiter byte) func([]model.Header, map[string]string) (*plan, error) {
	return func(tensors []model.Header, metadata map[string]string) (*plan, error) {
		t, p, err := soleTensor("text", tensors, metadata)
		if err != nil {
			return nil, err
		}
		d, _ := dtypeOf(t)
		typ := element.Integer(8*d.npy.Size, d.npy.Kind == 'i')
		switch {
		case t.IsFloat():
			typ = element.Packed(t.Format)
		case d.npy.Kind == 'c':
			return nil, tensorError(t.Name, "a text table cannot hold complex numbers")
		}
		if t.Len() == 0 {
			return nil, tensorError(t.Name, "a text table cannot be empty")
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
