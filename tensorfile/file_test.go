package tensorfile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/tensorfile"
)

// The values in testdata.
var (
	sample = []float64{0, 0.5, -1, 1.5, -3, 6}
	powers = []float64{0.25, 0.5, 1, 2, 4, 8}
	matrix = []int64{2, 3}
)

func wantTensor(t *testing.T, f *tensorfile.File, name, dtype string, shape []int64, values []float64) {
	t.Helper()
	tensors := f.Tensors()
	i := slices.IndexFunc(tensors, func(t tensorfile.Tensor) bool { return t.Name == name })
	if i < 0 {
		t.Fatalf("no tensor %q among %v", name, tensors)
	}
	if got := tensors[i]; got.DType != dtype || !slices.Equal(got.Shape, shape) {
		t.Errorf("%q is %s %v, want %s %v", name, got.DType, got.Shape, dtype, shape)
	}
	if values == nil {
		return
	}
	if got := must(tensorfile.Read[float64](f, name)); !slices.Equal(got, values) {
		t.Errorf("%q holds %v, want %v", name, got, values)
	}
}

func counting(size int) []byte {
	data := make([]byte, 6*size)
	for i := range 6 {
		data[i*size] = byte(i)
	}
	return data
}

func TestReadNumPyFiles(t *testing.T) {
	for _, c := range []struct {
		file, given, dtype string
		shape              []int64
		values             []float64
	}{
		{"f2", "", "f16", matrix, sample},
		{"f2-big-endian", "", "f16", matrix, sample},
		{"f4", "", "f32", matrix, sample},
		{"f4-big-endian", "", "f32", matrix, sample},
		{"f4-fortran", "", "f32", matrix, sample},
		{"f4-v2", "", "f32", matrix, sample},
		{"f4-v3", "f32", "f32", matrix, sample},
		{"f4-0d", "", "f32", nil, []float64{1.5}},
		{"f4-1d", "", "f32", []int64{6}, sample},
		{"f4-empty", "", "f32", []int64{0, 3}, []float64{}},
		{"f8", "", "f64", matrix, sample},
		{"bfloat16", "bf16", "bf16", matrix, sample},
		{"float8_e5m2", "", "e5m2", matrix, sample},
		{"float8_e5m2fnuz", "e5m2fnuz", "e5m2fnuz", matrix, sample},
		{"float8_e4m3fn", "e4m3fn", "e4m3fn", matrix, sample},
		{"float8_e4m3fnuz", "e4m3fnuz", "e4m3fnuz", matrix, sample},
		{"float8_e4m3b11fnuz", "e4m3b11fnuz", "e4m3b11fnuz", matrix, sample},
		{"float8_e4m3", "e4m3ieee", "e4m3ieee", matrix, sample},
		{"float8_e3m4", "e3m4", "e3m4", matrix, sample},
		{"float8_e8m0fnu", "e8m0", "e8m0", matrix, powers},
		{"float6_e2m3fn", "e2m3", "e2m3", matrix, sample},
		{"float6_e3m2fn", "e3m2", "e3m2", matrix, sample},
		{"float4_e2m1fn", "e2m1", "e2m1", matrix, sample},
	} {
		t.Run(c.file, func(t *testing.T) {
			f := open(t, "testdata/"+c.file+".npy", options(c.given))
			wantTensor(t, f, "data", c.dtype, c.shape, c.values)
			if f.Container() != "npy" || f.Warnings() != nil {
				t.Errorf("container %q, warnings %q", f.Container(), f.Warnings())
			}
		})
	}
	for file, want := range map[string]struct {
		dtype string
		data  []byte
	}{"i8": {"i64", counting(8)}, "bool": {"bool", []byte{0, 1, 0, 1, 0, 1}}} {
		f := open(t, "testdata/"+file+".npy", options(""))
		wantTensor(t, f, "data", want.dtype, matrix, nil)
		if got := bytesOf(f, "data"); !bytes.Equal(got, want.data) {
			t.Errorf("%s holds %x, want %x", file, got, want.data)
		}
	}
}

func TestUntypedNumPyFiles(t *testing.T) {
	f := open(t, "testdata/bfloat16.npy", options(""))
	wantTensor(t, f, "data", "bf16", matrix, sample)
	if w := f.Warnings(); len(w) != 1 || !strings.Contains(w[0], "bfloat16.npy") || !strings.Contains(w[0], "as bf16") {
		t.Errorf("warnings %q, want one about bf16", w)
	}
	wantTensor(t, open(t, "testdata/bfloat16.npy", options("f16")), "data", "f16", matrix, nil)

	for _, path := range []string{"testdata/float8_e4m3fn.npy", put(t, "a.bin", "1234")} {
		if _, err := tensorfile.Open(path, options("")); !errors.Is(err, tensorfile.ErrNeedsFormat) {
			t.Errorf("Open(%s) = %v, want ErrNeedsFormat", path, err)
		}
	}

	_, err := tensorfile.Read[float32](open(t, "testdata/float8_e4m3fn.npy", options("e2m1")), "data")
	wantError(t, err, "float8_e4m3fn.npy", "element 1 is 0x30", "4-bit")
}

func TestReadSafetensorsFile(t *testing.T) {
	f := open(t, "testdata/dtypes.safetensors", options(""))
	for name, dtype := range map[string]string{
		"float64": "f64", "float32": "f32", "float16": "f16", "bfloat16": "bf16", "float8_e4m3fn": "e4m3fn",
		"float8_e4m3fnuz": "e4m3fnuz", "float8_e5m2": "e5m2", "float8_e5m2fnuz": "e5m2fnuz",
	} {
		wantTensor(t, f, name, dtype, matrix, sample)
	}
	wantTensor(t, f, "float8_e8m0fnu", "e8m0", matrix, powers)
	wantTensor(t, f, "float4_e2m1fn_x2", "e2m1", []int64{2, 4}, []float64{0, 0.5, 1, 1.5, 2, 3, 4, -6})
	wantTensor(t, f, "scalar", "f32", nil, []float64{1.5})
	wantTensor(t, f, "empty", "f32", []int64{0, 3}, []float64{})
	wantTensor(t, f, `näme/with "quotes"`, "f32", []int64{1}, []float64{1})
	wantTensor(t, f, "complex64", "c64", matrix, nil)
	wantTensor(t, f, "bool", "bool", matrix, nil)
	for _, bits := range []int{8, 16, 32, 64} {
		for _, kind := range []string{"int", "uint"} {
			name := fmt.Sprint(kind, bits)
			wantTensor(t, f, name, fmt.Sprint(kind[:1], bits), matrix, nil)
			if got := bytesOf(f, name); !bytes.Equal(got, counting(bits/8)) {
				t.Errorf("%s holds %x", name, got)
			}
		}
	}
	if n := len(f.Tensors()); n != 23 || f.Container() != "safetensors" || f.Metadata()["format"] != "pt" {
		t.Errorf("%d tensors, container %q, metadata %v", n, f.Container(), f.Metadata())
	}

	_, err := tensorfile.Read[float32](f, "int8")
	wantError(t, err, "dtypes.safetensors", `"int8"`, "not a floating-point")
	_, err = f.Data("absent")
	wantError(t, err, "dtypes.safetensors", `"absent"`)
}

func TestUnusualFiles(t *testing.T) {
	const data = "\x00\x3c\x00\xc0" // 1 and -2 in f16
	w := entry("data", "F16", "2", 0, 4)
	for name, content := range map[string]string{
		"unpadded.safetensors": framed("{"+w+"}", data),
		"UPPER.SafeTensors":    framed("{"+w+"}", data),
		"bom.safetensors":      framed("\ufeff{"+w+"}", data),
		"null.safetensors":     framed(`{"__metadata__":null,`+w+"}", data),
		"order.safetensors":    framed("{"+entry("größe😀", "U8", "1", 4, 5)+","+w+","+entry("", "F16", "0", 0, 0)+`,"__metadata__":{}}`, data+"x"),
		"pretty.safetensors": framed("\r\n{\r\n\t\"d\\u0061ta\" : {\"data_offsets\": [ 0,\r\n4 ], \"more\": [{}, \"]}\\\":,\\\\\"],"+
			" \"shape\": [\n2\n], \"dtype\": \"F16\"}\r\n}\r\n", data),
		"python2.npy": npyFramed("{'descr': '<f2', 'fortran_order': False, 'shape': (2L,), }\n", data),
		"ORDER.NPY":   npyFramed(`{"shape":(2),"fortran_order":True,"descr":"=f2"}`, data),
		"bom.npy":     npyFramed("\ufeff{'descr': 'f2', 'fortran_order': False, 'shape': ( 2 , )}\r\n", data),
		"swapped.npy": npyFramed("{'descr': '>V2', 'fortran_order': False, 'shape': (2,)}", "\x3c\x00\xc0\x00"),
		"a b.BIN":     data,
		"a.raw":       data,
	} {
		t.Run(name, func(t *testing.T) {
			wantTensor(t, open(t, put(t, name, content), options("f16")), "data", "f16", []int64{2}, []float64{1, -2})
		})
	}
}

func TestRawShapes(t *testing.T) {
	path := put(t, "a.bin", "\x10\x32\x04")
	wantTensor(t, open(t, path, options("e2m1")), "data", "e2m1", []int64{6}, []float64{0, 0.5, 1, 1.5, 2, 0})
	wantTensor(t, open(t, path, options("e2m1", 5, 1)), "data", "e2m1", []int64{5, 1}, []float64{0, 0.5, 1, 1.5, 2})
	wantTensor(t, open(t, path, options("e2m3")), "data", "e2m3", []int64{4}, nil)
	wantTensor(t, open(t, put(t, "a.bin", ""), options("f32", 0)), "data", "f32", []int64{0}, []float64{})
	wantTensor(t, open(t, put(t, "a.bin", "\x80\x02}q"), options("e5m2")), "data", "e5m2", []int64{4}, nil)
	wantTensor(t, open(t, put(t, "a.bin", "PK\x03\x04"), options("e5m2", 4)), "data", "e5m2", []int64{4}, nil)
}

func TestReadInChunks(t *testing.T) {
	const n = 200_003
	want := make([]float32, n)
	for i := range want {
		want[i] = float32(i%13) / 8
	}
	packed := narrow.NewArray(format("e2m3"), n)
	narrow.Pack(packed, want, narrow.Mode{})
	f := open(t, put(t, "a.bin", string(packed.Bytes())), options("e2m3", n))
	if !slices.Equal(must(tensorfile.Read[float32](f, "data")), want) {
		t.Error("values differ")
	}
}

func TestManyTensors(t *testing.T) {
	const n = 20_000
	entries := make([]string, n)
	for i := range n {
		entries[n-1-i] = entry(fmt.Sprint("t", i), "U8", "1", i, i+1)
	}
	tensors := open(t, put(t, "a.safetensors", safetensorsOf(n, entries...)), options("")).Tensors()
	for i := range n {
		if want := fmt.Sprint("t", i); tensors[i].Name != want {
			t.Fatalf("tensor %d is %q, want %q", i, tensors[i].Name, want)
		}
	}
}

func TestFileShrinks(t *testing.T) {
	path := put(t, "a.bin", "12345678")
	f := open(t, path, options("f32"))
	check(t, os.Truncate(path, 5))
	_, err := io.ReadAll(must(f.Data("data")))
	wantError(t, err, path, "shrunk")
}

func TestDataDoesNotAllocate(t *testing.T) {
	buf := make([]byte, 24)
	for path, name := range map[string]string{"dtypes.safetensors": "float32", "f4.npy": "data"} {
		data := must(open(t, filepath.Join("testdata", path), options("")).Data(name))
		if n := testing.AllocsPerRun(10, func() { must(data.ReadAt(buf, 0)) }); n > 0 {
			t.Errorf("%s: ReadAt allocates %v times", path, n)
		}
	}
}

func TestNpyOddities(t *testing.T) {
	python2 := npyFramed("{u'descr': u'<f4', u'fortran_order': False, u'shape': (1L,)}\n", "\x00\x00\xc0\x3f")
	if got := must(tensorfile.Read[float32](open(t, put(t, "a.npy", python2), tensorfile.OpenOptions{}), "data")); got[0] != 1.5 {
		t.Errorf("got %v, want 1.5", got)
	}
	_, err := tensorfile.Open(put(t, "two.npy", python2+python2), tensorfile.OpenOptions{})
	wantError(t, err, "two.npy", "a second array")
}
