package shader

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/vm"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// maxBlockBytes bounds a block that is made from the values of its members.
const maxBlockBytes = 16 << 20

// A filling is a block of constants as its members get their values.
type filling struct {
	ir.Resource
	data  []byte
	given []bool         // for each byte
	set   map[int64]bool // the offsets that have had a value put in them, and not just taken from the dispatch
}

func (f *filling) put(offset int64, bits uint64, size int) error {
	end := offset + int64(size)
	if end > maxBlockBytes || offset < 0 {
		return fmt.Errorf("it lies past the first %d MiB of its block", maxBlockBytes>>20)
	}
	if f.set[offset] {
		return errors.New("it is set twice, under different names")
	}
	f.set[offset] = true
	for int64(len(f.data)) < end {
		f.data, f.given = append(f.data, 0), append(f.given, false)
	}
	for i := range int64(size) {
		f.data[offset+i], f.given[offset+i] = byte(bits>>(8*i)), true
	}
	return nil
}

// pushBlock returns the block of push constants, which is empty if there is none.
func (p *Program) pushBlock() (block ir.Resource) {
	for _, r := range vm.Of(p).Interface.Resources {
		if r.Kind == ir.PushBlock && (r.Used || !block.Used) {
			block = r
		}
	}
	return block
}

// PushInOrder returns the push constants whose scalars, in the order of their declarations, have these values.
// Each is a number, true, false or address:BINDING. A number may follow TYPE:, which must then agree with the shader.
// Values past the end of a block are ignored, unless the block has padding that they may have been meant to fill.
func (p *Program) PushInOrder(values ...string) ([]byte, error) {
	var places []ir.Member
	padded, end := false, int64(0)
	for s := range scalars(wholeOf(p.pushBlock())) {
		padded, end = padded || s.Offset != end, s.Offset+int64(sizeOf(s.Type))
		if places = append(places, s); len(places) > 8*len(values) {
			break
		}
	}
	f := filling{set: map[int64]bool{}}
	for _, text := range values {
		if len(places) == 0 && padded {
			return nil, fmt.Errorf("%q is one value too many for the push constants; give none for padding", text)
		} else if len(places) == 0 {
			break
		}
		n, err := p.fillScalar(&f, places, text)
		if err != nil {
			return nil, fmt.Errorf("push constant %.80q: %w", places[0].Name, err)
		}
		places = places[n:]
	}
	return f.data, nil
}

// fillScalar puts a value in the first of some places, and returns how many it took. An address takes two of a uvec2.
func (p *Program) fillScalar(f *filling, places []ir.Member, text string) (n int, err error) {
	first := places[0]
	dtype, bits, err := p.parseScalar(first.Type, text)
	if err != nil {
		return 0, err
	}
	end := first.Offset
	for n < len(places) && places[n].Offset == end && end < first.Offset+int64(sizeOf(dtype)) &&
		(places[n].Type == dtype || isInteger(dtype) && isInteger(places[n].Type)) {
		end += int64(sizeOf(places[n].Type))
		n++
	}
	if end != first.Offset+int64(sizeOf(dtype)) {
		return 0, fmt.Errorf("it has type %s, not %s", first.Type, dtype)
	}
	return n, f.put(first.Offset, bits, sizeOf(dtype))
}

// setValues gives members of the push constants and of uniform blocks their values, in copies of what the dispatch has.
func (p *Program) setValues(d *vm.Dispatch, values map[string]any) error {
	if len(values) == 0 {
		return nil
	}
	blocks := []*filling{{Resource: p.pushBlock(), data: d.Push}}
	for _, r := range vm.Of(p).Interface.Resources {
		if r.Kind == ir.UniformBlock && r.Count == 1 {
			blocks = append(blocks, &filling{Resource: r, data: d.Buffers[r.Binding]})
		}
	}
	var changed []*filling
	for _, name := range slices.Sorted(maps.Keys(values)) {
		f, m, err := findMember(blocks, name)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(changed, func(g *filling) bool { return g.Kind == f.Kind && g.Binding == f.Binding }); i >= 0 {
			f = changed[i]
		} else {
			f.data, f.given, changed = slices.Clone(f.data), slices.Repeat([]bool{true}, len(f.data)), append(changed, f)
			f.set = map[int64]bool{}
		}
		if err := p.fillMember(f, m, textsOf(values[name])); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	for _, f := range changed {
		if err := p.checkComplete(f); err != nil {
			return err
		}
		if f.Kind == ir.PushBlock {
			d.Push = f.data
		} else {
			d.Buffers[f.Binding] = f.data
		}
	}
	return nil
}

func (p *Program) fillMember(f *filling, m ir.Member, texts []string) error {
	var places []ir.Member
	for s := range scalars(m) {
		if places = append(places, s); len(places) > 8*len(texts) {
			break
		}
	}
	for _, text := range texts {
		if len(places) == 0 {
			return fmt.Errorf("%d values are too many for it", len(texts))
		}
		n, err := p.fillScalar(f, places, text)
		if err != nil {
			return err
		}
		places = places[n:]
	}
	if len(places) > 0 {
		return fmt.Errorf("too few values: %.80q has none", places[0].Name)
	}
	return nil
}

// textsOf returns the text of each scalar in a value.
func textsOf(value any) (texts []string) {
	if b, ok := value.(Binding); ok {
		return []string{"address:" + b.String()}
	}
	v := reflect.ValueOf(value)
	switch {
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		for i := range v.Len() {
			texts = append(texts, textsOf(v.Index(i).Interface())...)
		}
		return texts
	case v.CanFloat(): // with all its digits, so that it is rounded only once
		return []string{strconv.FormatFloat(v.Float(), 'g', 767, 64)}
	}
	return strings.Split(fmt.Sprint(value), ",")
}

// checkComplete refuses a block in which the shader reads a member that has no value.
func (p *Program) checkComplete(f *filling) error {
	searched := map[int64]bool{}
	for _, read := range vm.Of(p).Reads(f.Kind == ir.PushBlock, f.Binding) {
		member := ir.Member{Name: fmt.Sprint("offset ", read.Offset)}
		for _, m := range f.Members {
			if m.Offset <= read.Offset {
				member = m
			}
		}
		if read.Offset >= int64(len(f.given)) || !f.given[read.Offset] {
			return fmt.Errorf("the shader reads %.80q in its %s block, but that has no value", member.Name, f.Kind)
		}
		if read.Indexed && !searched[member.Offset] {
			if hole := f.holeIn(member); hole != "" {
				return fmt.Errorf("the shader indexes %.80q by a variable, but %.80q has no value", member.Name, hole)
			}
			searched[member.Offset] = true
		}
	}
	return nil
}

// holeIn names a scalar of a member that would read as 0 for want of a value. To read one past the data is a fault anyway.
func (f *filling) holeIn(m ir.Member) string {
	left := len(f.given)
	for s := range scalars(m) {
		if s.Offset < int64(len(f.given)) && !f.given[s.Offset] {
			return s.Name
		}
		if left--; left < 0 {
			break
		}
	}
	return ""
}

// findMember looks up a path such as scale, p.scale or lights[1].colour, which may start with a block or its variable.
func findMember(blocks []*filling, path string) (in *filling, found ir.Member, err error) {
	var known []string
	for _, f := range blocks {
		for _, m := range f.Members {
			known = append(known, m.Name)
		}
		first, rest, _ := strings.Cut(path, ".")
		m, ok := follow(wholeOf(f.Resource), path)
		if !ok && first != "" && (first == f.Name || first == f.Block) {
			m, ok = follow(wholeOf(f.Resource), rest)
		}
		if ok && in != nil {
			return nil, m, fmt.Errorf("%q is in both %.80q and %.80q; put the block's name and a dot before it", path, in.Block, f.Block)
		} else if ok {
			in, found = f, m
		}
	}
	if in == nil {
		return nil, found, fmt.Errorf("no push constant or uniform is named %q; the shader has %.400s", path, cmp.Or(strings.Join(known, ", "), "none"))
	}
	return in, found, nil
}

func follow(m ir.Member, path string) (ir.Member, bool) {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' || r == '[' }) {
		index, err := strconv.ParseInt(strings.TrimSuffix(step, "]"), 10, 64)
		if err != nil {
			index = int64(slices.Index([]string{"x", "y", "z", "w"}, step))
		}
		field := slices.IndexFunc(m.Members, func(f ir.Member) bool { return f.Name == step })
		switch {
		case len(m.Shape) > 0 && index >= 0 && index < m.Shape[0]:
			m = elementOf(m, index)
		case len(m.Shape) == 0 && field >= 0:
			m = fieldOf(m, m.Members[field])
		default:
			return m, false
		}
	}
	return m, true
}
