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

	"github.com/narrowfloat/narrow/internal/layout"
)

// RefuseDash refuses the usual name of standard output. An output is renamed once it is complete, which a stream cannot be.
func RefuseDash(path string) error {
	if path == "-" {
		return errors.New("-: the output cannot be standard output; give it a name, or ./- for that very one")
	}
	return nil
}

// CheckOutput says why a command that reads the inputs may not write to path, or returns nil.
// An input is refused under any name; another file that exists is refused unless force is set.
func CheckOutput(path string, force bool, inputs ...string) error {
	if err := RefuseDash(path); err != nil {
		return err
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// A link that leads nowhere has no Stat, and is an existing output like any other.
	if out, err := os.Stat(path); err == nil {
		for _, input := range inputs {
			if in, err := os.Stat(input); err == nil && os.SameFile(in, out) {
				return fmt.Errorf("%s: the output is the same file as the input, %s; choose another name", path, input)
			}
		}
		if !out.Mode().IsRegular() {
			return fmt.Errorf("%s: the output exists and is not a regular file; choose another name", path)
		}
	}
	if !force {
		return fmt.Errorf("%s: the output exists; --force replaces it", path)
	}
	return nil
}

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
	if err := RefuseDash(path); err != nil {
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
