package store

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/npy"
	"github.com/narrowfloat/narrow/internal/container/npz"
	"github.com/narrowfloat/narrow/internal/model"
)

func openNPZ(file *io.SectionReader, o OpenOptions) (*contents, error) {
	scratch := &container.Scratch{Memory: container.ScratchMemory}
	members, others, err := npz.Read(file, file.Size(), scratch)
	if err != nil {
		return nil, err
	}
	var data []io.ReaderAt
	c := &contents{closer: scratch, data: func(i int) io.ReaderAt { return data[i] }}
	if len(others) > 0 {
		c.warnings = []string{fmt.Sprintf("files that are not arrays are left out: %d, such as %s", len(others), quote(others[0]))}
	}
	var notNumbers, labels []error
	var guesses []string
	for _, m := range members {
		var array *contents
		h, err := npy.ReadHeader(m.Head, m.Size)
		if err == nil {
			array, err = arrayOf(h, m.Data, memberOptions(h, o))
		}
		if err != nil {
			named := tensorError(m.Name, "%w", err)
			switch refusal, isSound := errors.AsType[npy.TypeError](err); {
			case !isSound:
				return nil, named
			case refusal.MayHoldNumbers:
				c.tensors = append(c.tensors, model.Header{Name: m.Name, DType: "u8", Shape: []int64{m.Size}})
				data = append(data, opaqueData{m.Data, refusal.Error()})
			default:
				labels = append(labels, named)
			}
			notNumbers = append(notNumbers, named)
			continue
		}
		t, values := array.tensors[0], array.data(0)
		if t.Name = m.Name; h.Fortran {
			values = reordered(array, scratch)
		}
		c.tensors, data = append(c.tensors, t), append(data, values)
		for _, warning := range array.warnings {
			guesses = append(guesses, tensorError(t.Name, "%s", warning).Error())
		}
	}
	if len(notNumbers) > 0 && len(notNumbers) == len(members) {
		return nil, notNumbers[0]
	}
	if len(labels) > 0 {
		c.warnings = append(c.warnings, fmt.Sprintf("arrays of strings or times are left out: %d, such as %v", len(labels), labels[0]))
	}
	if len(guesses) > 1 {
		guesses[0] += fmt.Sprintf("; the same goes for %d more", len(guesses)-1)
	}
	c.warnings = append(c.warnings, guesses[:min(len(guesses), 1)]...)
	return c, nil
}

// opaqueData is the whole npy file of a member whose values cannot be read. Such a member is listed as bytes and
// refused, because leaving it out could leave out weights.
type opaqueData struct {
	io.ReaderAt
	why string
}

// memberOptions keeps a format of one byte from the untyped arrays of two, which may lie beside it.
func memberOptions(h *npy.Header, o OpenOptions) OpenOptions {
	if o.hasFormat() && h.Type.Size == 2 && untyped(o.Format).Size != 2 {
		o.Format = narrow.Format{}
	}
	return o
}

// reordered moves an array to the archive's scratch space, so that its own lasts no longer than the first read.
func reordered(array *contents, scratch *container.Scratch) io.ReaderAt {
	return container.Defer(func() (io.ReaderAt, error) {
		size := array.tensors[0].Size()
		held, err := scratch.Hold(io.NewSectionReader(array.data(0), 0, size), size)
		return held, errors.Join(err, array.closer.Close())
	})
}

func appendNew(list, more []string) []string {
	for _, s := range more {
		if !slices.Contains(list, s) {
			list = append(list, s)
		}
	}
	return list
}

func planNPZ(tensors []model.Header, metadata map[string]string) (*plan, error) {
	p := &plan{warnings: noMetadata("npz", metadata)}
	arrays, starts := make([]*plan, len(tensors)), make([]int64, len(tensors))
	for i, t := range tensors {
		if err := npz.CheckName(t.Name); err != nil {
			return nil, tensorError(t.Name, "%w", err)
		}
		array, err := planNPY(tensors[i:i+1], nil)
		if err != nil {
			return nil, err
		}
		arrays[i], starts[i] = array, p.size
		p.size, p.warnings = p.size+array.size, appendNew(p.warnings, array.warnings)
	}
	p.data = func(staged io.WriterAt, i int) io.WriterAt {
		return arrays[i].data(io.NewOffsetWriter(staged, starts[i]), 0)
	}
	p.finish = func(out *bufio.Writer, staged io.ReaderAt, compress bool) error {
		archive := npz.NewWriter(out, compress)
		for i, array := range arrays {
			header := int64(len(array.header))
			data := io.NewSectionReader(staged, starts[i]+header, array.size-header)
			if err := archive.Add(tensors[i].Name, io.MultiReader(bytes.NewReader(array.header), data)); err != nil {
				return err
			}
		}
		return archive.Close()
	}
	return p, nil
}
