package main

import (
	"fmt"
	"strings"
)

// lanes is the size of the elements of a vector, as instructions encode it.
type lanes uint32

// Bytes, halfwords, single words and double words.
const (
	B lanes = iota
	H
	S
	D
)

func (l lanes) bits() int { return 8 << l }

// String is the arrangement of a whole vector.
func (l lanes) String() string { return [...]string{"16b", "8h", "4s", "2d"}[l] }

// half is the arrangement of its lower half.
func (l lanes) half() string { return [...]string{"8b", "4h", "2s"}[l] }

// Instructions that return a new vector.
var (
	ADD      = integer("add", 0x4e208400)
	SUB      = integer("sub", 0x6e208400)
	ADDP     = integer("addp", 0x4e20bc00)
	SHADD    = integer("shadd", 0x4e200400)
	MUL      = integer("mul", 0x4e209c00)
	UQADD    = integer("uqadd", 0x6e200c00)
	UQSUB    = integer("uqsub", 0x6e202c00)
	SQDMULH  = integer("sqdmulh", 0x4e20b400)
	SQRDMULH = integer("sqrdmulh", 0x6e20b400)
	SMAX     = integer("smax", 0x4e206400)
	SMIN     = integer("smin", 0x4e206c00)
	UMAX     = integer("umax", 0x6e206400)
	UMIN     = integer("umin", 0x6e206c00)
	UMAXP    = integer("umaxp", 0x6e20a400)
	CMEQ     = integer("cmeq", 0x6e208c00)
	CMHI     = integer("cmhi", 0x6e203400)
	CMTST    = integer("cmtst", 0x4e208c00)
	UZP1     = integer("uzp1", 0x4e001800)
	UZP2     = integer("uzp2", 0x4e005800)
	ZIP1     = integer("zip1", 0x4e003800)
	ZIP2     = integer("zip2", 0x4e007800)

	// These shift each lane by its own count, and to the right if that is negative.
	SSHL  = integer("sshl", 0x4e204400)
	USHL  = integer("ushl", 0x6e204400)
	UQSHL = integer("uqshl", 0x6e204c00)
	URSHL = integer("urshl", 0x6e205400)

	AND = binary("and", 0x4e201c00, B)
	BIC = binary("bic", 0x4e601c00, B)
	ORR = binary("orr", 0x4ea01c00, B)
	EOR = binary("eor", 0x6e201c00, B)

	FADD  = binary("fadd", 0x4e20d400, S)
	FADDP = binary("faddp", 0x6e20d400, S)
	FSUB  = binary("fsub", 0x4ea0d400, S)
	FMUL  = binary("fmul", 0x6e20dc00, S)
	FDIV  = binary("fdiv", 0x6e20fc00, S)
	FMAX  = binary("fmax", 0x4e20f400, S)
	FMIN  = binary("fmin", 0x4ea0f400, S)
	FMAXP = binary("fmaxp", 0x6e20f400, S)
	FMINP = binary("fminp", 0x6ea0f400, S)
	FCMEQ = binary("fcmeq", 0x4e20e400, S)
	FCMGT = binary("fcmgt", 0x6ea0e400, S)

	FNEG   = unary("fneg v%v.4s, v%v.4s", 0x6ea0f800)
	FSQRT  = unary("fsqrt v%v.4s, v%v.4s", 0x6ea1f800)
	FRINTN = unary("frintn v%v.4s, v%v.4s", 0x4e218800)
	FCVTZS = unary("fcvtzs v%v.4s, v%v.4s", 0x4ea1b800)
	FCVTNS = unary("fcvtns v%v.4s, v%v.4s", 0x4e21a800)
	FCVTAS = unary("fcvtas v%v.4s, v%v.4s", 0x4e21c800)
	SCVTF  = unary("scvtf v%v.4s, v%v.4s", 0x4e21d800)
	FMAXV  = unary("fmaxv s%v, v%v.4s", 0x6e30f800)
	UMAXV  = unary("umaxv s%v, v%v.4s", 0x6eb0a800)

	ABS    = unary("abs v%v.8h, v%v.8h", 0x4e60b800)
	CLZ    = unary("clz v%v.8h, v%v.8h", 0x6e604800)
	SADDLP = unary("saddlp v%v.4s, v%v.8h", 0x4e602800)
)

// An encoding prints as the word of an instruction, whose registers are Rd, Rn and Rm in that order.
type encoding struct {
	opcode    uint32
	registers []vec
}

func (e encoding) String() string {
	for i, v := range e.registers {
		e.opcode |= uint32(v.register()) << [...]int{0, 5, 16}[i]
	}
	return fmt.Sprintf("0x%08x", e.opcode)
}

// word emits an instruction whose syntax has a %v for each register, and returns its destination.
func word(syntax string, opcode uint32, registers ...vec) vec {
	operands := []any{encoding{opcode, registers}}
	for _, v := range registers {
		operands = append(operands, v)
	}
	emit("WORD $%v // "+syntax, operands...)
	return registers[0]
}

// alike is the syntax of an instruction whose vectors have one arrangement.
func alike(name string, l lanes, count int) string {
	return name + strings.TrimSuffix(strings.Repeat(" v%v."+l.String()+",", count), ",")
}

func unary(syntax string, opcode uint32) func(vec) vec {
	return func(x vec) vec { return word(syntax, opcode, newVec(), x) }
}

func binary(name string, opcode uint32, l lanes) func(a, b vec) vec {
	return func(a, b vec) vec { return word(alike(name, l, 3), opcode, newVec(), a, b) }
}

func integer(name string, opcode uint32) func(l lanes, a, b vec) vec {
	return func(l lanes, a, b vec) vec { return binary(name, opcode|uint32(l)<<22, l)(a, b) }
}

// BIT copies into dst the bits of x that are set in mask.
func BIT(dst, x, mask vec) vec { return word(alike("bit", B, 3), 0x6ea01c00, dst, x, mask) }

// BSL replaces the bits of mask: those that are set by a's, and the rest by b's.
func BSL(mask, a, b vec) vec { return word(alike("bsl", B, 3), 0x6e601c00, mask, a, b) }

// DUP returns a vector with one lane of x in all.
func DUP(l lanes, x vec, lane int) vec {
	syntax := fmt.Sprintf("dup v%%v.%v, v%%v.%c[%d]", l, "bhs"[l], lane)
	return word(syntax, 0x4e000400|uint32(2*lane+1)<<l<<16, newVec(), x)
}

// SADALP adds each pair of signed halfwords to a single word of dst.
func SADALP(dst, x vec) vec { return word("sadalp v%v.4s, v%v.8h", 0x4e606800, dst, x) }

// FMLA adds a×b to dst, with one rounding.
func FMLA(dst, a, b vec) vec { return word(alike("fmla", S, 3), 0x4e20cc00, dst, a, b) }

// FMLAD is FMLA for float64.
func FMLAD(dst, a, b vec) vec { return word(alike("fmla", D, 3), 0x4e60cc00, dst, a, b) }

// FMLS subtracts a×b from dst, with one rounding.
func FMLS(dst, a, b vec) vec { return word(alike("fmls", S, 3), 0x4ea0cc00, dst, a, b) }

// SHL shifts to the left.
func SHL(l lanes, x vec, count int) vec {
	return shift("shl", 0x4f005400, l.bits()+count, l, newVec(), x, count)
}

// SQSHL shifts signed integers to the left, and saturates.
func SQSHL(l lanes, x vec, count int) vec {
	return shift("sqshl", 0x4f007400, l.bits()+count, l, newVec(), x, count)
}

// SLI shifts x to the left, into dst, which keeps its lowest bits.
func SLI(l lanes, dst, x vec, count int) vec {
	return shift("sli", 0x6f005400, l.bits()+count, l, dst, x, count)
}

// USHR shifts to the right.
func USHR(l lanes, x vec, count int) vec {
	return shift("ushr", 0x6f000400, 2*l.bits()-count, l, newVec(), x, count)
}

func shift(name string, opcode uint32, immediate int, l lanes, dst, x vec, count int) vec {
	return word(fmt.Sprintf("%s, #%d", alike(name, l, 2), count), opcode|uint32(immediate)<<16, dst, x)
}

// TBL looks up bytes. An index past the table gives zero.
func TBL(table, indices vec) vec {
	return word("tbl v%v.16b, {v%v.16b}, v%v.16b", 0x4e000000, newVec(), table, indices)
}

// TBL2 is TBL for a table from newPair.
func TBL2(table [2]vec, indices vec) vec {
	dst := newVec()
	emit("WORD $%v // tbl v%v.16b, {v%v.16b, v%v.16b}, v%v.16b",
		encoding{0x4e002000, []vec{dst, table[0], indices}}, dst, table[0], table[1], indices)
	return dst
}

// EXT returns the 16 bytes from start on, of a followed by b.
func EXT(a, b vec, start int) vec {
	return word(fmt.Sprintf("%s, #%d", alike("ext", B, 3), start), 0x6e000000|uint32(start)<<11, newVec(), a, b)
}

// An instruction that changes the size of the lanes comes in two forms, one for each half of the narrow vector.
const upperHalf = 1 << 30

// FCVTL widens f16 to float32.
func FCVTL(x vec) []vec { return widen("fcvtl", 0x0e217800, H, x) }

// FCVTLD widens float32 to float64.
func FCVTLD(x vec) []vec { return widen("fcvtl", 0x0e617800, S, x) }

// SMLAL adds the products of signed halfwords to the single words of dst, two to each. A nil dst stands for zeros.
func SMLAL(dst, a, b vec) vec {
	if dst == nil {
		dst = word("smull v%v.4s, v%v.4h, v%v.4h", 0x0e60c000, newVec(), a, b)
	} else {
		word("smlal v%v.4s, v%v.4h, v%v.4h", 0x0e608000, dst, a, b)
	}
	return word("smlal2 v%v.4s, v%v.8h, v%v.8h", 0x0e608000|upperHalf, dst, a, b)
}

// SXTL widens signed integers.
func SXTL(from lanes, x vec) []vec { return widen("sxtl", 0x0f00a400|uint32(from.bits())<<16, from, x) }

func widen(name string, opcode uint32, from lanes, x vec) []vec {
	operands := fmt.Sprintf(" v%%v.%v, v%%v.", from+1)
	return []vec{
		word(name+operands+from.half(), opcode, newVec(), x),
		word(name+"2"+operands+from.String(), opcode|upperHalf, newVec(), x),
	}
}

// FCVTN rounds float32 to f16.
func FCVTN(a, b vec) vec { return narrow("fcvtn", 0x0e216800, H, a, b) }

// SQXTN narrows signed integers, and saturates.
func SQXTN(to lanes, a, b vec) vec { return narrow("sqxtn", 0x0e214800|uint32(to)<<22, to, a, b) }

// ADDHN adds a term to single words, and keeps the high half of each sum.
func ADDHN(a, b, term vec) vec { return narrow("addhn", 0x0e604000, H, a, b, term) }

func narrow(name string, opcode uint32, to lanes, a, b vec, common ...vec) vec {
	dst, sources := newVec(), strings.Repeat(", v%v."+(to+1).String(), 1+len(common))
	word(name+" v%v."+to.half()+sources, opcode, append([]vec{dst, a}, common...)...)
	return word(name+"2 v%v."+to.String()+sources, opcode|upperHalf, append([]vec{dst, b}, common...)...)
}
