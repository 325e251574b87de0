// Package vm runs the register programs of package ir.
//
// A machine takes a batch of workgroups, with a lane for each invocation, and runs each instruction over
// all the lanes that have reached it. So a workgroup moves in step, and a barrier has nothing to do.
// A register that is the same in all its lanes is marked so, and is then computed only once.
package vm

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/narrowfloat/narrow/internal/simd"
	"github.com/narrowfloat/narrow/internal/spirv"
	"github.com/narrowfloat/narrow/internal/vm/ir"
	"github.com/narrowfloat/narrow/internal/vm/lower"
	"github.com/narrowfloat/narrow/internal/vm/opt"
)

// The limits on a dispatch.
const (
	MaxBufferBytes = 1<<31 - 1
	MaxGroupsX     = 1<<31 - 1
	MaxGroupsYZ    = 65535

	maxMachineBytes = 256 << 20 // of registers and variables
	maxTotalBytes   = 2 << 30   // of all machines

	// More lanes spread the cost of an instruction further, until the registers outgrow the cache.
	batchLanes = 1024
	batchBytes = 4 << 20
)

// A Program is ready to run, any number of times and at once.
type Program struct {
	*ir.Program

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
	if err := opt.Optimize(code); err != nil {
		return nil, err
	}
	p := &Program{Program: code, stride: code.Invocations(), constants: make([]register, len(code.Values)),
		used: make([]bool, len(code.Regions)), written: make([]bool, len(code.Regions))}
	mayWait := p.survey()
	if p.machineBytes(1) > maxMachineBytes {
		return nil, fmt.Errorf("the variables of a workgroup take %d MiB; the limit is %d", p.machineBytes(1)>>20, maxMachineBytes>>20)
	}
	for p.groups = max(batchLanes/p.stride, 1); p.groups > 1 && (mayWait || p.machineBytes(p.groups) > batchBytes); {
		p.groups /= 2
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

// Needs returns the regions for the buffers that the program names in its code.
func (p *Program) Needs() (regions []ir.Region) {
	for id, r := range p.Regions {
		if r.Space == ir.Buffer && p.used[id] {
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

// A Dispatch is one run of a program.
type Dispatch struct {
	Groups  [3]int
	Buffers map[ir.Binding][]byte
	Push    []byte
	Workers int // at least 1
	Robust  bool
	Check   bool
	Tier    simd.Tier
}

// A job is what the machines of a dispatch share.
type job struct {
	*Program
	Dispatch
	total    int64 // workgroups
	perBatch int
	buffers  map[ir.Binding]*view

	next    atomic.Int64 // the first workgroup that no machine has taken
	_       [56]byte     // it changes often, and the rest is read often
	end     atomic.Int64 // no workgroup from here on need run
	atomics sync.Mutex
}

// Run returns the faults that it finds. Unless they are a check's, there is one: that of the earliest batch.
// The error is for a dispatch that cannot start, or that ctx stops.
func (p *Program) Run(ctx context.Context, d Dispatch) ([]Fault, error) {
	j := &job{Program: p, Dispatch: d, perBatch: p.groups}
	if err := j.validate(); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if j.total = int64(d.Groups[0]) * int64(d.Groups[1]) * int64(d.Groups[2]); j.total == 0 {
		return nil, nil
	}
	if j.perBatch = int(min(int64(j.perBatch), j.total)); d.Check {
		j.perBatch, j.Workers = 1, 1
	}
	batches := (j.total-1)/int64(j.perBatch) + 1
	workers := min(int64(j.Workers), batches, maxTotalBytes/p.machineBytes(j.perBatch))
	j.end.Store(j.total)
	defer context.AfterFunc(ctx, func() { j.end.Store(0) })()

	machines, share := make([]*machine, workers), min(max(batches/workers/16, 1), 64)*int64(j.perBatch)
	var running sync.WaitGroup
	for i := range machines {
		running.Go(func() {
			machines[i] = newMachine(j)
			machines[i].work(share)
		})
	}
	running.Wait()
	return j.outcome(ctx, machines)
}

func (j *job) validate() error {
	if x, y, z := j.Groups[0], j.Groups[1], j.Groups[2]; min(x, y, z) < 0 || x > MaxGroupsX || max(y, z) > MaxGroupsYZ {
		return fmt.Errorf("%d,%d,%d workgroups cannot be run; the limit is %d,%d,%d", x, y, z, MaxGroupsX, MaxGroupsYZ, MaxGroupsYZ)
	}
	j.buffers = map[ir.Binding]*view{}
	for b, data := range j.Buffers {
		if err := b.Check(); err != nil {
			return err
		}
		if int64(len(data)) > MaxBufferBytes {
			return fmt.Errorf("binding %v has %d bytes; a buffer must be under 2 GiB", b, len(data))
		}
		j.buffers[b] = &view{Region: &ir.Region{Space: ir.Buffer, Binding: b}, data: data, size: uint32(len(data))}
	}
	for _, r := range j.Needs() {
		if j.buffers[r.Binding] == nil {
			return fmt.Errorf("the shader uses %s, which has no buffer", describe(&r))
		}
	}
	return nil
}

// stopAt lowers the end of the job.
func (j *job) stopAt(group int64) {
	for end := j.end.Load(); group < end && !j.end.CompareAndSwap(end, group); {
		end = j.end.Load()
	}
}

func (j *job) outcome(ctx context.Context, machines []*machine) (faults []Fault, err error) {
	if c := machines[0].checker; c != nil {
		if faults, err = c.findings, c.err; err != nil {
			return faults, err
		}
	}
	var earliest, stopped *machine
	for _, m := range machines {
		if m.fault != nil && (earliest == nil || m.first < earliest.first) {
			earliest = m
		}
		if m.stopped && (stopped == nil || m.first < stopped.first) {
			stopped = m
		}
	}
	switch {
	case earliest != nil:
		return append(faults, *earliest.fault), nil
	case stopped != nil:
		return faults, fmt.Errorf("stopped in workgroup %v at %s: %w", j.groupID(stopped.first), Where(j.Sites[stopped.site]), context.Cause(ctx))
	}
	return faults, nil
}

func (j *job) groupID(n int64) ID {
	x, y := int64(j.Groups[0]), int64(j.Groups[1])
	return ID{uint32(n % x), uint32(n / x % y), uint32(n / x / y)}
}

func (p *Program) localID(index int) ID {
	x, y := p.LocalSize[0], p.LocalSize[1]
	return ID{uint32(index % x), uint32(index / x % y), uint32(index / x / y)}
}
