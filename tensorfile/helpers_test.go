package tensorfile_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/tensorfile"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError requires an error that holds every part, and is one short, printable line.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	text := err.Error()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("error %.600q lacks %q", text, part)
		}
	}
	if len(text) > 800 || strings.ContainsAny(text, "\x00\x1b\r\n") {
		t.Errorf("error %.600q is long or unprintable", text)
	}
}

// format returns the zero Format for an empty name.
func format(name string) narrow.Format {
	if name == "" {
		return narrow.Format{}
	}
	return must(narrow.ParseFormat(name))
}

func tensor(name, formatName string, shape ...int64) tensorfile.Tensor {
	return tensorfile.Tensor{Name: name, Format: format(formatName), Shape: shape}
}

func options(formatName string, shape ...int64) tensorfile.OpenOptions {
	return tensorfile.OpenOptions{Format: format(formatName), Shape: shape}
}

func put(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o666))
	return path
}

func open(t testing.TB, path string, o tensorfile.OpenOptions) *tensorfile.File {
	t.Helper()
	f, err := tensorfile.Open(path, o)
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	return f
}

func create(t testing.TB, path string, tensors ...tensorfile.Tensor) *tensorfile.Writer {
	t.Helper()
	w, err := tensorfile.Create(path, tensors, tensorfile.CreateOptions{})
	check(t, err)
	t.Cleanup(func() { check(t, w.Close()) })
	return w
}

// save writes a whole file, given the canonical bytes of each tensor by name.
func save(t testing.TB, path string, tensors []tensorfile.Tensor, metadata map[string]string, data map[string][]byte) {
	t.Helper()
	w, err := tensorfile.Create(path, tensors, tensorfile.CreateOptions{Metadata: metadata})
	check(t, err)
	for _, tensor := range tensors {
		must(must(w.Data(tensor.Name)).WriteAt(data[tensor.Name], 0))
	}
	check(t, w.Commit())
	check(t, w.Close())
}

func bytesOf(f *tensorfile.File, name string) []byte { return must(io.ReadAll(must(f.Data(name)))) }

func framed(header, data string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + data
}

func entry(name, dtype, shape string, begin, end int) string {
	return fmt.Sprintf(`"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}`, name, dtype, shape, begin, end)
}

// safetensorsOf returns a file of the given header entries and size bytes of zeros.
func safetensorsOf(size int, entries ...string) string {
	return framed("{"+strings.Join(entries, ",")+"}", strings.Repeat("\x00", size))
}

func npyFramed(header, data string) string {
	return string(binary.LittleEndian.AppendUint32([]byte("\x93NUMPY\x02\x00"), uint32(len(header)))) + header + data
}

// npyOf returns a file in C order with size bytes of zeros.
func npyOf(size int, descr, shape string) string {
	return npyFramed(fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': %s, }\n", descr, shape), strings.Repeat("\x00", size))
}
