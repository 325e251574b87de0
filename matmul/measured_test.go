package matmul_test

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/matmul"
	"github.com/narrowfloat/narrow/tensorfile"
)

// The measurements are Khattak and Mikaitis's: 1,000 dot products for each GPU and format.
func TestGPUsGiveTheMeasuredBits(t *testing.T) {
	paths, _ := filepath.Glob(testenv.Shared(t, "public", "tensor-cores", "*.safetensors"))
	if len(paths) != 17 {
		t.Fatalf("found %d files of measurements, want 17", len(paths))
	}
	for _, path := range paths {
		gpu, _, _ := strings.Cut(filepath.Base(path), "-")
		arrays := readArrays(t, path)
		a, b := arrays["a"], arrays["b"]
		for _, suffix := range []string{"", "16"} {
			c, want := arrays["c"+suffix], arrays["d"+suffix]
			for i := range want.Len() {
				k := a.Len() / want.Len()
				got := multiply(t, want.Format(), matmul.Dense(a.Slice(i*k, i*k+k), 1, k), matmul.Dense(b.Slice(i*k, i*k+k), 1, k), 1,
					matmul.Options{Accumulate: matmul.Accumulation(gpu), Add: c.Slice(i, i+1)})
				if got.Bits(0) != want.Bits(i) {
					t.Fatalf("%s: d%s[%d] = %#x, want %#x", filepath.Base(path), suffix, i, got.Bits(0), want.Bits(i))
				}
			}
		}
	}
}

func readArrays(t *testing.T, path string) map[string]narrow.Array {
	t.Helper()
	f, err := tensorfile.Open(path, tensorfile.OpenOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	arrays := map[string]narrow.Array{}
	for _, tensor := range f.Tensors() {
		arrays[tensor.Name] = narrow.NewArray(tensor.Format, int(tensor.Len()))
		data, err := f.Data(tensor.Name)
		if err == nil {
			_, err = io.ReadFull(data, arrays[tensor.Name].Bytes())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return arrays
}
