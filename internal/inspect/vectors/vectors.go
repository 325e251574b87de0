// Package vectors writes inputs and their expected results, for testing kernels outside Go.
package vectors

import (
	"context"

	"github.com/narrowfloat/narrow/tensorfile"
)

const (
	// MaxCount is the most seeded cases that can be asked for.
	MaxCount = 1 << 28

	maxExhaustive = 16 // the most bits of input whose every combination is written
	chunk         = 1 << 16
)

// A Job is a [Conversion], an [Evaluation], a [Quantization], a [Product] or a [Normalization].
type Job interface {
	// Write writes the vectors to a tensor file, or to a folder of raw files if path has no extension.
	// Unless force is set, it replaces no file.
	Write(ctx context.Context, path string, force bool) (Set, error)
}

// A Set is what was written.
type Set struct {
	Tensors    []tensorfile.Tensor // the inputs first
	Exhaustive bool                // the inputs are every combination of codes, in order
	Folder     bool                // each tensor is a raw file of its name
	Warnings   []string

	// These are for a set whose rows are [HardCases].
	Holds      []string // a few words on each tensor
	RowsOfCase int      // how many rows each turn takes, if that is more than one
}

// wholeBytes rounds a number of cases up until they fill whole bytes in any format.
func wholeBytes(n int) int { return (n + 3) &^ 3 }

// write asks for the cases a chunk at a time and in order, as the bytes of each tensor.
func (s Set) write(ctx context.Context, path string, force bool, metadata map[string]string, cases func(start, count int) [][]byte) (Set, error) {
	s.Folder = isFolder(path)
	if s.Folder {
		if err := refuseLeftovers(path, s); err != nil {
			return Set{}, err
		}
	}
	out := new(output)
	defer out.discard()
	if err := out.create(path, s, metadata, force); err != nil {
		return Set{}, err
	}
	offsets := make([]int64, len(s.Tensors))
	for start, n := 0, int(s.Tensors[0].Len()); start < n; start += chunk {
		if err := context.Cause(ctx); err != nil {
			return Set{}, err
		}
		for i, data := range cases(start, min(chunk, n-start)) {
			if _, err := out.tensors[i].WriteAt(data, offsets[i]); err != nil {
				return Set{}, err
			}
			offsets[i] += int64(len(data))
		}
	}
	s.Warnings = out.warnings()
	return s, out.commit()
}
