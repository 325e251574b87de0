package score

import (
	"fmt"
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow/internal/infer/forward"
)

// memoryLimit returns that of the container or the machine, or GOMEMLIMIT if that is less.
func memoryLimit() int64 {
	limit := min(debug.SetMemoryLimit(-1), math.MaxInt) // a 32-bit program can use no more
	if most, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)(); err == nil && most < uint64(limit) {
		return int64(most)
	}
	return limit
}

// fitMemory refuses a job that would not fit. If a text is to be written, it gives that as much of the rest as is of use.
func fitMemory(n *forward.Network, threads int, text forward.Text, writing *forward.Writing, limit int64) error {
	const perPosition = 64
	tokens, length, forWriting := len(text.IDs), text.Length, int64(0)
	if writing != nil {
		tokens, length, forWriting = writing.Sequences*writing.Length, writing.Length, n.PastBytes(writing.Length)
	}
	needed := n.EngineBytes(threads, tokens, length) + max(2*n.StreamBytes(tokens), forWriting) + perPosition*int64(tokens)
	if needed > limit {
		return fmt.Errorf("%s: scoring %s tokens takes about %s of memory, but there is only %s; fewer --tokens or --jobs take less",
			n.Model.Path, humanize.Comma(int64(tokens)), humanize.IBytes(uint64(needed)), humanize.IBytes(uint64(limit)))
	}
	if writing != nil {
		const enough = 64 // sequences, for reading the weights to take little of the time
		spare := (limit - needed) / 3
		writing.Together = int(min(max(spare/forWriting, 1), enough, int64(writing.Sequences)))
		writing.KeepsWeights = n.WeightBytes()+int64(writing.Together)*forWriting <= spare
		if n.IsRemote && !writing.KeepsWeights {
			return fmt.Errorf("%s: its weights are too large to keep in memory, so writing a text would fetch them for every token; "+
				"give --text, or `hf download` the model first", n.Model.Path)
		}
	}
	return nil
}
