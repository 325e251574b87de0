package shader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/gpu/vm/lower"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/matmul"
)

// Options are what a Vulkan pipeline fixes about a shader.
type Options struct {
	// Entry names the entry point. It is needed only if there are several.
	Entry string

	// Spec gives specialization constants by id. A value is a bool, a number or the text of one,
	// and must suit the constant's type. An id that the shader lacks is an error.
	Spec map[uint32]any

	// SpecByName gives more of them, by name. Those of a workgroup's size are local_size_x, local_size_y and local_size_z.
	SpecByName map[string]any

	// SubgroupSize is a power of two from 1 to 128. Zero means 32.
	SubgroupSize int

	// Accumulate is how cooperative matrices of floats are summed, such as "h100" for the bits of that GPU.
	// If it is empty, each product and each sum is rounded to float32.
	Accumulate matmul.Accumulation
}

// A Program is a shader that is ready to run. It is safe for concurrent use.
type Program struct{ handle }

type handle = vm.Handle

// Load reads a module of SPIR-V 1.0 to 1.6.
// If that is malformed, or needs what is not supported, the error is a [*ModuleError].
func Load(spv []byte, o Options) (*Program, error) {
	module, err := spirv.Parse(spv)
	if err != nil {
		return nil, moduleError(err)
	}
	code, err := vm.Load(module, o.lowered())
	if err != nil {
		return nil, moduleError(err)
	}
	return &Program{code.Handle()}, nil
}

func (o Options) lowered() lower.Options {
	return lower.Options{Entry: o.Entry, Spec: asText(o.Spec), SpecByName: asText(o.SpecByName),
		SubgroupSize: cmp.Or(o.SubgroupSize, 32), Accumulate: o.Accumulate}
}

func asText[K comparable](values map[K]any) map[K]string {
	texts := map[K]string{}
	for key, value := range values {
		texts[key] = fmt.Sprint(value)
	}
	return texts
}

func moduleError(err error) error {
	if fault, ok := errors.AsType[*spirv.Error](err); ok {
		return &ModuleError{Word: fault.Offset, Message: fault.Message}
	}
	return err
}

// WorkgroupSize returns the number of invocations along each axis of a workgroup.
func (p *Program) WorkgroupSize() [3]int { return vm.Of(p).LocalSize }

// A Binding names a buffer. Element picks one of an array of buffers.
type Binding struct{ Set, Binding, Element uint32 }

// String returns [SET.]BINDING[[ELEMENT]].
func (b Binding) String() string { return ir.Binding(b).String() }

// Address returns where the buffer starts, for a shader that takes buffer references.
// The buffer must be among those of the dispatch, but the shader need not declare its binding.
func (b Binding) Address() uint64 { return uint64(ir.Binding(b).High()) << 32 }

// A Dispatch is one run of a program.
type Dispatch struct {
	// Groups is the number of workgroups along each axis. A zero Y or Z means one; a zero X runs nothing.
	Groups [3]int

	// Buffers are read and written in place. narrow.Cast gives the bytes of a slice.
	Buffers map[Binding][]byte

	// Push holds the push constants.
	Push []byte

	// Tensors are more buffers, by the names that [Program.Lookup] takes. Each must pass [Program.CheckType].
	// An image needs one, of the shape [layers or depth, height, width, channels], less the axes that it lacks.
	// One tensor may be bound under several names.
	Tensors map[string]Tensor

	// Values gives push constants and members of uniform blocks, by names such as scale, p.scale or lights[1].colour.
	// A value is a number, a bool, the text of one or a Binding for its address; or a slice of those, with one
	// for each scalar. They overlay Push or the block's buffer, if there is one. All that the shader reads must be given.
	Values map[string]any

	// Workers is the most goroutines to use. Zero means GOMAXPROCS. With one, even atomics have a fixed order.
	// Fewer are used if their variables would take more than 2 GiB.
	Workers int

	// Robust makes a read out of bounds give zero, and drops such a write. The bounds are those of the whole
	// buffer or variable, and a negative index never wraps back into them.
	Robust bool

	// Check also finds data races, uninitialised reads, divergent barriers and results that differ between devices.
	// It uses one worker, and is much slower.
	Check bool

	// Trap ends the run at the first operation that has one of these results.
	Trap Traps

	// Trace, unless nil, is the gl_GlobalInvocationID of an invocation whose statements go to Log.
	Trace *[3]uint32

	// Log, unless nil, is filled by the run. Without one, debugPrintfEXT does nothing.
	Log *Log
}

// Run runs the shader to its end. If that goes wrong the error is [Faults], and the buffers hold what had been written.
// If ctx ends first, the error wraps its cause.
func (p *Program) Run(ctx context.Context, d Dispatch) error {
	if d.Workers < 0 {
		return fmt.Errorf("the number of workers is %d; it cannot be negative", d.Workers)
	}
	if d.Trace != nil && d.Log == nil {
		return errors.New("a trace needs a log")
	}
	log, err := d.Log.start()
	if err != nil {
		return err
	}
	buffers := make(map[ir.Binding][]byte, len(d.Buffers))
	for b, data := range d.Buffers {
		buffers[ir.Binding(b)] = data
	}
	job := vm.Dispatch{
		Groups:  [3]int{d.Groups[0], cmp.Or(d.Groups[1], 1), cmp.Or(d.Groups[2], 1)},
		Buffers: buffers, Push: d.Push, Robust: d.Robust, Check: d.Check, Trace: (*vm.ID)(d.Trace), Log: log,
		Workers: cmp.Or(d.Workers, runtime.GOMAXPROCS(0)), Tier: simd.Active,
	}
	images, err := p.bindTensors(&job, d.Tensors)
	if err != nil {
		return err
	}
	code, err := vm.Of(p).For(ir.Debug{Print: log != nil, Trace: d.Trace != nil, Check: d.Check, Robust: d.Robust, Traps: ir.Traps(d.Trap)}, images)
	if err != nil {
		return moduleError(err)
	}
	if err := (&Program{code.Handle()}).setValues(&job, d.Values); err != nil {
		return err
	}
	found, err := code.Run(ctx, job)
	d.Log.finish(log)
	switch {
	case len(found) == 0:
		return err
	case err == nil:
		return faultsOf(found)
	}
	return errors.Join(faultsOf(found), err)
}
