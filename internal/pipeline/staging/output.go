package staging

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
)

// RealPath returns an absolute path with no links. Only the folder that it lies in need exist.
func RealPath(path string) (string, error) {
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
	path, err := RealPath(path)
	for below := ""; err == nil && path != below; below, path = path, filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, folder) {
			return true
		}
	}
	return false
}

// A Request is what a run wants of the output's place.
type Request struct {
	Path        string   // the output, as messages spell it
	Files       []string // that the new output has, with forward slashes
	InputFolder string   // "" if that is not on this machine
	Inputs      []string // that folder, and every file that is read
	Force       bool
	Resumes     bool // the run is content to find its job done by another
}

// Check says why the output may not be written, or returns nil. An empty folder is as good as none.
// Even with Force, an older output may hold only files that the new one replaces, or that its stamp says narrow wrote.
func (a *Area) Check(r Request) error {
	if err := atomicfile.RefuseDash(r.Path); err != nil {
		return err
	}
	if err := a.checkStagingFolder(r); err != nil || !exists(a.Output) {
		return err
	}
	folder, err := os.Stat(a.Output)
	if err != nil || !folder.IsDir() {
		return atomicfile.ExistsError("%s: the output exists and is not a directory; choose another name", r.Path)
	}
	if input := firstIn(folder, r.Inputs); input != "" {
		return fmt.Errorf("%s: the output is or holds the input, %s; choose another name", r.Path, input)
	}
	if contains(folder, ".") {
		return fmt.Errorf("%s: the output is or holds the current folder; name a new folder", r.Path)
	}
	if isMountPoint(a.Output) {
		return fmt.Errorf("%s: the output is a mount point, which cannot be replaced; name a new folder inside it", r.Path)
	}
	if isReadOnly(folder) {
		return fmt.Errorf("%s: the output is a read-only folder; make it writable, or choose another name", r.Path)
	}
	entries, err := os.ReadDir(a.Output)
	if err != nil || len(entries) == 0 {
		return err
	}
	if err := a.checkReplaceable(r, entries); err != nil || r.Force {
		return err
	}
	if damage := a.verify(a.Output, r.Files); damage != nil && !errors.Is(damage, errOtherJob) {
		return atomicfile.ExistsError("%s: the output exists, but %v; --force replaces it", r.Path, damage)
	}
	return atomicfile.ExistsError("%s: the output exists; --force replaces it", r.Path)
}

func (a *Area) checkStagingFolder(r Request) error {
	if !exists(a.folder()) {
		return nil
	}
	folder, err := os.Stat(a.folder())
	switch {
	case errors.Is(err, fs.ErrNotExist): // another part has just removed it
	case err != nil || !folder.IsDir():
		return fmt.Errorf("%s is no folder, but the output is built under that name; choose another name", filepath.Clean(r.Path)+Suffix)
	case firstIn(folder, r.Inputs) != "":
		return fmt.Errorf("%s is or holds the input, but the output is built there; choose another name", filepath.Clean(r.Path)+Suffix)
	}
	return nil
}

// firstIn returns the first of the paths that the folder contains, or "".
func firstIn(folder fs.FileInfo, paths []string) string {
	if i := slices.IndexFunc(paths, func(path string) bool { return contains(folder, path) }); i >= 0 {
		return paths[i]
	}
	return ""
}

// isReadOnly reports whether a folder could be neither moved nor emptied. Its successor would get its permissions too.
func isReadOnly(info fs.FileInfo) bool {
	return info.IsDir() && info.Mode()&0o200 == 0 && os.Geteuid() > 0
}

// isMountPoint lets that show before the work is done. A rename between two mounts is refused before its file is looked for.
func isMountPoint(folder string) bool {
	const absent = ".narrow-no-such-file"
	return errors.Is(os.Rename(filepath.Join(folder, absent), filepath.Join(filepath.Dir(folder), absent)), syscall.EXDEV)
}

// checkReplaceable says what would be lost with an older output, or returns nil.
func (a *Area) checkReplaceable(r Request, entries []fs.DirEntry) error {
	const advice = "so not even --force replaces it"
	old := readStamp(a.Output)
	files, folders := map[string]bool{StampName: true}, map[string]bool{}
	for _, name := range r.Files {
		files[name] = true
	}
	for _, name := range slices.Concat(r.Files, old.names()) {
		for name = path.Dir(name); name != "."; name = path.Dir(name) {
			folders[name] = true
		}
	}
	err := walkFiles(a.Output, func(name string, entry fs.DirEntry) error {
		if info, err := entry.Info(); err == nil && isReadOnly(info) {
			return fmt.Errorf("%s: the output holds the read-only folder %q; make it writable, or choose another name", r.Path, name)
		}
		if entry.IsDir() && folders[name] || !entry.IsDir() && (files[name] || old.checkFile(a.Output, name) == nil) {
			return nil
		}
		return atomicfile.ExistsError("%s: the output exists and holds %q, which is not narrow's to remove, %s; move that away, or choose another name",
			r.Path, name, advice)
	})
	if err != nil || exists(filepath.Join(a.Output, StampName)) {
		return err
	}
	// The names alone prove little: many a folder has a config.json, and a model may have another model in it.
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), ".safetensors") }) {
		return atomicfile.ExistsError("%s: the output exists and is no model directory, %s; choose another name", r.Path, advice)
	}
	if input, err := os.Stat(r.InputFolder); err == nil && contains(input, a.Output) {
		return fmt.Errorf("%s: the output is a part of the input, %s, %s; choose another name", r.Path, r.InputFolder, advice)
	}
	return nil
}
