// Package checkpoint streams the tensors of a file or a model directory through a pool of workers, in fixed memory.
//
// [Convert] plans a [Step] for each tensor from the headers alone. It then makes up to three passes over the data: one
// to measure, one to find the largest magnitudes that scales depend on, and one to write. A directory is written shard
// by shard into a staging folder, which several runs may share. GGUF and ONNX choose their own tensors; see host.
//
// Every pass stands on [Walk], which merges the chunks' results in order, so that nothing a user sees depends on
// the number of workers.
package checkpoint

import (
	"fmt"
	"io"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/tensorfile"
)

// An Input is an open tensor file, with the path by which messages name it.
type Input struct {
	*tensorfile.File
	Path string
}

// Progress is told how far a pass over the data has come, in bytes of input. Its calls never overlap.
type Progress interface {
	Start(activity string, total int64)
	Advance(bytes int64)
	Finish()
}

// Runner says how a pass over the data runs. The zero value uses every core and shows nothing.
type Runner struct {
	Workers  int
	Progress Progress
}

type silent struct{}

func (silent) Start(string, int64) {}
func (silent) Advance(int64)       {}
func (silent) Finish()             {}

// Begin announces a pass over so many bytes, and returns where to report its progress.
func (r Runner) Begin(activity string, total int64) Progress {
	if r.Progress == nil {
		return silent{}
	}
	r.Progress.Start(activity, total)
	return r.Progress
}

// IsFloat reports whether a tensor's elements are floating-point numbers.
func IsFloat(t tensorfile.Tensor) bool { return t.Format != narrow.Format{} }

// A source reads the chunks of one tensor. The elements of a tensor that is not floating-point are its bytes.
type source struct {
	tensorfile.Tensor
	path string
	data io.ReaderAt
}

func (s source) extent() Extent {
	if !IsFloat(s.Tensor) {
		return Extent{Len: s.Size(), Width: 8}
	}
	return Extent{Len: s.Len(), Width: s.Format.StorageWidth()}
}

// bytes returns the size of n elements.
func (s source) bytes(n int64) int64 {
	if !IsFloat(s.Tensor) {
		return n
	}
	return s.Format.Size(n)
}

// read returns the bytes of a chunk, in the worker's first buffer.
func (s source) read(c Chunk, scratch *Scratch) ([]byte, error) {
	buffer := scratch.Buffer(0, int(s.bytes(int64(c.Len))))
	if n, err := s.data.ReadAt(buffer, s.bytes(c.Start)); n < len(buffer) {
		return nil, fmt.Errorf("%w (reading tensor %q)", err, s.Name)
	}
	return buffer, nil
}
