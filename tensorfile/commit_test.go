package tensorfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/tensorfile"
)

func writeOne(t *testing.T, path string, o tensorfile.CreateOptions) (*tensorfile.Writer, func() error) {
	t.Helper()
	w, err := tensorfile.Create(path, []tensorfile.Tensor{{Name: "data", Format: narrow.FormatOf[float32](), Shape: []int64{1}}}, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close() })
	data, err := w.Data("data")
	write := func() error {
		_, err := data.WriteAt([]byte{0, 0, 0x80, 0x3f}, 0)
		return err
	}
	if err := errors.Join(err, write()); err != nil {
		t.Fatal(err)
	}
	return w, write
}

func TestWriteAfterTheEnd(t *testing.T) {
	for _, name := range []string{"a.npz", "a.csv", "a.npy", "a.safetensors", "a.bin"} {
		for _, end := range []func(*tensorfile.Writer) error{(*tensorfile.Writer).Commit, (*tensorfile.Writer).Close} {
			w, write := writeOne(t, filepath.Join(t.TempDir(), name), tensorfile.CreateOptions{})
			if err := end(w); err != nil {
				t.Fatal(err)
			}
			if errWrite, errCommit := write(), w.Commit(); !errors.Is(errWrite, fs.ErrClosed) || !errors.Is(errCommit, fs.ErrClosed) {
				t.Errorf("%s: WriteAt = %v and Commit = %v, want ErrClosed", name, errWrite, errCommit)
			}
		}
	}
}

func TestCommitAllIsAllOrNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	first, _ := writeOne(t, "a.csv", tensorfile.CreateOptions{})
	second, _ := writeOne(t, "b.csv", tensorfile.CreateOptions{NoReplace: true})
	if err := errors.Join(os.WriteFile("a.csv", []byte("older"), 0o666), os.WriteFile("b.csv", []byte("theirs"), 0o666)); err != nil {
		t.Fatal(err)
	}
	err := tensorfile.CommitAll(first, second)
	a, _ := os.ReadFile("a.csv")
	b, _ := os.ReadFile("b.csv")
	if left, _ := filepath.Glob("*"); !errors.Is(err, fs.ErrExist) || string(a) != "older" || string(b) != "theirs" || len(left) != 2 {
		t.Errorf("CommitAll = %v, and left %q with %q and %q", err, left, a, b)
	}
}

func TestReadOfARewrittenFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	w, _ := writeOne(t, path, tensorfile.CreateOptions{NoSync: true})
	if err := w.Commit(); err != nil {
		t.Fatal(err)
	}
	f, err := tensorfile.Open(path, tensorfile.OpenOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if err := os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	if values, err := tensorfile.Read[float32](f, "data"); err == nil {
		t.Errorf("Read = %v, want an error", values)
	}
}
