// Package ir is the register program that a shader is lowered to. It is all that lowering and execution share.
//
// A register holds one scalar for each invocation: an integer or the code of a float, zero-extended to
// 32 bits, or to 64 if the register is wide. Truth is all ones. There are no calls and no composites.
//
// Blocks are in structured order: every edge goes forward but that from the end of a loop to its header,
// and the block at which paths meet follows them all. So an executor that always runs the first block
// where any invocation waits brings invocations together again as early as it can be done.
package ir

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A Reg is an index into [Program.Values].
type Reg int32

// None is an absent operand, which reads as zero. The executor fills the registers that follow it.
const (
	None Reg = iota
	LocalIndex
	LocalX
	LocalY
	LocalZ
	GroupX
	GroupY
	GroupZ
	GroupsX
	GroupsY
	GroupsZ

	FirstFree
)

// A Value describes a register.
type Value struct {
	Wide  bool
	Fixed bool // it always holds Bits
	Bits  uint64
	// Unset is where a fixed register stands in for a value that the shader never gave, or else 0.
	Unset SiteID
}

// Known reports whether the value is a constant of the shader's.
func (v Value) Known() bool { return v.Fixed && v.Unset == 0 }

// An Op is what an instruction does.
type Op uint8

// The operations. One that names a Region accesses Size bytes of it, at A + Offset.
// If that is [Far], B is the high word of an address, which picks the region.
const (
	Lane     Op = iota // Dst = Lane(A, B, C)
	Call               // Dst = Func(A, B, C)
	Copy               // Dst = A
	Keep               // Dst = A, and invocations that are elsewhere keep what they had
	Load               // Dst = memory
	Store              // memory = C
	Atomic             // Dst = memory, then memory = Func(Dst, C, D) unless Func is nil
	Length             // Dst = the size of the region in bytes
	Shuffle            // Dst = A of the invocation at place B of the subgroup, or 0 if that is not active
	Ballot             // Dst = word Offset of the set of places in the subgroup where A is true
	Scan               // Dst = A of the active invocations, combined by Func as Detail says
	Multiply           // a cooperative multiply-add within Region, as Detail says
	Barrier            // Offset is a BarrierKind
	Trap               // the shader has promised never to come here

	// These watch a shader, as the Probe of their Detail says.
	Note  // keep A for the next Print
	Print // log a line
	Alarm // stop if A, which is a result of the operands B, C and D, springs a trap
	Doubt // Dst = A, but Vulkan leaves that undefined where B is true
)

// An Instr is one operation for all the active invocations.
type Instr struct {
	Op              Op
	Lane            simd.LaneOp
	Size            uint8
	Dst, A, B, C, D Reg
	Region          RegionID
	Offset          uint32
	Site            SiteID
	Func            *Func
	Detail          *Detail
}

// Sources returns the operands that in reads.
func (in *Instr) Sources() [4]*Reg { return [4]*Reg{&in.A, &in.B, &in.C, &in.D} }

// The kinds of barrier. Invocations run in step, so none has work to do but in a check for races.
const (
	WorkgroupBarrier = iota
	SubgroupBarrier
	MemoryBarrier
)

// Detail holds what only the instructions on whole subgroups need, and those that watch a shader.
type Detail struct {
	Probe

	// Span is the number of invocations that work together.
	// In the Store of a cooperative matrix, any more in the subgroup only repeat what those write.
	Span int

	Inclusive, Exclusive bool   // with neither, a Scan gives each invocation the total
	Identity             uint64 // what an exclusive Scan gives the first

	// Multiply adds the product of an M×K matrix and a K×N one to an M×N one. The three lie in Region
	// in that order, and element i of each, by rows, is number i/Span of those that invocation i%Span holds.
	// An element is a float32 if Size is 4. If it is 8, it is a float64 or else an integer.
	M, N, K int
	Integer bool
	// Sum, if it is set, does the arithmetic of a Multiply of float32s, whose matrices it is given by rows.
	Sum func(a, b, c []float32)
}

// Held returns how many of n elements each invocation holds.
func (d *Detail) Held(n int) int { return (n + d.Span - 1) / d.Span }

// A Func is a pure function of up to three scalars, for all that has no lane kernel.
type Func struct {
	Eval func(a, b, c uint64) uint64

	// Conversion is set if Eval converts a between formats of at most 32 bits, which can be done in bulk.
	Conversion *Conversion
}

// Exchange is the Func of an Atomic that takes no notice of what was there.
var Exchange = &Func{Eval: func(_, fresh, _ uint64) uint64 { return fresh }}

// A Conversion takes codes of one format to another.
type Conversion struct {
	To, From soft.Format
	Mode     soft.Mode
}

// A Block runs its code and then sends each invocation along one of its edges, or ends it if there is none.
type Block struct {
	Dominator int // the last block that every path to this one goes through

	Code []Instr

	// An invocation takes the first edge whose condition it meets. The last edge has none.
	Edges []Edge
	Site  SiteID
}

// An Edge leads to a block.
type Edge struct {
	When  Reg
	To    int
	Moves []Move // to the registers that have a value for each way into the block
}

// A Move copies a register.
type Move struct{ Dst, Src Reg }

// A RegionID is an index into [Program.Regions].
type RegionID int32

// Far stands for the region that an address picks at run time.
const Far RegionID = -1

// A Space is a kind of memory.
type Space uint8

// The kinds of memory. In Private and Table a scalar takes 4 bytes, or 8 if it is wide.
const (
	Buffer  Space = iota
	Push          // push constants
	Shared        // each workgroup has its own
	Private       // each invocation has its own
	Table         // a private variable that only ever holds one constant
)

// A Region is a variable in memory.
type Region struct {
	Space   Space
	Name    string
	Site    SiteID
	Binding Binding // of a Buffer
	Size    uint32  // in bytes, unless the caller supplies them
	Zeroed  bool    // a Shared region has an initializer
	IsImage bool    // a Buffer of texels, outside which a read gives 0 and a write does nothing
	Data    []byte  // of a Table
}

// A Binding names a buffer.
type Binding struct{ Set, Binding, Element uint32 }

// A binding is within these limits, so that it fits in the high word of an address.
const (
	MaxSet     = 1<<6 - 1
	MaxBinding = 1<<12 - 1
	MaxElement = 1<<12 - 2

	bufferTag = 1 << 30
)

// Check refuses a binding that is over the limits, whose address would be that of another.
func (b Binding) Check() error {
	if b.Set > MaxSet || b.Binding > MaxBinding || b.Element > MaxElement {
		return fmt.Errorf("binding %v is over the limit, %v", b, Binding{MaxSet, MaxBinding, MaxElement})
	}
	return nil
}

// High returns the high word of the addresses in a buffer. That of another region is one more than its id.
func (b Binding) High() uint32 { return bufferTag | b.Set<<24 | b.Binding<<12 | b.Element }

// BindingAt is the inverse of [Binding.High].
func BindingAt(high uint32) (b Binding, ok bool) {
	return Binding{high >> 24 & MaxSet, high >> 12 & MaxBinding, high & (MaxElement + 1)}, high>>30 == 1
}

// String returns [SET.]BINDING[[ELEMENT]].
func (b Binding) String() string {
	s := fmt.Sprint(b.Binding)
	if b.Set != 0 {
		s = fmt.Sprintf("%d.%s", b.Set, s)
	}
	if b.Element != 0 {
		s = fmt.Sprintf("%s[%d]", s, b.Element)
	}
	return s
}

// A SiteID is an index into [Program.Sites]. Zero is nowhere.
type SiteID int32

// A Site is a place in a shader.
type Site struct {
	Word int // the offset of an instruction in the module
	File string
	Line int    // 0 if unknown
	Name string // of the variable that is declared here
}

// A Program is a shader, specialized.
type Program struct {
	Blocks  []Block
	Values  []Value
	Regions []Region
	Sites   []Site

	Prints       bool // the shader calls debugPrintfEXT
	Interface    Interface
	LocalSize    [3]int
	SubgroupSize int
}

// NewProgram returns a program with no blocks.
func NewProgram() *Program {
	p := &Program{Values: make([]Value, FirstFree), Sites: make([]Site, 1)}
	p.Values[None].Fixed = true
	return p
}

// Invocations returns the size of a workgroup.
func (p *Program) Invocations() int { return p.LocalSize[0] * p.LocalSize[1] * p.LocalSize[2] }

// NewReg adds a register.
func (p *Program) NewReg(v Value) Reg {
	p.Values = append(p.Values, v)
	return Reg(len(p.Values) - 1)
}

// Pure reports whether the result of in depends on its operands alone, and nothing else comes of it.
func (p *Program) Pure(in *Instr) bool {
	switch in.Op {
	case Lane, Call, Copy, Length:
		return true
	case Load:
		return in.Region != Far && (p.Regions[in.Region].Space == Push || p.Regions[in.Region].Space == Table)
	}
	return false
}

// Accesses reports whether in names a region.
func (in *Instr) Accesses() bool {
	return in.Op == Load || in.Op == Store || in.Op == Atomic || in.Op == Length || in.Op == Multiply
}
