package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, path, content string) *File {
	t.Helper()
	f, err := Create(path, int64(len(content)), Options{})
	check(t, err)
	_, err = f.WriteAt([]byte(content), 0)
	check(t, err)
	return f
}

// wantOnly requires path to hold content, and to be alone in its folder.
func wantOnly(t *testing.T, path, content string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != content {
		t.Errorf("the file holds %q, %v; want %q", got, err, content)
	}
	if entries, err := os.ReadDir(filepath.Dir(path)); err != nil || len(entries) != 1 {
		t.Errorf("the folder holds %v, %v", entries, err)
	}
}

func wantErrorAbout(t *testing.T, err error, path string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), ".narrow-") {
		t.Errorf("error %v, want one that names %s alone", err, path)
	}
}

func TestCommitAndDiscard(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("n", 255))
	for _, content := range []string{"a long first one", "", "older"} {
		f := start(t, path, content)
		check(t, f.Commit())
		check(t, f.Close())
		wantOnly(t, path, content)
	}

	f := start(t, path, "newer")
	check(t, f.Close())
	check(t, f.Close())
	wantErrorAbout(t, f.Commit(), path)
	_, err := f.WriteAt([]byte("x"), 0)
	wantErrorAbout(t, err, path)
	wantOnly(t, path, "older")
}

func TestPermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no permission bits")
	}
	mode := func(path string) fs.FileMode {
		info, err := os.Stat(path)
		check(t, err)
		return info.Mode()
	}
	plain, path := filepath.Join(t.TempDir(), "plain"), filepath.Join(t.TempDir(), "out")
	check(t, os.WriteFile(plain, nil, 0o666))
	check(t, start(t, path, "x").Commit())
	if mode(path) != mode(plain) {
		t.Errorf("a new file has mode %v, want %v", mode(path), mode(plain))
	}
	for _, want := range []fs.FileMode{0o600, 0o666, 0o444} {
		check(t, os.Chmod(path, want))
		check(t, start(t, path, "y").Commit())
		if mode(path) != want {
			t.Errorf("a replaced file has mode %v, want %v", mode(path), want)
		}
	}
}

func TestFailures(t *testing.T) {
	dir := t.TempDir()
	_, err := Create(dir, 1, Options{})
	wantErrorAbout(t, err, dir)

	path := filepath.Join(dir, "absent", "out")
	_, err = Create(path, 1, Options{})
	wantErrorAbout(t, err, path)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Create = %v, want ErrNotExist", err)
	}

	path = filepath.Join(dir, "out")
	check(t, start(t, path, "older").Commit())
	_, err = Create(path, -1, Options{}) // fails as a full disk does, after the temporary file is made
	wantErrorAbout(t, err, path)
	wantOnly(t, path, "older")

	path = filepath.Join(t.TempDir(), "out")
	f := start(t, path, "x")
	check(t, os.Mkdir(path, 0o777))
	wantErrorAbout(t, f.Commit(), path)
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("a failed Commit left %v", entries)
	}
}

// asPlainFileSystem acts as NFS, which has no unnamed files and only the oldest kind of rename.
func asPlainFileSystem(t *testing.T) {
	openUnnamed = func(string, fs.FileMode) (*os.File, error) { return nil, errors.ErrUnsupported }
	BeforeRename = func(kind RenameKind) error {
		if kind != Replacing {
			return errors.ErrUnsupported
		}
		return nil
	}
	t.Cleanup(func() { openUnnamed, BeforeRename = systemOpenUnnamed, nil })
}

func TestOnlyOneOfTwoGetsTheName(t *testing.T) {
	for _, plain := range []bool{false, true} {
		if plain {
			asPlainFileSystem(t)
		}
		path := filepath.Join(t.TempDir(), "out")
		first, second := start(t, path, "first"), start(t, path, "second")
		first.options.NoReplace, second.options.NoReplace = true, true
		check(t, first.Commit())
		err := second.Commit()
		if wantErrorAbout(t, err, path); !errors.Is(err, fs.ErrExist) {
			t.Errorf("Commit = %v, want ErrExist", err)
		}
		wantOnly(t, path, "first")
	}
}

func TestSweep(t *testing.T) {
	asPlainFileSystem(t)
	dir := t.TempDir()
	live := start(t, filepath.Join(dir, "out"), "live")
	yesterday := time.Now().Add(-25 * time.Hour)
	check(t, os.Chtimes(live.temp.name, yesterday, yesterday))
	files := []struct {
		name, content string
		old, stays    bool
	}{
		{hostPrefix() + "AAAAAAAAAAAA.tmp", "killed", false, false},
		{hostPrefix() + "BBBBBBBBBBBB.tmp", "", false, true}, // its maker may be about to lock it
		{".narrow-00000000-AAAAAAAAAAAA.tmp", "another machine's", false, true},
		{".narrow-00000000-BBBBBBBBBBBB.tmp", "another machine's", true, false},
		{".narrow-CCCCCCCCCCCC.tmp", "of no known machine", true, false},
		{".narrow-notes.tmp", "the user's", true, true},
	}
	for _, f := range files {
		check(t, os.WriteFile(filepath.Join(dir, f.name), []byte(f.content), 0o666))
		if f.old {
			check(t, os.Chtimes(filepath.Join(dir, f.name), yesterday, yesterday))
		}
	}
	swept.Clear() // as in a new process
	check(t, start(t, filepath.Join(dir, "next"), "x").Commit())
	for _, f := range files {
		if _, err := os.Stat(filepath.Join(dir, f.name)); (err == nil) != f.stays {
			t.Errorf("%s: Stat = %v, but it should stay: %v", f.name, err, f.stays)
		}
	}
	check(t, live.Commit())
}
