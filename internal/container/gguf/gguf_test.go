package gguf

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func sample(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("../../../tensorfile/testdata/gguf/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// encode joins numbers, counted strings and bytes.
func encode(values ...any) (b []byte) {
	for _, value := range values {
		switch v := value.(type) {
		case uint32:
			b = le.AppendUint32(b, v)
		case int:
			b = le.AppendUint64(b, uint64(v))
		case uint64:
			b = le.AppendUint64(b, v)
		case string:
			b = append(le.AppendUint64(b, uint64(len(v))), v...)
		case []byte:
			b = append(b, v...)
		}
	}
	return b
}

// file has 256 bytes of data.
func file(tensors, keys any, entries ...any) []byte {
	b := encode([]byte("GGUF"), uint32(3), tensors, keys, encode(entries...))
	return append(b, make([]byte, -len(b)&31+256)...)
}

func vector(name string, length any, t Type, offset any) []byte {
	return encode(name, uint32(1), length, uint32(t), offset)
}

func parse(data []byte) (*Header, error) { return ReadHeader(bytes.NewReader(data), int64(len(data))) }

func TestKeysOfEveryKind(t *testing.T) {
	h, err := parse(sample(t, "blocks.gguf"))
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, k := range h.Keys {
		got[strings.TrimPrefix(k.Name, "test.")], _ = k.Text()
	}
	want := map[string]string{
		"general.architecture": "none", "uint8": "200", "int8": "-100", "uint16": "60000", "int16": "-30000",
		"uint32": "2147483648", "int32": "-2147483648", "uint64": "9223372036854775808", "int64": "-9223372036854775808",
		"float32": "0.1", "float64": "0.1", "bool": "true", "string": "naïve", "strings": "", "ints": "",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEncodeEqualsOtherWriters(t *testing.T) {
	for _, name := range []string{"blocks.gguf", "llama-bf16.gguf", "llama-mixed.gguf"} {
		data := sample(t, name)
		h, err := parse(data)
		if err != nil {
			t.Fatal(err)
		}
		before := slices.Clone(h.Tensors)
		header, size, err := h.Encode()
		if err != nil || !bytes.HasPrefix(data, header) || size != int64(len(data)) || !cmp.Equal(before, h.Tensors) {
			t.Errorf("%s: another header, or %d bytes for %d, or %v", name, size, len(data), err)
		}
	}
}

func TestUnusualHeaders(t *testing.T) {
	nested := encode("k", uint32(kindArray), uint32(kindArray), 2, uint32(kindString), 1, "a", uint32(kindUint8), 0)
	h, err := parse(file(3, 1, nested, vector("last", 8, F32, 224), vector("new", 100, 43, 32), vector("first", 32, MXFP4, 0)))
	if err != nil {
		t.Fatal(err)
	}
	const start = 192
	want := []Tensor{{"first", MXFP4, []int64{32}, start, 17}, {"new", 43, []int64{100}, start + 32, 192}, {"last", F32, []int64{8}, start + 224, 32}}
	if diff := cmp.Diff(want, h.Tensors); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAlignments(t *testing.T) {
	// The header has 123 bytes, and each tensor 12.
	for alignment, want := range map[uint32][3]int64{1: {123, 135, 147}, 8: {128, 144, 160}, 4096: {4096, 8192, 12288}} {
		h := Header{Tensors: []Tensor{{"a", F32, []int64{3}, 0, 12}, {"b", F32, []int64{3}, 0, 12}}}
		h.SetUint32(alignmentKey, alignment)
		header, size, err := h.Encode()
		if got := [3]int64{h.Tensors[0].Offset, h.Tensors[1].Offset, size}; err != nil || got != want {
			t.Errorf("alignment %d: got %v and %v, want %v", alignment, got, err, want)
		}
		if again, err := ReadHeader(bytes.NewReader(header), size); err != nil || !cmp.Equal(again.Tensors, h.Tensors) {
			t.Errorf("alignment %d: read back as %v, %v", alignment, again, err)
		}
	}
}

func damaged() map[string][]byte {
	const huge = uint64(1) << 60
	array := encode("k", uint32(kindArray))
	alignment := func(n uint32) []byte { return file(0, 1, alignmentKey, uint32(kindUint32), n) }
	return map[string][]byte{
		"not a GGUF file":                   []byte("GGML and more"),
		"version 1 is not supported":        encode([]byte("GGUF"), uint32(1), 0, 0),
		"big-endian":                        encode([]byte("GGUF"), uint32(3<<24), 0, 0),
		"tensors are over the limit":        file(huge, 0),
		"keys are over the limit":           file(0, huge),
		"key 1 of 1: truncated":             file(0, 1, huge),
		`key "k": truncated`:                file(0, 1, array, uint32(kindString), huge),
		`key "k": truncated: at byte 49`:    file(0, 1, array, uint32(kindUint64), uint64(1)<<61),
		`key "k": unknown value type 13`:    file(0, 1, "k", uint32(13)),
		"nested over the limit of 16":       file(0, 1, array, bytes.Repeat(encode(uint32(kindArray), 2), 100)),
		`key "k": duplicate`:                file(0, 2, "k", uint32(kindUint64), 0, "k", uint32(kindUint64), 0),
		"general.alignment is 0":            alignment(0),
		"general.alignment is 24":           alignment(24),
		"general.alignment is 2147483648":   alignment(1 << 31),
		"general.alignment is not an":       file(0, 1, alignmentKey, uint32(kindString), "32"),
		`tensor "w": duplicate`:             file(2, 0, vector("w", 8, F32, 0), vector("w", 8, F32, 32)),
		"limit of 64 dimensions":            file(1, 0, "w", uint32(1<<31)),
		"negative dimension":                file(1, 0, vector("w", uint64(1)<<63, F32, 0)),
		"overflows":                         file(1, 0, "w", uint32(2), uint64(1)<<32, uint64(1)<<32, uint32(F32), 0),
		"rows of 32 elements do not fill":   file(1, 0, vector("w", 32, NVFP4, 0)),
		`"w": truncated: its 260 bytes`:     file(1, 0, vector("w", 65, F32, 0)),
		"start at 9223372036854775807":      file(1, 0, vector("w", 8, F32, ^uint64(31))),
		"not a multiple of the alignment":   file(1, 0, vector("w", 8, F32, 4)),
		`"a": its data overlaps that of "b`: file(2, 0, vector("a", 9, F32, 0), vector("b", 8, F32, 32)),
	}
}

func TestDamage(t *testing.T) {
	for want, data := range damaged() {
		if _, err := parse(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	data := sample(t, "llama-mixed.gguf")
	for size := 0; size < len(data); size += 1 + size/200 {
		if _, err := parse(data[:size]); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("cut to %d bytes: %v", size, err)
		}
	}
	// A file may be large enough to hold a header that is over the limit.
	long := file(0, 1, "k", uint32(kindString), 200_000_000)
	if _, err := ReadHeader(bytes.NewReader(long), 1<<40); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("a long string: %v", err)
	}
}

func TestSplit(t *testing.T) {
	var h Header
	h.SetUint32("general.x", 1)
	h.SetUint32(splitIndexKey, 1)
	h.SetUint32(splitCountKey, 2)
	s, err := h.Split()
	paths, _ := s.Paths("a.b/m-00002-of-00002.GGUF")
	if err != nil || !slices.Equal(paths, []string{"a.b/m-00001-of-00002.GGUF", "a.b/m-00002-of-00002.GGUF"}) || len(h.WholeKeys()) != 1 {
		t.Errorf("got %q, %d keys, %v", paths, len(h.WholeKeys()), err)
	}
	if _, err := s.Paths("m-00001-of-00002.gguf"); err == nil {
		t.Error("a part under another's name is taken")
	}
	h.SetUint32(splitIndexKey, 2)
	if _, err := h.Split(); err == nil {
		t.Error("part 3 of 2 is taken")
	}
}

func TestJoinAndPart(t *testing.T) {
	const count = 9000 // blocks, which is more than a stage holds
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		t                       Type
		scales, elements, group int // bytes in a block, and bytes of FP4 under one scale
	}{{Q8_0, 2, 32, 0}, {MXFP4, 1, 16, 16}, {NVFP4, 4, 32, 8}} {
		scales, elements := make([]byte, count*c.scales), make([]byte, count*c.elements)
		for i := range scales {
			scales[i] = byte(random.IntN(128))
		}
		for i := range elements {
			elements[i] = byte(random.Uint32())
		}
		nibble := func(i int) byte { return elements[i/2] >> (i % 2 * 4) & 15 }
		var want []byte
		for i, b := range elements {
			if i%c.elements == 0 {
				want = append(want, scales[i/c.elements*c.scales:][:c.scales]...)
			}
			if c.group > 0 {
				first := i/c.group*2*c.group + i%c.group
				b = nibble(first) | nibble(first+c.group)<<4
			}
			want = append(want, b)
		}
		got := make([]byte, len(want))
		if Join(got, c.t, elements, scales); !bytes.Equal(got, want) {
			t.Errorf("%v: Join gives %.40x, want %.40x", c.t, got, want)
		}

		elementReader, scaleReader := Part(c.t, io.NewSectionReader(bytes.NewReader(want), 0, int64(len(want))))
		for r, whole := range map[*io.SectionReader][]byte{elementReader: elements, scaleReader: scales} {
			for _, cut := range [][2]int{{0, len(whole)}, {1, 2}, {3, 70}, {33, len(whole) - 1}, {len(whole) - 1, len(whole)}} {
				got := make([]byte, cut[1]-cut[0])
				if _, err := r.ReadAt(got, int64(cut[0])); err != nil || r.Size() != int64(len(whole)) || !bytes.Equal(got, whole[cut[0]:cut[1]]) {
					t.Errorf("%v: bytes %v of %d differ, or %v", c.t, cut, len(whole), err)
				}
			}
		}
	}
}

// FuzzHeader requires that what is read lies in the file, and is read again from what is written.
func FuzzHeader(f *testing.F) {
	f.Add(sample(f, "blocks.gguf")[:1024])
	f.Add(file(2, 1, splitCountKey, uint32(kindUint32), uint32(2), vector("a", 64, NVFP4, 0), vector("b", 3, 99, 64)))
	for _, data := range damaged() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := parse(data)
		if err != nil {
			return
		}
		for _, k := range h.Keys {
			k.Text()
		}
		_, _ = h.Split()
		for _, tensor := range h.Tensors {
			if tensor.Size < 0 || tensor.Offset < 0 || tensor.Size > 0 && tensor.Offset+tensor.Size > int64(len(data)) {
				t.Fatalf("%+v is outside the %d bytes", tensor, len(data))
			}
		}
		header, size, err := h.Encode()
		if err != nil {
			t.Fatal(err)
		}
		again, err := ReadHeader(bytes.NewReader(header), size)
		if err != nil {
			t.Fatal(err)
		}
		if second, _, _ := again.Encode(); !bytes.Equal(header, second) {
			t.Fatalf("%x became %x", header, second)
		}
	})
}
