package onnx

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

// The tests spell out the numbers of onnx.proto, so that a wrong constant shows.

// proto encodes pairs of a field's number and its value: an int, a uint32 of fixed size, a string or bytes.
func proto(pairs ...any) (b []byte) {
	for pair := range slices.Chunk(pairs, 2) {
		number := protowire.Number(pair[0].(int))
		switch v := pair[1].(type) {
		case int:
			b = protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), uint64(v))
		case uint32:
			b = protowire.AppendFixed32(protowire.AppendTag(b, number, protowire.Fixed32Type), v)
		case string:
			b = protowire.AppendString(protowire.AppendTag(b, number, protowire.BytesType), v)
		case []byte:
			b = protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), v)
		}
	}
	return b
}

func model(graph ...any) []byte { return proto(1, 8, 7, proto(graph...), 8, proto(2, 19)) }

func weight(name string, more ...any) []byte {
	return proto(append([]any{1, 2, 1, 2, 2, 1, 8, name}, more...)...)
}

var sixteen = []byte("0123456789abcdef")

func operator(op, inputs, output string, more ...any) (b []byte) {
	for input := range strings.SplitSeq(inputs, ",") {
		b = append(b, proto(1, input)...)
	}
	return slices.Concat(b, proto(2, output, 4, op), proto(more...))
}

func external(pairs ...string) (fields []any) {
	for pair := range slices.Chunk(pairs, 2) {
		fields = append(fields, 13, proto(1, pair[0], 2, pair[1]))
	}
	return append(fields, 14, 1)
}

func parse(data []byte) (*Model, error) { return Read(bytes.NewReader(data), int64(len(data))) }

func mustParse(t *testing.T, data []byte) *Model {
	t.Helper()
	m, err := parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestDataInEveryForm(t *testing.T) {
	var halves, varints []byte
	for i := range 3 * markStep {
		halves, varints = binary.LittleEndian.AppendUint16(halves, uint16(i*7)), protowire.AppendVarint(varints, uint64(uint16(i*7)))
	}
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(sixteen[4*i:]) }
	for name, c := range map[string]struct{ tensor, want []byte }{
		"raw":           {weight("w", 9, sixteen), sixteen},
		"packed floats": {weight("w", 4, sixteen), sixteen},
		"single floats": {weight("w", 4, word(0), 4, word(1), 12, "doc", 4, word(2), 4, word(3)), sixteen},
		"several runs":  {weight("w", 4, sixteen[:12], 4, "", 4, word(3)), sixteen},
		"doubles":       {proto(1, []byte{2, 1}, 2, 11, 10, sixteen), sixteen},
		"negative i8":   {proto(1, 2, 2, 3, 5, -2, 5, 3), []byte{0xfe, 3}},
		"u32":           {proto(2, 12, 11, 1<<31-1), []byte{0xff, 0xff, 0xff, 0x7f}},
		"odd FP4":       {proto(1, 3, 2, 23, 5, []byte{0x21, 3}), []byte{0x21, 3}},
		"many halves":   {proto(1, 3*markStep, 2, 10, 5, varints), halves},
	} {
		file := model(5, c.tensor)
		m := mustParse(t, file)
		data := m.Data(m.Tensors[0], bytes.NewReader(file))
		for _, from := range []int{len(c.want) - 1, 0, len(c.want) / 2, 1} {
			got, err := io.ReadAll(io.NewSectionReader(data, int64(from), data.Size()))
			if err != nil || !bytes.Equal(got, c.want[from:]) {
				t.Errorf("%s, from byte %d: got %.16x and %v, want %.16x", name, from, got, err, c.want[from:])
			}
		}
	}

	file := model(5, proto(1, 3, 2, 10, 8, "w", 5, []byte{0x80, 1, 0x80, 1}))
	m := mustParse(t, file)
	if _, err := io.ReadAll(m.Data(m.Tensors[0], bytes.NewReader(file))); err == nil || !strings.Contains(err.Error(), "needs 3 entries, but it has 2") {
		t.Errorf("too few entries: %v", err)
	}
}

func nested(depth int, graph ...any) []byte {
	for range depth {
		graph = []any{1, proto(4, "If", 5, proto(6, proto(graph...)))}
	}
	return model(graph...)
}

func damaged() map[string][]byte {
	return map[string][]byte{
		"it has no graph":                    proto(1, 8),
		"imports no opset":                   proto(1, 8, 7, ""),
		"more than one main graph":           proto(7, "", 7, ""),
		"no field starts at byte 0":          []byte("{not protobuf}"),
		"no whole number at byte 1":          append([]byte{8}, bytes.Repeat([]byte{0xff}, 12)...),
		"its message has only 1 left":        model(1, []byte{10, 5, 0}),
		"nested over the limit of 64":        nested(65),
		`"w": shape [2 2] of f32 needs 16`:   nested(64, 5, weight("w", 9, "short")),
		"needs 16 bytes, but it has 0":       model(5, weight("w")),
		"needs 1073741824 entries":           model(5, proto(1, 1<<30, 2, 10, 5, "ab")),
		"negative dimension":                 model(5, proto(1, -1, 2, 1)),
		"overflows":                          model(5, proto(1, 1<<30, 1, 1<<30, 2, 1)),
		"limit of 64 dimensions":             model(5, proto(1, bytes.Repeat([]byte{1}, 1000), 2, 1)),
		"no data type":                       model(5, proto(8, "w")),
		"in segments":                        model(5, weight("w", 3, "")),
		"has no location":                    model(5, weight("w", external()...)),
		`offset of its external data, "-1"`:  model(5, weight("w", external("location", "d", "offset", "-1")...)),
		"but its external data has 15":       model(5, weight("w", external("location", "d", "length", "15")...)),
		"the size of type-99 is not known":   model(5, proto(append([]any{2, 99}, external("location", "d")...)...)),
		"fields of the tensor at byte 5 are": model(5, bytes.Repeat(proto(12, "", 2, 1), 200)),
	}
}

func sample(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("../../../tensorfile/testdata/onnx/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestDamage(t *testing.T) {
	for want, data := range damaged() {
		if _, err := parse(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	data := sample(t, "runnable.onnx")
	for size := range data {
		if _, err := parse(data[:size]); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("cut to %d bytes: %v", size, err)
		}
	}
}

type buffer []byte

func (b buffer) WriteAt(p []byte, offset int64) (int, error) { return copy(b[offset:], p), nil }

// rewritten applies one change to every floating-point tensor that can take it. The rooms stay zeros.
func rewritten(t *testing.T, file []byte, m *Model, c Change) []byte {
	t.Helper()
	changes := map[*Tensor]Change{}
	for _, tensor := range m.Tensors {
		if tensor.Type.FirstOpset() > 0 && len(tensor.Shape) > 0 && !tensor.IsFixed() {
			changes[tensor] = c
		}
	}
	r, err := m.Rewrite(changes, "new.data")
	if err != nil || r.Size > 1<<20 {
		return nil // it is for training, or has too many scales
	}
	out := make(buffer, r.Size)
	if err := r.WriteGraph(out, bytes.NewReader(file)); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestRewrite(t *testing.T) {
	toFloat := proto(1, "to", 3, 1, 20, 2)
	cast := func(from, to string) []byte { return operator("Cast", from, to, 5, toFloat) }
	half := func(name string) []byte { return proto(1, 2, 1, 2, 99, "unknown", 2, 10, 8, name, 9, make([]byte, 8)) }
	constant := func(output string, value []byte) []byte {
		return proto(2, output, 4, "Constant", 5, proto(1, "value", 5, value, 20, 4), 98, 7)
	}
	branch := func(graph ...any) []byte { return proto(4, "If", 5, proto(1, "then_branch", 6, proto(graph...))) }
	old, user := weight("w", 99, "unknown", 4, sixteen), operator("MatMul", "x,w", "y")
	// This makes the lengths around the tensor need a second byte.
	filler := strings.Repeat("-", 30)
	shape := proto(1, proto(1, 2), 1, proto(1, 2))
	for name, c := range map[string]struct {
		change   Change
		in, want []byte
	}{
		"initializer": {Change{Type: Float16},
			model(1, user, 5, old, 97, "unknown"),
			model(1, cast("w_narrow", "w"), 1, user, 5, half("w_narrow"), 97, "unknown")},
		"constant in a subgraph": {Change{Type: Float16},
			model(1, branch(1, constant("c", old), 2, filler)),
			model(1, branch(1, constant("c_narrow", half("w")), 1, cast("c_narrow", "c"), 2, filler))},
		"name taken": {Change{Type: Float16},
			model(5, old, 11, proto(1, "w_narrow")),
			model(1, cast("w_narrow1", "w"), 5, half("w_narrow1"), 11, proto(1, "w_narrow"))},
		"already cast": {Change{Type: Float16},
			model(1, cast("w", "y"), 5, old),
			model(1, cast("w", "y"), 5, half("w"))},
		"listed as an input": {Change{Type: Float16},
			model(5, old, 11, proto(1, "w")),
			model(1, cast("w_narrow", "w"), 5, half("w_narrow"))},
		"an input as it must be": {Change{Type: Float16},
			proto(1, 3, 7, proto(5, old, 11, proto(1, "w")), 8, ""),
			proto(1, 3, 7, proto(1, cast("w_narrow", "w"), 5, half("w_narrow"), 11, proto(1, "w_narrow", 2, proto(1, proto(1, 10, 2, shape)))), 8, "")},
		"scaled, in a newer IR": {Change{Type: 17, Scaled: true, Axis: 1},
			model(5, old),
			proto(1, 9, 7, proto(
				5, proto(1, 2, 2, 1, 8, "w_scale", 9, make([]byte, 8)),
				1, operator("DequantizeLinear", "w_quantized,w_scale", "w", 5, proto(1, "axis", 3, 1, 20, 2)),
				5, proto(1, 2, 1, 2, 99, "unknown", 2, 17, 8, "w_quantized", 9, make([]byte, 4))), 8, proto(2, 19))},
		"external, and not changed": {Change{},
			model(15, proto(1, weight("a", external("location", "a", "offset", "3")...), 2, weight("b", external("location", "b")...))),
			model(15, proto(
				1, weight("a", external("location", "new.data", "offset", "0", "length", "16")...),
				2, weight("b", external("location", "new.data", "offset", "64", "length", "16")...)))},
	} {
		before := mustParse(t, c.in)
		got := rewritten(t, c.in, before, c.change)
		if !bytes.Equal(got, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
		if after := mustParse(t, got); len(after.Tensors) > 0 {
			if last := after.Tensors[len(after.Tensors)-1]; after.OriginalName(last) != before.Tensors[0].Name {
				t.Errorf("%s: it is now listed as %q", name, after.OriginalName(last))
			}
		}
	}
}

// FuzzModel requires that all data can be read or refused, and that a rewritten model has the same tensors.
func FuzzModel(f *testing.F) {
	f.Add(sample(f, "dtypes.onnx"))
	f.Add(sample(f, "external.onnx"))
	f.Add(nested(2, 1, proto(2, "c", 4, "Constant", 5, proto(1, "value", 5, weight("", 4, sixteen))), 1, operator("Max", "c,c", "y")))
	for _, data := range damaged() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		m, err := parse(file)
		if err != nil {
			return
		}
		for _, tensor := range m.Tensors {
			m.HasOutputsLast(tensor)
			m.Dequantizations(tensor)
			if tensor.External == nil {
				if data, err := io.ReadAll(m.Data(tensor, bytes.NewReader(file))); err == nil && int64(len(data)) != tensor.Size {
					t.Fatalf("%q has %d bytes, not %d", tensor.Name, len(data), tensor.Size)
				}
			}
		}
		for _, c := range []Change{{Type: Float16}, {Type: 17, Scaled: true}} {
			out := rewritten(t, file, m, c)
			again, err := parse(out)
			switch {
			case out == nil:
			case err != nil && m.IRVersion < 3 && strings.Contains(err.Error(), "imports no opset"):
			case err != nil:
				t.Fatalf("%v in %q", err, out)
			case len(again.Tensors) < len(m.Tensors) || len(again.Others) != len(m.Others):
				t.Fatalf("tensors are lost in %q", out)
			}
		}
	})
}
