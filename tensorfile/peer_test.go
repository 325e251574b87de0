package tensorfile_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/tensorfile"
)

func runPeer(t *testing.T, command, dir string) {
	t.Helper()
	python := testenv.Python(t, "numpy", "ml_dtypes", "safetensors")
	if out, err := exec.CommandContext(t.Context(), python, "testdata/peer.py", command, dir).CombinedOutput(); err != nil {
		t.Fatalf("peer.py %s: %v\n%s", command, err, out)
	}
}

func TestPythonLoadsWhatWeWrite(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	values, magnitudes := make([]float32, 12*25), make([]float32, 12*25)
	for i := range values {
		x := random.Float64()*12 - 6 // within every format's range
		values[i], magnitudes[i] = float32(x), float32(math.Abs(x))
	}
	var all []tensorfile.Tensor
	data := make(map[string][]byte)
	for _, f := range narrow.Formats() {
		name, array, source := f.String(), narrow.NewArray(f, len(values)), values
		if !f.Signed() {
			source = magnitudes
		}
		narrow.Pack(array, source, narrow.Mode{})
		data[name] = array.Bytes()
		one := []tensorfile.Tensor{tensor(name, name, 12, 25)}
		save(t, filepath.Join(dir, name+".npy"), one, nil, data)
		save(t, filepath.Join(dir, name+".bin"), one, nil, data)
		if tensorfile.CheckCreate("a.safetensors", one, tensorfile.CreateOptions{}) == nil {
			all = slices.Concat(all, one)
		}
	}
	save(t, filepath.Join(dir, "all.safetensors"), all, map[string]string{"format": "pt", "note": "<\"größe\">\n"}, data)
	runPeer(t, "check", dir)
}

func TestReadsWhatNumPyWrites(t *testing.T) {
	dir := t.TempDir()
	runPeer(t, "write", dir)
	paths := must(filepath.Glob(filepath.Join(dir, "*.npy")))
	if len(paths) != 14*4 {
		t.Fatalf("%d files, want 14 types in 4 orders", len(paths))
	}
	for _, path := range paths {
		f := open(t, path, options("", 7, 1, 5, 3))
		if !bytes.Equal(bytesOf(f, "data"), must(os.ReadFile(strings.TrimSuffix(path, "npy")+"want"))) {
			t.Errorf("%s, of %s: bytes differ", filepath.Base(path), f.Tensors()[0].DType)
		}
	}
}
