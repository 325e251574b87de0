package kerneltest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// poisonBits flips the sign and the top of the exponent, and some bits of any packed element.
const poisonBits = 0xd5

// poison fills the output with values that are each far from the right one, so that an element that
// is never written cannot pass by luck.
func (c *checker) poison() {
	out := c.live[0]
	for row := range out.Rows() {
		data, want := out.row(row), c.want.row(row)
		i := 0
		for ; i+8 <= len(data); i += 8 {
			binary.LittleEndian.PutUint64(data[i:], binary.LittleEndian.Uint64(want[i:])^poisonBits*0x0101010101010101)
		}
		for ; i < len(data); i++ {
			data[i] = want[i] ^ poisonBits
		}
		if spare := out.spareBits(); spare != 0 {
			last := len(data) - 1
			data[last] = data[last]&^spare | c.original[0].row(row)[last]&spare
		}
	}
}

func sameBytes(a, b *Array) bool {
	for row := range a.Rows() {
		if !bytes.Equal(a.row(row), b.row(row)) {
			return false
		}
	}
	return true
}

func (c *checker) checkInputs() error {
	var errs []error
	for i, a := range c.live[1:] {
		before := c.original[1+i]
		if sameBytes(a, before) {
			continue
		}
		r := Compare(a, before, Tolerance{NaNBits: true})
		if r.Mismatches == 0 {
			errs = append(errs, fmt.Errorf("changed bits of the input %s that belong to no element", a.name()))
			continue
		}
		d, t := r.First[0], a.typ.elem
		errs = append(errs, fmt.Errorf("changed %s of the input %s, first %s from %s to %s",
			plural(r.Mismatches, "element"), a.name(), a.locate(d.Row, d.Col), t.Describe(d.Want), t.Describe(d.Got)))
	}
	return errors.Join(errs...)
}

func (c *checker) checkOutput(poisoned bool) error {
	out := c.live[0]
	if sameBytes(out, c.want) {
		return nil
	}
	var inputs []*Array
	for _, in := range c.original[1:] {
		if sameShape(in, out) {
			inputs = append(inputs, in)
		}
	}
	r := Compare(out, c.want, c.Tolerance, inputs...)
	c.allowed.SignedZeros += int64(r.SignedZeros)
	c.allowed.Flushed += int64(r.Flushed)
	c.allowed.NaNs += int64(r.NaNs)
	if poisoned && r.Mismatches > 0 {
		if err := c.checkWritten(r.Mismatches); err != nil {
			return err
		}
	}
	if r.Mismatches > 0 {
		return r.Err()
	}
	return c.checkUnusedBits()
}

// checkWritten reports elements that still hold the poison, if that explains all the mismatches.
func (c *checker) checkWritten(mismatches int) error {
	out, t := c.live[0], c.Out.Type.elem
	mask := bytes.Repeat([]byte{poisonBits}, out.rowSize)
	var first, last string
	count := 0
	for row := range out.Rows() {
		for col := range out.Cols() {
			if out.Bits(row, col)^c.want.Bits(row, col) != t.Load(mask, col) {
				continue
			}
			if last = out.locate(row, col); count == 0 {
				first = last
			}
			count++
		}
	}
	switch {
	case count < mismatches:
		return nil
	case count == 1:
		return fmt.Errorf("never wrote out%s", first)
	}
	return fmt.Errorf("never wrote %d elements, from out%s to out%s", count, first, last)
}

// checkUnusedBits holds the bits that belong to no code, such as the upper half of the last byte of
// an odd row of FP4, to what the reference left in them.
func (c *checker) checkUnusedBits() error {
	out, t := c.live[0], c.Out.Type.elem
	if t.Width() == t.StorageWidth() && out.spareBits() == 0 {
		return nil
	}
	used := make([]byte, out.rowSize)
	for col := range out.Cols() {
		t.Store(used, col, ^uint64(0))
	}
	for row := range out.Rows() {
		got, want := out.row(row), c.want.row(row)
		for i := range got {
			if stray := (got[i] ^ want[i]) &^ used[i]; stray != 0 {
				return fmt.Errorf("byte %d of row %d of out is %#02x, want %#02x: the bits %#02x belong to no element",
					i, row, got[i], want[i], stray)
			}
		}
	}
	return nil
}
