package shader_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/shader"
)

// These tests run what we and glslang make of one source on the same executor, so a difference is a compiler's.

// glslangDigests has the digest of what glslang 16.6's build of each shader in testdata/language writes.
var glslangDigests = map[string]string{
	"aggregates":     "d5dd3f1a356aa57b",
	"blocks":         "38bc6f0157c07f1d",
	"builtins":       "e02487d85e7bc361",
	"cooperation":    "34a5e8aea6bf8d2b",
	"flow":           "3219455522e4a70c",
	"functions":      "ffe3219c7a0bf744",
	"matrices":       "f2a97ef3512f6ac8",
	"narrow":         "ced53b6716157051",
	"preprocessor":   "3cb5719db3741f42",
	"specialization": "b7edcc6d3d8f447f",
}

func compiled(t *testing.T, path string, defines map[string]string) []byte {
	t.Helper()
	spv, _, err := shader.Source{Name: path, Text: read(t, path), Defines: defines, IncludeDirs: []string{"testdata"}}.SPIRV()
	must(t, err)
	return spv
}

func validated(t *testing.T, spv []byte) []byte {
	t.Helper()
	command(t, testenv.Program(t, "spirv-val"), "--target-env", "vulkan1.3", "--scalar-block-layout", tempFile(t, "ours.spv", spv))
	return spv
}

// resultOf is runWords, with push constants for blocks.comp and on one worker, which orders atomics.
func resultOf(t *testing.T, spv []byte, spec map[uint32]any) []byte {
	t.Helper()
	result := make([]byte, resultBytes)
	push := append(bytesOf(shader.Binding{}.Address(), shader.Binding{Binding: 1}.Address()), randomBytes(2, 32)...)
	d := shader.Dispatch{Groups: wordGroups, Buffers: bind(randomBytes(1, sourceBytes), result), Push: push, Workers: 1}
	must(t, load(t, spv, shader.Options{SubgroupSize: 8, Spec: spec}).Run(t.Context(), d))
	if bytes.Count(result, []byte{0}) == len(result) {
		t.Fatal("the shader wrote nothing")
	}
	return result
}

func sameResult(t *testing.T, got, want []byte) {
	t.Helper()
	const row = 2048 // as in language/common.glsl
	ours, theirs, seen := narrow.Cast[uint32](got), narrow.Cast[uint32](want), map[int]bool{}
	for i := range ours {
		if ours[i] != theirs[i] && !seen[i%row] && len(seen) < 8 {
			seen[i%row] = true
			t.Errorf("word %d of row %d is %#x, want %#x", i%row, i/row, ours[i], theirs[i])
		}
	}
}

func languageShader(name string) string { return filepath.Join("testdata", "language", name+".comp") }

func TestCompiledShadersGiveRecordedResults(t *testing.T) {
	check := func(path, want string) {
		t.Run(path, func(t *testing.T) {
			if got := digest(resultOf(t, compiled(t, path, nil), nil)); got != want {
				t.Errorf("the digest is %s, want %s", got, want)
			}
		})
	}
	for name, want := range glslangDigests {
		check(languageShader(name), want)
	}
	for name, want := range lavapipeDigests {
		check(filepath.Join("testdata", name+".comp"), want)
	}
}

func TestLanguageBesideGlslang(t *testing.T) {
	for name, recorded := range glslangDigests {
		t.Run(name, func(t *testing.T) {
			want := resultOf(t, glslang(t, languageShader(name)), nil)
			if digest(want) != recorded {
				t.Errorf("glslang's digest is %s, not the recorded %s", digest(want), recorded)
			}
			sameResult(t, resultOf(t, validated(t, compiled(t, languageShader(name), nil)), nil), want)
		})
	}
}

func TestSpecializationBesideGlslang(t *testing.T) {
	path, spec := languageShader("specialization"), map[uint32]any{0: 6, 1: 3, 2: true, 3: -0.3, 4: 300, 5: 9, 6: 7.5, 7: 1e100}
	sameResult(t, resultOf(t, compiled(t, path, nil), spec), resultOf(t, glslang(t, path), spec))
}

// forSeeds gives test the path of each random shader. NARROW_LONG=1 tries many more.
func forSeeds(t *testing.T, write func(seed uint64) string, test func(t *testing.T, path string)) {
	seeds := uint64(8)
	if os.Getenv("NARROW_LONG") == "1" {
		seeds = 300
	} else if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			source := write(seed)
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(strings.TrimSpace(source))
				}
			})
			test(t, tempFile(t, "random.comp", []byte(source)))
		})
	}
}

func TestRandomShadersBesideGlslang(t *testing.T) {
	for name, write := range map[string]func(uint64) string{"statements": randomProgram, "expressions": randomExpressions} {
		t.Run(name, func(t *testing.T) {
			forSeeds(t, write, func(t *testing.T, path string) {
				want := resultOf(t, glslang(t, path), nil)
				sameResult(t, resultOf(t, validated(t, compiled(t, path, nil)), nil), want)
			})
		})
	}
}

// glslang folds in double precision whatever the type, so here the executor is the reference.
func TestFoldingMatchesExecution(t *testing.T) {
	test := func(t *testing.T, path string) {
		folded, computed := compiled(t, path, map[string]string{"QUALIFIER": "const"}), compiled(t, path, map[string]string{"QUALIFIER": ""})
		sameResult(t, resultOf(t, folded, nil), resultOf(t, computed, nil))
	}
	test(t, languageShader("folding"))
	forSeeds(t, randomConstants, test)
}
