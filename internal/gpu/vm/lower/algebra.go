package lower

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A grid is a matrix by columns. A vector is one column.
type grid struct {
	t          *typ // of an element
	rows, cols int
	regs       []ir.Reg
}

func (l *lowerer) gridArg(i int) grid {
	v := l.arg(i)
	l.need((v.t.kind == vector || v.t.kind == matrix) && v.t.scalar().kind == float, "it has %v where it needs a vector or matrix of floats", v.t)
	cols := ifElse(v.t.kind == matrix, v.t.count, 1)
	return grid{v.t.scalar(), len(v.regs) / cols, cols, v.regs}
}

func (g grid) at(row, col int) ir.Reg { return g.regs[col*g.rows+row] }

func (g grid) column(col int) []ir.Reg { return g.regs[col*g.rows:][:g.rows] }

func (g grid) transposed() grid {
	t := grid{g.t, g.cols, g.rows, make([]ir.Reg, len(g.regs))}
	for i := range t.regs {
		t.regs[i] = g.at(i/t.rows, i%t.rows)
	}
	return t
}

// without returns g less one row and one column.
func (g grid) without(row, col int) grid {
	minor := grid{t: g.t, rows: g.rows - 1, cols: g.cols - 1}
	for i, r := range g.regs {
		if i%g.rows != row && i/g.rows != col {
			minor.regs = append(minor.regs, r)
		}
	}
	return minor
}

// gridResult returns the result of the current instruction, which has the given size and type of element.
func (l *lowerer) gridResult(element *typ, rows, cols int, f func(row, col int) ir.Reg) value {
	t := l.result()
	l.need(t.scalar().sameScalar(element) && t.scalars == int64(rows)*int64(cols), "its type is %v; it needs %dx%d of %v", t, rows, cols, element)
	return l.each(t, func(i int) ir.Reg { return f(i%rows, i/rows) })
}

// dot adds products from left to right, rounding each.
func (l *lowerer) dot(t *typ, a, b []ir.Reg) ir.Reg {
	products := make([]ir.Reg, len(a))
	for i := range a {
		l.spend(1)
		if t.format == soft.BF16 {
			products[i] = l.floatOp(simd.LaneFMul, f32, l.convert(f32, t, a[i], soft.Mode{}), l.convert(f32, t, b[i], soft.Mode{}))
		} else {
			products[i] = l.floatOp(simd.LaneFMul, t, a[i], b[i])
		}
	}
	if t.format == soft.BF16 { // which has no arithmetic of its own
		return l.convert(t, f32, l.reduce(simd.LaneFAdd, f32, products), soft.Mode{})
	}
	return l.reduce(simd.LaneFAdd, t, products)
}

func (l *lowerer) product(a, b grid) value {
	l.need(a.cols == b.rows && a.t.sameScalar(b.t), "%dx%d of %v cannot be multiplied by %dx%d of %v", a.rows, a.cols, a.t, b.rows, b.cols, b.t)
	rows := a.transposed()
	return l.gridResult(a.t, a.rows, b.cols, func(row, col int) ir.Reg { return l.dot(a.t, rows.column(row), b.column(col)) })
}

func (l *lowerer) algebraOp() (v value, ok bool) {
	switch l.in.Op {
	case spirv.OpVectorTimesScalar, spirv.OpMatrixTimesScalar:
		t := l.result()
		s := t.scalar()
		l.need(s.kind == float || s.kind == integer, "its type is %v; it needs numbers", t)
		a, factor := l.argOf(0, t), l.argOf(1, s)[0]
		v = l.each(t, func(i int) ir.Reg {
			return l.scalarOp(ifElse(s.kind == float, simd.LaneFMul, simd.LaneMul), s, a[i], factor)
		})
	case spirv.OpMatrixTimesVector, spirv.OpMatrixTimesMatrix:
		v = l.product(l.gridArg(0), l.gridArg(1))
	case spirv.OpVectorTimesMatrix, spirv.OpDot:
		v = l.product(l.gridArg(0).transposed(), l.gridArg(1))
	case spirv.OpOuterProduct:
		v = l.product(l.gridArg(0), l.gridArg(1).transposed())
	case spirv.OpTranspose:
		g := l.gridArg(0).transposed()
		v = l.gridResult(g.t, g.rows, g.cols, g.at)
	default:
		return v, false
	}
	return v, true
}

func (l *lowerer) cofactor(g grid, row, col int) ir.Reg {
	d := l.determinant(g.without(row, col))
	if (row+col)%2 == 1 {
		return l.negate(g.t, d)
	}
	return d
}

func (l *lowerer) determinant(g grid) ir.Reg {
	if g.rows == 1 {
		return g.regs[0]
	}
	cofactors := make([]ir.Reg, g.rows)
	for row := range cofactors {
		cofactors[row] = l.cofactor(g, row, 0)
	}
	return l.dot(g.t, g.column(0), cofactors)
}

// geometry lowers the built-ins on whole vectors and matrices.
func (l *lowerer) geometry(g spirv.GLSL) (v value, ok bool) {
	switch g {
	case spirv.GLSLDeterminant, spirv.GLSLMatrixInverse:
		m := l.gridArg(2)
		l.need(m.rows == m.cols && m.rows > 1, "the matrix is not square")
		d := l.determinant(m)
		if g == spirv.GLSLDeterminant {
			return l.scalarResult(m.t, d), true
		}
		return l.gridResult(m.t, m.rows, m.cols, func(row, col int) ir.Reg { return l.floatOp(simd.LaneFDiv, m.t, l.cofactor(m, col, row), d) }), true
	case spirv.GLSLLength, spirv.GLSLDistance, spirv.GLSLNormalize, spirv.GLSLCross, spirv.GLSLFaceForward, spirv.GLSLReflect, spirv.GLSLRefract:
		return l.direction(g), true
	}
	return v, false
}

// direction lowers a built-in on vectors, by the formula in its definition.
func (l *lowerer) direction(g spirv.GLSL) value {
	first := l.components(2, float, 0)
	a, t := first.regs, first.t.scalar()
	f := l.formula(t)
	length := func(v []ir.Reg) ir.Reg { return l.floatOp(simd.LaneFSqrt, t, l.dot(t, v, v)) }
	result := func(component func(i int) ir.Reg) value {
		return l.each(l.match(value{t: l.result()}, first.t).t, component)
	}
	switch g {
	case spirv.GLSLLength:
		return l.scalarResult(t, length(a))
	case spirv.GLSLNormalize:
		size := length(a)
		return result(func(i int) ir.Reg { return f.div(a[i], size) })
	}
	b := l.argOf(3, first.t)
	switch g {
	case spirv.GLSLDistance:
		gap := slices.Clone(a)
		for i := range gap {
			gap[i] = f.sub(a[i], b[i])
		}
		return l.scalarResult(t, length(gap))
	case spirv.GLSLCross:
		l.need(len(a) == 3, "a cross product needs three components")
		return result(func(i int) ir.Reg { return f.sub(f.mul(a[(i+1)%3], b[(i+2)%3]), f.mul(b[(i+1)%3], a[(i+2)%3])) })
	case spirv.GLSLFaceForward:
		facing := f.less(l.dot(t, l.argOf(4, first.t), b), f.number(0))
		return result(func(i int) ir.Reg { return l.choose(facing, a[i], l.negate(t, a[i])) })
	case spirv.GLSLReflect:
		twice := f.mul(f.number(2), l.dot(t, b, a))
		return result(func(i int) ir.Reg { return f.sub(a[i], f.mul(twice, b[i])) })
	}
	ratio := l.components(4, float, 1)
	eta, cos := l.convert(t, ratio.t.scalar(), ratio.regs[0], soft.Mode{}), l.dot(t, b, a)
	k := f.sub(f.number(1), f.mul(f.mul(eta, eta), f.sub(f.number(1), f.mul(cos, cos))))
	l.speculating = true // the root is not used if k is negative
	root := l.floatOp(simd.LaneFSqrt, t, k)
	l.speculating = false
	along := f.add(f.mul(eta, cos), root)
	return result(func(i int) ir.Reg {
		return l.choose(f.less(k, f.number(0)), f.number(0), f.sub(f.mul(eta, a[i]), f.mul(along, b[i])))
	})
}

// A formula spells arithmetic on one type of float.
type formula struct {
	l *lowerer
	t *typ
}

func (l *lowerer) formula(t *typ) formula { return formula{l, t} }

func (f formula) number(x float64) ir.Reg { return f.l.number(f.t, x) }
func (f formula) add(a, b ir.Reg) ir.Reg  { return f.l.floatOp(simd.LaneFAdd, f.t, a, b) }
func (f formula) sub(a, b ir.Reg) ir.Reg  { return f.l.floatOp(simd.LaneFSub, f.t, a, b) }
func (f formula) mul(a, b ir.Reg) ir.Reg  { return f.l.floatOp(simd.LaneFMul, f.t, a, b) }
func (f formula) div(a, b ir.Reg) ir.Reg  { return f.l.floatOp(simd.LaneFDiv, f.t, a, b) }
func (f formula) less(a, b ir.Reg) ir.Reg { return f.l.floatOp(simd.LaneFLess, f.t, a, b) }

func (f formula) clamp(x, low, high ir.Reg) ir.Reg {
	return f.l.floatOp(simd.LaneFMin, f.t, f.l.floatOp(simd.LaneFMax, f.t, x, low), high)
}
