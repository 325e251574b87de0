package layout_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

const (
	awqConfig  = `{"quant_method":"awq","bits":4,"group_size":32}`
	awqLayer   = "l.qweight I32 64x1; l.qzeros I32 2x1; l.scales F16 2x8"
	gptqConfig = `{"quant_method":"gptq","bits":4,"group_size":32}`
	gptqLayer  = "l.qweight I32 8x8; l.qzeros I32 2x1; l.scales F16 2x8"
	mlxConfig  = `{"bits":4,"group_size":32}`
	mlxLayer   = "l.weight U32 4x8; l.scales F16 4x2; l.biases F16 4x2"
	packedRest = "l.weight_packed I32 4x8; l.weight_scale F16 4x2"
	bnbRest    = "l.weight U8 64x1; l.weight.absmax F32 2; l.weight.quant_map F32 16"
)

func compressedIntegers(weights string) string {
	return `{"quant_method":"compressed-tensors","config_groups":{"g":{"targets":["Linear"],"weights":{"type":"int",` + weights + `}}}}`
}

// field returns bits from a little-endian stream in which each word lies so many words after the last.
func field(words []byte, first, apart, index, bits int) (value int) {
	for i := range bits {
		bit := index*bits + i
		value |= int(words[4*(first+bit/32*apart)+bit%32/8]>>(bit%8)&1) << i
	}
	return value
}

// The libraries' own files, in package tensorfile, are small. These tensors have several bands, and are read in
// pieces from many goroutines. Their values are worked out one at a time, from the layouts' formulas.
func TestLargeIntegerTensors(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 1))
	pool := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(pool) // it cannot fail
	codes, zeros, scales := pool, pool[1234:], make([]float32, 1<<19)
	for i := range scales {
		scales[i] = r.Float32() - 0.5
	}
	order := make([]int32, 512)
	for i, place := range r.Perm(len(order)) {
		order[i] = int32(place / 16)
	}
	shape := func(sizes ...int64) []byte { return narrow.Cast[byte](sizes) }
	state := `{"quant_type":"nf4","blocksize":64,"shape":[999,333],"nested_blocksize":256,"nested_offset":0.25}`
	parts := [][]byte{codes, zeros, narrow.Cast[byte](scales), narrow.Cast[byte](order)}
	for _, c := range []struct {
		config, stored string
		data           [][]byte
		cols           int
		value          func(row, col int) float32
	}{
		{
			`{"quant_method":"awq","group_size":8}`, "l.qweight I32 136x3301; l.qzeros I32 17x3301; l.scales F32 17x26408", parts, 136,
			func(n, k int) float32 {
				at := n&^7 + []int{0, 4, 1, 5, 2, 6, 3, 7}[n%8]
				return float32(field(codes, k*3301, 1, at, 4)-field(zeros, k/8*3301, 1, at, 4)) * scales[k/8*26408+n]
			},
		},
		{
			`{"quant_method":"gptq","bits":3,"group_size":16,"desc_act":true}`,
			"l.qweight I32 48x7008; l.qzeros I32 32x657; l.scales F32 32x7008; l.g_idx I32 512", parts, 512,
			func(n, k int) float32 {
				g := int(order[k])
				return float32(field(codes, n, 7008, k, 3)-(field(zeros, g*657, 1, n, 3)+1)%8) * scales[g*7008+n]
			},
		},
		{
			`{"quant_method":"gptq","bits":4,"group_size":128,"format":"gptq_v2","dynamic":{"+:l":{"bits":8,"group_size":32}}}`,
			"l.qweight I32 64x17000; l.qzeros I32 8x4250; l.scales F32 8x17000", parts, 256,
			func(n, k int) float32 {
				return float32(field(codes, n, 17000, k, 8)-field(zeros, k/32*4250, 1, n, 8)) * scales[k/32*17000+n]
			},
		},
		{
			compressedIntegers(`"num_bits":5,"group_size":32,"symmetric":false`),
			"l.weight_packed I32 3x701x20; l.weight_zero_point I32 3x110x4; l.weight_scale F32 3x701x4; l.weight_shape I64 3",
			append(parts[:3:3], shape(3, 701, 128)), 128,
			func(n, k int) float32 {
				return float32(field(codes, n*20, 1, k, 5)-field(zeros, n/701*110*4+k/32, 4, n%701, 5)) * scales[n*4+k/32]
			},
		},
		{
			compressedIntegers(`"num_bits":8,"group_size":48,"symmetric":false`),
			"l.weight I8 3000x100; l.weight_zero_point I8 3000x3; l.weight_scale F32 3000x3", parts, 100,
			func(n, k int) float32 {
				return float32(int(int8(codes[n*100+k]))-int(int8(zeros[n*3+k/48]))) * scales[n*3+k/48]
			},
		},
		{
			`{"bits":4,"group_size":64,"l":{"bits":6,"group_size":32}}`, "l.weight U32 3000x18; l.scales F32 3000x3; l.biases F32 3000x3",
			[][]byte{codes, parts[2], parts[2][4:]}, 96,
			func(n, k int) float32 {
				return float32(float32(field(codes, n*18, 1, k, 6))*scales[n*3+k/32]) + scales[1+n*3+k/32]
			},
		},
		{
			"", "l.weight U8 166334x1; l.weight.absmax U8 5198; l.weight.quant_map F32 16; l.weight.nested_quant_map F32 256; " +
				fmt.Sprint("l.weight.nested_absmax F32 21; l.weight.quant_state.bitsandbytes__nf4 U8 ", len(state)),
			[][]byte{codes, zeros, parts[2], parts[2][4:], parts[2][8:], []byte(state)}, 333,
			func(n, k int) float32 {
				i := n*333 + k
				return scales[field(codes, 0, 1, i^1, 4)] * (float32(scales[1+int(zeros[i/64])]*scales[2+i/64/256]) + 0.25)
			},
		},
	} {
		t.Run(c.stored, func(t *testing.T) {
			m := declared(t, c.config, shard(c.stored, c.data...))
			check(t, layout.Refusal(m))
			got := readAtOnce(t, m.Tensor("l.weight"))
			for i := 0; i < len(got); i += 1 + r.IntN(40) {
				if want := c.value(i/c.cols, i%c.cols); math.Float32bits(got[i]) != math.Float32bits(want) {
					t.Fatalf("row %d, column %d is %g, want %g", i/c.cols, i%c.cols, got[i], want)
				}
			}
			if whole := make([]float32, len(got)); model.Read(whole, m.Tensor("l.weight"), 0) != nil || !slices.Equal(whole, got) {
				t.Error("one read gives other values")
			}
		})
	}
}

// readAtOnce has a goroutine read each piece of a tensor.
func readAtOnce(t *testing.T, tensor *model.Tensor) []float32 {
	const pieceLen = 200_003
	values := make([]float32, tensor.Len())
	var readers sync.WaitGroup
	for start := 0; start < len(values); start += pieceLen {
		readers.Go(func() {
			if err := model.Read(values[start:min(start+pieceLen, len(values))], tensor, int64(start)); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
	return values
}

// withState starts a list with the quant_state of bitsandbytes, whose text is to be the first data.
func withState(text, rest string) string {
	return fmt.Sprintf("l.weight.quant_state.bitsandbytes__nf4 U8 %d; %s", len(text), rest)
}

type integerCase struct{ config, stored, first, says string } // first is the data of the first stored tensor

func stateCase(text, rest, says string) integerCase {
	return integerCase{"", withState(text, rest), text, says}
}

var refusedIntegers = []integerCase{
	{`{"quant_method":"awq","bits":3}`, awqLayer, "", "AWQ in 3 bits"},
	{`{"quant_method":"awq","zero_point":false}`, awqLayer, "", "without zero points"},
	{`{"quant_method":"awq","backend":"llm-awq"}`, awqLayer, "", "llm-awq"},
	{`{"quant_method":"awq","group_size":16}`, awqLayer, "", `"l.scales" should be \[4 8\] for groups of 16`},
	{awqConfig, gptqLayer, "", `"l.scales" should be \[1 64\]`},
	{awqConfig, "l.qweight I32 64x1; l.scales F16 2x8", "", `no scale "l.qzeros"`},
	{awqConfig, awqLayer + "; l.weight F16 8x64", "", "a tensor has that name"},
	{awqConfig, awqLayer + "; mlp.act.scales F16 8", "", `"mlp.act.scales": divides an activation`},
	{`{"quant_method":"awq","group_size":-1}`, "l.qweight I32 1048577x1; l.qzeros I32 1x1; l.scales F16 1x8", "", "past the limits"},

	{`{"quant_method":"gptq","bits":4,"checkpoint_format":"gptq_p"}`, gptqLayer, "", `format "gptq_p"`},
	{`{"quant_method":"gptq","bits":4,"is_marlin_format":true}`, gptqLayer, "", "marlin"},
	{`{"quant_method":"gptq","bits":4,"rotation":"hadamard"}`, gptqLayer, "", "rotated"},
	{`{"quant_method":"gptq","bits":5}`, gptqLayer, "", "GPTQ in 5 bits"},
	{`{"quant_method":"gptq","bits":4,"group_size":32,"desc_act":true}`, gptqLayer, "", `"l.g_idx"`},
	{`{"quant_method":"gptq","bits":8,"group_size":16}`, gptqLayer, "", `"l.qzeros" should be i32 \[2 2\]`},
	{gptqConfig, gptqLayer + "; l.g_idx I32 32", "", `"l.g_idx" should be i32 \[64\]`},
	{gptqConfig, "l.qweight U8 32x8; l.qzeros U8 2x4; l.scales F16 2x8", "", "GPTQ"},
	{gptqConfig, "embed_tokens.qweight I32 8x8; embed_tokens.qzeros I32 2x1; embed_tokens.scales F16 2x8", "", "embedding"},
	{gptqConfig + `,"model_type":"gpt2"`, "c_fc.qweight I32 8x8; c_fc.qzeros I32 2x1; c_fc.scales F16 2x8", "", "Conv1D"},

	{`{"bits":4,"group_size":32,"mode":"ternary"}`, mlxLayer, "", `mode "ternary"`},
	{`{"bits":7,"group_size":32}`, mlxLayer, "", "in 7 bits"},
	{`{"bits":8,"group_size":32}`, mlxLayer, "", `should be floating-point \[4 1\]`},
	{mlxConfig, "l.weight U32 4x8; l.scales F16 4x2", "", `"l.biases"`},

	{compressedIntegers(`"num_bits":4,"group_size":32`), packedRest, "", `"l.weight_shape"`},
	{compressedIntegers(`"num_bits":4,"group_size":16`), "l.weight_shape I64 2; " + packedRest, "", `should be \[4 4\] for groups of 16`},
	{compressedIntegers(`"num_bits":4,"group_size":32,"symmetric":false`), "l.weight_shape I64 2; " + packedRest, "", "weight_zero_point"},
	{compressedIntegers(`"num_bits":4,"group_size":32,"actorder":"group"`), "l.weight_shape I64 2; " + packedRest, "", "weight_g_idx"},
	{compressedIntegers(`"num_bits":4,"strategy":"channel"`), "l.weight_shape I32 2; " + packedRest, "\x04\x00\x00\x00\x50", "cannot hold the rows of 80"},
	{compressedIntegers(`"num_bits":3`), "l.weight_shape I32 2; " + packedRest, "\x04\x00\x00\x00\x50", "two packings"},
	{compressedIntegers(`"num_bits":8,"strategy":"block"`), "l.weight I8 4x8; l.weight_scale F16 1x1", "", `strategy "block"`},
	{`{"quant_method":"compressed-tensors"}`, "l.weight I8 4x8; l.weight_scale F16 4x1", "", "no group of the config"},

	{"", "l.weight_format U8 scalar; l.weight I8 4x8; l.SCB F32 4", "\x02", "in tiles"},
	{"", "l.weight I8 4x8; l.SCB F32 8", "", "one value for each row"},
	stateCase(`{"quant_type":"nf4"`, bnbRest, "cannot be read"),
	stateCase(`{"quant_type":"af4","blocksize":64,"shape":[8,16]}`, bnbRest, `the type "af4"`),
	stateCase(`{"quant_type":"nf4","blocksize":64,"shape":[-8,-16]}`, bnbRest, "gives its shape"),
	stateCase(`{"quant_type":"nf4","blocksize":64,"shape":[4294967296,4294967296]}`, bnbRest, "gives its shape"),
	stateCase(`{"quant_type":"nf4","shape":[8,16]}`, bnbRest, "blocksize as 0"),
	stateCase(`{"quant_type":"nf4","blocksize":32,"shape":[8,16]}`, bnbRest, `"l.weight.absmax" should be f32 \[4\]`),
	stateCase(`{"quant_type":"nf4","blocksize":64,"shape":[8,16],"nested_blocksize":256}`, bnbRest, `"l.weight.absmax" should be u8`),
}

func TestUnknownOrDamagedIntegersAreRefused(t *testing.T) {
	for _, c := range refusedIntegers {
		t.Run(c.says, func(t *testing.T) {
			says(t, layout.Refusal(declared(t, c.config, shard(c.stored, []byte(c.first)))), c.says)
		})
	}
}

var damagedIntegers = []integerCase{
	{awqConfig, "l.scales F16 2x8; l.qweight I32 64x1; l.qzeros I32 2x1", "\x00\x00\x00\x7e", `"l.scales" gives NaN for its group at index 64 \[1, 0\]`},
	{gptqConfig, "l.g_idx I32 64; " + gptqLayer, "\x00\x00\x00\x00\x02", `"l.g_idx" puts column 1 in group 2, but there are 2 groups`},
	{gptqConfig, "l.g_idx I32 64; " + gptqLayer, "\xff\xff\xff\xff", "column 0 in group -1"},
	{mlxConfig, "l.biases F16 4x2; l.weight U32 4x8; l.scales F16 4x2", "\x00\x00\x00\x7c", `"l.biases" gives \+Inf for its group at index 32 \[0, 32\]`},
	{compressedIntegers(`"num_bits":4,"group_size":32`), "l.weight_shape I32 2; " + packedRest, "\x04\x00\x00\x00\x3c", `gives its shape as \[4 60\]`},
}

func TestDamageInTheDataOfIntegersIsAFault(t *testing.T) {
	for _, c := range damagedIntegers {
		t.Run(c.says, func(t *testing.T) {
			weight := declared(t, c.config, shard(c.stored, []byte(c.first))).Tensor("l.weight")
			fault, _ := errors.AsType[*model.Fault](model.Read(make([]float32, weight.Len()), weight, 0))
			says(t, fault, c.says)
		})
	}
}

func TestScalesWhoseCodesAreMissingAreAFinding(t *testing.T) {
	frozen := `{"quantization_status":"frozen",` + compressedIntegers(`"num_bits":8`)[1:]
	for _, c := range []struct{ config, stored string }{
		{awqConfig, awqLayer + "; m.qzeros I32 2x1; m.scales F16 2x8"},
		{gptqConfig, gptqLayer + "; m.qzeros I32 2x1; m.scales F16 2x8"},
		{mlxConfig, mlxLayer + "; m.scales F16 4x2; m.biases F16 4x2"},
		{frozen, "l.weight I8 4x8; l.weight_scale F16 4x1; m.weight_scale F16 4x1"},
		{`{"quant_method":"bitsandbytes"}`, "l.weight I8 4x8; l.SCB F32 4; m.SCB F32 4"},
		{`{"quant_method":"bitsandbytes"}`, "l.weight I8 4x8; l.SCB F32 4; m.weight.absmax F32 2"},
		{deepSeek, "l.weight F8_E4M3 4x8; l.scale F8_E8M0 1x1; m.scale F8_E8M0 1x1; router.scale F32 8"},
	} {
		findings := layout.Audit(declared(t, c.config, shard(c.stored)))
		says(t, fmt.Sprint(len(findings), findings), `^1 .*scales nothing: there is no "m.weight"`)
	}
}

func TestGroupsOfIntegersWithTheSameShapes(t *testing.T) {
	const config = `{"quant_method":"compressed-tensors","config_groups":{
		"a":{"targets":["Embedding"],"weights":{"type":"int","num_bits":8,"group_size":32}},
		"b":{"targets":["Linear"],"weights":{"type":"int","num_bits":4,"group_size":64}}}}`
	for cols, want := range map[int64]string{64: `int8-g32 \[4 64\]`, 128: `int4-g64 \[4 128\]`} {
		content := shard("l.weight_shape I64 2; l.weight_packed I32 4x16; l.weight_scale F16 4x2", narrow.Cast[byte]([]int64{4, cols}))
		says(t, listing(declared(t, config, content)), want)
	}
}

func TestIntegersAreDeclaredWhereTheirLibrariesPutIt(t *testing.T) {
	for name, given := range map[string]files{
		"AutoGPTQ": {"config.json": "{}", "quantize_config.json": `{"bits":4,"group_size":32}`, "model.safetensors": shard(gptqLayer)},
		"AutoAWQ":  {"quant_config.json": `{"w_bit":4,"q_group_size":32,"version":"GEMM"}`, "model.safetensors": shard(awqLayer)},
		"MLX":      {"config.json": `{"quantization":` + mlxConfig + `}`, "model.safetensors": shard("l.weight U32 8x8; l.scales F16 8x2; l.biases F16 8x2")},
	} {
		dir := folder(t, given)
		for _, path := range []string{dir, filepath.Join(dir, "model.safetensors")} {
			says(t, name+": "+listing(open(t, path)), `: l.weight int4-g32 \[8 64\]$`)
		}
	}
	const ofPreset = "l.weight_packed I32 4x32; l.weight_scale F16 4x2; l.weight_shape I64 2"
	preset := declared(t, `{"quant_method":"compressed-tensors","config_groups":{"W4A16":["Linear"]}}`, shard(ofPreset))
	says(t, listing(preset), `^l.weight int4-g128 \[4 256\]`)
	// Only the second file may say which version it is.
	m := open(t, folder(t, files{
		"config.json": `{"quantization_config":` + gptqConfig + `}`, "model.safetensors": shard(gptqLayer),
		"quantize_config.json": `{"bits":4,"checkpoint_format":"marlin"}`,
	}))
	says(t, layout.Refusal(m), "marlin")
}
