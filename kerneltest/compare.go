package kerneltest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// Tolerance says which differences pass. The zero Tolerance is exact: values must be equal, +0
// differs from -0, and any NaN equals any NaN.
//
// Two finite values pass if they are within Steps, or if |got-want| <= Abs + Rel*|want|.
// No bound brings an infinity or a NaN near anything else. A bound that is negative or NaN panics.
type Tolerance struct {
	// Steps counts the values of got's type that lie between the two (ULPs), across zero too.
	// It has a fraction when want's type is finer: 0.5 asks for a nearest value.
	Steps float64

	Abs, Rel float64

	// SignedZero lets +0 and -0 pass for each other. So does any Abs, but not Steps or Rel.
	SignedZero bool

	// Flush lets got be a zero of the same sign where want is below the smallest normal of got's type.
	Flush bool

	// NaNBits demands that NaNs have the same bits or, between two formats, the same sign.
	NaNBits bool
}

// validate matters most for a NaN, which no error exceeds.
func (t Tolerance) validate() {
	if least := min(t.Steps, t.Abs, t.Rel); least < 0 || math.IsNaN(least) {
		panic(fmt.Sprintf("kerneltest: the bounds of a Tolerance must be zero or more: %+v", t))
	}
}

// ORC returns the rule by which the test suite of ORC, the Oil Runtime Compiler, compares arrays of
// type t. Two float32 values may differ by 2^-126, so the smallest normal passes for zero, and any
// NaN equals any NaN. Every other type must match bit for bit.
func ORC(t Type) Tolerance {
	if t.elem.Format() == narrow.FormatOf[float32]() {
		return Tolerance{Abs: 0x1p-126}
	}
	return Tolerance{NaNBits: true}
}

// A Difference is a place where two arrays are not the same.
type Difference struct {
	Row, Col        int
	Got, Want       uint64   // bits
	Inputs          []uint64 // bits, at the same place in each of the inputs that were given
	Steps, Abs, Rel float64  // the error; +Inf unless both values are finite
}

// Result is what [Compare] found.
type Result struct {
	Mismatches int
	First      []Difference // the first few mismatches

	// The number of differences that passed because of each allowance.
	SignedZeros, Flushed, NaNs int

	// The largest errors between finite values, whether or not they passed. What an allowance let
	// through is left out. They are zero if there is no such error.
	WorstSteps, WorstAbs, WorstRel Difference

	err error
}

// Err returns nil if the arrays match, and otherwise an error that shows the count, how many
// are NaN or infinite, the worst places, and the first mismatches with their inputs, bits and values.
func (r Result) Err() error { return r.err }

// maxShown limits each list in a message.
const maxShown = 5

// Compare judges the values of got against those of want, which may have another type or stride.
// Arrays of different shapes mismatch everywhere. The inputs serve only to describe a mismatch, and
// must have the shape of got.
func Compare(got, want *Array, t Tolerance, inputs ...*Array) Result {
	t.validate()
	if !sameShape(got, want) {
		return Result{
			Mismatches: max(got.Rows()*got.Cols(), want.Rows()*want.Cols(), 1),
			err:        fmt.Errorf("got %d×%d elements, want %d×%d", got.Rows(), got.Cols(), want.Rows(), want.Cols()),
		}
	}
	for _, input := range inputs {
		if !sameShape(got, input) {
			panic("kerneltest: an input given to Compare must have the shape of the result")
		}
	}

	c := comparison{got: got, want: want, inputs: inputs}
	judge := tolerance.NewJudge(got.typ.elem, want.typ.elem, tolerance.Tolerance(t), maxShown)
	for row := range got.Rows() {
		if got.typ.elem != want.typ.elem || !bytes.Equal(got.row(row), want.row(row)) {
			tolerance.Compare(judge, &c.Tally, int64(row*got.Cols()), got.decode(row), want.decode(row))
		}
	}
	return c.result()
}

func sameShape(a, b *Array) bool { return a.Rows() == b.Rows() && a.Cols() == b.Cols() }

// decode goes one element at a time, so that the kernels of package narrow have no say in their own tests.
func (a *Array) decode(row int) tolerance.Run[float64] {
	run := tolerance.Run[float64]{Bytes: a.row(row), Values: make([]float64, a.Cols())}
	a.typ.elem.DecodeEach(run.Values, run.Bytes)
	return run
}

type comparison struct {
	tolerance.Tally
	got, want *Array
	inputs    []*Array
}

func (c *comparison) result() Result {
	r := Result{
		Mismatches:  int(c.Mismatches),
		SignedZeros: int(c.SignedZeros), Flushed: int(c.Flushed), NaNs: int(c.NaNs),
	}
	if c.WorstAbs.Abs > 0 {
		r.WorstSteps, r.WorstAbs, r.WorstRel = c.export(c.WorstSteps), c.export(c.WorstAbs), c.export(c.WorstRel)
	}
	for _, d := range c.First {
		r.First = append(r.First, c.export(d))
	}
	if r.Mismatches > 0 {
		r.err = errors.New(c.describe())
	}
	return r
}

func (c *comparison) export(d tolerance.Difference) Difference {
	row, col := c.split(d.Index)
	out := Difference{Row: row, Col: col, Got: d.Got, Want: d.Want, Steps: d.Steps, Abs: d.Abs, Rel: d.Rel}
	for _, input := range c.inputs {
		out.Inputs = append(out.Inputs, input.Bits(row, col))
	}
	return out
}

func (c *comparison) split(index int64) (row, col int) {
	return int(index) / c.got.Cols(), int(index) % c.got.Cols()
}

func (c *comparison) describe() string {
	place := func(index int64) string { return c.got.locate(c.split(index)) }
	specials := c.LoneSpecials("got", "want", func(n int64) string { return strconv.FormatInt(n, 10) })
	lines := []string{fmt.Sprintf("wrong values: %d of %d%s", c.Mismatches, c.got.Rows()*c.got.Cols(), specials)}
	for _, d := range c.Examples() {
		line := place(d.Index) + ": " + d.Describe(c.got.typ.elem, c.want.typ.elem)
		for _, input := range c.inputs {
			line += fmt.Sprintf("; %s = %s", input.name(), input.typ.elem.Describe(input.Bits(c.split(d.Index))))
		}
		lines = append(lines, line)
	}
	for _, line := range []string{c.Worst(place), c.Allowed()} {
		if line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n  ")
}
