package check

import (
	"math/bits"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

func (c *checker) builtinCall(x *ast.Call, o *builtin.Overload, args []*ir.Expr) *ir.Expr {
	c.require(x, o.Name, o.Extension)
	for i, p := range o.Params {
		at := x.Args[i]
		if p.Mark == "memory" {
			c.atomicPlace(at, o, args[i])
			continue
		}
		args[i] = c.argument(at, args[i], p.Type, p.Mark != "out", p.Mark == "out")
		switch e := args[i]; {
		case anyInvalid(e):
			return invalid
		case (p.Mark == "const" || p.Mark == "cluster") && !e.Fixed:
			return c.errorf(at, "this argument of %s must be a constant", o.Name)
		case p.Mark == "cluster" && e.Op == ir.Constant && bits.OnesCount64(e.Value.Bits) != 1:
			return c.errorf(at, "the size of a cluster must be a power of two, not %d", int32(e.Value.Bits))
		}
	}
	e := &ir.Expr{Op: ir.Builtin, Type: o.Result, Overload: o, Args: args}
	switch o.Form {
	case builtin.Subgroup, builtin.QuadSwap:
		if len(args) > 0 {
			c.require(x, o.Name+" of "+args[0].Type.String(), builtin.SubgroupExtension[args[0].Type.Scalar()])
		}
	case builtin.Atomic, builtin.Barrier:
		c.memoryOrder(x, o, args)
	case builtin.MarkNonUniform:
		e.Memory = types.NonUniform
	default:
		if o.Extension == "" && o.Code.Float != uint32(spirv.OpBitcast) {
			c.computable(x, args[0].Type)
		}
		return c.fold(x, e)
	}
	return e
}

func inSharedMemory(e *ir.Expr) bool {
	return e.Var != nil && (e.Var.Storage == spirv.StorageClassStorageBuffer || e.Var.Storage == spirv.StorageClassWorkgroup ||
		e.Var.Storage == spirv.StorageClassPhysicalStorageBuffer)
}

func (c *checker) atomicPlace(at ast.Node, o *builtin.Overload, e *ir.Expr) {
	switch {
	case !inSharedMemory(e):
		c.errorf(at, "%s needs a place in a buffer or in shared memory", o.Name)
	case o.Name == "atomicLoad":
		c.readable(at, e)
	default:
		c.writable(at, e)
	}
	c.require(at, o.Name+" of "+e.Type.String(), builtin.AtomicExtension(o.Name, e.Type))
}

// memoryOrder checks the scopes and semantics that end the arguments of a barrier or an atomic function.
func (c *checker) memoryOrder(x *ast.Call, o *builtin.Overload, args []*ir.Expr) {
	if o.Extension != builtin.MemoryScopes {
		return
	}
	end := len(args) - 2
	if o.Name == "atomicCompSwap" {
		c.semantics(x, "atomicLoad", args[end], args[end+1]) // those of a comparison that fails
		end -= 2
	}
	c.semantics(x, o.Name, args[end], args[end+1])
	for i := range end {
		if e := args[i]; o.Params[i].Mark == "const" && e.Op == ir.Constant {
			if scope := e.Value.Int(); scope < int64(spirv.ScopeDevice) || scope > int64(spirv.ScopeQueueFamily) {
				c.errorf(x.Args[i], "%d is not a scope", scope)
			} else if scope == int64(spirv.ScopeQueueFamily) {
				c.program.VulkanMemoryModel = true
			} else if scope == int64(spirv.ScopeInvocation) && spirv.MemorySemantics(args[end+1].Value.Bits)&^spirv.MemorySemanticsVolatile != 0 {
				c.errorf(x.Args[i], "gl_ScopeInvocation can neither acquire nor release")
			}
		}
	}
}

func (c *checker) semantics(at ast.Node, name string, storageArg, semanticsArg *ir.Expr) {
	const (
		acquire, release, both = spirv.MemorySemanticsAcquire, spirv.MemorySemanticsRelease, spirv.MemorySemanticsAcquireRelease
		available, visible     = spirv.MemorySemanticsMakeAvailable, spirv.MemorySemanticsMakeVisible
		volatile, output       = spirv.MemorySemanticsVolatile, spirv.MemorySemanticsOutputMemory
		classes                = spirv.MemorySemanticsUniformMemory | spirv.MemorySemanticsWorkgroupMemory | spirv.MemorySemanticsImageMemory | output
	)
	if storageArg.Op != ir.Constant || semanticsArg.Op != ir.Constant {
		c.errorf(at, "the semantics of %s cannot be specialization constants", name)
		return
	}
	storage, s := spirv.MemorySemantics(storageArg.Value.Bits), spirv.MemorySemantics(semanticsArg.Value.Bits)
	order := s & (acquire | release | both)
	if s&(available|visible|volatile) != 0 || storage&output != 0 {
		c.program.VulkanMemoryModel = true
	}
	switch {
	case storage&^classes != 0 || s&^(order|available|visible|volatile) != 0 || order&(order-1) != 0:
		c.errorf(at, "expected gl_StorageSemantics bits, then gl_Semantics bits with at most one of Acquire, Release and AcquireRelease")
	case name == "atomicLoad" && order&^acquire != 0:
		c.errorf(at, "a load cannot release")
	case name == "atomicStore" && order&^release != 0:
		c.errorf(at, "a store cannot acquire")
	case (order == 0) != (storage == 0) || name == "memoryBarrier" && order == 0:
		c.errorf(at, "%s needs storage semantics together with Acquire, Release or AcquireRelease", name)
	case s&available != 0 && order&(release|both) == 0 || s&visible != 0 && order&(acquire|both) == 0:
		c.errorf(at, "MakeAvailable needs Release, and MakeVisible needs Acquire")
	case s&volatile != 0 && (name == "memoryBarrier" || name == "controlBarrier"):
		c.errorf(at, "a barrier cannot be volatile")
	}
}

// specialCall checks a function that no signature can describe.
func (c *checker) specialCall(x *ast.Call, f *builtin.Function, args []*ir.Expr) *ir.Expr {
	c.require(x, f.Name, f.Extension)
	e := &ir.Expr{Op: ir.Builtin, Type: types.Void, Overload: &builtin.Overload{Function: f}, Args: args}
	switch n := len(args); {
	case f.Form == builtin.Image:
		return c.imageCall(x, e)
	case f.Form == builtin.Saturate && n == 2:
		c.saturatedConvert(x, args)
	case (f.Form == builtin.CoopLoad || f.Form == builtin.CoopStore) && n == 5:
		c.coopTransfer(x, f.Form == builtin.CoopLoad, args)
	case f.Form == builtin.CoopMulAdd && (n == 3 || n == 4):
		e.Type = c.coopMulAdd(x, args)
	default:
		return c.errorf(x, "there is no function %s(%s)", f.Name, typeList(args))
	}
	return e
}

func (c *checker) saturatedConvert(x *ast.Call, args []*ir.Expr) {
	to, from := args[0].Type, c.readable(x.Args[1], args[1]).Type
	isFP8 := func(t *types.Type) bool { return t.Scalar() == types.E4M3 || t.Scalar() == types.E5M2 }
	switch {
	case !c.writable(x.Args[0], args[0]) || from == types.Invalid:
	case !isFP8(to):
		c.errorf(x.Args[0], "saturatedConvertEXT writes to an FP8 type, not to %v", to)
	case !isNumeric(from) || isFP8(from) || from.Has(types.HasMX) || !types.Equal(to.With(from.Scalar()), from):
		c.errorf(x.Args[1], "saturatedConvertEXT cannot make %v from %v", to, from)
	}
}

// coopTransfer checks (matrix, array, element, stride, layout).
func (c *checker) coopTransfer(x *ast.Call, loads bool, args []*ir.Expr) {
	matrix, array := args[0], args[1]
	args[2] = c.argument(x.Args[2], args[2], types.Uint, true, false)
	args[3] = c.argument(x.Args[3], args[3], types.Uint, true, false)
	args[4] = c.argument(x.Args[4], args[4], types.Int, true, false)
	switch elem := array.Type.Elem; {
	case matrix.Type.Kind != types.KindCoopMatrix:
		c.errorf(x.Args[0], "expected a cooperative matrix, found %v", matrix.Type)
	case array.Type.Kind != types.KindArray || !isNumeric(elem) || elem.Kind > types.KindVector || !inSharedMemory(array):
		c.errorf(x.Args[1], "expected an array of numbers or vectors, in a buffer or in shared memory")
	case !args[4].Fixed && !anyInvalid(args[4]):
		c.errorf(x.Args[4], "the layout of a matrix must be a constant")
	case loads:
		c.writable(x.Args[0], matrix)
		c.readable(x.Args[1], part(ir.Member, elem, array))
	default:
		c.writable(x.Args[1], part(ir.Member, elem, array))
	}
}

func (c *checker) coopMulAdd(x *ast.Call, args []*ir.Expr) *types.Type {
	for use, name := range []string{"A", "B", "Accumulator"} {
		if t := args[use].Type; t.Kind != types.KindCoopMatrix || t.Coop.Use.Spec == nil && t.Coop.Use.N != use {
			return c.typeErrorf(x.Args[use], "expected a cooperative matrix with gl_MatrixUse%s, found %v", name, t)
		}
	}
	a, b, sum := args[0].Type.Coop, args[1].Type.Coop, args[2].Type.Coop
	differ := func(m, n types.Size) bool { return m != n && (m.Spec == nil) == (n.Spec == nil) }
	switch {
	case differ(a.Columns, b.Rows) || differ(a.Rows, sum.Rows) || differ(b.Columns, sum.Columns):
		c.errorf(x, "cannot multiply %v x %v by %v x %v and add %v x %v", a.Rows, a.Columns, b.Rows, b.Columns, sum.Rows, sum.Columns)
	case differ(a.Scope, b.Scope) || differ(a.Scope, sum.Scope):
		c.errorf(x, "the three matrices must have one scope")
	case len(args) == 4 && (args[3].Op != ir.Constant || !args[3].Type.IsInteger() ||
		args[3].Value.Bits&^uint64(spirv.CooperativeMatrixOperandsSaturatingAccumulationKHR) != 0):
		c.errorf(x.Args[3], "expected 0 or gl_MatrixOperandsSaturatingAccumulation")
	}
	return args[2].Type
}
