package shader_test

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/shader"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// butUndefined drops the findings of a check that are about undefined results, for the tests of what narrow makes of those.
func butUndefined(err error) error {
	faults, ok := errors.AsType[shader.Faults](err)
	if ok && !slices.ContainsFunc(faults, func(f shader.Fault) bool { return f.Kind != shader.Undefined }) {
		return nil
	}
	return err
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func module(t testing.TB, name string) []byte { return read(t, filepath.Join("testdata", name+".spv")) }

func load(t testing.TB, spv []byte, o shader.Options) *shader.Program {
	t.Helper()
	p, err := shader.Load(spv, o)
	must(t, err)
	return p
}

func bytesOf[T narrow.Float | narrow.Word](values ...T) []byte { return narrow.Cast[byte](values) }

// bind gives the buffers bindings from 0 on.
func bind(buffers ...[]byte) map[shader.Binding][]byte {
	bound := map[shader.Binding][]byte{}
	for i, b := range buffers {
		bound[shader.Binding{Binding: uint32(i)}] = b
	}
	return bound
}

func run(t testing.TB, p *shader.Program, groups int, push []byte, buffers ...[]byte) {
	t.Helper()
	must(t, p.Run(t.Context(), shader.Dispatch{Groups: [3]int{groups}, Push: push, Buffers: bind(buffers...)}))
}

func randomBytes(seed uint64, n int) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	data := make([]byte, n)
	_, _ = rand.NewChaCha8(key).Read(data) // it cannot fail
	return data
}

func command(t testing.TB, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
}

// glslang compiles a file.
func glslang(t testing.TB, path string, flags ...string) []byte {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out.spv")
	command(t, testenv.Program(t, "glslang"), append(flags, "--target-env", "vulkan1.3", "-Itestdata", "-o", out, path)...)
	return read(t, out)
}

func tempFile(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

// optimized returns a module in the form that most are shipped in, with OpPhi and no calls.
func optimized(t testing.TB, spv []byte) []byte {
	t.Helper()
	path := tempFile(t, "in.spv", spv)
	command(t, testenv.Program(t, "spirv-opt"), "-O", "--skip-validation", "--target-env=vulkan1.3", path, "-o", path)
	return read(t, path)
}
