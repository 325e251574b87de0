// Package parallel works through tensors in chunks, on several goroutines and in fixed memory.
// Results are merged in order, so that nothing a user sees depends on the number of workers.
package parallel

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"unsafe"
)

const (
	// ChunkBytes is the size of a chunk in the widest form that its elements take.
	ChunkBytes = 1 << 20
	// bufferBytes limits the buffers of all workers together, however many workers are asked for.
	bufferBytes = 32 << 20
	// window is how many chunks the workers may run ahead of the oldest unfinished one.
	window = 256
	// alignment is a cache line, and the width of the widest vector.
	alignment = 64
)

// An Extent says how to cut one tensor into chunks.
type Extent struct {
	Len   int64 // elements; 0 leaves the tensor out
	Width int   // bits of an element in the widest form that the work gives it
	Step  int64 // elements in a chunk; if 0, it follows from Width
}

// step is by default a multiple of 64 elements, so that packed chunks start on a byte and fill whole vectors.
func (e Extent) step() int64 {
	if e.Step > 0 {
		return e.Step
	}
	return int64(ChunkBytes*8/e.Width) &^ 63
}

// A Chunk is a run of elements of one tensor.
type Chunk struct {
	Tensor int // index of the tensor's Extent
	Start  int64
	Len    int
}

// Scratch is the memory of one worker. It is reused from chunk to chunk.
type Scratch struct {
	buffers [][]byte
	sizes   []int // the most that will be asked of each buffer, where that is known
}

// Buffer returns the worker's i'th buffer, with a length of size and unspecified contents.
// It starts on a multiple of 64 bytes.
func (s *Scratch) Buffer(i, size int) []byte {
	for len(s.buffers) <= i {
		s.buffers = append(s.buffers, nil)
	}
	if len(s.buffers[i]) < size {
		most := ChunkBytes
		if i < len(s.sizes) {
			most = s.sizes[i]
		}
		raw := make([]byte, max(size, most)+alignment)
		s.buffers[i] = raw[-uintptr(unsafe.Pointer(&raw[0]))%alignment:]
	}
	return s.buffers[i][:size:size]
}

// Walk cuts tensors into chunks, calls work on them from several goroutines, and passes the results to merge
// one at a time, in order. It returns the cause of ctx's end, or else the error of the earliest chunk that fails.
//
// Neither the chunks, nor the calls of merge, nor the error depend on the number of workers; 0 means one a core.
// No call of work is still running when Walk returns.
func Walk[R any](ctx context.Context, workers int, extents []Extent,
	work func(Chunk, *Scratch) (R, error), merge func(Chunk, R),
) error {
	return WalkWith(ctx, NewWorkers(workers, ChunkBytes, ChunkBytes), extents, work, merge)
}

// NewWorkers returns the memory of as many workers as are asked for and can have buffers of the given sizes.
func NewWorkers(workers int, sizes ...int) []Scratch {
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	total := 0
	for _, size := range sizes {
		total += size
	}
	return slices.Repeat([]Scratch{{sizes: sizes}}, min(workers, max(bufferBytes/total, 1)))
}

// WalkWith is Walk with workers that may serve again.
func WalkWith[R any](ctx context.Context, workers []Scratch, extents []Extent,
	work func(Chunk, *Scratch) (R, error), merge func(Chunk, R),
) error {
	p := &pool[R]{extents: extents, work: work, merge: merge}
	p.room.L = &p.mu
	var group sync.WaitGroup
	for i := range workers {
		group.Go(func() { p.serve(ctx, &workers[i]) })
	}
	group.Wait()
	return cmp.Or(context.Cause(ctx), p.err)
}

// A pool has no goroutine that deals or collects chunks: the workers do both under one lock,
// which keeps a file of tiny tensors from spending its time in the scheduler.
type pool[R any] struct {
	extents []Extent
	work    func(Chunk, *Scratch) (R, error)
	merge   func(Chunk, R)

	mu            sync.Mutex
	room          sync.Cond // signalled when the window moves or a chunk fails
	tensor        int       // where the next chunk starts
	start         int64
	taken, merged int64 // counts of chunks
	outcomes      [window]outcome[R]
	failed        bool  // some chunk has failed, though an earlier one still may
	err           error // of the earliest chunk that failed
}

type outcome[R any] struct {
	chunk  Chunk
	result R
	err    error
	ready  bool
}

func (p *pool[R]) serve(ctx context.Context, scratch *Scratch) {
	for ctx.Err() == nil {
		chunk, number, ok := p.take()
		if !ok {
			return
		}
		result, err := p.try(chunk, scratch)
		p.finish(number, outcome[R]{chunk, result, err, true})
	}
}

// take returns the next chunk and its number, or false when no more should be started.
func (p *pool[R]) take() (chunk Chunk, number int64, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.taken-p.merged == window && !p.failed {
		p.room.Wait()
	}
	for p.tensor < len(p.extents) && p.start == p.extents[p.tensor].Len {
		p.tensor, p.start = p.tensor+1, 0
	}
	if p.failed || p.tensor == len(p.extents) {
		return Chunk{}, 0, false
	}
	extent := p.extents[p.tensor]
	chunk = Chunk{Tensor: p.tensor, Start: p.start, Len: int(min(extent.step(), extent.Len-p.start))}
	p.start += int64(chunk.Len)
	p.taken++
	return chunk, p.taken - 1, true
}

// try turns a panic into an error, because a panic in a worker would end the program with its output half written.
func (p *pool[R]) try(chunk Chunk, scratch *Scratch) (result R, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	return p.work(chunk, scratch)
}

// finish records an outcome and merges all those that no longer wait for an earlier one.
func (p *pool[R]) finish(number int64, done outcome[R]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outcomes[number%window] = done
	p.failed = p.failed || done.err != nil
	for p.err == nil && p.outcomes[p.merged%window].ready {
		oldest := &p.outcomes[p.merged%window]
		if p.err = oldest.err; p.err == nil {
			p.merge(oldest.chunk, oldest.result)
		}
		*oldest = outcome[R]{}
		p.merged++
	}
	p.room.Broadcast()
}
