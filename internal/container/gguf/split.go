package gguf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The keys of each part of a model that is split into several files.
const (
	splitIndexKey   = "split.no"
	splitCountKey   = "split.count"
	splitTensorsKey = "split.tensors.count"
)

// maxParts is the most that five digits can number.
const maxParts = 99_999

// A Split places a file among those of its model.
type Split struct {
	Index, Count int64 // Index counts from 0
	Tensors      int64 // in all the parts, or 0 if that is not stated
}

// Split returns the place of the file, which is 0 of 1 unless the model is split.
func (h *Header) Split() (Split, error) {
	number := func(name string) int64 {
		k, _ := h.Key(name)
		n, _ := k.Int()
		return n
	}
	s := Split{number(splitIndexKey), number(splitCountKey), number(splitTensorsKey)}
	switch {
	case s.Count <= 1: // llama-gguf-split leaves a 0 when it merges
		return Split{Count: 1}, nil
	case s.Count > maxParts:
		return s, fmt.Errorf("%d parts are over the limit of %d", s.Count, maxParts)
	case s.Index < 0 || s.Index >= s.Count:
		return s, fmt.Errorf("%s is %d, but %s is %d", splitIndexKey, s.Index, splitCountKey, s.Count)
	}
	return s, nil
}

// Paths returns the paths of all the parts, given that of this one.
func (s Split) Paths(path string) ([]string, error) {
	if s.Count == 1 {
		return []string{path}, nil
	}
	dot := strings.LastIndexByte(path, '.')
	ending := func(index int64) string { return fmt.Sprintf("-%05d-of-%05d%s", index+1, s.Count, path[max(dot, 0):]) }
	stem, ok := strings.CutSuffix(path, ending(s.Index))
	if !ok {
		return nil, errors.New("it is one part of a split model, and the others cannot be found unless its name ends in " + ending(s.Index))
	}
	paths := make([]string, s.Count)
	for i := range paths {
		paths[i] = stem + ending(int64(i))
	}
	return paths, nil
}

// WholeKeys returns a copy of the keys, less any that say that the file is one part of several.
func (h *Header) WholeKeys() []Key {
	s, _ := h.Split()
	return slices.DeleteFunc(slices.Clone(h.Keys), func(k Key) bool {
		return s.Count > 1 && (k.Name == splitIndexKey || k.Name == splitCountKey || k.Name == splitTensorsKey)
	})
}
