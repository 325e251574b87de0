package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/shader"
	"github.com/narrowfloat/narrow/tensorfile"
)

var (
	bindingSyntax = lazy.Regexp(`^(?:(\d{1,9})\.)?(\d{1,9})(?:\[(\d{1,9})\])?$`)
	integerSyntax = lazy.Regexp(`^([iu])(?:nt|int)?(8|16|32|64)(?:_t)?$`)
	glslIntegers  = map[string]string{"int": "i32", "uint": "u32"}
)

func parseBinding(text string) (shader.Binding, error) {
	match := bindingSyntax().FindStringSubmatch(text)
	if match == nil {
		return shader.Binding{}, fmt.Errorf("%q is not a binding, such as 0 or 1.2", text)
	}
	var numbers [3]uint32
	for i, digits := range match[1:] {
		n, _ := strconv.Atoi(digits) // an absent part is 0
		numbers[i] = uint32(n)
	}
	b := shader.Binding{Set: numbers[0], Binding: numbers[1], Element: numbers[2]}
	return b, ir.Binding(b).Check()
}

// parseElement returns a scalar of the named type.
func parseElement(name string) (t tensorfile.Tensor, err error) {
	lower := strings.ToLower(name)
	if match := integerSyntax().FindStringSubmatch(cmp.Or(glslIntegers[lower], lower)); match != nil {
		return tensorfile.Tensor{DType: match[1] + match[2]}, nil
	}
	if t.Format, err = narrow.ParseFormat(name); err != nil {
		return t, fmt.Errorf("%w (the integers are i8 to i64 and u8 to u64)", err)
	}
	t.DType = t.Format.String()
	return t, nil
}

func parsePushConstant(name, text string) (bits uint64, size int, err error) {
	switch name {
	case "address":
		b, err := parseBinding(text)
		return b.Address(), 8, err
	case "bool":
		if on, err := strconv.ParseBool(text); err != nil {
			return 0, 0, fmt.Errorf("%q is not true or false", text)
		} else if on {
			bits = 1
		}
		return bits, 4, nil
	}
	t, err := parseElement(name)
	if err != nil {
		return 0, 0, err
	}
	var signed int64
	switch size = int(t.Size()); {
	case t.IsFloat() && t.Format.Width() != 8*size:
		return 0, 0, fmt.Errorf("a push constant cannot be %v, which does not fill whole bytes", t.Format)
	case t.IsFloat():
		var flags narrow.Flags
		if bits, flags, err = t.Format.Parse(text, narrow.Mode{}); flags&(narrow.Overflow|narrow.Invalid) != 0 {
			err = strconv.ErrRange
		}
	case t.DType[0] == 'i':
		signed, err = strconv.ParseInt(text, 0, 8*size)
		bits = uint64(signed)
	default:
		bits, err = strconv.ParseUint(text, 0, 8*size)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("%q is not a value of type %s", text, t.DType)
	}
	return bits, size, nil
}
