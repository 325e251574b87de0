package kerneltest

import (
	"iter"
	"math/rand/v2"

	"github.com/narrowfloat/narrow/internal/element"
)

// A testCase is a shape, and the values for each input that has no Fill of its own.
type testCase struct {
	rows, cols int
	values     string // what kind they are, for messages
	fill       func(input int) Fill
}

// maxSweep is the most elements that a run through combinations of codes may have.
const maxSweep = 1 << 16

// A planner chooses the cases for a kernel.
type planner struct {
	*Kernel
	pickers []*element.Picker
	free    []int // the inputs that have the shape of the case, and values of the planner's choosing
}

func newPlanner(k *Kernel) *planner {
	p := &planner{Kernel: k}
	for i, in := range k.In {
		p.pickers = append(p.pickers, element.NewPicker(in.Type.elem, k.Out.Type.elem))
		if in.Fill == nil && in.Shape == nil {
			p.free = append(p.free, i)
		}
	}
	return p
}

// cases yields the short cases first, so that a failure is shown at its simplest.
func (p *planner) cases() iter.Seq[testCase] {
	return func(yield func(testCase) bool) {
		rowCounts, lengths := p.Rows, p.Lengths
		if len(rowCounts) == 0 {
			rowCounts = []int{1}
		}
		if len(lengths) == 0 {
			lengths = Lengths(1000, 4099)
		}
		for _, rows := range rowCounts {
			previous := -1
			for _, cols := range lengths {
				if cols = p.roundUp(cols); cols == previous {
					continue
				}
				previous = cols
				if !yield(testCase{rows, cols, "ordinary", p.ordinary}) || !yield(testCase{rows, cols, "awkward", p.awkward}) {
					return
				}
			}
		}
		for _, c := range p.sweeps(rowCounts[0]) {
			if !yield(c) {
				return
			}
		}
	}
}

func (p *planner) roundUp(cols int) int {
	m := max(p.Multiple, 1)
	return cols + (m-cols%m)%m
}

// ordinary values keep a kernel on its fast path, and the result of a reduction from being NaN.
func (p *planner) ordinary(input int) Fill {
	return func(a *Array, r *rand.Rand) {
		a.generate(func(int) uint64 { return p.pickers[input].Ordinary(r) })
	}
}

// awkward values come thickly or as a few among ordinary ones, where a test of a whole vector might miss them.
func (p *planner) awkward(input int) Fill {
	return func(a *Array, r *rand.Rand) {
		picker, oneIn := p.pickers[input], []uint32{1, 1, 4, 32}[r.IntN(4)]
		a.generate(func(int) uint64 {
			if r.Uint32N(oneIn) == 0 {
				return picker.Awkward(r)
			}
			return picker.Ordinary(r)
		})
	}
}

// An axis is the codes that one input takes in a sweep.
type axis struct {
	input int
	size  int
	code  func(i int) uint64
}

// sweeps returns the cases that go through lists: the edges of the inputs against each other, and
// every code, in all combinations if they are few enough and otherwise input by input.
func (p *planner) sweeps(rows int) []testCase {
	maxWidth := 16
	if p.Quick {
		maxWidth = 8
	}
	var edges, codes []axis
	totalWidth := 0
	for _, i := range p.free {
		list, width := p.pickers[i].Edges, p.In[i].Type.elem.Width()
		edges = append(edges, axis{i, len(list), func(n int) uint64 { return list[n] }})
		if totalWidth += width; width <= maxWidth {
			codes = append(codes, axis{i, 1 << width, func(n int) uint64 { return uint64(n) }})
		}
	}
	if len(p.free) > 0 && totalWidth <= maxWidth {
		return []testCase{p.sweep(rows, "all", codes...)}
	}

	var cases []testCase
	for len(edges) > 0 {
		n, size := 1, edges[0].size
		for ; n < len(edges) && size*edges[n].size <= maxSweep; n++ {
			size *= edges[n].size
		}
		cases, edges = append(cases, p.sweep(rows, "edge", edges[:n]...)), edges[n:]
	}
	for _, every := range codes {
		cases = append(cases, p.sweep(rows, "all", every))
	}
	return cases
}

// sweep returns a case with every combination of the axes, and awkward values in the other inputs.
func (p *planner) sweep(rows int, values string, axes ...axis) testCase {
	size, fills := 1, map[int]Fill{}
	for _, x := range axes {
		period := size
		fills[x.input] = func(a *Array, _ *rand.Rand) {
			a.generate(func(i int) uint64 { return x.code(i / period % x.size) })
		}
		size *= x.size
	}
	return testCase{rows, p.roundUp((size + rows - 1) / rows), values, func(input int) Fill {
		if fill, ok := fills[input]; ok {
			return fill
		}
		return p.awkward(input)
	}}
}
