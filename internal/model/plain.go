package model

import "github.com/narrowfloat/narrow"

// NewPlain returns the tensor whose values are those that are stored.
func NewPlain(s *Stored) *Tensor {
	return &Tensor{Name: s.Name, Shape: s.Shape, Stored: s, Decoder: plainDecoder{s}}
}

// NewRefused returns a part of a quantized tensor that cannot be decoded.
func NewRefused(s *Stored, why *Fault) *Tensor {
	s.Role = Undecodable
	t := NewPlain(s)
	t.Refusal = why
	return t
}

type plainDecoder struct{ stored *Stored }

func (d plainDecoder) DType() string         { return d.stored.DType }
func (d plainDecoder) Format() narrow.Format { return d.stored.Format }
func (d plainDecoder) Parts() []*Stored      { return []*Stored{d.stored} }

func (d plainDecoder) Decode(dst narrow.Array, start int64) error {
	s := d.stored
	if dst.Format() == s.Format {
		return s.Fill(dst.Bytes(), s.Format.Size(start))
	}
	return inSteps(dst, start, s.Len(), s.Format, func(dst narrow.Array, start int64, buffers *scratch) error {
		elements, err := s.array(&buffers.elements, s.Format, start, dst.Len())
		if err == nil {
			narrow.Transcode(dst, elements, narrow.Mode{})
		}
		return err
	})
}
