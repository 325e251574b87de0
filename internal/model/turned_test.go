package model

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
)

func storedOf(name string, a narrow.Array, shape ...int64) *Stored {
	header := FloatHeader(name, a.Format(), shape)
	return &Stored{Header: header, Bytes: header.Size(), Data: bytes.NewReader(a.Bytes()), Shard: &Shard{model: &Model{Path: "model"}}}
}

// A turnedKind is a way to store a matrix. A block of no rows stands for one scale in all.
type turnedKind struct {
	elements, scales narrow.Format
	block            Block
	global           float32 // divides if it is negative
}

// matrix has any codes for elements. It also returns the scales, which a test may spoil.
func (k turnedKind) matrix(random *rand.Rand, rows, cols int64) (*Tensor, narrow.Array) {
	shape, elements := []int64{rows, cols}, narrow.NewArray(k.elements, int(rows*cols))
	for i := range elements.Len() {
		elements.SetBits(i, random.Uint64N(1<<k.elements.Width()))
	}
	if k.scales == (narrow.Format{}) {
		return NewPlain(storedOf("w", elements, shape...)), narrow.Array{}
	}
	s, scaleShape := &Scaled{ElementFormat: k.elements, ScaleFormat: k.scales, Grid: PerSlice(shape, 0)}, []int64{1}
	if k.block.Rows > 0 {
		s.Grid, scaleShape = Tiled(shape, k.block)
	}
	scales := narrow.NewArray(k.scales, int(container.Product(scaleShape)))
	for i := range scales.Len() {
		code, _ := k.scales.Encode(0.1+10*random.Float64(), narrow.Mode{})
		scales.SetBits(i, code)
	}
	if s.Scales = storedOf("scale", scales, scaleShape...); k.global != 0 {
		s.Global, s.Divides = storedOf("global", ArrayOf([]float32{k.global}), 1), k.global < 0
	}
	return NewScaled("w", shape, "layout", storedOf("w", elements, shape...), s), scales
}

var turnedKinds = []turnedKind{
	{elements: bf16},
	{elements: f32},
	{elements: e4m3fn, scales: f32},
	{elements: e4m3fn, scales: bf16, block: Block{Rows: 1, Cols: 1 << 20}},
	{elements: e4m3fn, scales: f32, block: Block{Rows: 48, Cols: 40}},
	{elements: e2m1, scales: e8m0, block: Block{Rows: 1, Cols: 32}},
	{elements: e2m1, scales: e4m3fn, block: Block{Rows: 1, Cols: 16}, global: 0.3},
	{elements: e2m1, scales: e4m3fn, block: Block{Rows: 1, Cols: 16}, global: -7},
}

// columnsOf reads the members as they are stored, and moves each value to its place.
func columnsOf(t *testing.T, m *Turned) []byte {
	t.Helper()
	size, count := m.Format.Size(1), int64(len(m.Members))
	columns := make([]byte, size*m.height()*m.Cols)
	for i, member := range m.Members {
		values := narrow.NewArray(m.Format, int(member.Len()))
		if err := member.Decode(values, 0); err != nil {
			t.Fatal(err)
		}
		for at := range m.Rows * m.Cols {
			r, c := at/m.Cols, at%m.Cols
			row := int64(i)*m.Rows + r
			if m.IsInterleaved {
				row = r*count + int64(i)
			}
			copy(columns[(c*m.height()+row)*size:][:size], values.Bytes()[(m.First+r*m.Stride+m.spread(c))*size:])
		}
	}
	return columns
}

// checkTurned has several readers take any ranges at once.
func checkTurned(t *testing.T, m *Turned) {
	t.Helper()
	want, panels, size := columnsOf(t, m), new(Panels), int(m.Format.Size(1))
	var readers sync.WaitGroup
	for seed := range uint64(3) {
		readers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for range 3 {
				start := random.IntN(len(want) / size)
				got := narrow.NewArray(m.Format, 1+random.IntN(len(want)/size-start))
				if err := panels.Read(got, m, int64(start)); err != nil || !bytes.HasPrefix(want[start*size:], got.Bytes()) {
					t.Errorf("%+v: %d values from %d are wrong: %v", m, got.Len(), start, err)
				}
			}
		})
	}
	readers.Wait()
}

func TestTurnedHasTheColumns(t *testing.T) {
	// A small capacity cuts a matrix into several panels each way. The last shape has rows too long to read through.
	shapes := [][3]int64{{3, 6, 0}, {70, 131, 0}, {300, 96, 16 << 10}, {601, 34, 2 << 10}, {5, 20000, 16 << 10}}
	for i, kind := range turnedKinds {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(i), 0))
			for _, shape := range shapes {
				rows, cols := shape[0], shape[1]
				if kind.elements == e2m1 {
					cols += cols % 2
				}
				a, _ := kind.matrix(random, rows, cols)
				b, _ := kind.matrix(random, rows, cols)
				for _, m := range []Turned{
					{Members: []*Tensor{a, b}, Cols: cols, Format: a.Format()},
					{Members: []*Tensor{a, b}, Cols: cols, Format: f16, IsInterleaved: true},
					{Members: []*Tensor{a}, Cols: cols / 2, Format: a.Format(), First: cols / 2, Unit: 7},
					{Members: []*Tensor{a}, Cols: cols / 2, Format: a.Format(), First: 1, SkipsColumns: true},
				} {
					m.Rows, m.Stride, m.capacity = rows, cols, shape[2]
					checkTurned(t, &m)
				}
			}
		})
	}
}

func TestTurnedNamesABadScale(t *testing.T) {
	member, scales := turnedKind{elements: e4m3fn, scales: f32, block: Block{Rows: 2, Cols: 8}}.matrix(rand.New(rand.NewPCG(1, 1)), 200, 96)
	narrow.Cast[float32](scales.Bytes())[71*12+9] = float32(math.Inf(1))
	m := &Turned{Members: []*Tensor{member}, Rows: 200, Cols: 96, Stride: 96, Format: f32, capacity: 16 << 10}
	err := new(Panels).Read(narrow.NewArray(f32, 200*96), m, 0)
	if err == nil || !strings.Contains(err.Error(), `"scale" is +Inf at index 861 [71, 9]`) {
		t.Errorf("got %v", err)
	}
}

func TestTurnedInt4(t *testing.T) {
	const rows, cols, groupLen = 150, 384, 128
	random := rand.New(rand.NewPCG(2, 2))
	packed, _ := turnedKind{elements: e2m1}.matrix(random, rows, cols)
	scales := make([]float32, rows*cols/groupLen)
	for i := range scales {
		scales[i] = random.Float32()
	}
	g := &Grouped{
		Scheme: block.Int4, Scales: storedOf("scale", ArrayOf(scales), rows, cols/groupLen),
		Bits: 4, Cols: cols, Groups: cols / groupLen, GroupLen: groupLen, RowBytes: cols / 2,
	}
	g.Load = func(b *Band) error {
		copy(b.Scales, scales[b.First*g.Groups:])
		copy(b.Zeros, slices.Repeat([]float32{8}, len(b.Zeros)))
		return packed.Stored.Fill(b.Codes, b.First*g.RowBytes)
	}
	member := NewGrouped("w", packed.Shape, "layout", packed.Stored, g)
	m := &Turned{Members: []*Tensor{member, member}, IsInterleaved: true, Rows: rows, Cols: cols, Stride: cols, Format: f32, capacity: 24 << 10}
	checkTurned(t, m)

	scales[100*3+2] = float32(math.NaN())
	if err := new(Panels).Read(narrow.NewArray(f32, 2*rows*cols), m, 0); err == nil || !strings.Contains(err.Error(), "[100, 256]") {
		t.Errorf("a NaN among the scales gave %v", err)
	}
}

func TestBorrowedColumns(t *testing.T) {
	const rows, cols, unit = 200, 50, 8
	m := &Turned{Members: numbered(1, rows, cols), Rows: rows, Cols: cols, Stride: cols, Format: f32, Unit: unit, capacity: 16 << 10}
	want, panels := columnsOf(t, m), new(Panels)
	for left := int64(0); left < cols; left += unit {
		n := min(unit, cols-left)
		got, done, err := panels.Borrow(m, left, n)
		if err != nil || !bytes.Equal(got, want[4*rows*left:][:4*rows*n]) {
			t.Fatalf("the columns from %d on are wrong: %v", left, err)
		}
		done()
	}
	if got, _, _ := panels.Borrow(m, 0, cols); got != nil {
		t.Error("it lent more than a panel holds")
	}
}

func TestTurnedRowsAsStored(t *testing.T) {
	m := &Turned{Members: numbered(1, 4, 6), Rows: 4, Cols: 3, First: 1, Stride: 6, SkipsColumns: true, Format: f32}
	got := make([]float32, 6)
	if err := m.ReadRows(ArrayOf(got), 2); err != nil || !slices.Equal(got, []float32{13, 15, 17, 19, 21, 23}) {
		t.Errorf("got %v, %v", got, err)
	}
}
