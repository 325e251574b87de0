package gemm

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A Decoder gives the part of B that has the shape of room, from the given row and column on.
// It fills room and returns it, or else returns memory of its own. The column is a multiple of 64.
type Decoder func(room View, row, col int) View

const (
	// A job is a rectangle of the product, at most jobCols wide. It packs B for itself, a block at a time.
	jobCols = blockFloats / blockDepth
	// decodedRows is how many rows of B are decoded before they are packed.
	decodedRows = 16
	// leastJobRows is the height below which a job would spend too much of its time packing.
	leastJobRows = 96
	// leastShare is the number of multiplications that repays the start of a thread.
	leastShare = 4 << 20
	// jobsForThread is how many jobs a thread should get, so that all finish at about the same time.
	jobsForThread = 6
)

// Product sets c to a × Bᵀ, where B has c.Cols rows of a.Cols. Each NaN in it is the positive quiet one.
// It uses at most the given number of threads, or for 0 one a core, and calls newDecoder once on each.
func Product(c, a View, threads int, newDecoder func() Decoder) {
	if c.Rows == 0 || c.Cols == 0 || a.Cols == 0 {
		Multiply(c, a, new(Packed), 0, 0)
		return
	}
	product(c, a, threads, newDecoder, false)
}

// AddProduct is Product with sums that start from c.
func AddProduct(c, a View, threads int, newDecoder func() Decoder) {
	if c.Rows > 0 && c.Cols > 0 && a.Cols > 0 {
		product(c, a, threads, newDecoder, true)
	}
}

func product(c, a View, threads int, newDecoder func() Decoder, resume bool) {
	if cores := runtime.GOMAXPROCS(0); threads == 0 || threads > cores {
		threads = cores
	}
	threads = int(min(float64(threads), 1+float64(c.Rows)*float64(c.Cols)*float64(a.Cols)/leastShare))
	height, width := jobShape(c, threads)
	across := ceilDiv(c.Cols, width)
	jobs := across * ceilDiv(c.Rows, height)

	var taken atomic.Int64
	serve := func() {
		w, decode := workspaces.Get().(*workspace), newDecoder()
		defer workspaces.Put(w)
		for job := int(taken.Add(1)) - 1; job < jobs; job = int(taken.Add(1)) - 1 {
			top, left := job/across*height, job%across*width
			bottom, right := min(top+height, c.Rows), min(left+width, c.Cols)
			w.run(c.Band(top, bottom).Columns(left, right), a.Band(top, bottom), decode, left, resume)
		}
	}
	var others sync.WaitGroup
	for range min(threads, jobs) - 1 {
		others.Go(serve)
	}
	serve()
	others.Wait()
}

// jobShape prefers to divide the columns of c, because jobs that lie one above another pack the same rows of B.
func jobShape(c View, threads int) (height, width int) {
	wanted := jobsForThread * threads
	if threads == 1 || ceilDiv(c.Cols, jobCols) >= wanted {
		return c.Rows, jobCols
	}
	down := ceilDiv(wanted, ceilDiv(c.Cols, Panel))
	return max(ceilDiv(c.Rows, down), leastJobRows), Panel
}

// A workspace is the memory of one thread.
type workspace struct {
	decoded []float32
	packed  Packed
}

var workspaces = sync.Pool{New: func() any {
	return &workspace{decoded: simd.AlignedFloats(decodedRows * blockDepth)}
}}

// run does one job, whose rows of B start at firstRow.
func (w *workspace) run(c, a View, decode Decoder, firstRow int, resume bool) {
	depth := evenShare(a.Cols, blockDepth, 64)
	for k := 0; k < a.Cols; k += depth {
		part := a.Columns(k, min(k+depth, a.Cols))
		w.packed.Reset(c.Cols, part.Cols)
		for j := 0; j < c.Cols; j += decodedRows {
			w.packed.SetRows(j, decode(ViewOf(w.decoded, min(decodedRows, c.Cols-j), part.Cols), firstRow+j, k))
		}
		multiply(c, part, &w.packed, 0, 0, resume || k > 0)
	}
	for i := range c.Rows {
		simd.Active.MakeNaNsPlain(c.Row(i))
	}
}
