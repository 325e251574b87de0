package main

import (
	"fmt"
	"log"
	"slices"
)

// A vec is a value in a vector register, which is chosen when the kernel is complete. It prints as a number.
type vec = *value

type value struct {
	home   vec // if not nil, the value lies some registers on from this one
	offset int

	width, number int // of registers in a row, and of the first
	first, last   int // the lines between which it is needed
}

func newVec() vec { return &value{width: 1} }

// newPair returns two vectors in neighbouring registers, as a table of 32 bytes needs.
func newPair() [2]vec {
	first := &value{width: 2}
	return [2]vec{first, {home: first, offset: 1}}
}

// set makes the instruction that has just computed x put it in v.
func (v *value) set(x vec) { x.home = v }

func (v *value) register() int {
	if v.home != nil {
		return v.home.register() + v.offset
	}
	return v.number
}

func (v *value) String() string { return fmt.Sprint(v.register()) }

// allocate gives each vector the lowest register that is free. A result may take that of its own operand.
func (f *function) allocate() {
	var busyUntil [32]int
	for _, v := range f.lifetimes() {
		for slices.Max(busyUntil[v.number:v.number+v.width]) > v.first {
			if v.number++; v.number+v.width > len(busyUntil) {
				log.Fatalf("%s needs too many vector registers", f.name)
			}
		}
		for i := range v.width {
			busyUntil[v.number+i] = v.last
		}
	}
}

// lifetimes finds the lines between which each vector is needed, and returns the vectors by their first.
func (f *function) lifetimes() (vectors []vec) {
	for i, l := range f.lines {
		for _, operand := range l.operands {
			v, isVector := operand.(vec)
			if !isVector {
				continue
			}
			for v.home != nil {
				v = v.home
			}
			if !slices.Contains(vectors, v) {
				vectors, v.first = append(vectors, v), i
			}
			v.last = i
		}
	}
	// What enters a loop must outlast every turn.
	for _, l := range f.loops {
		start, end := slices.Index(f.lines, l.first), slices.Index(f.lines, l.last)
		for _, v := range vectors {
			if v.first < start && v.last > start {
				v.last = max(v.last, end)
			}
		}
	}
	return vectors
}
