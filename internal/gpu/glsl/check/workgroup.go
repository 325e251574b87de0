package check

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
)

var axes = [3]string{"local_size_x", "local_size_y", "local_size_z"}

// A workgroup is what the shader has said so far of its local size.
type workgroup struct {
	declared bool
	values   map[string]int // by layout qualifier
	spec     [3]*ir.Expr
}

func (c *checker) declareWorkgroup(q *qualifiers) {
	c.allow(q, "the inputs of a compute shader", "in local_size_x local_size_y local_size_z local_size_x_id local_size_y_id local_size_z_id")
	w := &c.workgroup
	if !w.declared {
		w.declared, w.values = true, map[string]int{}
	}
	for _, x := range q.list {
		if old, ok := w.values[x.Name]; ok && old != q.values[x.Name] {
			c.errorf(x, "%s is already %d", x.Name, old)
		}
		w.values[x.Name] = q.values[x.Name]
	}
}

func (c *checker) localSize() (size [3]*ir.Expr) {
	w := &c.workgroup
	for i, axis := range axes {
		size[i] = number(types.Uint, max(w.values[axis], 1))
		if id, ok := w.values[axis+"_id"]; ok {
			if w.spec[i] == nil {
				w.spec[i] = &ir.Expr{Op: ir.SpecConstant, Type: types.Uint, Fixed: true, SpecID: id, Name: axis}
			}
			w.spec[i].Value = size[i].Value // a later declaration may give the default
			size[i] = w.spec[i]
		}
	}
	return size
}

func (c *checker) workgroupSize(at token.Pos) *ir.Expr {
	size := c.localSize()
	return c.fold(at, &ir.Expr{Op: ir.Construct, Type: types.Vector(types.Uint, 3), Args: size[:]})
}

func (c *checker) specConstant(name ast.Ident, id int, value *ir.Expr) *ir.Expr {
	if other, ok := c.specIDs[id]; ok {
		c.errorf(name, "%s already has constant_id %d", other, id)
	}
	c.specIDs[id] = name.Name
	return &ir.Expr{Op: ir.SpecConstant, Type: value.Type, Fixed: true, Value: value.Value, SpecID: id, Name: name.Name}
}
