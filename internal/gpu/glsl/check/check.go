// Package check resolves the names and types of a syntax tree, enforces the rules of GLSL and folds constants.
//
// An expression with an error has the type types.Invalid, and nothing that contains it is reported again.
package check

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/constant"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
)

// Options change what a shader means.
type Options struct {
	AutoBind    bool // a block with no binding gets the first that is free
	Lines       bool // put an ir.Line before each statement
	NearestEven bool // see constant.Folder
}

type checker struct {
	Options
	unit    *token.Unit
	log     *token.Log
	program *ir.Program
	scopes

	folder     constant.Folder
	components int64               // made so far, against token.MaxComponents
	fixed      map[string]*ir.Expr // specialization expressions, by what they compute
	inputs     map[string]*ir.Expr
	specIDs    map[int]string

	workgroup workgroup
	blocks    blocks

	overloads map[string][]*ir.Function
	calls     map[*ir.Function][]call
	refusals  map[*ir.Function][]refusal
	function  *ir.Function // being checked, or nil
	loops     int          // around this statement
	switches  int
	returns   bool // the function has had a return statement
}

// Program checks the declarations of a unit. The result is of use only if the log has no errors.
func Program(unit *token.Unit, declarations []ast.Stmt, o Options, log *token.Log) *ir.Program {
	c := &checker{
		Options: o, unit: unit, log: log,
		program: &ir.Program{
			Version:              unit.Version,
			ES:                   unit.ES,
			Extensions:           slices.Sorted(slices.Values(unit.Requested)),
			VulkanMemoryModel:    unit.Pragmas["use_vulkan_memory_model"],
			VariablePointers:     unit.Pragmas["use_variable_pointers"],
			ReplicatedComposites: unit.Pragmas["use_replicated_composites"],
		},
		scopes:    scopes{visible: map[string]*symbol{}},
		folder:    constant.Folder{NearestEven: o.NearestEven},
		fixed:     map[string]*ir.Expr{},
		inputs:    map[string]*ir.Expr{},
		specIDs:   map[int]string{},
		overloads: map[string][]*ir.Function{},
		calls:     map[*ir.Function][]call{},
		refusals:  map[*ir.Function][]refusal{},
		blocks:    newBlocks(),
	}
	c.open()
	for _, d := range declarations {
		switch d := d.(type) {
		case *ast.Variables:
			c.program.Init = c.variables(c.program.Init, d)
		case *ast.Interface:
			c.interfaceBlock(d)
		case *ast.Function:
			c.declareFunction(d)
		}
	}
	c.program.LocalSize = c.localSize()
	c.program.Globals = slices.Insert(c.program.Globals, 0, c.workgroupSize(unit.End))
	c.finishBlocks()
	c.link(unit.End)
	c.reportRefusals()
	return c.program
}

var invalid = &ir.Expr{Type: types.Invalid}

func anyInvalid(list ...*ir.Expr) bool {
	return slices.ContainsFunc(list, func(e *ir.Expr) bool { return e.Type == types.Invalid })
}

// errorf reports an error at a node, and returns an invalid expression.
func (c *checker) errorf(at ast.Node, format string, args ...any) *ir.Expr {
	c.log.Errorf(at.Position(), format, args...)
	return invalid
}

// require reports an error, and false, if there are extensions and none of them is on.
func (c *checker) require(at ast.Node, what any, extensions ...string) bool {
	if len(extensions) == 0 || extensions[0] == "" || c.unit.Enabled(at.Position(), extensions...) {
		return true
	}
	c.errorf(at, "%v needs #extension %s", what, extensions[0])
	return false
}

func typeList(list []*ir.Expr) string {
	names := make([]string, len(list))
	for i, e := range list {
		names[i] = e.Type.String()
	}
	return strings.Join(names, ", ")
}
