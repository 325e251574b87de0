package main

import "fmt"

// turn is the number of elements that most loops do at a time.
const turn = 32

// read loads the next vectors at p, one or an even number, and moves p past them.
func read(p scalar, count int) []vec {
	x := make([]vec, count)
	for i := range x {
		x[i] = newVec()
	}
	if count == 1 {
		emit("FMOVQ.P 16(%v), F%v", p, x[0])
	}
	for i := 1; i < count; i += 2 {
		emit("FLDPQ.P 32(%v), (F%v, F%v)", p, x[i-1], x[i])
	}
	return x
}

// write stores one vector or an even number at p, and moves p past them.
func write(p scalar, x ...vec) {
	if len(x) == 1 {
		emit("FMOVQ.P F%v, 16(%v)", x[0], p)
	}
	for i := 1; i < len(x); i += 2 {
		emit("FSTPQ.P (F%v, F%v), 32(%v)", x[i-1], x[i], p)
	}
}

func loadInto(x vec, a address) vec {
	emit("FMOVQ %v, F%v", a, x)
	return x
}

func load(a address) vec { return loadInto(newVec(), a) }

func store(a address, x vec) { emit("FMOVQ F%v, %v", x, a) }

// advance moves p on by some bytes.
func advance(p scalar, bytes int) { emit("ADD $%d, %v", bytes, p) }

// table returns the 16 bytes of a field.
func table(a address) vec { return invariant(a.String(), func() vec { return loadInto(newVec(), a) }) }

// tablePair returns two such fields as one table.
func tablePair(first, second address) [2]vec {
	pair := newPair()
	return [2]vec{
		invariant(first.String(), func() vec { return loadInto(pair[0], first) }),
		invariant(second.String(), func() vec { return loadInto(pair[1], second) }),
	}
}

// goArrangement is how Go's assembler spells the arrangement of a whole vector.
func (l lanes) goArrangement() string { return [...]string{"B16", "H8", "S4"}[l] }

// replicate returns a vector with the element at p in every lane.
func replicate(l lanes, p scalar) vec {
	x := newVec()
	emit("VLD1R (%v), [V%v.%s]", p, x, l.goArrangement())
	return x
}

// replicateNext is replicate for a single word, and moves p past it.
func replicateNext(p scalar) vec {
	x := newVec()
	emit("VLD1R.P 4(%v), [V%v.S4]", p, x)
	return x
}

// duplicate returns a vector with the low bits of r in every lane.
func duplicate(l lanes, r scalar) vec {
	x := newVec()
	emit("VDUP %v, V%v.%s", r, x, l.goArrangement())
	return x
}

// each returns a vector with a field in every lane.
func each(l lanes, a address) vec {
	return invariant(a.String(), func() vec {
		emit("MOVD $%v, %v", a, scratch)
		return replicate(l, scratch)
	})
}

// all returns a vector with a number in every lane.
func all(l lanes, number uint32) vec {
	return invariant(fmt.Sprint(l, number), func() vec {
		emit("MOVD $%#x, %v", number, scratch)
		return duplicate(l, scratch)
	})
}

// cleared returns a vector of zeros that may be overwritten.
func cleared() vec {
	x := newVec()
	emit("VMOVI $0, V%v.B16", x)
	return x
}

func zero() vec { return invariant("zero", cleared) }

// literal returns a vector whose lane i is element(i).
func literal(l lanes, element func(i int) int) vec {
	var halves [2]uint64
	for at := 0; at < 128; at += l.bits() {
		halves[at/64] |= uint64(element(at/l.bits())) & (1<<l.bits() - 1) << (at % 64)
	}
	return invariant(fmt.Sprint(halves), func() vec {
		x := newVec()
		emit("VMOVQ $0x%016x, $0x%016x, V%v", halves[0], halves[1], x)
		return x
	})
}

// literalPair returns a table for TBL2 whose byte i is element(i).
func literalPair(element func(i int) int) [2]vec {
	pair := newPair()
	pair[0].set(literal(B, element))
	pair[1].set(literal(B, func(i int) int { return element(16 + i) }))
	return pair
}
