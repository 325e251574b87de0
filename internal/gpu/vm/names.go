package vm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/lazy"
)

var (
	integerSyntax = lazy.Regexp(`^([iu])(?:nt|int)?(8|16|32|64)(?:_t)?$`)
	glslIntegers  = map[string]string{"int": "i32", "uint": "u32"}
)

// ScalarName returns narrow's own name for a float format or an integer type, which may be spelled as in GLSL.
func ScalarName(name string) (string, error) {
	lower := strings.ToLower(name)
	if match := integerSyntax().FindStringSubmatch(cmp.Or(glslIntegers[lower], lower)); match != nil {
		return match[1] + match[2], nil
	}
	f, err := narrow.ParseFormat(name)
	if err != nil {
		return "", fmt.Errorf("%w (the integers are i8 to i64 and u8 to u64)", err)
	}
	return f.String(), nil
}
