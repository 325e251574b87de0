// Package glsl compiles GLSL compute shaders for Vulkan to SPIR-V 1.6.
//
// There are four stages, each a package: preprocess makes tokens, parse a syntax tree (ast), check a typed
// tree (ir), and emit a module. They share data, and never call one another.
package glsl

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/check"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/emit"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/parse"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/preprocess"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

// Options are those of each stage.
type Options struct {
	Preprocess preprocess.Options
	Check      check.Options
}

// Compile returns the SPIR-V file for a source, which is nil if any diagnostic is an error.
func Compile(name string, source []byte, o Options) (module []byte, diagnostics []token.Diagnostic) {
	log := &token.Log{}
	diagnostics = log.Run(func() {
		unit := preprocess.Source(name, source, o.Preprocess, log)
		log.EndStage()
		declarations := parse.Unit(unit, log)
		log.EndStage()
		unit.Tokens = token.List{} // as large as the tree, and no longer needed
		if program := check.Program(unit, declarations, o.Check, log); !log.Failed() {
			module = emit.Module(program, log)
		}
	})
	return module, diagnostics
}
