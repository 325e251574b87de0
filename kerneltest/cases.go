package kerneltest

import (
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/element"
)

// A testCase is a shape, and the values for each input that has no Fill of its own.
type testCase struct {
	rows, cols int
	values     string // what kind they are, for messages
	fill       func(input int) Fill
	onePlace   bool // only its values are new, so it needs no fences and no run in place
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
				if !yield(p.ordinaryCase(rows, cols)) || !yield(testCase{rows: rows, cols: cols, values: "awkward", fill: p.awkward}) {
					return
				}
			}
		}
		for _, c := range slices.Concat(p.tails(rowCounts[0]), p.sweeps(rowCounts[0])) {
			if !yield(c) {
				return
			}
		}
	}
}

func (p *planner) roundUp(cols int) int { return roundUp(cols, max(p.Multiple, 1)) }

func roundUp(n, multiple int) int { return n + (multiple-n%multiple)%multiple }

func (p *planner) ordinaryCase(rows, cols int) testCase {
	return testCase{rows: rows, cols: cols, values: "ordinary", fill: p.ordinary}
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

func (p *planner) edges(input int) axis {
	list := p.pickers[input].Edges
	return axis{input, len(list), func(n int) uint64 { return list[n] }}
}

func (p *planner) everyCode(input int) axis {
	return axis{input, 1 << p.width(input), func(n int) uint64 { return uint64(n) }}
}

func (p *planner) width(input int) int { return p.In[input].Type.elem.Width() }

// tails returns the cases that bring each edge value of each input, or each code of a narrow one, to
// every place of two rows: the shortest, and one that leaves a remainder for every size of vector.
// A sweep reaches only a kernel's main loop, and chance puts too few values in the rest.
func (p *planner) tails(rows int) (cases []testCase) {
	if p.Quick {
		return nil
	}
	axes, turns := make([]axis, len(p.free)), 0
	for n, i := range p.free {
		if axes[n] = p.edges(i); p.width(i) <= 8 {
			axes[n] = p.everyCode(i)
		}
		turns = max(turns, axes[n].size)
	}
	for _, cols := range []int{1, max(128-p.roundUp(1), 3*p.roundUp(1))} {
		for turn := range turns {
			// Each input moves at its own pace along the row, so that they meet in many combinations.
			fill := p.along(axes, func(n, i int) int { return turn + (n+1)*i })
			cases = append(cases, testCase{rows: rows, cols: p.roundUp(cols), values: "edge", fill: fill, onePlace: true})
		}
	}
	return cases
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
		edges = append(edges, p.edges(i))
		if totalWidth += p.width(i); p.width(i) <= maxWidth {
			codes = append(codes, p.everyCode(i))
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

// sweep returns a case with every combination of the axes.
func (p *planner) sweep(rows int, values string, axes ...axis) testCase {
	size, periods := 1, make([]int, len(axes))
	for n, x := range axes {
		periods[n] = size
		size *= x.size
	}
	fill := p.along(axes, func(n, i int) int { return i / periods[n] })
	return testCase{rows: rows, cols: p.roundUp((size + rows - 1) / rows), values: values, fill: fill}
}

// along gives element i of the input of axis n the code at position(n, i), going round the axis as
// often as it takes. Other inputs get awkward values.
func (p *planner) along(axes []axis, position func(n, i int) int) func(input int) Fill {
	return func(input int) Fill {
		n := slices.IndexFunc(axes, func(x axis) bool { return x.input == input })
		if n < 0 {
			return p.awkward(input)
		}
		return func(a *Array, _ *rand.Rand) {
			a.generate(func(i int) uint64 { return axes[n].code(position(n, i) % axes[n].size) })
		}
	}
}
