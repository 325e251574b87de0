package kerneltest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

const seedVariable = "KERNELTEST_SEED"

// A checker holds the arrays of a check. In each list the output comes first, then the inputs.
type checker struct {
	Kernel
	plan     *planner
	seed     uint64
	rand     *rand.Rand
	operands []Operand

	original []*Array // what each operand holds before a call
	live     []*Array // what a call is given
	want     *Array

	allowed tolerance.Tally
}

func newChecker(t testing.TB, k Kernel) *checker {
	t.Helper()
	switch {
	case k.Func == nil || k.Reference == nil:
		panic("kerneltest: a Kernel needs both Func and Reference")
	case slices.ContainsFunc(k.Rows, func(n int) bool { return n < 1 }):
		panic("kerneltest: a Kernel's Rows must be positive")
	case slices.ContainsFunc(k.Lengths, func(n int) bool { return n < 0 }):
		panic("kerneltest: a Kernel's Lengths must not be negative")
	}
	k.Tolerance.validate()
	c := &checker{Kernel: k, seed: k.Seed, operands: append([]Operand{k.Out}, k.In...)}
	if text := os.Getenv(seedVariable); text != "" {
		var err error
		if c.seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatalf("%s is %q, but must be a whole number", seedVariable, text)
		}
	} else if c.seed == 0 {
		c.seed = 1 + rand.Uint64N(1e9)
	}
	c.rand = newRand(c.seed)

	for i, op := range c.operands {
		name := "out"
		if i > 0 {
			name = fmt.Sprintf("in[%d]", i-1)
		}
		if op.Type == (Type{}) {
			panic("kerneltest: " + name + " of a Kernel needs a Type from TypeOf or Packed")
		}
		if op.Align < 0 || op.Align > 0 && cacheLine%op.Align != 0 {
			panic(fmt.Sprintf("kerneltest: the Align of %s is %d, but must be a power of two up to %d", name, op.Align, cacheLine))
		}
		c.original = append(c.original, &Array{typ: op.Type, layout: Layout{Name: name}, rand: c.rand})
		c.live = append(c.live, &Array{typ: op.Type, layout: Layout{Name: name}, rand: c.rand})
	}
	c.want = &Array{typ: k.Out.Type, rand: c.rand}
	c.plan = newPlanner(&c.Kernel)
	if k.InPlace && !slices.ContainsFunc(k.In, c.canShare) {
		panic("kerneltest: InPlace needs an input whose elements have the size of the output's")
	}
	return c
}

func (c *checker) canShare(in Operand) bool {
	return in.Type.elem.StorageWidth() == c.Out.Type.elem.StorageWidth()
}

func (c *checker) close() {
	for _, a := range slices.Concat(c.original, c.live, []*Array{c.want}) {
		a.Close()
	}
}

func (c *checker) fail(t testing.TB, err error) {
	t.Helper()
	t.Errorf("%v\nreplay with %s=%d", err, seedVariable, c.seed)
}

// A placement is one way to put the arrays of a case in memory.
type placement struct {
	fence    Fence
	scatter  bool // gives each array a random stride and, without a fence, a random offset
	sharedIn int  // the operand that is also the output; zero for none
}

// runCase runs one case in every placement. Guards come before fences because they tell more.
func (c *checker) runCase(tc testCase) error {
	c.generate(tc)
	shared, fences := []int{0}, []Fence{NoFence, FenceAfter, FenceBefore}
	if tc.onePlace {
		fences = fences[:1]
	}
	for i, in := range c.In {
		if c.InPlace && !tc.onePlace && c.canShare(in) && sameShape(c.original[0], c.original[1+i]) {
			shared = append(shared, 1+i)
		}
	}
	for _, sharedIn := range shared {
		if err := c.runReference(sharedIn); err != nil {
			return fmt.Errorf("%s, the reference:\n%w", tc.describe(), err)
		}
		for _, fence := range fences {
			p := placement{fence, true, sharedIn}
			if err := c.runKernel(p); err != nil {
				return fmt.Errorf("%s, %s:\n%w", tc.describe(), c.describePlacement(p), err)
			}
		}
	}
	return nil
}

func (tc testCase) describe() string {
	if tc.rows == 1 {
		return fmt.Sprintf("length %d, %s values", tc.cols, tc.values)
	}
	return fmt.Sprintf("%d rows of %d, %s values", tc.rows, tc.cols, tc.values)
}

func (c *checker) describePlacement(p placement) string {
	var parts []string
	if p.sharedIn > 0 {
		parts = append(parts, "in place on "+c.live[p.sharedIn].name())
	}
	for i, a := range c.live {
		if i > 0 && i == p.sharedIn {
			continue
		}
		part := fmt.Sprintf("%s at 64n+%d", a.name(), a.region.address(a.start)%cacheLine)
		if a.Rows() > 1 {
			part += fmt.Sprintf(" with stride %d", a.Stride())
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

// generate makes the contents of a case.
func (c *checker) generate(tc testCase) {
	for i, op := range c.operands {
		l := Layout{Rows: tc.rows, Cols: tc.cols}
		if op.Shape != nil {
			if l.Rows, l.Cols = op.Shape(tc.rows, tc.cols); l.Rows == 0 {
				l.Cols = 0 // a Layout has one row at least
			}
		}
		a := c.original[i]
		a.reuse(l)
		a.Fill(blank)
		switch {
		case op.Fill != nil:
			a.Fill(op.Fill)
		case i > 0:
			a.Fill(tc.fill(i - 1))
		}
	}
}

// blank clears the rows, but for the bits of a last byte that no element uses.
func blank(a *Array, r *rand.Rand) {
	for row := range a.Rows() {
		data := a.row(row)
		clear(data)
		if mask := a.spareBits(); mask != 0 {
			data[len(data)-1] = byte(r.Uint32()) & mask
		}
	}
}

// spareBits is the mask of the bits in a row's last byte that come after its last element.
func (a *Array) spareBits() byte {
	if used := a.Cols() % 8 * a.typ.elem.StorageWidth() % 8; used != 0 {
		return 0xff << used
	}
	return 0
}

// reuse gives an array a new layout and new guards, and leaves its contents undefined.
func (a *Array) reuse(l Layout) {
	l.Name = a.layout.Name
	l = l.resolve(a.typ)
	if room := l.room(a.typ); a.region == nil || a.region.high-a.region.low < room {
		a.Close()
		a.region = fencedRegion(room)
	}
	a.place(l)
}

// load places the live arrays and fills them from the originals. It returns the operands of the call.
func (c *checker) load(p placement) []*Array {
	operands := slices.Clone(c.live)
	for i, a := range c.live {
		from, align := c.original[i], c.operands[i].align()
		if i == 0 {
			align = max(align, c.operands[p.sharedIn].align())
		}
		l := Layout{Rows: from.Rows(), Cols: from.Cols(), Stride: roundUp(from.rowSize, align), Fence: p.fence}
		if p.scatter {
			if p.fence == NoFence {
				l.Offset = c.rand.IntN(cacheLine/align) * align
			}
			// Rows touch in one case of four, for a kernel may have a shortcut for that.
			if l.Rows > 1 && c.rand.IntN(4) > 0 {
				l.Stride += (1 + c.rand.IntN(2*cacheLine/align)) * align
			}
		}
		a.align = align
		a.reuse(l)
		a.copyFrom(from)
	}
	if p.sharedIn > 0 {
		c.live[0].copyFrom(c.original[p.sharedIn])
		shared := *c.live[0]
		shared.typ, shared.layout.Name = c.live[p.sharedIn].typ, c.live[p.sharedIn].name()
		operands[p.sharedIn] = &shared
	}
	return operands
}

// runReference leaves in c.want what the output should be. The reference never runs in place, but
// its output starts with the same contents as the kernel's, which matters to one that reads them.
func (c *checker) runReference(sharedIn int) error {
	out := c.load(placement{})[0]
	out.copyFrom(c.original[sharedIn])
	if err := Watch(func() { c.Reference(out, slices.Clone(c.live[1:])) }, c.live...); err != nil {
		return err
	}
	c.want.reuse(Layout{Rows: out.Rows(), Cols: out.Cols()})
	c.want.copyFrom(out)
	return c.checkInputs()
}

func (c *checker) runKernel(p placement) error {
	operands := c.load(p)
	poisoned := c.Out.Fill == nil && p.sharedIn == 0
	if poisoned {
		c.poison()
	}
	if err := Watch(func() { c.Func(operands[0], operands[1:]) }, c.live...); err != nil {
		return err
	}
	return errors.Join(c.checkInputs(), c.checkOutput(poisoned))
}
