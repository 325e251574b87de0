package lower

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// decorated names one decoration of an id, or of a member of it.
type decorated struct {
	id         spirv.ID
	member     int
	decoration spirv.Decoration
}

// decoration returns the first parameter of a decoration, and whether it is there.
func (l *lowerer) decoration(id spirv.ID, member int, d spirv.Decoration) (uint32, bool) {
	words, ok := l.decorations[decorated{id, member, d}]
	if len(words) == 0 {
		return 0, ok
	}
	return words[0], true
}

func (l *lowerer) has(id spirv.ID, d spirv.Decoration) bool {
	_, ok := l.decoration(id, noMember, d)
	return ok
}

// readPreamble notes names and decorations, and returns all that comes before the functions.
func (l *lowerer) readPreamble() []spirv.Instruction {
	all := l.module.Instructions
	end := slices.IndexFunc(all, func(in spirv.Instruction) bool { return in.Op == spirv.OpFunction })
	if end < 0 {
		end = len(all)
	} else {
		l.firstFunction = all[end].Offset
	}
	groups := map[spirv.ID][]decorated{}
	for i := range all[:end] {
		switch l.in = &all[i]; l.in.Op {
		case spirv.OpCapability:
			c := spirv.Capability(l.word(0))
			l.need(slices.Contains(capabilities, c), "the capability %v is not supported", c)
		case spirv.OpName:
			l.names[l.id(0)], _ = spirv.String(l.wordsFrom(1))
		case spirv.OpMemberName:
			l.memberNames[memberOf{l.id(0), int(l.word(1))}], _ = spirv.String(l.wordsFrom(2))
		case spirv.OpDecorate:
			d := decorated{l.id(0), noMember, spirv.Decoration(l.word(1))}
			l.decorations[d] = l.wordsFrom(2)
			if l.module.Def(d.id).Op == spirv.OpDecorationGroup {
				groups[d.id] = append(groups[d.id], d)
			}
		case spirv.OpMemberDecorate:
			l.decorations[decorated{l.id(0), int(l.word(1)), spirv.Decoration(l.word(2))}] = l.wordsFrom(3)
		case spirv.OpGroupDecorate, spirv.OpGroupMemberDecorate:
			l.applyGroup(groups[l.id(0)])
		}
	}
	for i, start := end, end; i < len(all); i++ {
		switch all[i].Op {
		case spirv.OpFunction:
			start = i
		case spirv.OpFunctionEnd:
			l.functions[all[start].Result] = &function{code: all[start:i]}
		}
	}
	return all[:end]
}

func (l *lowerer) applyGroup(group []decorated) {
	for i := 1; i < len(l.in.Args); i++ {
		target, member := l.id(i), noMember
		if l.in.Op == spirv.OpGroupMemberDecorate {
			i++
			member = int(l.word(i))
		}
		l.spend(len(group))
		for _, d := range group {
			l.decorations[decorated{target, member, d.decoration}] = l.decorations[d]
		}
	}
}

// chooseEntry returns the OpEntryPoint to run.
func (l *lowerer) chooseEntry(preamble []spirv.Instruction) *spirv.Instruction {
	entries := map[string]*spirv.Instruction{}
	for i, in := range preamble {
		if in.Op == spirv.OpEntryPoint && spirv.ExecutionModel(in.Args[0]) == spirv.ExecutionModelGLCompute {
			name, _ := spirv.String(in.Args[2:])
			entries[name] = &preamble[i]
		}
	}
	names := slices.Sorted(maps.Keys(entries))
	switch {
	case len(names) == 0:
		panic(failure{&spirv.Error{Message: "the module has no compute entry point"}})
	case entries[l.Entry] != nil:
		return entries[l.Entry]
	case l.Entry != "":
		panic(failure{fmt.Errorf("no compute entry point is named %q; the module has %q", l.Entry, names)})
	case len(names) > 1:
		panic(failure{fmt.Errorf("choose an entry point: the module has %q", names)})
	}
	return entries[names[0]]
}

// checkSpec refuses a specialization that the module has no constant for, or whose text does not suit it.
func (l *lowerer) checkSpec(preamble []spirv.Instruction) {
	l.resolveSpecNames(preamble)
	known := map[uint32]bool{}
	for i, in := range preamble {
		if id, ok := l.decoration(in.Result, noMember, spirv.DecorationSpecId); ok {
			known[id] = true
			if _, given := l.Spec[id]; given {
				l.in = &preamble[i]
				l.global(in.Result)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(l.Spec)) {
		if known[id] {
			continue
		}
		has := "none"
		if len(known) > 0 {
			has = strings.Trim(fmt.Sprint(slices.Sorted(maps.Keys(known))), "[]")
		}
		panic(failure{fmt.Errorf("no specialization constant has the id %d; the module has %s", id, has)})
	}
}

// eachMode calls f with each execution mode of an entry point as the current instruction.
func (l *lowerer) eachMode(entry *spirv.Instruction, preamble []spirv.Instruction, f func(spirv.ExecutionMode)) {
	for i := range preamble {
		l.in = &preamble[i]
		if (l.in.Op == spirv.OpExecutionMode || l.in.Op == spirv.OpExecutionModeId) && l.word(0) == entry.Args[1] {
			f(spirv.ExecutionMode(l.word(1)))
		}
	}
}

// readModes sets the size of a workgroup and the float controls.
func (l *lowerer) readModes(entry *spirv.Instruction, preamble []spirv.Instruction) {
	l.eachMode(entry, preamble, func(mode spirv.ExecutionMode) {
		switch mode {
		case spirv.ExecutionModeRoundingModeRTZ:
			l.towardZero[int(l.word(2))] = true
		case spirv.ExecutionModeDenormFlushToZero:
			l.flush[int(l.word(2))] = true
		}
	})
	size, count := l.workgroupSize(entry, preamble), 1
	for _, n := range size {
		count *= min(n, maxInvocations+1)
	}
	l.need(count >= 1 && count <= maxInvocations, "the workgroup size is %dx%dx%d; a workgroup may have 1 to %d invocations",
		size[0], size[1], size[2], maxInvocations)
	l.LocalSize = size
}

// workgroupSize leaves the instruction that gives the size as the current one.
func (l *lowerer) workgroupSize(entry *spirv.Instruction, preamble []spirv.Instruction) (clamped [3]int) {
	var size [3]uint64
	source := entry
	l.eachMode(entry, preamble, func(mode spirv.ExecutionMode) {
		switch mode {
		case spirv.ExecutionModeLocalSize:
			size, source = [3]uint64{uint64(l.word(2)), uint64(l.word(3)), uint64(l.word(4))}, l.in
		case spirv.ExecutionModeLocalSizeId:
			size, source = [3]uint64{l.constant(2), l.constant(3), l.constant(4)}, l.in
		}
	})
	for i, in := range preamble {
		b, _ := l.decoration(in.Result, noMember, spirv.DecorationBuiltIn)
		if spirv.BuiltIn(b) == spirv.BuiltInWorkgroupSize && in.Op != spirv.OpVariable {
			l.in, source = &preamble[i], &preamble[i]
			v := l.global(in.Result)
			l.need(v.t.is(integer) && len(v.regs) == 3, "the workgroup size is %v; want three integers", v.t)
			for axis, r := range v.regs {
				size[axis], _ = l.Known(r)
			}
		}
	}
	l.in = source
	l.need(source != entry, "the entry point has no workgroup size")
	for axis, n := range size {
		clamped[axis] = int(min(n, math.MaxInt32))
	}
	return clamped
}
