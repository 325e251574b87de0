package layout_test

import (
	"encoding/binary"
	"errors"
	"os"
	"regexp"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/store"
)

// readsOrExplains requires that each tensor of a model that opens gives its values or a fault, and the same in pieces.
func readsOrExplains(t *testing.T, files fstest.MapFS, path string) {
	m, err := store.Open(files, path, store.OpenOptions{})
	if err != nil {
		return
	}
	defer m.Close()
	layout.Audit(m)
	for _, tensor := range m.Tensors {
		if !tensor.IsQuantized() {
			continue
		}
		whole, cut := make([]float32, tensor.Len()), tensor.Len()/3
		if err := model.Read(whole, tensor, 0); err != nil {
			if _, isFault := errors.AsType[*model.Fault](err); !isFault {
				t.Fatal(err)
			}
			continue
		}
		pieces := make([]float32, len(whole))
		check(t, errors.Join(model.Read(pieces[cut:], tensor, cut), model.Read(pieces[:cut], tensor, 0)))
		if !slices.EqualFunc(whole, pieces, func(a, b float32) bool { return a == b || a != a && b != b }) {
			t.Fatalf("%s has other values in pieces", tensor.Name)
		}
	}
}

// smallList matches what shard takes, with sizes that are quick to fill.
var smallList = regexp.MustCompile(`^([\w.]+ (U8|I8|F8_E4M3|F16|BF16|F32|I32|U32|I64) (scalar|\d{1,3}(x\d{1,2}(x\d)?)?)(; |$)){1,8}$`)

func FuzzIntegerLayouts(f *testing.F) {
	const nested = "l.weight U8 64x1; l.weight.absmax U8 2; l.weight.quant_map F32 16; l.weight.nested_absmax F32 1; l.weight.nested_quant_map F32 256"
	for _, c := range slices.Concat(refusedIntegers, damagedIntegers, []integerCase{
		{awqConfig, awqLayer, "", ""}, {mlxConfig, mlxLayer, "", ""}, {"", "l.weight I8 4x8; l.SCB F32 4", "", ""},
		{`{"quant_method":"gptq","bits":3,"group_size":16,"dynamic":{}}`, "l.g_idx I32 30; l.qweight I32 3x9; l.qzeros I32 2x1; l.scales F16 2x9", "", ""},
		{compressedIntegers(`"num_bits":4,"group_size":32`), "l.weight_shape I32 2; l.weight_zero_point I32 1x2; " + packedRest, "\x04\x00\x00\x00\x40", ""},
		{compressedIntegers(`"num_bits":8`), "l.weight I8 4x8; l.weight_scale F32 1; l.weight_zero_point I8 1", "", ""},
		stateCase(`{"quant_type":"nf4","blocksize":64,"shape":[8,16],"nested_blocksize":256,"nested_offset":1}`, nested, ""),
	}) {
		f.Add(c.config, c.stored, []byte(c.first), []byte{1, 2, 3, 4})
	}
	f.Fuzz(func(t *testing.T, config, stored string, first, others []byte) {
		if !smallList.MatchString(stored) || stored[len(stored)-1] == ' ' {
			return
		}
		files := fstest.MapFS{"m/model.safetensors": {Data: []byte(shard(stored, first, others, others, others))}}
		if config != "" {
			files["m/config.json"] = &fstest.MapFile{Data: []byte(`{"quantization_config":` + config + `}`)}
		}
		readsOrExplains(t, files, "m")
	})
}

func FuzzGGUFBlocksAndShapes(f *testing.F) {
	le := binary.LittleEndian
	text := func(b []byte, s string) []byte { return append(le.AppendUint64(b, uint64(len(s))), s...) }
	blocks, err := os.ReadFile("../../../tensorfile/testdata/gguf/integers.gguf")
	if err != nil {
		f.Fatal(err)
	}
	for _, kind := range []uint32{0, 2, 3, 6, 7, 8, 10, 11, 12, 13, 14, 20, 23, 39, 40} {
		b := text(le.AppendUint64(le.AppendUint64([]byte("GGUF\x03\x00\x00\x00"), 1), 1), "comfy.gguf.orig_shape.w")
		b = le.AppendUint32(le.AppendUint32(le.AppendUint64(le.AppendUint32(le.AppendUint32(b, 9), 5), 2), 16), 16)
		b = le.AppendUint64(le.AppendUint32(le.AppendUint64(le.AppendUint32(text(b, "w"), 1), 256), kind), 0)
		f.Add(append(b, blocks[len(blocks)-1100:]...))
	}
	f.Fuzz(func(t *testing.T, file []byte) { readsOrExplains(t, fstest.MapFS{"m.gguf": {Data: file}}, "m.gguf") })
}
