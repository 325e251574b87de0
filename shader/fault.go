package shader

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/vm"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// A ModuleError says why a module cannot be loaded.
type ModuleError struct {
	Word    int // the offset of the instruction, in 32-bit words
	Message string
}

func (e *ModuleError) Error() string { return fmt.Sprintf("word %d: %s", e.Word, e.Message) }

// A FaultKind is a way in which a running shader can go wrong.
type FaultKind string

// The kinds of fault. Those before Race end a run. The rest are found only by [Dispatch.Check], which goes on after them.
const (
	OutOfBounds      FaultKind = "out-of-bounds"
	Unreachable      FaultKind = "unreachable"
	MadeNaN          FaultKind = "nan"
	MadeInf          FaultKind = "inf"
	Overflowed       FaultKind = "overflow"
	Race             FaultKind = "race"
	Uninitialized    FaultKind = "uninitialized"
	DivergentBarrier FaultKind = "divergent-barrier"
	Undefined        FaultKind = "undefined"
)

var faultKinds = map[vm.FaultKind]FaultKind{
	vm.OutOfBounds: OutOfBounds, vm.Unreachable: Unreachable, vm.MadeNaN: MadeNaN, vm.MadeInf: MadeInf, vm.Overflowed: Overflowed,
	vm.Race: Race, vm.Uninitialized: Uninitialized, vm.DivergentBarrier: DivergentBarrier, vm.Undefined: Undefined,
}

// A Fault is what one invocation did wrong.
type Fault struct {
	Kind    FaultKind
	Message string

	Word int    // the offset of the instruction in the module
	File string // with Line, if the module has debug information
	Line int

	Workgroup, Invocation [3]uint32 // gl_WorkGroupID and gl_LocalInvocationID

	Binding *Binding // of the buffer that was accessed, or nil
	Offset  int64    // of the access in bytes; -1 if there is none, or its index is negative or huge
}

func (f Fault) String() string {
	return fmt.Sprintf("%s: invocation %v of workgroup %v: %s",
		vm.Where(ir.Site{Word: f.Word, File: f.File, Line: f.Line}), vm.ID(f.Invocation), vm.ID(f.Workgroup), f.Message)
}

// Faults is the error of a shader that went wrong. A check gives the first fault of each kind at each place, up to 20.
type Faults []Fault

// Error returns a line for each fault.
func (faults Faults) Error() string {
	lines := make([]string, len(faults))
	for i, f := range faults {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

func faultsOf(found []vm.Fault) (faults Faults) {
	for _, f := range found {
		faults = append(faults, Fault{Kind: faultKinds[f.Kind], Message: f.Message, Word: f.Site.Word, File: f.Site.File, Line: f.Site.Line,
			Workgroup: f.Group, Invocation: f.Local, Binding: (*Binding)(f.Binding), Offset: f.Offset})
	}
	return faults
}
