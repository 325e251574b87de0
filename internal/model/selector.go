package model

import (
	"fmt"
	"index/suffixarray"
	"slices"
	"strings"
)

// scansBeforeIndex is how many patterns are tried on every name before an index pays for itself.
const scansBeforeIndex = 8

// A Selector finds the tensors that patterns match. A recipe may have a pattern for each tensor, so after the first few
// it tries a pattern only on the names that hold its longest literal part.
type Selector struct {
	model *Model
	scans int

	names  *suffixarray.Index // of all the names, one after another
	starts []int              // of each in that
}

// Selector returns a new one for the model.
func (m *Model) Selector() *Selector { return &Selector{model: m} }

// Select returns the indexes of the tensors whose names match or, with orLayers, whose layers' names do.
func (s *Selector) Select(p Pattern, orLayers bool) []int {
	return slices.DeleteFunc(s.candidates(p), func(i int) bool {
		return !slices.ContainsFunc(s.model.namesOf(s.model.Tensors[i]), func(name string) bool {
			layer, isWeight := strings.CutSuffix(name, ".weight")
			return p.Matches(name) || orLayers && isWeight && p.Matches(layer)
		})
	})
}

// namesOf returns the names that a pattern may know a tensor by. In a view of a directory, those include the directory's.
func (m *Model) namesOf(t *Tensor) []string {
	if m.GGUF != nil {
		return append([]string{t.Name}, m.GGUF.Origins[t.Name]...)
	}
	return []string{m.FullName(t.Name)}
}

func (s *Selector) candidates(p Pattern) (indexes []int) {
	if s.scans++; s.scans <= scansBeforeIndex || p.literal == "" {
		for i := range s.model.Tensors {
			indexes = append(indexes, i)
		}
		return indexes
	}
	if s.names == nil {
		var all []byte
		for _, t := range s.model.Tensors {
			s.starts, all = append(s.starts, len(all)), append(append(all, strings.Join(s.model.namesOf(t), "\x00")...), 0)
		}
		s.names = suffixarray.New(all)
	}
	for _, text := range []string{p.literal, p.text} { // a name matches itself, whatever it holds
		for _, offset := range s.names.Lookup([]byte(text), -1) {
			next, _ := slices.BinarySearch(s.starts, offset+1)
			indexes = append(indexes, next-1)
		}
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

// SelectSome is Select for a pattern that must match, from the given flag. It takes one that matches no tensor
// for the name of a layer.
func (s *Selector) SelectSome(flag, text string) ([]int, error) {
	p, err := ParsePattern(text)
	if err != nil {
		return nil, fmt.Errorf("%s %q: %w", flag, text, err)
	}
	for _, orLayers := range []bool{false, true} {
		if matched := s.Select(p, orLayers); len(matched) > 0 {
			return matched, nil
		}
	}
	if s.model.Component != "" {
		return nil, nil // another component may have the tensors
	}
	return nil, s.model.Unmatched(flag, p)
}
