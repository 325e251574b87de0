// Package checkpoint streams the tensors of a file or a model directory through a pool of workers, in fixed memory.
//
// [Convert] plans a [Step] for each tensor from the headers alone. It then makes up to three passes over the data: one
// to measure, one to find the largest magnitudes that scales depend on, and one to write. A directory is written shard
// by shard into a staging folder, which several runs may share. GGUF and ONNX choose their own tensors; see host.
//
// Every pass stands on package parallel.
package checkpoint

import (
	"fmt"
	"io"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/tensorfile"
)

// An Input is an open tensor file, with the path by which messages name it.
type Input struct {
	*tensorfile.File
	Path string
}

// A source reads the chunks of one tensor. The elements of a tensor that is not floating-point are its bytes.
type source struct {
	tensorfile.Tensor
	path string
	data io.ReaderAt
}

func (s source) extent() parallel.Extent {
	if !s.IsFloat() {
		return parallel.Extent{Len: s.Size(), Width: 8}
	}
	return parallel.Extent{Len: s.Len(), Width: s.Format.StorageWidth()}
}

// bytes returns the size of n elements.
func (s source) bytes(n int64) int64 {
	if !s.IsFloat() {
		return n
	}
	return s.Format.Size(n)
}

// read returns the bytes of a chunk, in the worker's first buffer.
func (s source) read(c parallel.Chunk, scratch *parallel.Scratch) ([]byte, error) {
	buffer := scratch.Buffer(0, int(s.bytes(int64(c.Len))))
	if n, err := s.data.ReadAt(buffer, s.bytes(c.Start)); n < len(buffer) {
		return nil, fmt.Errorf("%w (reading tensor %q)", err, s.Name)
	}
	return buffer, nil
}
