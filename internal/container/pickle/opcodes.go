package pickle

import "fmt"

// The opcodes, under their names in Python's pickletools.
const (
	opMark           = '('
	opEmptyTuple     = ')'
	opStop           = '.'
	opPop            = '0'
	opPopMark        = '1'
	opBinBytes       = 'B'
	opShortBinBytes  = 'C'
	opBinFloat       = 'G'
	opBinInt         = 'J'
	opBinInt1        = 'K'
	opBinInt2        = 'M'
	opInt            = 'I'
	opNone           = 'N'
	opBinPersID      = 'Q'
	opReduce         = 'R'
	opBinString      = 'T'
	opShortBinString = 'U'
	opBinUnicode     = 'X'
	opEmptyList      = ']'
	opAppend         = 'a'
	opBuild          = 'b'
	opGlobal         = 'c'
	opAppends        = 'e'
	opBinGet         = 'h'
	opLongBinGet     = 'j'
	opObj            = 'o'
	opBinPut         = 'q'
	opLongBinPut     = 'r'
	opSetItem        = 's'
	opTuple          = 't'
	opSetItems       = 'u'
	opEmptyDict      = '}'

	opProto           = 0x80
	opNewObj          = 0x81
	opTuple1          = 0x85
	opTuple2          = 0x86
	opTuple3          = 0x87
	opNewTrue         = 0x88
	opNewFalse        = 0x89
	opLong1           = 0x8a
	opLong4           = 0x8b
	opShortBinUnicode = 0x8c
	opBinUnicode8     = 0x8d
	opBinBytes8       = 0x8e
	opEmptySet        = 0x8f
	opAddItems        = 0x90
	opFrozenSet       = 0x91
	opNewObjEx        = 0x92
	opStackGlobal     = 0x93
	opMemoize         = 0x94
	opFrame           = 0x95
	opByteArray8      = 0x96
)

// operandSize has the bytes of the little-endian number that follows an opcode, if one does.
var operandSize = [256]uint8{
	opProto: 1, opBinInt1: 1, opLong1: 1, opBinGet: 1, opBinPut: 1, opShortBinString: 1, opShortBinUnicode: 1, opShortBinBytes: 1,
	opBinInt2: 2,
	opBinInt:  4, opLong4: 4, opLongBinGet: 4, opLongBinPut: 4, opBinString: 4, opBinUnicode: 4, opBinBytes: 4,
	opBinFloat: 8, opFrame: 8, opBinUnicode8: 8, opBinBytes8: 8, opByteArray8: 8,
}

// step carries out one opcode, given its operand.
func (d *Decoder) step(op byte, n uint64) {
	switch op {
	case opProto, opFrame:
	case opMark:
		d.marks = append(d.marks, len(d.stack))
	case opPop:
		d.pop()
	case opPopMark:
		d.popMarked()
	case opBinPut, opLongBinPut:
		d.remember(n)
	case opMemoize:
		d.remember(uint64(len(d.memo)))
	case opAppend:
		d.extend(d.popLast(1))
	case opAppends, opAddItems:
		d.extend(d.popMarked())
	case opSetItem:
		d.update(d.popLast(2))
	case opSetItems:
		d.update(d.popMarked())
	case opBuild:
		state := d.pop()
		if object, ok := d.top().(*Object); ok {
			object.State = state
		}
	default:
		value := d.value(op, n)
		d.stack = append(d.stack, value)
	}
}

// value carries out an opcode that yields a value.
func (d *Decoder) value(op byte, n uint64) any {
	switch op {
	case opNone:
		return nil
	case opNewTrue, opNewFalse:
		return op == opNewTrue
	case opBinInt1, opBinInt2:
		return int64(n)
	case opBinInt:
		return int64(int32(n))
	case opInt: // Python 2 writes one of more than 32 bits as text
		return d.decimal()
	case opLong1, opLong4:
		return d.integer(n)
	case opBinFloat:
		return Other{}
	case opShortBinBytes, opBinBytes, opBinBytes8, opByteArray8:
		d.skip(n)
		return Other{}
	case opShortBinString, opBinString, opShortBinUnicode, opBinUnicode, opBinUnicode8:
		return string(d.read(n))
	case opBinGet, opLongBinGet:
		if n < uint64(len(d.memo)) {
			return d.memo[n]
		}
		d.fail(fmt.Errorf("it refers to value %d, which it has not made", n))
	case opEmptyTuple, opEmptyList, opEmptySet:
		return new(List)
	case opTuple1, opTuple2, opTuple3:
		return &List{d.popLast(int(op-opTuple1) + 1)}
	case opTuple, opFrozenSet:
		return &List{d.popMarked()}
	case opEmptyDict:
		return new(Dict)
	case opGlobal:
		return Global{d.line(), d.line()}
	case opStackGlobal:
		name, module := popA[string](d), popA[string](d)
		return Global{module, name}
	case opReduce, opNewObj:
		args := popA[*List](d)
		return call(d.pop(), args)
	case opNewObjEx:
		keywords, args := d.pop(), popA[*List](d)
		object := call(d.pop(), args)
		object.Items = []any{keywords}
		return object
	case opObj:
		if items := d.popMarked(); len(items) > 0 {
			return call(items[0], &List{items[1:]})
		}
		d.fail(errStack)
	case opBinPersID:
		value, err := d.persistent(d.pop())
		d.fail(err)
		return value
	default:
		d.fail(fmt.Errorf("opcode %#02x is not supported", op))
	}
	return nil
}

func call(callable any, args *List) *Object {
	if args == nil {
		return new(Object) // popA has failed
	}
	maker, _ := callable.(Global)
	return &Object{Maker: maker, Args: args.Items}
}

func (d *Decoder) extend(items []any) {
	switch to := d.top().(type) {
	case *List:
		to.Items = append(to.Items, items...)
	case *Object:
		to.Items = append(to.Items, items...)
	default:
		d.fail(errStack)
	}
}

func (d *Decoder) update(pairs []any) {
	if len(pairs)%2 != 0 {
		d.fail(errStack)
		return
	}
	switch to := d.top().(type) {
	case *Dict:
		to.Pairs = append(to.Pairs, pairs...)
	case *Object:
		to.Pairs = append(to.Pairs, pairs...)
	default:
		d.fail(errStack)
	}
}
