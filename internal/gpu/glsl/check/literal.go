package check

import (
	"errors"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/constant"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
)

func (c *checker) literal(x *ast.Literal) *ir.Expr {
	switch x.Kind {
	case token.String:
		return c.errorf(x, "GLSL has no strings")
	case token.Ident:
		return known(constant.FromBool(x.Text == "true"))
	}
	text := strings.ToLower(x.Text)
	if strings.HasPrefix(text, "0x") {
		return c.integerLiteral(x, text[2:], "0123456789abcdef")
	}
	suffix := strings.TrimLeft(text, "0123456789.e+-")
	digits := text[:len(text)-len(suffix)]
	switch {
	case strings.ContainsAny(digits, ".e"):
	case strings.HasPrefix(text, "0"):
		return c.integerLiteral(x, text, "01234567")
	default:
		return c.integerLiteral(x, text, "0123456789")
	}
	t := builtin.FloatSuffixes[suffix]
	if t == nil {
		return c.errorf(x, "%s is not a number", x.Text)
	}
	v, err := c.folder.ParseFloat(digits, t)
	if err != nil {
		return c.errorf(x, "%s is not a number", x.Text)
	}
	c.warn(x)
	c.require(x, x.Text, builtin.TypeNamed(t.Name).Extensions...)
	return known(v)
}

func (c *checker) integerLiteral(x *ast.Literal, text, digits string) *ir.Expr {
	suffix := strings.TrimLeft(text, digits)
	t := builtin.IntegerSuffixes[suffix]
	if t == nil {
		if builtin.FloatSuffixes[suffix] != nil {
			return c.errorf(x, "%s is not a number: a float needs a point or an exponent", x.Text)
		}
		return c.errorf(x, "%s is not a number", x.Text)
	}
	n, err := strconv.ParseUint(strings.TrimSuffix(text, suffix), len(digits), t.Bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return c.errorf(x, "%s does not fit in %d bits", x.Text, t.Bits)
	case err != nil:
		return c.errorf(x, "%s is not a number", x.Text)
	}
	c.require(x, x.Text, builtin.TypeNamed(t.Name).Extensions...)
	v := constant.FromBits(t, n)
	// The lowest int is spared, since it can be written only as minus this literal.
	if t.Kind == types.KindInt && len(digits) == 10 && n > 1<<(t.Bits-1) {
		c.log.Warnf(x.Pos, "the constant %s changes sign in %v, and becomes %v", x.Text, t, v)
	}
	return known(v)
}
