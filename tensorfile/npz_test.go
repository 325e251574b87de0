package tensorfile_test

import (
	"archive/zip"
	"bytes"
	"hash/crc32"
	"io"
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

// zipOf takes names and contents by turns, and stores them under headers that spoil may change.
func zipOf(spoil func(*zip.FileHeader), files ...string) string {
	var b strings.Builder
	archive := zip.NewWriter(&b)
	for file := range slices.Chunk(files, 2) {
		size := uint64(len(file[1]))
		h := &zip.FileHeader{Name: file[0], CRC32: crc32.ChecksumIEEE([]byte(file[1])), CompressedSize64: size, UncompressedSize64: size}
		if spoil != nil {
			spoil(h)
		}
		must(io.WriteString(must(archive.CreateRaw(h)), file[1]))
	}
	must(0, archive.Close())
	return b.String()
}

func TestNumPysArchives(t *testing.T) {
	for _, path := range []string{"testdata/stored.npz", "testdata/deflated.npz"} {
		f := open(t, path, tensorfile.OpenOptions{})
		for _, name := range []string{"a", "b"} {
			if got := must(tensorfile.Read[float32](f, name)); !slices.Equal(got, []float32{0, 0.5, -1, 1.5, -3, 6}) {
				t.Errorf("%s: %s is %v", path, name, got)
			}
		}
	}
}

func TestArchiveOfMixedMembers(t *testing.T) {
	file := func(name string) string { return string(must(os.ReadFile("testdata/" + name + ".npy"))) }
	f := open(t, put(t, "in.npz", zipOf(nil, "x/", "", "x/fortran.npy", file("f4-fortran"), "fp8.npy", file("float8_e4m3fn"),
		"bf16.npy", file("bfloat16"), "big.npy", file("f4-big-endian"), "notes.txt", "hello",
		"names.npy", npyOf(8, "'<U2'", "(1,)"), "last.npy", file("bfloat16"), "__MACOSX/._fp8.npy", "?")), options("e4m3fn"))
	for _, name := range []string{"x/fortran", "fp8", "bf16", "big", "last"} {
		if got := must(tensorfile.Read[float32](f, name)); !slices.Equal(got, []float32{0, 0.5, -1, 1.5, -3, 6}) {
			t.Errorf("%s is %v", name, got)
		}
	}
	if warnings := f.Warnings(); len(warnings) != 3 || !strings.Contains(warnings[0], `1, such as "notes.txt"`) ||
		!strings.Contains(warnings[1], `left out: 1, such as tensor "names"`) || !strings.Contains(warnings[2], `"bf16": its elements are untyped`) {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestMembersThatMayHoldNumbersAreNotLeftOut(t *testing.T) {
	for descr, says := range map[string]string{"'|O'": "pickled", "[('x', '<f8')]": "records"} {
		member := npyOf(8, descr, "(1,)")
		path := put(t, "in.npz", zipOf(nil, "layers.npy", member, "w.npy", npyOf(8, "'<f4'", "(2,)")))
		f := open(t, path, tensorfile.OpenOptions{})
		_, err := f.Data("layers")
		wantError(t, err, `in.npz: tensor "layers": `, says)
		must(tensorfile.Read[float32](f, "w"))
		if got := bytesOf(open(t, path, tensorfile.OpenOptions{Stored: true}), "layers"); string(got) != member {
			t.Errorf("%s is stored as %q, want %q", descr, got, member)
		}
	}
}

func TestBadArchives(t *testing.T) {
	array, deflated := npyOf(8, "'<f4'", "(2,)"), string(must(os.ReadFile("testdata/deflated.npz")))
	for _, c := range []struct{ content, want string }{
		{deflated[:len(deflated)-9], "truncated, or not an npz file"},
		{array, "give it the extension .npy"},
		{zipOf(nil, "model/data.pkl", "?"), "torch checkpoint"},
		{zipOf(nil, "xl/workbook.xml", "?"), "no .npy file"},
		{zipOf(nil, "w.npy", array, "w.npy", array), `member "w.npy": duplicate name`},
		{zipOf(nil, "w.npy", array[:len(array)-1]), `tensor "w": truncated`},
		{zipOf(nil, "w.npy", npyOf(8, "'|O'", "(1,)")), `tensor "w": the array holds pickled`},
		{zipOf(func(h *zip.FileHeader) { h.Method = 12 }, "w.npy", array), "compression method 12"},
		{zipOf(func(h *zip.FileHeader) { h.Flags = 1 }, "w.npy", array), "encrypted"},
		{zipOf(func(h *zip.FileHeader) { h.UncompressedSize64++ }, "w.npy", array), "cannot"},
		{zipOf(func(h *zip.FileHeader) { h.Method, h.UncompressedSize64 = zip.Deflate, 1<<36 }, "w.npy", array), "claims to hold 68719476736 bytes"},
		{zipOf(func(h *zip.FileHeader) { h.CompressedSize64, h.UncompressedSize64 = 1<<20, 1<<20 }, "w.npy", array), "the archive has only"},
	} {
		_, err := tensorfile.Open(put(t, "in.npz", c.content), tensorfile.OpenOptions{})
		wantError(t, err, "in.npz: ", c.want)
	}
}

// saveArchive writes 0, 1, 2… as float32, and six codes of FP4.
func saveArchive(t *testing.T, n int, compress bool) (path string, values []float32) {
	values = make([]float32, n)
	for i := range values {
		values[i] = float32(i % 1000)
	}
	path = filepath.Join(t.TempDir(), "out.npz")
	tensors := []tensorfile.Tensor{tensor("layer.0/w", "f32", 2, int64(n/2)), tensor("fp4", "e2m1", 6)}
	w := must(tensorfile.Create(path, tensors, tensorfile.CreateOptions{Compress: compress}))
	must(must(w.Data("fp4")).WriteAt([]byte{0x10, 0x32, 0xf4}, 0))
	must(must(w.Data("layer.0/w")).WriteAt(narrow.Cast[byte](values), 0))
	check(t, w.Commit())
	check(t, w.Close())
	return path, values
}

// The array is too large to be held in memory.
func TestChecksumsAreVerified(t *testing.T) {
	for _, compress := range []bool{false, true} {
		path, values := saveArchive(t, 5<<20, compress)
		if !bytes.Equal(bytesOf(open(t, path, options("e2m1")), "layer.0/w"), narrow.Cast[byte](values)) {
			t.Errorf("compress=%t: the values changed", compress)
		}
		content := must(os.ReadFile(path))
		if (len(content) < len(values)) != compress {
			t.Errorf("compress=%t: the file has %d bytes", compress, len(content))
		}
		content[len(content)/2] ^= 1
		f := open(t, put(t, "in.npz", string(content)), options("e2m1"))
		_, err := must(f.Data("layer.0/w")).ReadAt(make([]byte, 4), 0)
		wantError(t, err, `in.npz: member "layer.0/w.npy": it is damaged`)
	}
}

func TestNumPyLoadsOurArchives(t *testing.T) {
	const load = `import numpy, sys
z = numpy.load(sys.argv[1])
print(list(z), z["layer.0/w"].dtype, z["layer.0/w"].tolist(), z["fp4"].view("u1").tolist())`
	for _, compress := range []bool{false, true} {
		path, _ := saveArchive(t, 4, compress)
		out, _ := exec.CommandContext(t.Context(), testenv.Python(t, "numpy"), "-c", load, path).CombinedOutput()
		if want := "['layer.0/w', 'fp4'] float32 [[0.0, 1.0], [2.0, 3.0]] [0, 1, 2, 3, 4, 15]\n"; string(out) != want {
			t.Errorf("got %s, want %s", out, want)
		}
	}
}

func FuzzArchive(f *testing.F) {
	for _, name := range []string{"stored.npz", "deflated.npz"} {
		f.Add(string(must(os.ReadFile(filepath.Join("testdata", name)))))
	}
	f.Fuzz(func(t *testing.T, content string) {
		file, err := tensorfile.Open(put(t, "in.npz", content), tensorfile.OpenOptions{})
		if err != nil {
			wantError(t, err, "in.npz: ")
			return
		}
		defer file.Close()
		for _, tensor := range file.Tensors() {
			if data, err := io.ReadAll(must(file.Data(tensor.Name))); err == nil && int64(len(data)) != tensor.Size() {
				t.Errorf("%q has %d bytes, want %d", tensor.Name, len(data), tensor.Size())
			}
		}
	})
}
