package shader

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/vm"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// Traps is a set of the results that stop a run.
type Traps uint8

// The traps.
const (
	TrapNaN      Traps = 1 << iota // a NaN, from operands that are not NaN
	TrapInf                        // an infinity, from finite operands
	TrapOverflow                   // a float too large for its type, though it then saturates
)

// ParseTraps reads a list such as "nan,inf,overflow".
func ParseTraps(list string) (traps Traps, err error) {
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		trap := map[string]Traps{"nan": TrapNaN, "inf": TrapInf, "overflow": TrapOverflow}[strings.TrimSpace(name)]
		if trap == 0 {
			return 0, fmt.Errorf("%q is not a trap; want nan, inf or overflow", name)
		}
		traps |= trap
	}
	return traps, nil
}

// A Log receives the lines of debugPrintfEXT and of a trace, even from a run that fails. They are in the order of
// their workgroups, and within one in the order of execution, for any number of workers.
// A line is cut at 4,096 bytes, and a trace shows at most 128 scalars of a value.
type Log struct {
	Limit     int // the most lines to keep; zero means 10,000
	Lines     []Line
	Truncated bool // there were more
}

// A Line is what one invocation logged.
type Line struct {
	Word int    `json:"word"`           // the offset of the instruction in the module
	File string `json:"file,omitempty"` // with Line, if the module has debug information
	Line int    `json:"line,omitempty"`

	Invocation [3]uint32 `json:"invocation"` // gl_GlobalInvocationID
	Traced     bool      `json:"traced"`     // it is from the trace, and not from debugPrintfEXT
	Text       string    `json:"text"`
}

func (l Line) String() string {
	return fmt.Sprintf("%s %v: %s", vm.Where(ir.Site{Word: l.Word, File: l.File, Line: l.Line}), vm.ID(l.Invocation), l.Text)
}

// start empties the log, which may be nil, and returns the executor's.
func (l *Log) start() (*vm.Log, error) {
	if l == nil {
		return nil, nil
	}
	if l.Lines, l.Truncated = nil, false; l.Limit < 0 {
		return nil, errors.New("the limit of a log cannot be negative")
	}
	return &vm.Log{Limit: cmp.Or(l.Limit, 10_000)}, nil
}

func (l *Log) finish(from *vm.Log) {
	if l == nil {
		return
	}
	l.Truncated = from.Truncated
	for _, line := range from.Lines {
		l.Lines = append(l.Lines, Line{line.Site.Word, line.Site.File, line.Site.Line, line.Invocation, line.Traced, line.Text})
	}
}
