package check

import (
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
)

// printf checks debugPrintfEXT, the one place where GLSL has a string.
func (c *checker) printf(x *ast.Call, f *builtin.Function) *ir.Expr {
	c.require(x, f.Name, f.Extension)
	var format *ast.Literal
	if len(x.Args) > 0 {
		format, _ = x.Args[0].(*ast.Literal)
	}
	if format == nil || format.Kind != token.String {
		return c.errorf(x, "%s takes a string, and then the values to print", f.Name)
	}
	e := &ir.Expr{Op: ir.Builtin, Type: types.Void, Overload: &builtin.Overload{Function: f}, Name: unescape(format.Text[1 : len(format.Text)-1])}
	for _, arg := range x.Args[1:] {
		value := c.value(arg)
		if !anyInvalid(value) && !value.Type.IsBasic() {
			c.errorf(arg, "%v cannot be printed; a scalar, a vector or a matrix can", value.Type)
		}
		e.Args = append(e.Args, value)
	}
	return e
}

// unescape reads C's escapes. One that it does not know stands for the character after the backslash.
func unescape(text string) string {
	var b strings.Builder
	for text != "" {
		r, _, rest, err := strconv.UnquoteChar(text, '"')
		if text = text[1:]; err == nil {
			text = rest
			b.WriteRune(r)
		}
	}
	text, _, _ = strings.Cut(b.String(), "\x00")
	return text
}
