package vm

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A Dispatch is one run of a program.
type Dispatch struct {
	Groups  [3]int
	Buffers map[ir.Binding][]byte
	Push    []byte
	Workers int // at least 1
	Robust  bool
	Check   bool
	Tier    simd.Tier
	Trace   *ID  // global
	Log     *Log // needed if the program prints or traces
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
	if x, y, z := j.Groups[0], j.Groups[1], j.Groups[2]; min(x, y, z) < 0 || x > maxGroupsX || max(y, z) > maxGroupsYZ {
		return fmt.Errorf("%d,%d,%d workgroups cannot be run; the limit is %d,%d,%d", x, y, z, maxGroupsX, maxGroupsYZ, maxGroupsYZ)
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
	for _, r := range j.needs() {
		if j.buffers[r.Binding] == nil {
			return fmt.Errorf("the shader uses %s, which has no buffer", describe(&r))
		}
		if _, ok := j.options.Images[r.Binding]; r.IsImage && !ok {
			return fmt.Errorf("%s is an image, so it needs a tensor with a type and a shape, not bare bytes", describe(&r))
		}
	}
	for axis := 0; j.Trace != nil && axis < len(j.Trace); axis++ {
		if n := int64(j.Groups[axis]) * int64(j.LocalSize[axis]); int64(j.Trace[axis]) >= n {
			return fmt.Errorf("invocation %v cannot be traced: the dispatch has %d along %c", *j.Trace, n, "xyz"[axis])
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
	var earliest, stopped *machine
	for _, m := range machines {
		if m.fault != nil && (earliest == nil || m.first < earliest.first) {
			earliest = m
		}
		if m.stopped && (stopped == nil || m.first < stopped.first) {
			stopped = m
		}
	}
	if end := j.total; j.Log != nil {
		if earliest != nil {
			end = earliest.first + int64(earliest.count)
		}
		j.gatherLog(machines, end)
	}
	if c := machines[0].checker; c != nil {
		faults, err = c.findings, c.err
	}
	switch {
	case err != nil:
		return faults, err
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
