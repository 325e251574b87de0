package cli

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The tests write and read files with code of their own, so that the command never judges its own output.

const (
	inFile  = "in.safetensors"
	outFile = "out.safetensors"
	older   = "an older output"
	mib     = 1 << 20
	// asCommand makes the test binary act as narrow, for the tests that need a process.
	asCommand = "NARROW_TEST_AS_COMMAND"
)

var nan, inf = math.NaN(), math.Inf(1)

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		Main()
	}
	os.Exit(m.Run())
}

type tensor struct {
	Name  string
	DType string
	Shape []int64
	Data  []byte
}

func shape(sizes ...int64) []int64 { return append([]int64{}, sizes...) }

func length(shape []int64) int {
	n := 1
	for _, size := range shape {
		n *= int(size)
	}
	return n
}

// filled repeats a pattern, or without one, values that are exact in every type here and show a wrong order.
func filled(name, dtype string, shape []int64, pattern ...float64) tensor {
	data := []byte{}
	for i := range length(shape) {
		x := float64(i%251-9) / 8
		if len(pattern) > 0 {
			x = pattern[i%len(pattern)]
		}
		bits := math.Float32bits(float32(x))
		switch dtype {
		case "F64":
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(x))
		case "F32":
			data = binary.LittleEndian.AppendUint32(data, bits)
		case "BF16":
			data = binary.LittleEndian.AppendUint16(data, uint16(bits>>16))
		case "F16": // zero and normal values only
			code := bits >> 16 & 0x8000
			if x != 0 {
				code |= bits&0x7fffffff>>13 - (127-15)<<10
			}
			data = binary.LittleEndian.AppendUint16(data, uint16(code))
		}
	}
	return tensor{name, dtype, shape, data}
}

// coded repeats a pattern of bytes, in a tensor of 8-bit elements.
func coded(name, dtype string, shape []int64, pattern ...byte) tensor {
	n := length(shape)
	return tensor{name, dtype, shape, bytes.Repeat(pattern, n/len(pattern)+1)[:n]}
}

// large returns a BF16 matrix of the given size and its e4m3fn form. The period is prime, so a misplaced chunk shows.
func large(name string, size int) (bf16, fp8 tensor) {
	var codes []byte
	var values []float64
	for code := 8; code < 121; code++ {
		codes, values = append(codes, byte(code)), append(values, math.Ldexp(float64(8+code%8), code/8-10))
	}
	period, dims := filled(name, "BF16", shape(113), values...).Data, shape(int64(size/2048), 1024)
	return tensor{name, "BF16", dims, bytes.Repeat(period, size/len(period)+1)[:size]}, coded(name, "F8_E4M3", dims, codes...)
}

func entry(name, dtype string, shape []int64, begin, end int) string {
	key, _ := json.Marshal(name)
	sizes, _ := json.Marshal(shape)
	return fmt.Sprintf(`%s:{"dtype":%q,"shape":%s,"data_offsets":[%d,%d]}`, key, dtype, sizes, begin, end)
}

// framed returns a safetensors file whose data starts skew bytes past a multiple of 8.
func framed(entries []string, data []byte, skew int) []byte {
	header := "{" + strings.Join(entries, ",") + "}"
	header += strings.Repeat(" ", (skew-len(header))&7)
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), data)
}

func laidOut(metadata string, tensors ...tensor) (entries []string, data []byte) {
	entries = []string{`"__metadata__":` + metadata}
	for _, t := range tensors {
		entries = append(entries, entry(t.Name, t.DType, t.Shape, len(data), len(data)+len(t.Data)))
		data = append(data, t.Data...)
	}
	return entries, data
}

func safetensors(tensors ...tensor) []byte {
	entries, data := laidOut(`{"format":"pt"}`, tensors...)
	return framed(entries, data, 0)
}

func npy(version byte, descr, fortran, shape string, data []byte) []byte {
	prefix := 12
	if version == 1 {
		prefix = 10
	}
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", descr, fortran, shape)
	header += strings.Repeat(" ", -(prefix+len(header)+1)&63) + "\n"
	start := binary.LittleEndian.AppendUint32(append([]byte("\x93NUMPY"), version, 0), uint32(len(header)))
	return slices.Concat(start[:prefix], []byte(header), data)
}

func readSafetensors(t *testing.T, path string) (tensors map[string]tensor, metadata map[string]string) {
	t.Helper()
	raw := read(t, path)
	start := 8 + binary.LittleEndian.Uint64(raw)
	tensors = map[string]tensor{}
	size := 0
	for name, text := range decode[map[string]json.RawMessage](t, string(raw[8:start])) {
		if name == "__metadata__" {
			metadata = decode[map[string]string](t, string(text))
			continue
		}
		e := decode[struct {
			DType   string
			Shape   []int64
			Offsets [2]int `json:"data_offsets"`
		}](t, string(text))
		tensors[name] = tensor{name, e.DType, e.Shape, raw[start:][e.Offsets[0]:e.Offsets[1]]}
		size += e.Offsets[1] - e.Offsets[0]
	}
	if size != len(raw[start:]) {
		t.Errorf("%s has %d bytes of data, of which tensors use %d", path, len(raw[start:]), size)
	}
	return tensors, metadata
}

// holds checks that a safetensors file has exactly these tensors.
func holds(t *testing.T, path string, want ...tensor) {
	t.Helper()
	tensors, _ := readSafetensors(t, path)
	if len(tensors) != len(want) {
		t.Fatalf("%s has %d tensors, want %d", path, len(tensors), len(want))
	}
	for _, w := range want {
		if got := tensors[w.Name]; got.DType != w.DType || !slices.Equal(got.Shape, w.Shape) || !bytes.Equal(got.Data, w.Data) {
			t.Fatalf("%s: %q is %s %v %.32x, want %s %v %.32x", path, w.Name, got.DType, got.Shape, got.Data, w.DType, w.Shape, w.Data)
		}
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.200q", err, text)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, data, 0o666))
}

// zeros writes a file that takes no room on most file systems.
func zeros(t *testing.T, path string, size int64) {
	t.Helper()
	write(t, path, nil)
	check(t, os.Truncate(path, size))
}

// given moves the test to an empty folder and writes the tensors to inFile.
func given(t *testing.T, tensors ...tensor) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, inFile, safetensors(tensors...))
}

// unchanged returns a check that no file in the current folder has come, gone or changed.
func unchanged(t *testing.T) func() {
	snapshot := func() map[string]string {
		files := map[string]string{}
		check(t, filepath.WalkDir(".", func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				files[path] = string(read(t, path))
			}
			return err
		}))
		return files
	}
	before := snapshot()
	return func() {
		t.Helper()
		if after := snapshot(); !maps.Equal(before, after) {
			t.Errorf("files changed: now %q, before %q", slices.Sorted(maps.Keys(after)), slices.Sorted(maps.Keys(before)))
		}
	}
}

// run runs a command, whose arguments are the words of line and then more, and checks its status.
func run(t *testing.T, status int, line string, more ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if got := Run(append(strings.Fields(line), more...), &out, &errs); got != status {
		t.Fatalf("narrow %s %q: status %d, want %d\n%s", line, more, got, status, cmp.Or(errs.String(), out.String()))
	}
	if strings.Contains(errs.String(), "internal error") || status == exitError && (out.Len() > 0 || errs.Len() == 0) {
		t.Errorf("narrow %s %q: stdout %q, stderr %q", line, more, out.String(), errs.String())
	}
	return out.String(), errs.String()
}

// convertIn converts inFile to outFile.
func convertIn(t *testing.T, status int, flags string) (stdout, stderr string) {
	t.Helper()
	return run(t, status, "convert "+inFile+" "+outFile+" "+flags)
}

func matches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no match for %#q in:\n%s", pattern, text)
		}
	}
}

func files(t *testing.T) []string {
	t.Helper()
	names, err := filepath.Glob("*")
	check(t, err)
	return names
}
