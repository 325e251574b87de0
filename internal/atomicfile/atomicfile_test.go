package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, path, content string) *File {
	t.Helper()
	f, err := Create(path, int64(len(content)))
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
	_, err := Create(dir, 1)
	wantErrorAbout(t, err, dir)

	path := filepath.Join(dir, "absent", "out")
	_, err = Create(path, 1)
	wantErrorAbout(t, err, path)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Create = %v, want ErrNotExist", err)
	}

	path = filepath.Join(dir, "out")
	check(t, start(t, path, "older").Commit())
	_, err = Create(path, -1) // fails as a full disk does, after the temporary file is made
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
