package shader_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/shader"
)

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		op    spirv.Op // the first instruction of this kind is spoiled
		spoil func(in *spirv.Instruction)
		want  string
	}{
		{spirv.OpCapability, func(in *spirv.Instruction) { in.Args[0] = uint32(spirv.CapabilityRayQueryKHR) }, "capability RayQueryKHR is not supported"},
		{spirv.OpExecutionMode, func(in *spirv.Instruction) { in.Args[2] = 1025 }, "1025x1x1; a workgroup may have 1 to 1024"},
		{spirv.OpTypeVector, func(in *spirv.Instruction) { in.Op, in.Args = spirv.OpTypeEvent, nil }, "is not one that is supported"},
		{spirv.OpTypeInt, func(in *spirv.Instruction) { in.Args[0] = 7 }, "not 7"},
		{spirv.OpTypeVector, func(in *spirv.Instruction) { in.Args[1] = 1 << 30 }, "may have 65536 components"},
		{spirv.OpTypeVector, func(in *spirv.Instruction) { in.Args[0] = uint32(in.Result) }, "depends on itself"},
		{spirv.OpFAdd, func(in *spirv.Instruction) { in.Op = spirv.OpIAdd }, "its type is f32; it needs integer"},
		{spirv.OpFAdd, func(in *spirv.Instruction) { in.Args[0] = uint32(in.Result) }, "defined on every path"},
		{spirv.OpFConvert, func(in *spirv.Instruction) { in.Op = spirv.OpBitcast }, "cannot be cast to e4m3fn"},
		{spirv.OpFConvert, func(in *spirv.Instruction) { in.Op = spirv.OpFNegate }, "it has f32 where it needs e4m3fn"},
		{spirv.OpFAdd, func(in *spirv.Instruction) { in.Op, in.Args = spirv.OpDPdx, in.Args[:1] }, "OpDPdx: this instruction is not supported"},
		{spirv.OpBranch, func(in *spirv.Instruction) { in.Args[0] = 1 }, "not a block of this function"},
	} {
		m, err := spirv.Parse(module(t, "example"))
		must(t, err)
		in := &m.Instructions[slices.IndexFunc(m.Instructions, func(in spirv.Instruction) bool {
			return in.Op == c.op || c.op == spirv.OpExecutionMode && in.Op == spirv.OpExecutionModeId
		})]
		if in.Op == spirv.OpExecutionModeId {
			in.Op, in.Args = spirv.OpExecutionMode, []uint32{in.Args[0], uint32(spirv.ExecutionModeLocalSize), 1, 1, 1}
		}
		c.spoil(in)
		_, err = shader.Load(m.Bytes(), shader.Options{})
		if e, ok := errors.AsType[*shader.ModuleError](err); !ok || e.Word != in.Offset || !strings.Contains(e.Message, c.want) {
			t.Errorf("got %v, want %q at word %d", err, c.want, in.Offset)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, c := range []struct {
		module string
		o      shader.Options
		want   string
	}{
		{"controls", shader.Options{}, `choose an entry point: the module has ["flush" "plain" "zero"]`},
		{"example", shader.Options{Entry: "mane"}, `no compute entry point is named "mane"`},
		{"example", shader.Options{SubgroupSize: 48}, "power of two from 1 to 128"},
		{"example", shader.Options{Spec: map[uint32]any{3: 1}}, "no specialization constant has the id 3; the module has none"},
		{"features", shader.Options{Spec: map[uint32]any{4: 128}}, `constant 4 has type i8, which cannot hold "128"`},
		{"features", shader.Options{Spec: map[uint32]any{2: 1.5}}, `constant 2 has type u32, which cannot hold "1.5"`},
		{"features", shader.Options{Spec: map[uint32]any{3: "1e999"}}, `constant 3 has type f64, which cannot hold "1e999"`},
		{"features", shader.Options{Spec: map[uint32]any{1: 48}}, "it needs full subgroups"},
	} {
		if _, err := shader.Load(module(t, c.module), c.o); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// Each function calls the one before it twice, so that the inlined program doubles.
func TestInliningIsBounded(t *testing.T) {
	const void, procedure, last = 1, 2, 3 + 4*59
	m := &spirv.Module{Version: spirv.Version16, Bound: last + 4, Instructions: []spirv.Instruction{
		{Op: spirv.OpEntryPoint, Args: append([]uint32{uint32(spirv.ExecutionModelGLCompute), last}, spirv.Words("main")...)},
		{Op: spirv.OpExecutionMode, Args: []uint32{last, uint32(spirv.ExecutionModeLocalSize), 1, 1, 1}},
		{Op: spirv.OpTypeVoid, Result: void},
		{Op: spirv.OpTypeFunction, Result: procedure, Args: []uint32{void}},
	}}
	add := func(in spirv.Instruction) { m.Instructions = append(m.Instructions, in) }
	for f := spirv.ID(3); f <= last; f += 4 {
		add(spirv.Instruction{Op: spirv.OpFunction, Type: void, Result: f, Args: []uint32{0, procedure}})
		add(spirv.Instruction{Op: spirv.OpLabel, Result: f + 1})
		for call := f + 2; call < f+4 && f > 3; call++ {
			add(spirv.Instruction{Op: spirv.OpFunctionCall, Type: void, Result: call, Args: []uint32{uint32(f - 4)}})
		}
		add(spirv.Instruction{Op: spirv.OpReturn})
		add(spirv.Instruction{Op: spirv.OpFunctionEnd})
	}
	if _, err := shader.Load(m.Bytes(), shader.Options{}); err == nil || !strings.Contains(err.Error(), "the shader is too large") {
		t.Errorf("got %v", err)
	}
}

// tryAnything loads a module and, if it can, runs it for a moment. Only a panic or a hang is a failure.
func tryAnything(t *testing.T, spv []byte, scene uint8) (loaded bool) {
	var p *shader.Program
	for _, o := range []shader.Options{{Spec: map[uint32]any{0: scene % 25}}, {Entry: "zero"}, {SubgroupSize: 8}} {
		if p == nil {
			p, _ = shader.Load(spv, o)
		}
	}
	if p == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	buffers := bind(randomBytes(1, 1001), make([]byte, 5000), make([]byte, 2))
	buffers[dataBinding] = make([]byte, 600)
	d := shader.Dispatch{Groups: [3]int{2}, Buffers: buffers, Tensors: map[string]shader.Tensor{}, Push: bytesOf(dataBinding.Address()),
		Workers: 1, Robust: scene&32 == 0, Check: scene&64 != 0}
	if scene&16 != 0 {
		d.Trap, d.Trace, d.Log = shader.TrapOverflow, new([3]uint32), &shader.Log{Limit: 100}
	}
	for _, r := range p.Info().Resources {
		b := shader.Binding{Set: r.Set, Binding: r.Binding}
		if r.Image == nil && buffers[b] == nil {
			buffers[b] = make([]byte, 64)
		} else if r.Image != nil {
			channels := max(strings.IndexAny(r.Image.Format, "138"), 1)
			bits, _ := strconv.Atoi(r.Image.Type[1:])
			delete(buffers, b)
			d.Tensors[b.String()] = shader.Tensor{DType: r.Image.Type, Shape: []int64{1, 1, int64(channels)}, Data: make([]byte, channels*bits/8)}
		}
	}
	_ = p.Run(ctx, d)
	return true
}

func everyModule(t testing.TB) (modules [][]byte) {
	paths, err := filepath.Glob("testdata/*.spv")
	must(t, err)
	for _, path := range paths {
		modules = append(modules, read(t, path))
	}
	for _, text := range []string{imageFunctions, withBody(`int n; debugPrintfEXT("%v2f %x", vec2(halve(y[i], n)), i);`)} {
		spv, _, err := shader.Source{Text: []byte(text)}.SPIRV()
		must(t, err)
		modules = append(modules, spv)
	}
	return modules
}

// mutated changes a few opcodes or operands to others from the same module, which gets further than random bytes do.
func mutated(spv []byte, seed uint64) []byte {
	m, err := spirv.Parse(spv)
	if err != nil || len(m.Instructions) == 0 {
		return spv
	}
	r, words := rand.New(rand.NewPCG(seed, 0)), narrow.Cast[uint32](m.Bytes())
	for range seed % 4 {
		at := r.IntN(len(m.Instructions))
		in, other := m.Instructions[at], m.Instructions[(at+r.IntN(1<<r.IntN(12)))%len(m.Instructions)]
		word := &words[in.Offset+r.IntN(int(words[in.Offset]>>16))]
		switch {
		case word == &words[in.Offset]:
			*word = *word&^0xffff | []uint32{uint32(other.Op), uint32(in.Op) + 1, uint32(in.Op) - 1}[r.IntN(3)]&0xffff
		case r.IntN(4) == 0:
			*word = []uint32{0, 1, 2, 8, 16, 64, 1 << 16, 1<<31 - 1, 1<<32 - 1, *word + 1, *word - 1}[r.IntN(11)]
		case len(other.Args) > 0 && r.IntN(2) == 0:
			*word = other.Args[r.IntN(len(other.Args))]
		default:
			*word = uint32([]spirv.ID{other.Type, other.Result}[r.IntN(2)])
		}
	}
	return bytesOf(words...)
}

func FuzzLoad(f *testing.F) {
	for i, spv := range everyModule(f) {
		f.Add(spv, uint64(0), uint8(i))
	}
	f.Fuzz(func(t *testing.T, spv []byte, seed uint64, scene uint8) { tryAnything(t, mutated(spv, seed), scene) })
}

func TestMutatedModules(t *testing.T) {
	modules, tries, loaded := everyModule(t), 300, 0
	if os.Getenv("NARROW_LONG") == "1" {
		tries = 100_000
	}
	for i := range tries {
		if tryAnything(t, mutated(modules[i%len(modules)], uint64(4*i+1+i%3)), uint8(i)) {
			loaded++
		}
	}
	if loaded < tries/20 || loaded > tries*9/10 {
		t.Errorf("%d of %d load, so the mutations test little", loaded, tries)
	}
}

func TestGlslangCorpusLoads(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs other programs on many files")
	}
	folder, tried := testenv.Shared(t, "public", "glslang"), 0
	testenv.Program(t, "glslang")
	for line := range strings.Lines(string(read(t, filepath.Join(folder, "corpus.tsv")))) {
		row := strings.Split(line, "\t")
		if row[2] != "accept" || row[1] == "narrow-vendor" {
			continue
		}
		tried++
		t.Run(row[0], func(t *testing.T) {
			t.Parallel()
			spv := glslang(t, filepath.Join(folder, row[0]), strings.Fields(strings.TrimSuffix(row[5], "-"))...)
			load(t, spv, shader.Options{})
			tryAnything(t, spv, 64)
		})
	}
	if tried < 76 {
		t.Errorf("only %d files were tried", tried)
	}
}

func TestGlslangBitcastTestRuns(t *testing.T) {
	spv := glslang(t, testenv.Shared(t, "origins", "spv.longVectorBuiltinsBitcast.comp"))
	run(t, load(t, spv, shader.Options{}), 3, nil)
}
