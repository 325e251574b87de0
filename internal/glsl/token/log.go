package token

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Diagnostic is an error or a warning.
type Diagnostic struct {
	Pos
	Warning bool
	Message string
}

// Source returns the line that holds p, and p's column there in characters, from 1.
func (p Pos) Source() (line string, column int) {
	before, after := p.File.Text[:p.Offset], p.File.Text[p.Offset:]
	before = before[strings.LastIndexByte(before, '\n')+1:]
	after, _, _ = strings.Cut(after, "\n")
	return before + after, utf8.RuneCountInString(before) + 1
}

// A Log collects the diagnostics of one compilation.
type Log struct {
	list             []Diagnostic
	errors, warnings int
	muted            bool
	mutedFrom        int32
}

type stop struct{}

// Run calls stages, which Fatalf may end early, and returns the diagnostics in the order of the source.
func (l *Log) Run(stages func()) (list []Diagnostic) {
	defer func() {
		if r := recover(); r != nil && r != (stop{}) {
			panic(r)
		}
		slices.SortStableFunc(l.list, func(a, b Diagnostic) int { return cmp.Compare(a.Order, b.Order) })
		list = l.list
	}()
	stages()
	return nil
}

// Errorf records an error, unless it is at the same place as the one before.
func (l *Log) Errorf(at Pos, format string, args ...any) {
	if n := len(l.list); l.mutes(at) || n > 0 && l.list[n-1].Pos == at && !l.list[n-1].Warning {
		return
	}
	if l.errors == MaxDiagnostics {
		l.Fatalf(at, "more than %d errors", MaxDiagnostics)
	}
	l.errors++
	l.list = append(l.list, Diagnostic{at, false, fmt.Sprintf(format, args...)})
}

// Fatalf records an error and ends Run.
func (l *Log) Fatalf(at Pos, format string, args ...any) {
	l.errors++
	l.list = append(l.list, Diagnostic{at, false, fmt.Sprintf(format, args...)})
	panic(stop{})
}

// Warnf records a warning.
func (l *Log) Warnf(at Pos, format string, args ...any) {
	if l.warnings < MaxDiagnostics && !l.mutes(at) {
		l.warnings++
		l.list = append(l.list, Diagnostic{at, true, fmt.Sprintf(format, args...)})
	}
}

// Failed reports whether there has been an error.
func (l *Log) Failed() bool { return l.errors > 0 }

// EndStage drops what later stages report beyond the first error so far: they would only see its effects.
func (l *Log) EndStage() {
	for _, d := range l.list {
		if !d.Warning && !l.mutes(d.Pos) {
			l.muted, l.mutedFrom = true, d.Order
		}
	}
}

func (l *Log) mutes(at Pos) bool { return l.muted && at.Order >= l.mutedFrom }
