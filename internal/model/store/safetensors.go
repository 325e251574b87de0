package store

import (
	"io"

	"github.com/narrowfloat/narrow/internal/container/safetensors"
	"github.com/narrowfloat/narrow/internal/model"
)

func openSafetensors(file *io.SectionReader, _ OpenOptions) (*contents, error) {
	h, err := safetensors.ReadHeader(file, file.Size())
	if err != nil {
		return nil, err
	}
	tensors := make([]model.Header, len(h.Tensors))
	for i, t := range h.Tensors {
		d, ok := findDType(func(d dtype) bool { return d.safetensors == t.DType })
		if tensors[i] = d.tensor(t.Name, t.Shape); !ok {
			return nil, tensorError(tensors[i].Name, "dtype %s is not supported", t.DType)
		}
	}
	start := func(i int) int64 { return h.Start + h.Tensors[i].Begin }
	return &contents{tensors: tensors, metadata: h.Metadata, file: file, start: start}, nil
}

func planSafetensors(tensors []model.Header, metadata map[string]string) (*plan, error) {
	h := safetensors.Header{Tensors: make([]safetensors.Tensor, len(tensors)), Metadata: metadata}
	var size int64
	for i, t := range tensors {
		d, _ := dtypeOf(t)
		if d.safetensors == "" {
			return nil, tensorError(t.Name, "safetensors has no dtype for %s", typeName(t))
		}
		h.Tensors[i] = safetensors.Tensor{Name: t.Name, DType: d.safetensors, Shape: t.Shape}
		size += t.Size()
	}
	header, err := h.Encode()
	if err != nil {
		return nil, err
	}
	data := func(file io.WriterAt, i int) io.WriterAt {
		return io.NewOffsetWriter(file, h.Start+h.Tensors[i].Begin)
	}
	return &plan{header: header, size: h.Start + size, data: data}, nil
}
