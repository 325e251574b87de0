package vectors

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
	"github.com/narrowfloat/narrow/tensorfile"
)

// refuseLeftovers names a file of other vectors that the set would not replace.
// It would pass for a part of the set, though its cases are not the new ones.
func refuseLeftovers(folder string, set Set) error {
	for _, name := range everyName() {
		path := filepath.Join(folder, name+".bin")
		_, err := os.Lstat(path)
		if err == nil && !slices.ContainsFunc(set.Tensors, func(t tensorfile.Tensor) bool { return t.Name == name }) {
			return fmt.Errorf("%s belongs to other vectors, and would not match the new %s.bin; remove it, or choose another folder",
				path, set.Tensors[0].Name)
		}
	}
	return nil
}

// everyName returns the names that a tensor of some set can have.
func everyName() (names []string) {
	names = []string{"a", "b", "weight", "want.exact", "want.elements", "want.scales", "want.global", "want.blocks"}
	for _, e := range (Conversion{}).expectations() {
		names = append(names, e.name)
	}
	for _, name := range mathnames.Names() {
		fn, _ := mathnames.Lookup(name) // every name is known
		names = append(names, tensorNames(fn)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
