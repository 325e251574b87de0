package pickle

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/narrowfloat/narrow/internal/container"
)

var (
	errStack     = errors.New("an opcode does not find the values that it needs")
	errTruncated = errors.New("it is truncated")
	errLong      = fmt.Errorf("it is over the limit of %d bytes", container.MaxHeader)
	errOpcodes   = fmt.Errorf("it is over the limit of %d opcodes", MaxOpcodes)
)

// A Decoder reads pickles that follow one another.
type Decoder struct {
	persistent func(id any) (any, error)

	in           *bufio.Reader
	offset, size int64
	buffer       []byte
	err          error // the first; reading and popping give zero values from then on

	stack []any
	marks []int
	memo  []any // values that later opcodes refer to by number
}

// NewDecoder returns a decoder of the size bytes that r has. It reads ahead.
// A reference to something outside the pickle becomes what persistent returns for it, which may be of any type.
func NewDecoder(r io.Reader, size int64, persistent func(id any) (any, error)) *Decoder {
	return &Decoder{persistent: persistent, in: bufio.NewReaderSize(r, int(min(size, 256<<10))), size: size}
}

// Offset returns how many bytes have been decoded.
func (d *Decoder) Offset() int64 { return d.offset }

// Decode returns the value of the next pickle.
func (d *Decoder) Decode() (any, error) {
	d.stack, d.marks, d.memo = nil, nil, nil
	for count := 0; ; count++ {
		start := d.offset
		op := byte(d.number(1))
		switch {
		case d.err != nil:
		case count == MaxOpcodes:
			d.fail(errOpcodes)
		case op != opStop:
			d.step(op, d.number(operandSize[op]))
		case len(d.stack) == 0:
			d.fail(errStack)
		default:
			return d.stack[len(d.stack)-1], nil
		}
		if d.err != nil {
			return nil, fmt.Errorf("byte %d of the pickle: %w", start, d.err)
		}
	}
}

func (d *Decoder) fail(err error) {
	if errors.Is(err, io.EOF) {
		err = errTruncated
	}
	d.err = cmp.Or(d.err, err)
}

// claim reports whether n more bytes may be read, before any memory is spent on them.
func (d *Decoder) claim(n uint64) bool {
	switch {
	case n > uint64(d.size-d.offset):
		d.fail(errTruncated)
	case n > uint64(container.MaxHeader-d.offset):
		d.fail(errLong)
	default:
		d.offset += int64(n)
	}
	return d.err == nil
}

// read returns bytes that last until it is next called.
func (d *Decoder) read(n uint64) []byte {
	if !d.claim(n) {
		return nil
	}
	d.buffer = slices.Grow(d.buffer[:0], int(n))[:n]
	_, err := io.ReadFull(d.in, d.buffer)
	d.fail(err)
	return d.buffer
}

func (d *Decoder) skip(n uint64) {
	if d.claim(n) {
		_, err := d.in.Discard(int(n))
		d.fail(err)
	}
}

func (d *Decoder) number(size uint8) uint64 {
	var word [8]byte
	copy(word[:], d.read(uint64(size)))
	return binary.LittleEndian.Uint64(word[:])
}

// integer reads one of so many bytes, in two's complement.
func (d *Decoder) integer(size uint64) any {
	if size > 8 {
		d.skip(size)
		return Other{}
	}
	unused := 64 - 8*size
	return int64(d.number(uint8(size))) << unused >> unused
}

func (d *Decoder) decimal() int64 {
	n, err := strconv.ParseInt(d.line(), 10, 64)
	if err != nil {
		d.fail(errors.New("an integer is malformed"))
	}
	return n
}

func (d *Decoder) line() string {
	line, err := d.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		err = errors.New("a name does not end")
	}
	if d.fail(err); !d.claim(uint64(len(line))) {
		return ""
	}
	return string(line[:len(line)-1])
}

// remember gives a number to the last value. Picklers count from 0 or 1, so a number far ahead is damage.
func (d *Decoder) remember(n uint64) {
	if n > uint64(len(d.memo))+1 {
		d.fail(fmt.Errorf("it numbers a value %d, after only %d others", n, len(d.memo)))
		return
	}
	for uint64(len(d.memo)) <= n {
		d.memo = append(d.memo, nil)
	}
	d.memo[n] = d.top()
}

// floor returns how many values lie below the last mark, and so are out of reach.
func (d *Decoder) floor() int {
	if len(d.marks) == 0 {
		return 0
	}
	return d.marks[len(d.marks)-1]
}

func (d *Decoder) top() any {
	if len(d.stack) == d.floor() {
		d.fail(errStack)
		return nil
	}
	return d.stack[len(d.stack)-1]
}

func (d *Decoder) pop() any {
	value := d.top()
	if d.err == nil {
		d.stack = d.stack[:len(d.stack)-1]
	}
	return value
}

func popA[T any](d *Decoder) T {
	value, ok := d.pop().(T)
	if !ok {
		d.fail(errStack)
	}
	return value
}

func (d *Decoder) popLast(n int) []any {
	rest := len(d.stack) - n
	if rest < d.floor() {
		d.fail(errStack)
		return nil
	}
	items := slices.Clone(d.stack[rest:])
	d.stack = d.stack[:rest]
	return items
}

// popMarked removes the last mark, and returns the values that came after it.
func (d *Decoder) popMarked() []any {
	if len(d.marks) == 0 {
		d.fail(errStack)
		return nil
	}
	items := d.popLast(len(d.stack) - d.floor())
	d.marks = d.marks[:len(d.marks)-1]
	return items
}
