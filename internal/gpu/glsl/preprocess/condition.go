package preprocess

import (
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

// A condition is an #if that has not met its #endif.
type condition struct {
	at      token.Pos
	active  bool // the lines of this branch count
	settled bool // no later branch may be taken
	hasElse bool
}

func (f *openFile) skipping() bool {
	return len(f.conditions) > 0 && !f.conditions[len(f.conditions)-1].active
}

// conditional carries out a directive and reports true, if it is #if or one of its kin.
func (p *preprocessor) conditional(name token.Token, args line) bool {
	f := p.file()
	switch name.Text {
	case "if", "ifdef", "ifndef":
		if len(f.conditions) == token.MaxNesting {
			p.log.Fatalf(name.Pos, "conditions nest more than %d deep", token.MaxNesting)
		}
		f.conditions = append(f.conditions, condition{at: name.Pos, settled: f.skipping()})
	case "elif", "else", "endif":
		if len(f.conditions) == 0 {
			p.log.Errorf(name.Pos, "#%s without #if", name.Text)
			return true
		}
	default:
		return false
	}
	c := &f.conditions[len(f.conditions)-1]
	switch {
	case name.Text == "endif":
		f.conditions = f.conditions[:len(f.conditions)-1]
	case c.hasElse:
		p.log.Errorf(name.Pos, "#%s after #else", name.Text)
	default:
		c.active = !c.settled && p.holds(name.Text, args)
		c.settled = c.settled || c.active
		c.hasElse = name.Text == "else"
	}
	return true
}

func (p *preprocessor) holds(directive string, args line) bool {
	switch directive {
	case "else":
		return true
	case "ifdef", "ifndef":
		if args[0].Kind != token.Ident {
			p.log.Errorf(args[0].Pos, "expected the name of a macro, found %v", args[0])
			return false
		}
		p.expectEnd(args[1:])
		return (p.macros[args[0].Text] != nil) == (directive == "ifdef")
	}
	e := evaluator{p: p, rest: p.expandLine(args)}
	value := e.expression()
	if !e.failed {
		p.expectEnd(e.rest)
	}
	return value != 0
}

// An evaluator computes the integer expression of a directive, whose macros have been expanded.
type evaluator struct {
	p      *preprocessor
	rest   line
	depth  int
	moot   bool // within an operand that && or || does not need
	failed bool
}

func (e *evaluator) take() token.Token {
	t := e.rest[0]
	if !e.rest.empty() {
		e.rest = e.rest[1:]
	}
	return t
}

func (e *evaluator) fail(found token.Token, want string) {
	if !e.failed {
		e.p.log.Errorf(found.Pos, "expected %s, found %v", want, found)
	}
	e.failed = true
}

func (e *evaluator) expression() int64 { return e.binary(1) }

func (e *evaluator) binary(lowest int) int64 {
	x := e.unary()
	for token.Precedence(e.rest[0].Text) >= lowest {
		op, moot := e.take(), e.moot
		e.moot = moot || op.Text == "&&" && x == 0 || op.Text == "||" && x != 0
		y := e.binary(token.Precedence(op.Text) + 1)
		e.moot = moot
		if y == 0 && (op.Text == "/" || op.Text == "%") {
			if y = 1; !moot {
				e.p.log.Errorf(op.Pos, "division by zero")
			}
		}
		x = operators[op.Text](x, y)
	}
	return x
}

var operators = map[string]func(x, y int64) int64{
	"||": func(x, y int64) int64 { return truth(x != 0 || y != 0) },
	"^^": func(x, y int64) int64 { return truth((x != 0) != (y != 0)) },
	"&&": func(x, y int64) int64 { return truth(x != 0 && y != 0) },
	"|":  func(x, y int64) int64 { return x | y },
	"^":  func(x, y int64) int64 { return x ^ y },
	"&":  func(x, y int64) int64 { return x & y },
	"==": func(x, y int64) int64 { return truth(x == y) },
	"!=": func(x, y int64) int64 { return truth(x != y) },
	"<":  func(x, y int64) int64 { return truth(x < y) },
	">":  func(x, y int64) int64 { return truth(x > y) },
	"<=": func(x, y int64) int64 { return truth(x <= y) },
	">=": func(x, y int64) int64 { return truth(x >= y) },
	"<<": func(x, y int64) int64 { return x << uint64(y) },
	">>": func(x, y int64) int64 { return x >> uint64(y) },
	"+":  func(x, y int64) int64 { return x + y },
	"-":  func(x, y int64) int64 { return x - y },
	"*":  func(x, y int64) int64 { return x * y },
	"/":  func(x, y int64) int64 { return x / y },
	"%":  func(x, y int64) int64 { return x % y },
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func (e *evaluator) unary() int64 {
	t := e.take()
	if e.depth++; e.depth > token.MaxNesting {
		e.p.log.Fatalf(t.Pos, "the expression nests more than %d deep", token.MaxNesting)
	}
	defer func() { e.depth-- }()
	switch t.Text {
	case "+":
		return e.unary()
	case "-":
		return -e.unary()
	case "~":
		return ^e.unary()
	case "!":
		return truth(e.unary() == 0)
	case "(":
		x := e.expression()
		if end := e.take(); end.Text != ")" {
			e.fail(end, `")"`)
		}
		return x
	}
	if t.Kind == token.Ident {
		return 0 // no macro has this name
	}
	x, err := strconv.ParseInt(strings.TrimRight(t.Text, "uU"), 0, 64)
	if err != nil {
		e.fail(t, "an integer")
	}
	return x
}
