package layout_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
)

var widths = map[string]int64{"F4": 4, "F6_E2M3": 6, "BF16": 16, "F16": 16, "F32": 32, "I32": 32, "U32": 32, "F64": 64, "I64": 64}

// shard returns a safetensors file of the tensors in a list such as "w U8 2x3; s F32 scalar".
// The data of each is the next of the given ones, or else zeros.
func shard(list string, contents ...[]byte) string {
	header, data := map[string]any{}, []byte{}
	for spec := range strings.SplitSeq(list, ";") {
		words := strings.Fields(spec)
		if words[0] == "metadata" {
			header["__metadata__"] = map[string]string{words[1]: words[2]}
			continue
		}
		shape, bits := []int64{}, widths[words[1]]
		if bits == 0 {
			bits = 8
		}
		for size := range strings.SplitSeq(words[2], "x") {
			if n, err := strconv.ParseInt(size, 10, 64); err == nil {
				shape, bits = append(shape, n), bits*n
			}
		}
		begin := len(data)
		if data = append(data, make([]byte, bits/8)...); len(contents) > 0 {
			copy(data[begin:], contents[0])
			contents = contents[1:]
		}
		header[words[0]] = map[string]any{"dtype": words[1], "shape": shape, "data_offsets": []int{begin, len(data)}}
	}
	text, _ := json.Marshal(header)
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(text)))) + string(text) + string(data)
}

type files = map[string]string

func folder(t *testing.T, contents files) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range contents {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o777))
		check(t, os.WriteFile(path, []byte(content), 0o666))
	}
	return dir
}

func open(t *testing.T, path string) *model.Model {
	t.Helper()
	f, err := store.Open(nil, path, store.OpenOptions{})
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	return f
}

// declared opens one shard, in a directory if there is a quantization_config.
func declared(t *testing.T, quantization, content string) *model.Model {
	t.Helper()
	if quantization == "" {
		return open(t, filepath.Join(folder(t, files{"model.safetensors": content}), "model.safetensors"))
	}
	return open(t, folder(t, files{"model.safetensors": content, "config.json": `{"quantization_config":` + quantization + `}`}))
}

func listing(m *model.Model) string {
	var lines []string
	for _, t := range m.Tensors {
		line := fmt.Sprint(t.Name, " ", t.DType(), " ", t.Shape)
		if t.Scaled != nil {
			line += " " + t.Layout
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, got any, pattern string) {
	t.Helper()
	if text := fmt.Sprint(got); !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("no match for %#q in %q", pattern, text)
	}
}
