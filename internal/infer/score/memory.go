package score

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow/internal/infer/forward"
)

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
	if writing == nil {
		return nil
	}
	_, err := FitWriting(n, writing, (limit-needed)/3)
	return err
}

// FitWriting makes a writing as quick as so much memory allows, and returns how much it then takes.
func FitWriting(n *forward.Network, w *forward.Writing, room int64) (used int64, err error) {
	// With enough sequences, reading the weights takes little of the time. With a few, keeping them is the better use of room.
	const few, enough = 16, 64
	each, wanted := n.PastBytes(w.Length), int64(min(enough, w.Sequences))
	if w.KeepsWeights = n.WeightBytes()+min(few, wanted)*each <= room; w.KeepsWeights {
		used = n.WeightBytes()
	} else if n.IsRemote {
		return 0, fmt.Errorf("%s: its weights are too large to keep in memory, so writing a text would fetch them for every token; "+
			"give --text, or `hf download` the model first", n.Model.Path)
	}
	rounds := (int64(w.Sequences)-1)/min(max((room-used)/each, 1), wanted) + 1
	w.Together = int((int64(w.Sequences)-1)/rounds + 1)
	return used + int64(w.Together)*each, nil
}
