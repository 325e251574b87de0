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
	lacking          []lack
}

// A lack is an extension that the source turns on, and the compiler goes on without.
type lack struct {
	order     int32
	extension string
}

type stop struct{}

// Run calls stages, which Fatalf may end early, and returns the diagnostics in the order of the source.
func (l *Log) Run(stages func()) (list []Diagnostic) {
	defer func() {
		if r := recover(); r != nil && r != (stop{}) {
			panic(r)
		}
		slices.SortStableFunc(l.list, func(a, b Diagnostic) int { return cmp.Compare(a.Order, b.Order) })
		l.blameExtensions()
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
	if l.errors == maxDiagnostics {
		l.Fatalf(at, "more than %d errors", maxDiagnostics)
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
	if l.warnings < maxDiagnostics && !l.mutes(at) {
		l.warnings++
		l.list = append(l.list, Diagnostic{at, true, fmt.Sprintf(format, args...)})
	}
}

// Lacks warns of an extension that is not supported.
func (l *Log) Lacks(at Pos, extension string) {
	l.Warnf(at, "the extension %s is not supported", extension)
	if len(l.lacking) < maxDiagnostics && !slices.ContainsFunc(l.lacking, func(k lack) bool { return k.extension == extension }) {
		l.lacking = append(l.lacking, lack{at.Order, extension})
	}
}

// blameExtensions names in the first error what was lacking before it, unless it is a refusal already. An extension
// can add a macro, an overload or another extension, and the error that their absence causes gives no sign of it.
func (l *Log) blameExtensions() {
	i := slices.IndexFunc(l.list, func(d Diagnostic) bool { return !d.Warning })
	if i < 0 || strings.HasSuffix(l.list[i].Message, "not supported") {
		return
	}
	var names []string
	for _, k := range l.lacking {
		if k.order <= l.list[i].Order {
			names = append(names, k.extension)
		}
	}
	if names != nil {
		l.list[i].Message += "; the cause may be an extension that is not supported: " + strings.Join(names, ", ")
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
