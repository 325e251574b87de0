package simd

import (
	"sync"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A Formula names kernels that compute a function of f16 or bf16 in float32.
// Unlike a table, they gain from wider vectors and leave the cache to the caller.
type Formula uint8

// The functions that have such kernels.
const (
	NoFormula Formula = iota
	ExpFormula
	LogFormula
	TanhFormula
	LogbFormula
)

// A Table holds the result of a function for every code of a format of up to 16 bits.
// It is the Go twin of a formula's kernels, and all there is for other functions.
type Table struct {
	format  soft.Format
	formula Formula
	results []byte
	fits    [AVX512 + 1]struct {
		sync.Once
		corrections
		ok bool
	}
}

// corrections lists the arguments whose results lie so near a tie that float32 takes them to the wrong side.
// The kernels put those right as their last step.
type corrections struct {
	count int
	pairs [8][2]uint32 // an argument and its result, each in both halves
}

// NewTable tabulates a function, which formula should compute too if it is not NoFormula.
func NewTable(f soft.Format, function func(f soft.Format, code uint64) uint64, formula Formula) *Table {
	bits := max(f.StorageWidth(), 8)
	table := &Table{format: f, results: make([]byte, bits/8<<bits)}
	if f == soft.F16 || f == soft.BF16 {
		table.formula = formula
	}
	for code := range 1 << bits {
		f.Store(table.results[code*bits/8:], 0, function(f, uint64(code)))
	}
	return table
}

// Lookup sets each element of dst to the table's result for the one in src.
func (t Tier) Lookup(table *Table, dst, src []byte) {
	var start, end int
	if c := t.correctionsFor(table); c != nil {
		start, end = t.mapBlocks(table.formula, table.format, c, dst, src)
		table.inGo(dst, src[:start])
	}
	table.inGo(dst[end:], src[end:])
}

func (table *Table) inGo(dst, src []byte) {
	if n := len(src) / 2; table.format.Width() > 8 {
		lookUp(view[uint16](dst, n), view[uint16](src, n), view[uint16](table.results, 1<<16))
	} else {
		lookUp(dst, src, table.results)
	}
}

// correctionsFor returns what makes the tier's kernel give the table's every result, or nil if nothing does.
func (t Tier) correctionsFor(table *Table) *corrections {
	if t < AVX2 || table.formula == NoFormula {
		return nil
	}
	fit := &table.fits[t]
	fit.Do(func() { fit.ok = fit.find(t, table) })
	if !fit.ok {
		return nil
	}
	return &fit.corrections
}

// find runs the bare kernel on every code, and reports whether c has room for all that it gets wrong.
func (c *corrections) find(t Tier, table *Table) bool {
	computed := make([]byte, len(table.results))
	words := view[uint16](computed, 1<<16)
	for code := range words {
		words[code] = uint16(code)
	}
	t.compute(table.formula, table.format, &computed[0], &computed[0], len(words), &corrections{}, false)
	for code, want := range view[uint16](table.results, 1<<16) {
		if words[code] == want {
			continue
		}
		if c.count == len(c.pairs) {
			return false
		}
		c.pairs[c.count] = [2]uint32{uint32(code) * 0x10001, uint32(want) * 0x10001}
		c.count++
	}
	return true
}

// mapBlocks runs a formula's kernel on whole blocks, and returns the bytes at which it started and stopped.
func (t Tier) mapBlocks(formula Formula, f soft.Format, c *corrections, dst, src []byte) (start, end int) {
	size := f.Width() / 8
	start, stream := streamsFrom(dst[:len(src)], size, src)
	for end = start; len(src)-end >= block*size; {
		n := min((len(src)-end)/size&^(block-1), maxCall)
		t.compute(formula, f, &dst[end:][:n*size][0], &src[end], n, c, stream)
		end += n * size
	}
	return start, end
}
