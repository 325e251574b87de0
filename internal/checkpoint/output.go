package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/atomicfile"
	"github.com/narrowfloat/narrow/internal/layout"
)

// realPath returns an absolute path with no links. Only the folder that it lies in need exist.
func realPath(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		// The folder is not cleaned, for "link/.." need not be ".".
		dir, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)))
		if resolved, err = filepath.EvalSymlinks(cmp.Or(dir, ".")); err != nil {
			return "", fmt.Errorf("%s: the folder %s does not exist", path, dir)
		}
		resolved = filepath.Join(resolved, name)
	}
	if err != nil || filepath.IsAbs(resolved) {
		return resolved, err
	}
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	return filepath.Join(here, resolved), err
}

// contains reports whether path is the folder or lies under it, by whatever name.
func contains(folder fs.FileInfo, path string) bool {
	path, err := realPath(path)
	for below := ""; err == nil && path != below; below, path = path, filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, folder) {
			return true
		}
	}
	return false
}

// checkDirectoryOutput is CheckOutput for a directory. An empty one is as good as none. Since force deletes all
// that a directory holds, it is honoured only for one that is a model, with no history and none of the inputs.
func checkDirectoryOutput(path string, force bool, inputs ...string) error {
	if err := atomicfile.RefuseDash(path); err != nil {
		return err
	}
	if !exists(filepath.Clean(path)) {
		return nil
	}
	folder, err := os.Stat(path)
	if err != nil || !folder.IsDir() {
		return fmt.Errorf("%s: the output exists and is not a directory; choose another name", path)
	}
	for _, input := range inputs {
		if contains(folder, input) {
			return fmt.Errorf("%s: the output is or holds the input, %s; choose another name", path, input)
		}
	}
	if contains(folder, ".") {
		return fmt.Errorf("%s: the output is or holds the current folder; name a new folder", path)
	}
	entries, err := os.ReadDir(path)
	switch {
	case err != nil, len(entries) == 0:
		return err
	case !isOneModel(entries):
		return fmt.Errorf("%s: the output exists and is no model directory, so not even --force replaces it; choose another name", path)
	case exists(filepath.Join(path, ".git")):
		return fmt.Errorf("%s: the output is a git repository, so not even --force replaces it; choose another name", path)
	case !force:
		return fmt.Errorf("%s: the output exists; --force replaces it, with all that it holds", path)
	}
	return nil
}

// isOneModel tells a model directory from a folder, such as that of downloads, in which some weights happen to lie.
func isOneModel(entries []fs.DirEntry) bool {
	has := func(test func(name string) bool) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return test(e.Name()) })
	}
	switch {
	case has(func(name string) bool { return name == stampName }):
		return true
	case has(func(name string) bool { return name == layout.ConfigName }):
		return has(func(name string) bool { return strings.HasSuffix(name, ".safetensors") })
	}
	return len(entries) == 1 && entries[0].Name() == layout.SoleShardName
}
