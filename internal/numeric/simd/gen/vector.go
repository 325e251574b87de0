package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// isa hides what AVX2 and AVX-512 spell differently. The AVX-512 kernels keep
// to F, BW, DQ and VL, which every server since Skylake has.
type isa struct {
	name  string
	bytes int // in a vector
}

var (
	avx2   = isa{"AVX2", 32}
	avx512 = isa{"AVX512", 64}
)

type vec = reg.VecVirtual

func (v isa) hasMasks() bool { return v == avx512 }

// lanes is the number of 128-bit lanes, within which packs and shuffles work.
func (v isa) lanes() int { return v.bytes / 16 }

func (v isa) vec() vec {
	if v == avx512 {
		return ZMM()
	}
	return YMM()
}

func (v isa) half() vec {
	if v == avx512 {
		return YMM()
	}
	return XMM()
}

func (v isa) lowHalf(x vec) Op {
	if v == avx512 {
		return x.AsY()
	}
	return x.AsX()
}

func (v isa) halves(x vec) (low, high Op) {
	high = v.half()
	if v == avx512 {
		VEXTRACTF64X4(U8(1), x, high)
	} else {
		VEXTRACTF128(U8(1), x, high)
	}
	return v.lowHalf(x), high
}

// do emits an instruction whose destination is a new vector.
func (v isa) do(instruction func(...Op), sources ...Op) vec {
	result := v.vec()
	instruction(append(sources, result)...)
	return result
}

// two adapts an instruction that has no masked form, and so a fixed signature.
func two(instruction func(a, b, dst Op)) func(...Op) {
	return func(ops ...Op) { instruction(ops[0], ops[1], ops[2]) }
}

func (v isa) either(forAVX2 func(a, b, dst Op), forAVX512 func(...Op), a, b Op) vec {
	if v == avx512 {
		return v.do(forAVX512, a, b)
	}
	return v.do(two(forAVX2), a, b)
}

func (v isa) and(a, b Op) vec { return v.either(VPAND, VPANDD, a, b) }
func (v isa) or(a, b Op) vec  { return v.either(VPOR, VPORD, a, b) }
func (v isa) xor(a, b Op) vec { return v.either(VPXOR, VPXORD, a, b) }

// andNot returns a &^ b.
func (v isa) andNot(a, b Op) vec { return v.either(VPANDN, VPANDND, a, b) }

// xor3 returns a ^ b ^ c, and may overwrite c.
func (v isa) xor3(a, b Op, c vec) vec {
	if v == avx2 {
		return v.xor(a, v.xor(b, c))
	}
	VPTERNLOGD(U8(0x96), a, b, c)
	return c
}

func (v isa) zero() vec {
	x := v.vec()
	VXORPS(x, x, x)
	return x
}

func (v isa) load(from Op) vec { return v.do(VMOVUPS, from) }

// register returns a constant in a register, for the operands that cannot be memory.
func (v isa) register(constant Op) Op {
	if IsMem(constant) {
		return v.load(constant)
	}
	return constant
}

// hold keeps a vector for a whole loop. AVX2 has too few registers, so it uses the stack.
func (v isa) hold(x vec) Op {
	if v == avx512 {
		return x
	}
	slot := v.slot()
	VMOVUPS(x, slot)
	return slot
}

// aligned is what is left of the room that alignSlots made in the kernel being emitted.
var aligned struct {
	next  Mem
	slots int
}

// alignSlots makes room for vectors that do not straddle cache lines. Go aligns a frame to 8 bytes only.
func (v isa) alignSlots(slots int) {
	if v == avx512 {
		return // its constants are in registers
	}
	aligned.next, aligned.slots = v.alignedRoom(slots), slots
}

func (v isa) alignedRoom(vectors int) Mem {
	room := Mem{Base: GP64()}
	LEAQ(AllocLocal((vectors+1)*v.bytes).Offset(v.bytes), room.Base)
	ANDQ(I8(-v.bytes), room.Base)
	return room
}

// slot returns room for a vector on the stack.
func (v isa) slot() Mem {
	if aligned.slots == 0 {
		return AllocLocal(v.bytes)
	}
	slot := aligned.next
	aligned.next, aligned.slots = slot.Offset(v.bytes), aligned.slots-1
	return slot
}

// dwords returns a constant with x in every 32 bits; words and octets do the same for 16 and 8.
func (v isa) dwords(x uint32) Op {
	scalar, low := GP32(), XMM()
	MOVL(U32(x), scalar)
	VMOVD(scalar, low)
	return v.hold(v.do(VPBROADCASTD, low))
}

func (v isa) words(x uint16) Op { return v.dwords(uint32(x) * 0x00010001) }
func (v isa) octets(x uint8) Op { return v.dwords(uint32(x) * 0x01010101) }

// broadcast returns a constant filled from memory by the given instruction.
func (v isa) broadcast(instruction func(...Op), from Op) Op { return v.hold(v.do(instruction, from)) }

// table returns a constant with the same 16 bytes in each lane.
func (v isa) table(from Op) Op { return v.hold(v.inEachLane(from)) }

func (v isa) inEachLane(from Op) vec {
	if v == avx512 {
		return v.do(VBROADCASTI32X4, from)
	}
	x := v.vec()
	VBROADCASTI128(from, x)
	return x
}

// lookup returns table[index] for each byte, or zero where the index has its top bit set.
func (v isa) lookup(table, index Op) vec { return v.do(VPSHUFB, index, v.register(table)) }

var literals = map[string]Mem{}

// literal returns a constant whose element i, of the given size in bytes, is element(i).
func (v isa) literal(name string, size int, element func(i int) int) Op {
	name += v.name
	if _, known := literals[name]; !known {
		literals[name] = GLOBL(name, RODATA|NOPTR)
		for offset := 0; offset < v.bytes; offset += 8 {
			var packed uint64
			for i := range 8 / size {
				packed |= uint64(element(offset/size+i)) << (8 * size * i)
			}
			DATA(offset, U64(packed))
		}
	}
	return v.hold(v.load(literals[name]))
}

// transposition returns the VPERMD indices that read a vector as a matrix of
// the given rows, with elements of the given number of dwords, column by column.
func (v isa) transposition(rows, dwords int) Op {
	columns := v.bytes / 4 / dwords / rows
	return v.literal(fmt.Sprintf("transpose%dx%d", rows, columns), 4, func(i int) int {
		element := i / dwords
		return (element%rows*columns+element/rows)*dwords + i%dwords
	})
}

func (v isa) permute(x, indices Op) vec { return v.do(VPERMD, x, v.register(indices)) }
