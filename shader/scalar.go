package shader

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/gpu/vm"
)

func isInteger(dtype string) bool {
	_, err := narrow.ParseFormat(dtype)
	return err != nil
}

// sizeOf returns the bytes of a scalar in a block.
func sizeOf(dtype string) int {
	if f, err := narrow.ParseFormat(dtype); err == nil {
		return (f.Width() + 7) / 8
	}
	if width, err := strconv.Atoi(dtype[1:]); err == nil {
		return width / 8
	}
	if dtype == "bool" {
		return 4
	}
	return 8 // an address
}

// parseScalar reads [TYPE:]VALUE. Without a TYPE it has the given one.
func (p *Program) parseScalar(dtype, text string) (_ string, bits uint64, err error) {
	name, text, isTyped := strings.Cut(text, ":")
	if !isTyped {
		name, text = strings.Replace(dtype, "address", "u64", 1), name
	}
	name, text = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(text)
	if name == "address" {
		b, err := p.Lookup(text)
		return name, b.Address(), err
	}
	if name == "bool" || name == "u32" && (text == "true" || text == "false") { // a bool in a block is a u32
		on, err := strconv.ParseBool(text)
		if err != nil {
			return "", 0, fmt.Errorf("%q is not true or false", text)
		} else if on {
			bits = 1
		}
		return "bool", bits, nil
	}
	if dtype, err = vm.ScalarName(name); err != nil {
		return "", 0, err
	}
	var signed int64
	switch f, notFloat := narrow.ParseFormat(dtype); {
	case notFloat == nil && f.Width()%8 != 0:
		return "", 0, fmt.Errorf("a constant cannot be %v, which does not fill whole bytes", f)
	case notFloat == nil:
		var flags narrow.Flags
		if bits, flags, err = f.Parse(text, narrow.Mode{}); flags&(narrow.Overflow|narrow.Invalid) != 0 {
			err = strconv.ErrRange
		}
	case dtype[0] == 'i':
		signed, err = strconv.ParseInt(text, 0, 8*sizeOf(dtype))
		bits = uint64(signed)
	default:
		bits, err = strconv.ParseUint(text, 0, 8*sizeOf(dtype))
	}
	if err != nil {
		return "", 0, fmt.Errorf("%.80q is not a value of type %s", text, dtype)
	}
	return dtype, bits, nil
}
