package main

import (
	"fmt"
	"slices"
)

// A loop knows its first and last lines, and what has been computed ahead of it.
type loop struct {
	first, last *line
	invariants  map[string]vec
}

// newLabel returns a label that the kernel does not have yet.
func newLabel(name string) string {
	if current.labels[name]++; current.labels[name] > 1 {
		return fmt.Sprint(name, current.labels[name])
	}
	return name
}

// repeat emits a loop whose body does some items in each turn. The count must be a positive multiple of that.
func repeat(count scalar, perTurn int, body func()) {
	label, outer := newLabel("loop"), current.innermost
	emit("%s:", label)
	l := &loop{first: lastLine(), invariants: map[string]vec{}}
	current.loops, current.innermost = append(current.loops, l), l
	body()
	emit("SUBS $%d, %v", perTurn, count)
	emit("BNE %s", label)
	l.last, current.innermost = lastLine(), outer
}

func lastLine() *line { return current.lines[len(current.lines)-1] }

// invariant computes a vector once for each name, ahead of the loop that asks for it. Nothing may overwrite it.
func invariant(name string, compute func() vec) vec {
	l := current.innermost
	if l == nil {
		return compute()
	}
	if _, known := l.invariants[name]; !known {
		start := slices.Index(current.lines, l.first)
		body := slices.Clone(current.lines[start:])
		current.lines, current.innermost = current.lines[:start], nil
		l.invariants[name] = compute()
		current.lines, current.innermost = append(current.lines, body...), l
	}
	return l.invariants[name]
}

// withoutInvariants emits a part of a loop that makes its own constants in each turn, and so leaves their registers to the rest.
func withoutInvariants(part func()) {
	l := current.innermost
	current.innermost = nil
	part()
	current.innermost = l
}

// unless emits a body that a branch passes over, to a label of the given name.
func unless(branch, name string, body func()) {
	label := newLabel(name)
	emit("%s %s", branch, label)
	body()
	emit("%s:", label)
}

// when emits a body that runs if a flag is set.
func when(flag scalar, next string, body func()) { unless(fmt.Sprintf("CBZ %v,", flag), next, body) }

// A choice is a value of a register, as the assembler spells it, and the label of the code for it.
type choice struct{ value, label string }

// choose emits the rest of the kernel once for each value that a register may have.
func choose(selector scalar, choices []choice, rest func(i int)) {
	labels, scalars := make([]string, len(choices)), current.scalars
	for i, c := range choices {
		if labels[i] = newLabel(c.label); i > 0 {
			emit("CMP $%s, %v", c.value, selector)
			emit("BEQ %s", labels[i])
		}
	}
	for i, label := range labels {
		emit("%s:", label)
		rest(i)
		current.scalars = scalars
	}
}

// either emits the rest of the kernel once for each value of a bool.
func either(flag scalar, ifFalse, ifTrue string, rest func(bool)) {
	choose(flag, []choice{{"0", ifFalse}, {"1", ifTrue}}, func(i int) { rest(i == 1) })
}

func leave() { emit("RET") }
