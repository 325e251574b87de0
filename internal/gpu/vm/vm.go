// Package vm runs the register programs of package ir.
//
// A machine takes a batch of workgroups, with a lane for each invocation, and runs each instruction over
// all the lanes that have reached it. So a workgroup moves in step, and a barrier has nothing to do.
// A register that is the same in all its lanes is marked so, and is then computed only once.
package vm

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/gpu/vm/lower"
	"github.com/narrowfloat/narrow/internal/gpu/vm/opt"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// The limits on a dispatch.
const (
	MaxBufferBytes = 1<<31 - 1
	maxGroupsX     = 1<<31 - 1
	maxGroupsYZ    = 65535

	maxMachineBytes = 256 << 20 // of registers and variables
	maxTotalBytes   = 2 << 30   // of all machines; a dispatch that would need more gets fewer workers

	// More lanes spread the cost of an instruction further, until the registers outgrow the cache.
	batchLanes      = 1024
	batchBytes      = 4 << 20
	smallBatchBytes = 1 << 20 // a batch is doubled if it then still fits in this
)

// A Program is ready to run, any number of times and at once.
type Program struct {
	*ir.Program

	module  *spirv.Module
	options lower.Options
	variant atomic.Pointer[Program] // see For

	stride    int // lanes for each workgroup
	groups    int // in a batch
	laneBytes int // of registers and private variables
	shared    int // bytes for each workgroup

	used, written []bool // for each region
	writesFar     bool
	constants     []register // for each value; only the fixed ones are set
}

// Load lowers and optimizes an entry point.
func Load(m *spirv.Module, o lower.Options) (*Program, error) {
	code, err := lower.Lower(m, o)
	if err != nil {
		return nil, err
	}
	if err := opt.Optimize(code, o.Debug.Robust); err != nil {
		return nil, err
	}
	p := &Program{Program: code, module: m, options: o,
		stride: code.Invocations(), constants: make([]register, len(code.Values)),
		used: make([]bool, len(code.Regions)), written: make([]bool, len(code.Regions))}
	mayWait := p.survey()
	if p.machineBytes(1) > maxMachineBytes {
		return nil, fmt.Errorf("the variables of a workgroup take %d MiB; the limit is %d", p.machineBytes(1)>>20, maxMachineBytes>>20)
	}
	for p.groups = max(batchLanes/p.stride, 1); p.groups > 1 && (mayWait || p.machineBytes(p.groups) > batchBytes); {
		p.groups /= 2
	}
	if !mayWait && p.machineBytes(2*p.groups) <= smallBatchBytes {
		p.groups *= 2
	}
	return p, nil
}

// survey works out what the program needs. It reports whether a workgroup might wait for an earlier one,
// which it could not do for one in its own batch.
func (p *Program) survey() (mayWait bool) {
	polls, loops := false, false
	for i, b := range p.Blocks {
		loops = loops || slices.ContainsFunc(b.Edges, func(e ir.Edge) bool { return e.To <= i })
		for _, in := range b.Code {
			writes := in.Op == ir.Store || in.Op == ir.Atomic
			if in.Accesses() && in.Region != ir.Far {
				p.used[in.Region], p.written[in.Region] = true, p.written[in.Region] || writes
			} else if writes {
				p.writesFar = true
			}
			polls = polls || in.Op == ir.Atomic && (in.Region == ir.Far || p.Regions[in.Region].Space == ir.Buffer)
			if in.Op == ir.Shuffle || in.Op == ir.Ballot || in.Op == ir.Scan || in.Op == ir.Multiply {
				p.stride = roundUp(p.stride, p.SubgroupSize)
			}
		}
	}
	var laneBytes int64
	for r, v := range p.Values {
		if v.Fixed {
			p.constants[r] = newRegister(simd.LaneBlock, v.Wide)
			p.constants[r].setSame(v.Bits)
		} else if laneBytes += 4; v.Wide {
			laneBytes += 4
		}
	}
	for id, r := range p.Regions {
		if r.Space == ir.Shared {
			p.shared += int(r.Size)
		} else if r.Space == ir.Private && p.used[id] {
			laneBytes += int64(r.Size)
		}
	}
	p.laneBytes = int(min(laneBytes, 1<<30))
	return polls && loops
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func (p *Program) lanes(groups int) int { return roundUp(groups*p.stride, 64) }

func (p *Program) machineBytes(groups int) int64 {
	return int64(p.lanes(groups))*int64(p.laneBytes) + int64(groups*p.shared)
}

// needs returns the regions for the buffers that the program names in its code.
func (p *Program) needs() (regions []ir.Region) {
	for id, r := range p.Regions {
		if r.Space == ir.Buffer && (p.used[id] || r.IsImage) {
			regions = append(regions, r)
		}
	}
	return regions
}

// A Handle lets a public type carry a Program without showing it. The type embeds it under an unexported alias.
type Handle struct{ program *Program }

// Handle returns the handle of p.
func (p *Program) Handle() Handle { return Handle{p} }

func (h Handle) held() *Program { return h.program }

// Of returns the program of a *shader.Program.
func Of(public interface{ held() *Program }) *Program { return public.held() }

// Use returns the bytes in the largest scalar that the program may access in a buffer, and whether it may write there.
// An access by a reference or a varying index of buffers counts for every buffer.
func (p *Program) Use(buffer ir.Binding) (widest int, writes bool) {
	for _, b := range p.Blocks {
		for _, in := range b.Code {
			if in.Accesses() && (in.Region == ir.Far || p.Regions[in.Region].Space == ir.Buffer && p.Regions[in.Region].Binding == buffer) {
				widest, writes = max(widest, int(in.Size)), writes || in.Op == ir.Store || in.Op == ir.Atomic && in.Func != nil
			}
		}
	}
	return widest, writes
}

// A Read is where a program loads from a block.
type Read struct {
	Offset  int64
	Indexed bool // by a variable; the offset is then that of the first element
}

// Reads returns the loads from the push constants, or else from a buffer.
func (p *Program) Reads(push bool, buffer ir.Binding) (reads []Read) {
	for _, b := range p.Blocks {
		for _, in := range b.Code {
			if in.Op != ir.Load || in.Region == ir.Far {
				continue
			}
			if r := p.Regions[in.Region]; push && r.Space == ir.Push || !push && r.Space == ir.Buffer && r.Binding == buffer {
				reads = append(reads, Read{int64(in.Offset), !p.Values[in.A].Known()})
			}
		}
	}
	return reads
}
