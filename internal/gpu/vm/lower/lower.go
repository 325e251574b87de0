// Package lower turns a SPIR-V compute shader into a register program.
//
// It inlines calls, takes composites apart, folds specialization constants and checks types as it goes.
// Types, constants and functions are lowered when first used, so what the entry point cannot reach is not checked.
package lower

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/matmul"
)

// The limits on a shader.
const (
	maxInvocations  = 1024    // in a workgroup
	maxSharedBytes  = 1 << 20 // of a workgroup
	maxPrivateBytes = 1 << 20 // of one variable
	maxSubgroupSize = 128

	maxScalars = 1 << 16 // in one value
	maxSteps   = 1 << 21 // instructions and scalars, with every call inlined
	maxBlocks  = 1 << 17
	maxDepth   = 255 // of types, constants and calls
)

// Options are the choices that a pipeline makes.
type Options struct {
	Entry        string            // may be empty if there is only one
	Spec         map[uint32]string // the text of specialization constants, by id
	SpecByName   map[string]string
	SubgroupSize int
	Debug        ir.Debug
	Images       map[ir.Binding]ir.Tensor
	Accumulate   matmul.Accumulation // of cooperative matrices; empty for the executor's own
}

type lowerer struct {
	*ir.Builder
	Options
	module *spirv.Module

	in    *spirv.Instruction // what is being lowered
	place ir.Site            // its file and line
	steps int
	depth int

	firstFunction int // as a word offset
	names         map[spirv.ID]string
	memberNames   map[memberOf]string
	decorations   map[decorated][]uint32
	functions     map[spirv.ID]*function
	types         map[spirv.ID]*typ
	shapes        map[string]int
	globals       map[spirv.ID]value
	funcs         map[any]*ir.Func
	elements      map[element]ir.RegionID

	towardZero, flush map[int]bool // by the width of a float
	sharedBlocks      ir.RegionID  // the region that all blocks in shared memory alias, or Far
	sharedBytes       int64

	frame       *frame
	speculating bool // the result of the code being lowered may be discarded, so it springs no trap
	reachable   bool // some invocation may get to the code being lowered
	tree        dominators
}

// A failure carries an error out of the lowerer's recursion.
type failure struct{ error }

func newLowerer(m *spirv.Module, o Options) (*lowerer, error) {
	if s := o.SubgroupSize; s < 1 || s > maxSubgroupSize || s&(s-1) != 0 {
		return nil, fmt.Errorf("the subgroup size is %d; it must be a power of two from 1 to %d", s, maxSubgroupSize)
	}
	l := &lowerer{
		Builder: ir.NewBuilder(ir.NewProgram()), Options: o, module: m, sharedBlocks: ir.Far,
		names: map[spirv.ID]string{}, decorations: map[decorated][]uint32{}, functions: map[spirv.ID]*function{},
		types: map[spirv.ID]*typ{}, shapes: map[string]int{}, globals: map[spirv.ID]value{}, funcs: map[any]*ir.Func{},
		elements: map[element]ir.RegionID{}, towardZero: map[int]bool{}, flush: map[int]bool{}, memberNames: map[memberOf]string{},
	}
	l.Program.SubgroupSize = o.SubgroupSize
	return l, nil
}

// Lower returns the program of one entry point. A fault of the module's is a [*spirv.Error].
func Lower(m *spirv.Module, o Options) (*ir.Program, error) {
	l, err := newLowerer(m, o)
	if err != nil {
		return nil, err
	}
	return l.Program, l.attempt(func() {
		preamble := l.readPreamble()
		entry := l.chooseEntry(preamble)
		l.checkSpec(preamble)
		l.readModes(entry, preamble)
		l.begin(nil)
		l.declareGlobals(preamble)
		l.in = entry
		if l.call(l.id(1), nil, nil); l.reachable {
			l.end(nil)
		}
		l.Interface = l.describe(preamble)
	})
}

// attempt returns the error that f fails with, if any.
func (l *lowerer) attempt(f func()) (err error) {
	depth := l.depth
	defer func() {
		if r := recover(); r != nil {
			failed, ours := r.(failure)
			if !ours {
				panic(r)
			}
			err, l.depth = failed.error, depth
		}
	}()
	f()
	return nil
}

func (l *lowerer) fail(format string, args ...any) { panic(failure{l.in.Errorf(format, args...)}) }

func (l *lowerer) need(holds bool, format string, args ...any) {
	if !holds {
		l.fail(format, args...)
	}
}

// spend counts work against the limit, which is what bounds time and memory.
func (l *lowerer) spend(steps int) {
	if l.steps += steps; l.steps+len(l.Values) > maxSteps {
		l.fail("the shader is too large: with its calls inlined it has over %d scalar operations", maxSteps)
	}
}

// within lowers part of the module on behalf of another part.
func (l *lowerer) within(in *spirv.Instruction, f func()) {
	outer := l.in
	l.in = in
	if l.depth++; l.depth > maxDepth {
		l.fail("it depends on itself, or on a chain of over %d types, constants or calls", maxDepth)
	}
	f()
	l.in = outer
	l.depth--
}

// word returns an operand of the current instruction.
func (l *lowerer) word(i int) uint32 {
	if i >= len(l.in.Args) {
		l.fail("an operand is missing")
	}
	return l.in.Args[i]
}

func (l *lowerer) id(i int) spirv.ID { return spirv.ID(l.word(i)) }

// wordsFrom returns the operands from i on.
func (l *lowerer) wordsFrom(i int) []uint32 { return l.in.Args[min(i, len(l.in.Args)):] }

const noMember = -1

// here returns a site for the current instruction.
func (l *lowerer) here(name string) ir.SiteID {
	l.Sites = append(l.Sites, ir.Site{Word: l.in.Offset, File: l.place.File, Line: l.place.Line, Name: name})
	return ir.SiteID(len(l.Sites) - 1)
}

// noteLine follows the debug information, in either of its forms, and reports whether the instruction has no meaning.
func (l *lowerer) noteLine() bool {
	const debugSource, debugLine, debugNoLine = 35, 103, 104
	switch l.in.Op {
	case spirv.OpLine:
		l.place = ir.Site{File: l.text(l.id(0)), Line: int(l.word(1))}
	case spirv.OpNoLine:
		l.place = ir.Site{}
	case spirv.OpExtInst, spirv.OpExtInstWithForwardRefsKHR:
		set := l.module.SetName(l.in)
		if !strings.HasPrefix(set, "NonSemantic.Shader.DebugInfo.") {
			return strings.HasPrefix(set, "NonSemantic.") && set != spirv.PrintfSet
		}
		if l.word(1) == debugNoLine {
			l.place = ir.Site{}
		} else if l.word(1) == debugLine {
			source := l.module.Def(l.id(2))
			if source != nil && len(source.Args) > 2 && source.Args[1] == debugSource {
				l.place = ir.Site{File: l.text(spirv.ID(source.Args[2])), Line: int(l.constant(3))}
			}
		}
	default:
		return false
	}
	return true
}

// text returns an OpString, unless it is too long for the name of a file.
func (l *lowerer) text(id spirv.ID) (s string) {
	if in := l.module.Def(id); in != nil && in.Op == spirv.OpString && len(in.Args) <= 256 {
		if s = l.names[id]; s == "" {
			s, _ = spirv.String(in.Args)
			l.names[id] = s
		}
	}
	return s
}
