package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"log"
	"strings"
)

// A line of assembly is a format and its operands. Vectors among them get their numbers last.
type line struct {
	format   string
	operands []any
}

// A function is a kernel that is being written.
type function struct {
	name       string
	parameters map[string]parameter
	frameEnd   int
	lines      []*line
	loops      []*loop
	innermost  *loop
	scalars    int // general registers in use
	labels     map[string]int
}

// A parameter is an argument or the result.
type parameter struct {
	size, offset int
}

var current *function

// kernel declares a function, and writes the assembly that body emits for it.
func kernel(name, signature, doc string, body func()) {
	name += "NEON"
	current = &function{name: name, parameters: map[string]parameter{}, labels: map[string]int{}}
	current.layOut(signature)
	body()
	current.allocate()

	fmt.Fprintf(&declarations, "\n// %s %s\n//\n//go:noescape\nfunc %s%s\n", name, doc, name, signature)
	fmt.Fprintf(&assembly, "\n// func %s%s\nTEXT ·%s(SB), NOSPLIT, $0-%d\n", name, signature, name, current.frameEnd)
	for _, l := range current.lines {
		text := fmt.Sprintf(l.format, l.operands...)
		if strings.HasSuffix(text, ":") {
			fmt.Fprintf(&assembly, "\n%s\n", text)
		} else {
			mnemonic, operands, _ := strings.Cut(text, " ")
			fmt.Fprintf(&assembly, "\t%s\n", strings.TrimSpace(fmt.Sprintf("%-7s %s", mnemonic, operands)))
		}
	}
}

// layOut finds where the caller puts each argument, and looks for the result.
func (f *function) layOut(signature string) {
	parsed, err := parser.ParseExpr("func" + signature)
	if err != nil {
		log.Fatalf("%s: %v", f.name, err)
	}
	add := func(name string, of ast.Expr, alignment int) {
		size := 8
		if basic := types.Universe.Lookup(types.ExprString(of)); basic != nil {
			size = int(types.SizesFor("gc", "arm64").Sizeof(basic.Type()))
		}
		offset := f.frameEnd + -f.frameEnd&(max(size, alignment)-1)
		f.parameters[name], f.frameEnd = parameter{size, offset}, offset+size
	}
	t := parsed.(*ast.FuncType)
	for _, field := range t.Params.List {
		for _, name := range field.Names {
			add(name.Name, field.Type, 1)
		}
	}
	if t.Results != nil {
		add("ret", t.Results.List[0].Type, 8)
	}
}

func emit(format string, operands ...any) {
	current.lines = append(current.lines, &line{format, operands})
}

// A scalar is a general register.
type scalar int

func (r scalar) String() string { return fmt.Sprintf("R%d", int(r)) }

// scratch holds nothing from one step of a kernel to the next.
const scratch scalar = 0

func newScalar() scalar {
	// The linker, the platform and the runtime own most of those from R16 on.
	if current.scalars++; current.scalars >= 16 {
		log.Fatalf("%s needs too many general registers", current.name)
	}
	return scalar(current.scalars)
}

// An address is that of a field, whose offset may be a sum of names from go_asm.h.
type address struct {
	base   scalar
	offset string
}

func (r scalar) field(offset string) address { return address{r, offset} }

func (a address) plus(offset string) address { return address{a.base, a.offset + "+" + offset} }

func (a address) String() string {
	if strings.Contains(a.offset, "+") {
		return fmt.Sprintf("(%s)(%v)", a.offset, a.base)
	}
	return fmt.Sprintf("%s(%v)", a.offset, a.base)
}

// loadScalar returns a register that holds the unsigned integer of the given size at a place.
func loadScalar(size int, place any) scalar {
	r := newScalar()
	emit(map[int]string{1: "MOVBU", 4: "MOVWU", 8: "MOVD"}[size]+" %v, %v", place, r)
	return r
}

func inFrame(name string) string {
	p, known := current.parameters[name]
	if !known {
		log.Fatalf("%s has no parameter %s", current.name, name)
	}
	return fmt.Sprintf("%s+%d(FP)", name, p.offset)
}

// argument returns a register that holds the bits of an argument.
func argument(name string) scalar { return loadScalar(current.parameters[name].size, inFrame(name)) }
