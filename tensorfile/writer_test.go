package tensorfile_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/tensorfile"
)

func TestRewritesPeerFilesExactly(t *testing.T) {
	for name, given := range map[string]string{
		"dtypes.safetensors": "", "f2.npy": "", "f4.npy": "", "f8.npy": "", "f4-0d.npy": "", "f4-1d.npy": "",
		"f4-empty.npy": "", "i8.npy": "", "bool.npy": "", "bfloat16.npy": "",
		"float8_e4m3fn.npy": "e4m3fn", "float6_e3m2fn.npy": "e3m2", "float4_e2m1fn.npy": "e2m1",
	} {
		in, out := filepath.Join("testdata", name), filepath.Join(t.TempDir(), name)
		f := open(t, in, options(given))
		tensors, data := f.Tensors(), make(map[string][]byte)
		slices.Reverse(tensors)
		for _, tensor := range tensors {
			data[tensor.Name] = bytesOf(f, tensor.Name)
		}
		save(t, out, tensors, f.Metadata(), data)
		if got, want := must(os.ReadFile(out)), must(os.ReadFile(in)); !bytes.Equal(got, want) {
			t.Errorf("%s:\ngot  %q\nwant %q", name, got, want)
		}
	}
}

func TestConcurrentRoundTrip(t *testing.T) {
	const piece = 3 * 1001
	random := rand.New(rand.NewPCG(1, 2))
	custom := must(narrow.NewFormat(narrow.Layout{Name: "e6m5", ExponentBits: 6, FractionBits: 5, Bias: 31}))
	for _, f := range append(narrow.Formats(), custom) {
		for name, n := range map[string]int{"a.safetensors": 10_004, "a.npy": 10_003, "a.bin": 10_001} {
			path, described := filepath.Join(t.TempDir(), name), tensorfile.Tensor{Name: "data", Format: f, Shape: []int64{int64(n)}}
			if name == "a.safetensors" && slices.Contains([]string{"tf32", "e4m3b11fnuz", "e4m3ieee", "e3m4", "mxint8", "e6m5"}, f.String()) {
				wantError(t, tensorfile.CheckCreate(path, []tensorfile.Tensor{described}, tensorfile.CreateOptions{}), "no dtype for "+f.String(), "use .npy")
				continue
			}
			array := narrow.NewArray(f, n)
			for i := range n {
				array.SetBits(i, random.Uint64())
			}
			want, w := array.Bytes(), create(t, path, described)
			var writers sync.WaitGroup
			for off := 0; off < len(want); off += piece {
				writers.Go(func() { must(must(w.Data("data")).WriteAt(want[off:min(off+piece, len(want))], int64(off))) })
			}
			writers.Wait()
			check(t, w.Commit())

			o := tensorfile.OpenOptions{Format: f, Shape: described.Shape}
			if wider, ok := map[string]string{"tf32 a.npy": "f32", "ue4m3 a.safetensors": "e4m3fn"}[f.String()+" "+name]; ok {
				o.Format = format(wider)
			}
			if !bytes.Equal(bytesOf(open(t, path, o), "data"), want) {
				t.Errorf("%v in %s: bytes differ", f, name)
			}
		}
	}
}

func TestCreateRefuses(t *testing.T) {
	type list = []tensorfile.Tensor
	a, b := tensor("a", "f32", 2), tensor("b", "f32", 2)
	var huge list
	for _, name := range strings.Split("abcdefghijklmnopqrstuvwxyzABCDEFGH", "") {
		huge = append(huge, tensor(name, "f64", 1<<55))
	}
	for _, c := range []struct {
		name    string
		tensors list
		says    string
	}{
		{"o.safetensors", list{tensor("w", "e2m1", 3)}, `"w": 3 elements of F4 do not fill a whole number of bytes, as safetensors requires; use .npy`},
		{"o.safetensors", list{tensor("w", "e2m3", 2, 3)}, "whole number of bytes"},
		{"o.safetensors", list{a, tensor("w", "tf32", 3)}, "no dtype for tf32; use .npz"},
		{"o.safetensors", list{{Name: "w", DType: "c128"}}, "no dtype for c128; use .npy"},
		{"o.safetensors", list{tensor("__metadata__", "f32")}, "reserves"},
		{"o.safetensors", list{tensor("\xff", "f32")}, "UTF-8"},
		{"o.safetensors", list{a, b, a}, `"a": duplicate name`},
		{"o.safetensors", huge, "2^63 bytes"},
		{"o.npy", list{a, b}, "one tensor, not 2; use .safetensors"},
		{"o.bin", nil, "one tensor, not 0; use .safetensors"},
		{"o.npy", list{{Name: "w", DType: "f32"}}, "no Format"},
		{"o.npy", list{{Name: "w"}}, "no Format"},
		{"o.npy", list{tensor("w", "f32", -1)}, "negative"},
		{"o.npy", list{tensor("w", "f32", 1<<32, 1<<32)}, "overflows"},
		{"o.npy", list{tensor("w", "f32", make([]int64, 65)...)}, "limit of 64"},
		{"o.onnx", list{a}, "use .safetensors, .npy, .npz,"},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, c.name)
		wantError(t, tensorfile.CheckCreate(path, c.tensors, tensorfile.CreateOptions{}), path, c.says)
		_, err := tensorfile.Create(path, c.tensors, tensorfile.CreateOptions{})
		wantError(t, err, path, c.says)
		if left := must(os.ReadDir(dir)); len(left) > 0 {
			t.Errorf("%s: left %v", c.says, left)
		}
	}
}

func TestCommitNeedsEveryByte(t *testing.T) {
	path := put(t, "o.safetensors", "older")
	w := create(t, path, tensor("a", "f32", 3), tensor("empty", "f32", 0))
	data := must(w.Data("a"))
	for _, off := range []int64{8, 0, 8, 1} { // more than 12 bytes in all, but none of 5 to 7
		must(data.WriteAt([]byte("abcd"), off))
	}
	wantError(t, w.Commit(), path, `"a": only 9 of its 12 bytes`)
	if got := string(must(os.ReadFile(path))); got != "older" {
		t.Errorf("the older file holds %q", got)
	}
	must(data.WriteAt([]byte("xyz"), 5))
	check(t, w.Commit())
	if got := string(bytesOf(open(t, path, options("")), "a")); got != "aabcdxyzabcd" {
		t.Errorf("the tensor holds %q", got)
	}
}

func TestBadWrites(t *testing.T) {
	path := filepath.Join(t.TempDir(), "o.safetensors")
	w := create(t, path, tensor("a", "e2m3", 8), tensor("b", "e2m1", 8))
	for _, c := range []struct {
		off, n int64
		says   string
	}{{-3, 3, "outside"}, {3, 6, "outside"}, {1<<63 - 2, 3, "outside"}, {1, 2, "splits"}, {0, 4, "splits"}} {
		_, err := must(w.Data("a")).WriteAt(make([]byte, c.n), c.off)
		wantError(t, err, path, `"a"`, c.says)
	}
	_, err := w.Data("c")
	wantError(t, err, path, `"c"`)

	check(t, w.Close())
	if left := must(os.ReadDir(filepath.Dir(path))); len(left) > 0 {
		t.Errorf("Close left %v", left)
	}
}

func TestWriterWarnings(t *testing.T) {
	for _, c := range []struct {
		name, format string
		metadata     map[string]string
		says         string
	}{
		{"o.npy", "e5m2", nil, "untyped (V1)"},
		{"o.npy", "f16", map[string]string{"k": "v"}, "metadata"},
		{"o.bin", "e2m1", nil, "must know the shape"},
		{"o.npy", "f16", nil, ""},
		{"o.safetensors", "e5m2", map[string]string{"k": "v"}, ""},
	} {
		w := must(tensorfile.Create(filepath.Join(t.TempDir(), c.name), []tensorfile.Tensor{tensor("w", c.format, 3)},
			tensorfile.CreateOptions{Metadata: c.metadata}))
		if got := strings.Join(w.Warnings(), "\n"); !strings.Contains(got, c.says) || (got == "") != (c.says == "") {
			t.Errorf("%s in %s: warnings %q, want %q", c.format, c.name, got, c.says)
		}
		check(t, w.Close())
	}
}
