package shader_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/shader"
)

// The shape of a run of a shader that includes testdata/words.glsl.
const (
	sourceBytes = 4 * 4096
	resultBytes = 1 << 20
	rowWords    = 256
)

var wordGroups = [3]int{2, 2, 2}

// lavapipeDigests has the start of the SHA-256 of what lavapipe, of Mesa 26.2, writes for each shader.
var lavapipeDigests = map[string]string{
	"barriers":  "092f2ff7e391f83b",
	"control":   "db8a8dd1bf9f27ba",
	"floats":    "2afb66b33586766f",
	"integers":  "5ccd9c532c432598",
	"layout":    "36e370461dbb695a",
	"subgroups": "b055fe875499164b",
}

func digest(data []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(data)) }

func runWords(t *testing.T, spv []byte, d shader.Dispatch) []byte {
	t.Helper()
	result := make([]byte, resultBytes)
	d.Groups, d.Buffers = wordGroups, bind(randomBytes(1, sourceBytes), result)
	must(t, load(t, spv, shader.Options{SubgroupSize: 8}).Run(t.Context(), d))
	return result
}

func TestRecordedResults(t *testing.T) {
	for name, want := range lavapipeDigests {
		t.Run(name, func(t *testing.T) {
			for _, d := range []shader.Dispatch{{Workers: 1}, {Workers: 3}, {Check: true}} {
				if got := digest(runWords(t, module(t, name), d)); got != want {
					t.Errorf("with %d workers and check %v the digest is %s, want %s", d.Workers, d.Check, got, want)
				}
			}
		})
	}
}

// lavapipeHost builds testdata/lavapipe.c. lavapipe is looked for in the prefix that has glslang.
func lavapipeHost(t *testing.T) string {
	prefix := filepath.Dir(filepath.Dir(testenv.Program(t, "glslang")))
	drivers, _ := filepath.Glob(filepath.Join(prefix, "share/vulkan/icd.d/lvp_icd*.json"))
	if _, err := os.Stat(filepath.Join(prefix, "include/vulkan/vulkan.h")); err != nil || len(drivers) == 0 {
		testenv.Missing(t, prefix+" lacks lavapipe or the Vulkan headers")
	}
	t.Setenv("VK_DRIVER_FILES", drivers[0])
	t.Setenv("LP_NATIVE_VECTOR_WIDTH", "256")
	t.Setenv("MESA_SHADER_CACHE_DISABLE", "true")
	host, lib := filepath.Join(t.TempDir(), "lavapipe"), filepath.Join(prefix, "lib")
	command(t, testenv.Program(t, "cc"), "testdata/lavapipe.c", "-o", host, "-I"+filepath.Join(prefix, "include"), "-L"+lib, "-lvulkan", "-Wl,-rpath,"+lib)
	return host
}

// lavapipe returns a function that is runWords on lavapipe.
func lavapipe(t *testing.T) func(t *testing.T, spv []byte) []byte {
	host := lavapipeHost(t)
	return func(t *testing.T, spv []byte) []byte {
		result, empty := tempFile(t, "result", make([]byte, resultBytes)), tempFile(t, "empty", nil)
		command(t, host, tempFile(t, "shader.spv", spv), strconv.Itoa(wordGroups[0]), strconv.Itoa(wordGroups[1]), strconv.Itoa(wordGroups[2]),
			"0", empty, empty, tempFile(t, "source", randomBytes(1, sourceBytes)), result)
		return read(t, result)
	}
}

func sameWords(t *testing.T, form string, got, want []byte) {
	t.Helper()
	if bytes.Equal(got, want) {
		return
	}
	ours, theirs, seen := narrow.Cast[uint32](got), narrow.Cast[uint32](want), map[int]bool{}
	for i := range ours {
		if ours[i] != theirs[i] && !seen[i%rowWords] && len(seen) < 10 {
			seen[i%rowWords] = true
			t.Errorf("%s: word %d of invocation %d is %#x; lavapipe gives %#x", form, i%rowWords, i/rowWords, ours[i], theirs[i])
		}
	}
}

func TestBesideLavapipe(t *testing.T) {
	peer := lavapipe(t)
	for name, recorded := range lavapipeDigests {
		t.Run(name, func(t *testing.T) {
			spv := glslang(t, filepath.Join("testdata", name+".comp"))
			want := peer(t, spv)
			if digest(want) != recorded {
				t.Errorf("lavapipe's digest is %s, not the recorded %s", digest(want), recorded)
			}
			sameWords(t, "plain", runWords(t, spv, shader.Dispatch{}), want)
			sameWords(t, "optimized", runWords(t, optimized(t, spv), shader.Dispatch{}), want)
		})
	}
}

// NARROW_LONG=1 tries many more.
func TestRandomPrograms(t *testing.T) {
	peer, seeds := lavapipe(t), uint64(25)
	if os.Getenv("NARROW_LONG") == "1" {
		seeds = 1000
	} else if testing.Short() {
		seeds = 3
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			source := randomProgram(seed)
			spv := glslang(t, tempFile(t, "random.comp", []byte(source)))
			want := peer(t, spv)
			sameWords(t, "plain", runWords(t, spv, shader.Dispatch{}), want)
			sameWords(t, "checked", runWords(t, spv, shader.Dispatch{Check: true}), want)
			sameWords(t, "optimized", runWords(t, optimized(t, spv), shader.Dispatch{}), want)
			if t.Failed() {
				t.Log(source)
			}
		})
	}
}
