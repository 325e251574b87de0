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
var smallList = regexp.MustCompile(`^([\w.]+ (U8|I8|F8_E4M3|F8_E8M0|F16|BF16|F32|I32|U32|I64) (scalar|\d{1,3}(x\d{1,2}(x\d){0,2})?)(; |$)){1,8}$`)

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
	fuzzDirectory(f)
}

func FuzzFloatLayouts(f *testing.F) {
	const nvfp4 = "l.weight U8 4x16; l.weight_scale F8_E4M3 4x2; l.weight_scale_2 F32 scalar"
	for _, c := range [][3]string{
		{deepSeek, "l.weight I8 4x16; l.scale F8_E8M0 4x1"},
		{`{"quant_method":"mxfp8","weight_block_size":[1,32]}`, "l.weight F8_E4M3 4x32; l.weight_scale_inv U8 4x1"},
		{`{"quant_method":"fbgemm_fp8"}`, "e F8_E4M3 2x4x8; e_scale F32 2x1x8"},
		{`{"quant_method":"modelopt","quant_algo":"FP8_PB_WO","group_size":4}`, "l.weight F8_E4M3 8x8; l.weight_scale F32 2x1x2x1"},
		{`{"quant_method":"modelopt","quant_algo":"NVFP4","group_size":2}`, "e U8 2x3x4; e_weight_scale F8_E4M3 2x3x4; e_weight_scale_2 F32 2"},
		{modelOpt, nvfp4 + "; l.pre_quant_scale F32 32"},
		{`{"bits":4,"group_size":16,"mode":"nvfp4"}`, "l.weight U32 4x4; l.scales U8 4x2"},
		{`{"quant_method":"compressed-tensors","config_groups":{"FP8":["Linear"]}}`, "l.weight F8_E4M3 4x8; l.qscale_weight F32 1"},
		{"", "l.comfy_quant U8 18; l.weight U8 16x8; l.weight_scale F8_E4M3 128x4; l.weight_scale_2 F32 1", `{"format":"nvfp4"}`},
		{"", "l.weight F8_E4M3 4x8; l.scale_weight BF16 4x2x1"},
	} {
		f.Add(c[0], c[1], []byte(c[2]), []byte{1, 2, 3, 4})
	}
	fuzzDirectory(f)
}

// fuzzDirectory takes a quantization_config, a list of tensors, the data of the first, and that of the next three.
func fuzzDirectory(f *testing.F) {
	f.Helper()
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

func FuzzDequantizeLinear(f *testing.F) {
	graph, err := os.ReadFile("../../../tensorfile/testdata/floats/scaled.onnx")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(graph)
	f.Fuzz(func(t *testing.T, file []byte) { readsOrExplains(t, fstest.MapFS{"m.onnx": {Data: file}}, "m.onnx") })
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
