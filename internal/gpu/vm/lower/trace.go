package lower

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// maxShown is the most parts of a value that a trace shows.
const maxShown = 128

// trace logs a line for the traced invocation. It calls for that only if there is a trace.
func (l *lowerer) trace(text func() line) {
	if l.Debug.Trace && l.frame != nil {
		l.print(text(), true)
	}
}

func (l *lowerer) traceValue(text string, operand int) {
	l.trace(func() line { return l.shown(line{words(text)}, l.arg(operand)) })
}

// shown appends a value to a line.
func (l *lowerer) shown(s line, v value) line {
	t, start := v.t, len(s)
	if t.isScalar() {
		return s.plus(piece{reg: v.regs[0], show: t.text})
	}
	s = s.plus(words("("))
	for i := range t.count + len(t.members) {
		if i > 0 {
			s = append(s, words(", "))
		}
		if len(s) > 2*maxShown+min(start, maxShown) {
			s = append(s, words("…"))
			break
		}
		if t.kind == structure {
			s = append(s, words(l.memberName(t, i)+": "))
		}
		s = l.shown(s, l.descend(v, []uint32{uint32(i)}))
	}
	return append(s, words(")"))
}

func (l *lowerer) memberName(t *typ, i int) string {
	return cmp.Or(l.memberNames[memberOf{t.id, i}], fmt.Sprint("_m", i))
}

// nameVariable labels the pointer to the variable being declared. A compiler's temporary gets no label.
func (l *lowerer) nameVariable(p *pointer) {
	name := l.names[l.in.Result]
	if !l.Debug.Trace || p.layout == private && (name == "" || name == "param") {
		return
	}
	if name == "" && p.to.kind != structure { // a block's members go by their own names
		name = fmt.Sprint("%", l.in.Result)
	}
	p.label = line{words(name)}
}

// labelPart returns the label of a member or an element of what p points to.
func (l *lowerer) labelPart(p *pointer, index ir.Reg) line {
	if p.label == nil {
		return nil
	}
	l.spend(len(p.label))
	if i, known := l.Known(index); known && p.to.kind == structure {
		return p.label.plus(words(ifElse(len(p.label) == 1 && p.label[0].text == "", "", ".") + l.memberName(p.to, int(i))))
	}
	return p.label.plus(piece{"[", index, showIndex}, words("]"))
}

func showIndex(code uint64) string { return strconv.Itoa(int(int32(code))) }

func (l *lowerer) traceStore(p *pointer, v value) {
	if p.label != nil {
		l.trace(func() line { return l.shown(p.label.plus(words(" = ")), v) })
	}
}

// traceCall logs a call, and gives the pointers among its arguments the names of their parameters.
func (l *lowerer) traceCall(f *function, args []value) {
	if !l.Debug.Trace {
		return
	}
	callee, _, _ := strings.Cut(l.names[f.code[0].Result], "(") // glslang adds the types of the parameters
	s := line{words("call " + callee + "(")}
	for i, param := range f.params {
		name, v := cmp.Or(l.names[param.Result], fmt.Sprint("%", param.Result)), args[i]
		s = append(s, words(ifElse(i > 0, ", ", "")+name))
		if p := v.pointer; p == nil {
			s = l.shown(append(s, words(" = ")), v)
		} else if p.layout == private {
			named := *p
			named.label, args[i].pointer = line{words(name)}, &named
			s = l.shown(append(s, words(" = ")), l.load(p))
		}
	}
	if l.place.Line != 0 || len(args) > 0 { // the entry point has no call to show
		l.print(append(s, words(")")), true)
	}
}

// traceControl logs the instructions that show a statement which stores nothing.
func (l *lowerer) traceControl() {
	switch l.in.Op {
	case spirv.OpBranchConditional:
		l.traceValue("the condition is ", 0)
	case spirv.OpSwitch:
		l.traceValue("switch on ", 0)
	case spirv.OpReturnValue:
		l.traceValue("return ", 0)
	case spirv.OpControlBarrier, spirv.OpMemoryBarrier:
		l.traceWord("barrier")
	case spirv.OpReturn:
		if l.frame.label != l.frame.last {
			l.traceWord("return")
		}
	case spirv.OpBranch:
		// A block that merely ends branches to the one after it.
		if to := l.id(0); l.frame.jumps[to] != "" && l.frame.blocks[to].before != l.frame.label {
			l.traceWord(l.frame.jumps[to])
		}
	}
}

func (l *lowerer) traceWord(word string) { l.trace(func() line { return line{words(word)} }) }
