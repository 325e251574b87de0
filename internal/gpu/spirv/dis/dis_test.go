package dis_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/spirv/dis"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	out, err := exec.Command(testenv.Program(t, program), args...).Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return out
}

func unchanged(s string) string { return s }

var firstInstruction = regexp.MustCompile(`(?m)^ +(Op)?Capability `)

// agree compares the listing of a module with a tool's, from the first instruction on.
func agree(t *testing.T, style dis.Style, path string, want []byte) {
	t.Helper()
	m, err := spirv.Parse(read(t, path))
	if err != nil {
		t.Fatal(err)
	}
	var got bytes.Buffer
	if err := style(&got, m, unchanged); err != nil {
		t.Fatal(err)
	}
	lines := func(text []byte) []string {
		return strings.Split(string(text[firstInstruction.FindIndex(text)[0]:]), "\n")
	}
	g, w := lines(got.Bytes()), lines(want)
	for i := range min(len(g), len(w)) {
		if g[i] != w[i] {
			t.Fatalf("line %d:\n got %q\nwant %q", i+1, g[i], w[i])
		}
	}
	if len(g) != len(w) {
		t.Fatalf("got %d lines, want %d", len(g), len(w))
	}
}

func TestSample(t *testing.T) {
	agree(t, dis.Assembly, "testdata/sample.spv", read(t, "testdata/sample.spvasm"))
	agree(t, dis.Glslang, "testdata/sample.spv", read(t, "testdata/sample.txt"))
}

func compileAndCompare(t *testing.T, source string, flags ...string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shader.spv")
	agree(t, dis.Glslang, path, run(t, "glslang", slices.Concat([]string{"--target-env", "vulkan1.3", "-H", "-o", path, source}, flags)...))
	agree(t, dis.Assembly, path, run(t, "spirv-dis", "--raw-id", path))
}

func TestDebugInformation(t *testing.T) {
	for _, flag := range []string{"-g", "-gV", "-gVS"} {
		t.Run(flag, func(t *testing.T) { compileAndCompare(t, "testdata/sample.comp", flag) })
	}
}

func TestGlslangsCorpus(t *testing.T) {
	folder, accepted := testenv.Shared(t, "public", "glslang"), 0
	for line := range strings.Lines(string(read(t, filepath.Join(folder, "corpus.tsv")))) {
		row := strings.Split(line, "\t")
		if row[2] != "accept" {
			continue
		}
		if accepted++; testing.Short() && accepted%8 != 0 {
			continue
		}
		t.Run(row[0], func(t *testing.T) {
			t.Parallel()
			compileAndCompare(t, filepath.Join(folder, row[0]), strings.Fields(strings.TrimSuffix(row[5], "-"))...)
		})
	}
	if accepted == 0 {
		t.Error("the corpus lists no accepted file")
	}
}

// Every code of a type of up to 16 bits; for the others, edges and random codes.
func TestConstants(t *testing.T) {
	check := func(name string, typ spirv.Instruction) {
		t.Run(name, func(t *testing.T) {
			typ.Result = 1
			m := spirv.Module{Version: spirv.Version16, Bound: 2, Instructions: []spirv.Instruction{
				{Op: spirv.OpCapability, Args: []uint32{uint32(spirv.CapabilityShader)}}, typ,
			}}
			width, random := typ.Args[0], rand.New(rand.NewPCG(1, 2))
			for i := range uint64(1) << min(width, 16) {
				if width > 16 && i%16 > 2 {
					continue
				}
				code := i
				if width > 16 {
					code = i<<(width-16) | random.Uint64()>>(80-width)*(i%3%2)
				}
				if typ.Op == spirv.OpTypeInt && typ.Args[1] == 1 {
					code = uint64(int64(code<<(64-width)) >> (64 - width))
				}
				words := []uint32{uint32(code), uint32(code >> 32)}[:(width+31)/32]
				m.Instructions = append(m.Instructions, spirv.Instruction{Op: spirv.OpConstant, Type: 1, Result: m.Bound, Args: words})
				m.Bound++
			}
			path := filepath.Join(t.TempDir(), "constants.spv")
			if err := os.WriteFile(path, m.Bytes(), 0o600); err != nil {
				t.Fatal(err)
			}
			agree(t, dis.Assembly, path, run(t, "spirv-dis", "--raw-id", path))
		})
	}
	for _, f := range soft.Formats {
		if args := spirv.FloatArgs(f); args != nil && (f.Width() <= 8 || !testing.Short()) {
			check(f.String(), spirv.Instruction{Op: spirv.OpTypeFloat, Args: args})
		}
	}
	for _, args := range [][]uint32{{8, 0}, {8, 1}, {64, 0}, {64, 1}} {
		check(fmt.Sprint("int", args), spirv.Instruction{Op: spirv.OpTypeInt, Args: args})
	}
}

func FuzzListings(f *testing.F) {
	f.Add(read(f, "testdata/sample.spv"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := spirv.Parse(data)
		if err != nil {
			return
		}
		for _, style := range []dis.Style{dis.Assembly, dis.Glslang} {
			if err := style(io.Discard, m, unchanged); err != nil {
				t.Fatal(err)
			}
		}
		again, err := spirv.Parse(m.Bytes())
		if err != nil || !bytes.Equal(again.Bytes(), m.Bytes()) || len(m.Bytes()) != len(data) {
			t.Fatalf("the module does not survive being written: %v", err)
		}
	})
}
