package tensorfile_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/tensorfile"
)

// A refusal is a file's content and what the error must say of it.
type refusal struct{ content, says string }

func wantRefusals(t *testing.T, name string, o tensorfile.OpenOptions, cases []refusal) {
	t.Helper()
	for _, c := range cases {
		t.Run(name+"/"+c.says, func(t *testing.T) {
			path := put(t, name, c.content)
			_, err := tensorfile.Open(path, o)
			wantError(t, err, path+": ")
			// The folder is named after the test, so the path must not supply the words.
			wantError(t, errors.New(strings.ReplaceAll(err.Error(), path, "")), c.says)
		})
	}
}

func TestBadSafetensors(t *testing.T) {
	w := entry("w", "F32", "4", 0, 16)
	deep := strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20)
	wantRefusals(t, "in.safetensors", options(""), []refusal{
		{"", "empty"},
		{"\x10\x00", "truncated"},
		{safetensorsOf(16, w)[:30], "truncated: the header needs"},
		{safetensorsOf(15, w), "truncated: the header describes 16 bytes of data, but the file has only 15"},
		{safetensorsOf(17, w), "trailing bytes"},
		{"\x00\x00\x00\x00\x00\x00\x00\x10{}", "limit of 100000000"},
		{strings.Repeat("\xff", 16), "limit of 100000000"},
		{strings.Repeat("\x00", 64), "header of 0 bytes"},
		{framed("{"+w, ""), "unexpected end of JSON"},
		{framed("{"+w+",}", ""), "not valid JSON"},
		{framed("{}{}", ""), "at byte 11"},
		{framed("[]", ""), "not a JSON object"},
		{framed("null", ""), "not a JSON object"},
		{framed(strings.Repeat("9", 2000), ""), "not a JSON object"},
		{framed("{\"\xff\":1}", ""), "UTF-8"},
		{safetensorsOf(16, entry("w", "F32", "5", 0, 16)), `"w": shape [5] of F32 needs 20 bytes`},
		{safetensorsOf(16, entry("a", "F32", "3", 0, 12), entry("b", "F32", "2", 8, 16)), `"b": its data overlaps that of "a"`},
		{safetensorsOf(16, entry("w", "F32", "3", 4, 16)), "gap of 4 bytes"},
		{safetensorsOf(16, entry("w", "F32", "4611686018427387905,4", 0, 16)), "overflows"},
		{safetensorsOf(0, entry("w", "F32", "0,4611686018427387905,4", 0, 0)), "overflows"},
		{safetensorsOf(16, entry("w", "F32", "-4", 0, 16)), "shape: want a list of integers"},
		{safetensorsOf(16, entry("w", "F32", "4.0", 0, 16)), "shape: want a list of integers"},
		{safetensorsOf(16, entry("w", "F32", "18446744073709551620", 0, 16)), "shape: want a list of integers"},
		{safetensorsOf(4, entry("w", "F32", strings.Repeat("1,", 64)+"1", 0, 4)), "limit of 64"},
		{safetensorsOf(16, entry("w", "F32", "4", 16, 0)), "not a range"},
		{safetensorsOf(2, entry("w", "F4", "3", 0, 2)), "whole number of bytes"},
		{safetensorsOf(16, entry(`\u001b[2J`, "Q4", "4", 0, 16)), `"\x1b[2J": unknown dtype "Q4"`},
		{safetensorsOf(16, entry(strings.Repeat("é", 5000), "f32", "4", 0, 16)), `éé"...: unknown dtype`},
		{safetensorsOf(16, w, w), `duplicate name "w"`},
		{safetensorsOf(16, `"w":{"dtype":"F32","dtype":"I32"}`), `duplicate key "dtype"`},
		{safetensorsOf(16, `"w":{"shape":[4],"data_offsets":[0,16]}`), "dtype is missing"},
		{safetensorsOf(4, `"w":{"dtype":"F32","data_offsets":[0,4]}`), "shape is missing"},
		{safetensorsOf(4, `"w":{"dtype":"F32","shape":[]}`), "data_offsets is missing"},
		{safetensorsOf(4, `"w":{"dtype":"F32","shape":null,"data_offsets":[0,4]}`), "shape: want a list"},
		{safetensorsOf(0, `"w":null`), `"w": its entry is not a JSON object`},
		{safetensorsOf(0, `"__metadata__":{"a":1}`), `metadata key "a": want a string`},
		{safetensorsOf(0, `"__metadata__":{"a":"","a":""}`), `duplicate metadata key "a"`},
		{safetensorsOf(0, `"__metadata__":`+deep), "depth"},
		{safetensorsOf(0, `"__metadata__":[]`), "metadata is not a JSON object"},
		{safetensorsOf(0, `"w":{"more":`+deep+"}"), "depth"},
	})
}

func TestTooManyTensors(t *testing.T) {
	if testing.Short() {
		t.Skip("parses a header of 57 MB")
	}
	entries := make([]string, 1_000_001)
	for i := range entries {
		entries[i] = entry(fmt.Sprint(i), "U8", "0", 0, 0)
	}
	wantRefusals(t, "in.safetensors", options(""), []refusal{{safetensorsOf(0, entries...), "limit of 1000000 tensors"}})
}

func TestBadNPY(t *testing.T) {
	wantRefusals(t, "in.npy", options(""), []refusal{
		{"", "empty"},
		{"\x93NUM", "truncated"},
		{"1,2\n3,4\n", "not an npy file"},
		{"\x93NUMPY\x04\x00\x00\x00\x00\x00", "version 4.0"},
		{"\x93NUMPY\x02\x00\xff\xff\xff\xff", "limit of 100000000"},
		{npyOf(16, "'<f4'", "(4,)")[:40], "truncated: the header needs"},
		{npyOf(512, "'<f4'", "(1048576, 1048576)"), "truncated: the header describes 4398046511104 bytes"},
		{npyOf(17, "'<f4'", "(4,)"), "trailing bytes"},
		{npyOf(0, "'<f4'", "(4294967296, 4294967296)"), "overflows"},
		{npyOf(0, "'<f4'", "(-1,)"), "want a dimension"},
		{npyOf(0, "'<f4'", "(2 3)"), "want a comma"},
		{npyOf(0, "'<f4'", strings.Repeat("(", 1<<20)), "want a dimension"},
		{npyOf(4, "'<f4'", "("+strings.Repeat("1,", 65)+")"), "limit of 64"},
		{npyOf(16, "'|O'", "(2,)"), "Python objects"},
		{npyOf(16, "[('x', '<f4'), ('y', '<f4')]", "(2,)"), "records"},
		{npyOf(16, "'<U4'", "(1,)"), `dtype "<U4"`},
		{npyOf(16, "'<f16'", "(1,)"), `dtype "<f16"`},
		{npyOf(0, "'<V0'", "(1,)"), `dtype "<V0"`},
		{npyOf(0, "''", "(1,)"), `dtype ""`},
		{npyOf(4, "'<f4', 'descr': '<i4'", "()"), `duplicate key "descr"`},
		{npyOf(4, "'<f4', '\x1b': 1", "()"), `unknown key "\x1b"`},
		{npyFramed("{'descr': '<f4', 'shape': ()}", "1234"), `no key "fortran_order"`},
		{npyFramed("{'fortran_order': 0}", ""), "True or False"},
		{npyFramed("{'descr", ""), "closing quote"},
		{npyFramed("{} x", ""), "only spaces"},
	})
}

func TestForeignFiles(t *testing.T) {
	foreign := []refusal{
		{"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 481024\n", "Git LFS pointer"},
		{"\ufeffversion https://git-lfs.github.com/spec/v1\r\n", "Git LFS pointer"},
		{"\n<!DOCTYPE html>\n<html><title>403 Forbidden</title></html>\n", "HTML page"},
		{"\x80\x02}q\x00X\x01\x00\x00\x00wq\x01K\x01s.", "pickle"},
		{"\x80\x04\x95\x02\x00\x00\x00\x00\x00\x00\x00K\x01.", "pickle"},
		{"PK\x03\x04\x00\x00\x08\x08\x00\x00xl/workbook.xml", "zip archive"},
		{"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03", "gzip"},
		{"GGUF\x03\x00\x00\x00\x00\x00\x00\x00", "GGUF"},
	}
	torch := refusal{"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\x02", "torch checkpoint"}
	npy := refusal{npyOf(4, "'<f4'", "()"), "extension .npy"}
	safetensors := refusal{safetensorsOf(4, entry("w", "F32", "", 0, 4)), "extension .safetensors"}
	wantRefusals(t, "in.safetensors", options(""), append(foreign, npy, torch))
	wantRefusals(t, "in.npy", options(""), append(foreign, safetensors, torch))
	wantRefusals(t, "in.bin", options(""), append(foreign, npy, safetensors))
	wantRefusals(t, "in.raw", options("e5m2"), append(foreign, npy, safetensors, torch))
}

func TestBadOptions(t *testing.T) {
	for _, c := range []struct {
		name string
		o    tensorfile.OpenOptions
		refusal
	}{
		{"in.bin", options("f32"), refusal{"", "empty"}},
		{"in.bin", options("f32"), refusal{"12345", "5 bytes are not a whole number of f32"}},
		{"in.bin", options("f32", 2, 3), refusal{"1234", "needs 24 bytes, but the file has 4"}},
		{"in.bin", options("f32", -1), refusal{"1234", "negative"}},
		{"in.bin", options("f32", 1<<62+1, 1), refusal{"1234", "overflows"}},
		{"in.npy", options("f16"), refusal{npyOf(4, "'<f4'", "()"), "is f32, not f16"}},
		{"in.npy", options("e4m3fn"), refusal{npyOf(1, "'<f1'", "()"), "is e5m2, not e4m3fn"}},
		{"in.npy", options("e4m3fn"), refusal{npyOf(1, "'|u1'", "()"), "is u8, not e4m3fn"}},
		{"in.npy", options("bf16"), refusal{npyOf(1, "'|V1'", "()"), "take 8 bits"}},
		{"in.npy", options("", 2, 2), refusal{npyOf(16, "'<f4'", "(4,)"), "shape is [4], not [2 2]"}},
		{"in.safetensors", options("f16"), refusal{safetensorsOf(4, entry("w", "F32", "", 0, 4)), "is f32, not f16"}},
		{"in.safetensors", options("", 1), refusal{safetensorsOf(4, entry("w", "F32", "", 0, 4)), "shape is [], not [1]"}},
	} {
		wantRefusals(t, c.name, c.o, []refusal{c.refusal})
	}
}

func TestBadPaths(t *testing.T) {
	const supported = ".safetensors, .npy, .npz,"
	wantRefusals(t, "in.h5", options(""), []refusal{{"HDF", `".h5" is not supported; use ` + supported}})
	wantRefusals(t, "in", options(""), []refusal{{"x", supported}})

	dir := filepath.Join(t.TempDir(), "model.npy")
	if _, err := tensorfile.Open(dir, options("")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Open = %v, want ErrNotExist", err)
	}
	check(t, os.Mkdir(dir, 0o777))
	_, err := tensorfile.Open(dir, options(""))
	wantError(t, err, dir, "has no .safetensors file")
}

// FuzzOpen requires that a file is either refused, or can be read to its end.
func FuzzOpen(f *testing.F) {
	for _, name := range []string{"dtypes.safetensors", "f4-fortran.npy", "f2-big-endian.npy", "bfloat16.npy"} {
		f.Add(must(os.ReadFile(filepath.Join("testdata", name))), filepath.Ext(name) == ".npy")
	}
	f.Fuzz(func(t *testing.T, content []byte, isNPY bool) {
		name := "in.safetensors"
		if isNPY {
			name = "in.npy"
		}
		file, err := tensorfile.Open(put(t, name, string(content)), options(""))
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x00\x1b\r\n") {
				t.Errorf("unprintable error %q", err)
			}
			return
		}
		for _, tensor := range file.Tensors() {
			if got := len(bytesOf(file, tensor.Name)); int64(got) != tensor.Size() {
				t.Errorf("%q has %d bytes, want %d", tensor.Name, got, tensor.Size())
			}
		}
		check(t, file.Close())
	})
}
