package model

import (
	"fmt"
	"io"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
)

// A Header is the name, type and shape of a tensor, as a file lists them.
type Header struct {
	Name   string
	Format narrow.Format // the zero Format unless it is floating-point
	DType  string        // the format's name, or one such as "u8"
	Shape  []int64
}

// FloatHeader returns the header of a floating-point tensor.
func FloatHeader(name string, f narrow.Format, shape []int64) Header {
	return Header{name, f, f.String(), shape}
}

// ByteHeader returns the header of a tensor of bytes.
func ByteHeader(name string, shape []int64) Header {
	return Header{Name: name, DType: "u8", Shape: shape}
}

// Len returns the number of elements.
func (h Header) Len() int64 { return container.Product(h.Shape) }

// IsFloat reports whether the type is a floating-point format.
func (h Header) IsFloat() bool { return h.Format != narrow.Format{} }

// Size returns the number of bytes, which is 0 for a type of GGUF that cannot be decoded.
func (h Header) Size() int64 {
	if h.IsFloat() {
		return h.Format.Size(h.Len())
	}
	switch h.DType {
	case "bool", "i8", "u8":
		return h.Len()
	case "i16", "u16":
		return 2 * h.Len()
	case "i32", "u32":
		return 4 * h.Len()
	case "i64", "u64", "c64":
		return 8 * h.Len()
	case "c128":
		return 16 * h.Len()
	}
	return 0
}

// A Stored is one entry of a file's header, with its data.
type Stored struct {
	Header
	Bytes int64       // in the file, even for a type that Size does not know
	Data  io.ReaderAt // its canonical bytes, never decoded or refused; errors name the file

	// Opaque, unless it is "", says why the tensor is listed as bytes though it may hold numbers, as a pickle in an npz does.
	Opaque string
	// InBlocks is set for a quantized type of GGUF, whose bytes are no array of elements.
	InBlocks bool

	Role  Role
	Shard *Shard
}

// A Role is what a stored tensor is for.
type Role uint8

// A checkpoint that is decoded drops its ActivationScales and Markers.
const (
	Plain           Role = iota // holds its own values
	Elements                    // the codes of a quantized tensor
	Scale                       // its scales, or its global scale
	ActivationScale             // scales a layer's input, output or KV cache, and no weight
	Marker                      // only tells a loader of the layout; it is no Tensor
	Undecodable                 // part of a quantized tensor that has a Refusal
)

// AsCopied returns the header under which any container can hold the bytes of s. That of a tensor in blocks has
// its own shape but for the length of the rows, or one dimension if its type is unknown and the rows come out uneven.
func (s *Stored) AsCopied() Header {
	if !s.InBlocks {
		return s.Header
	}
	outer := s.Shape[:max(len(s.Shape)-1, 0)]
	if rows := container.Product(outer); rows > 0 && s.Bytes%rows == 0 {
		return ByteHeader(s.Name, append(slices.Clone(outer), s.Bytes/rows))
	}
	return ByteHeader(s.Name, []int64{s.Bytes})
}

// Fill reads the bytes of s from an offset on.
func (s *Stored) Fill(data []byte, offset int64) error {
	if n, err := s.Data.ReadAt(data, offset); n < len(data) {
		return fmt.Errorf("%w (reading tensor %s)", err, quote(s.Name))
	}
	return nil
}

// array reads n elements of the given format into a buffer, which it grows if need be.
func (s *Stored) array(buffer *[]byte, f narrow.Format, start int64, n int) (narrow.Array, error) {
	data := resize(buffer, int(f.Size(int64(n))))
	if err := s.Fill(data, f.Size(start)); err != nil {
		return narrow.Array{}, err
	}
	return narrow.ArrayOf(f, data, n), nil
}

func resize(buffer *[]byte, size int) []byte { return resized(buffer, int64(size)) }
