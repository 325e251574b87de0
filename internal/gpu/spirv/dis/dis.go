// Package dis lists SPIR-V modules in the styles of two Khronos tools, so that their output can be compared.
package dis

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// A Style writes the listing of a parsed module. Each of the module's strings goes through clean.
type Style func(w io.Writer, m *spirv.Module, clean func(string) string) error

// A listing leaves an error in writing for Flush to return.
type listing struct {
	*bufio.Writer
	module *spirv.Module
	clean  func(string) string
}

func (l listing) printf(format string, args ...any) { fmt.Fprintf(l, format, args...) }

func (l listing) text(words []uint32) string {
	s, _ := spirv.String(words)
	return l.clean(s)
}

// extendedName returns the name of the instruction that an OpExtInst calls, or "" if its set is not known.
func (l listing) extendedName(in *spirv.Instruction) string {
	switch set, number := l.module.SetName(in), in.Args[1]; {
	case set == spirv.GLSLSet:
		return spirv.GLSL(number).String()
	case set == "NonSemantic.DebugPrintf" && number == 1:
		return "DebugPrintf"
	case set == "NonSemantic.DebugBreak" && number == 1:
		return "DebugBreak"
	case strings.HasPrefix(set, "NonSemantic.Shader.DebugInfo.") && number < uint32(len(debugInfo)) && debugInfo[number] != "":
		return "Debug" + debugInfo[number]
	}
	return ""
}

var debugInfo = [...]string{
	"InfoNone", "CompilationUnit", "TypeBasic", "TypePointer", "TypeQualifier", "TypeArray", "TypeVector", "Typedef",
	"TypeFunction", "TypeEnum", "TypeComposite", "TypeMember", "TypeInheritance", "TypePtrToMember", "TypeTemplate",
	"TypeTemplateParameter", "TypeTemplateTemplateParameter", "TypeTemplateParameterPack", "GlobalVariable",
	"FunctionDeclaration", "Function", "LexicalBlock", "LexicalBlockDiscriminator", "Scope", "NoScope", "InlinedAt",
	"LocalVariable", "InlinedVariable", "Declare", "Value", "Operation", "Expression", "MacroDef", "MacroUndef",
	"ImportedEntity", "Source",
	101: "FunctionDefinition", "SourceContinued", "Line", "NoLine", "BuildIdentifier", "StoragePath", "EntryPoint",
	"TypeMatrix", "TypeVectorIdEXT", "TypeCooperativeMatrixKHR",
}

func shortName(op spirv.Op) string { return strings.TrimPrefix(op.String(), "Op") }

func join(words []uint32) (bits uint64) {
	for i, w := range words {
		bits |= uint64(w) << (32 * i)
	}
	return bits
}
