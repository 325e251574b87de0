// Package pytorch reads the files that torch.save writes: the zip archive of torch 1.6 and later, and the older format.
//
// Both hold a pickle, which describes each tensor as a view of a storage, and the bytes of the storages.
// Package pickle reads it as plain data, so nothing in a file is ever run.
package pytorch

import (
	"errors"
	"fmt"
	"io"

	"github.com/narrowfloat/narrow/internal/container"
)

// Views can repeat the bytes of a file without end, so its tensors may be only so much larger than it is.
const (
	maxGrowth = 64
	freeBytes = 64 << 20
)

// A Checkpoint is the tensors of a file.
type Checkpoint struct {
	Tensors []Tensor
	// Others names the outermost entries that hold no tensor, such as "epoch", and the NumPy arrays in the rest.
	Others []string
	// Training names the entries that were passed over as the state of a training run, such as "optimizer".
	Training []string
}

// A Tensor is an array in a checkpoint.
type Tensor struct {
	Name     string // the keys that lead to it, joined by dots; "" if the file is this tensor alone
	DType    string // torch's name, such as "bfloat16"
	ItemSize int64
	Shape    []int64
	Data     io.ReaderAt // little-endian, in C order
}

// Options say how to read.
type Options struct {
	// Scratch is for the storages and tensors that cannot be read in place.
	Scratch *container.Scratch
	// WithTraining lists the state of a training run too.
	WithTraining bool
}

// Read lists the tensors of a file. It reads none of their data.
func Read(file io.ReaderAt, size int64, o Options) (*Checkpoint, error) {
	var head [512]byte
	n, err := file.ReadAt(head[:min(size, int64(len(head)))], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var saved *saved
	switch {
	case n >= 2 && string(head[:2]) == "PK":
		saved, err = readArchive(file, size, o.Scratch)
	case string(head[257:262]) == "ustar":
		err = errors.New("this is a tar archive, as torch wrote before 0.2; load it in torch and save it again")
	default:
		saved, err = readLegacy(file, size)
	}
	if err != nil {
		return nil, err
	}
	c, err := list(saved, o)
	if err != nil {
		return nil, err
	}
	left := maxGrowth*size + freeBytes
	for _, t := range c.Tensors {
		if left -= container.Product(t.Shape) * t.ItemSize; left < 0 {
			return nil, tensorError(t.Name, fmt.Errorf("with it, the tensors are over the limit of %d times the size of the file", maxGrowth))
		}
	}
	return c, nil
}

// saved is what was given to torch.save.
type saved struct {
	root       any
	pickleSize int64
	bigEndian  bool
}

func tensorError(name string, err error) error {
	if name == "" {
		return err
	}
	return fmt.Errorf("tensor %s: %w", container.Quote(name), err)
}
