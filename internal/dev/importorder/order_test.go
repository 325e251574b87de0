package importorder

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

const module = "github.com/narrowfloat/narrow"

// A package may import only from the layers above its own line.
// A name that ends in /... stands for a tree, whose packages may also import one another.
var layers = [][]string{
	{"internal/numeric/soft", "internal/numeric/portable", "internal/base/lazy", "internal/base/memory", "internal/base/parallel", "internal/container", "internal/base/disk", "internal/base/version",
		"internal/dev/testenv", "internal/base/warning", "internal/dev/importorder", "internal/base/overlap", "internal/base/strictjson",
		"internal/model/reason"},
	{"internal/base/atomicfile", "internal/numeric/simd", "internal/gpu/spirv/...", "internal/dev/scalargen", "internal/container/safetensors",
		"internal/container/npy", "internal/container/npz", "internal/container/gguf", "internal/container/onnx", "internal/container/text",
		"internal/container/pickle", "internal/container/pytorch", "internal/container/strided", "internal/model/hub/..."},
	{".", "internal/pipeline/staging", "internal/numeric/gemm", "internal/numeric/activation", "internal/infer/tokenizer"},
	{"internal/numeric/tensorcore", "internal/numeric/exactsum", "internal/numeric/mathfn/...", "internal/numeric/stats", "internal/base/spell", "internal/model/config"},
	{"block", "nmath", "internal/numeric/element", "internal/numeric/ggml"},
	{"vec", "matmul", "internal/model", "internal/numeric/describe", "internal/numeric/tolerance"},
	{"internal/numeric/gptq", "internal/model/family", "kerneltest/...", "internal/gpu/glsl/...", "internal/gpu/vm/..."},
	{"internal/numeric/mathnames", "internal/inspect/product", "internal/model/layout"},
	{"internal/model/store", "internal/pipeline/runtimes", "internal/infer/forward"},
	{"internal/pipeline/plan", "internal/model/source", "internal/infer/ggufview"},
	{"tensorfile", "internal/pipeline/run", "internal/pipeline/destination"},
	{"internal/infer/score"},
	{"internal/pipeline/calibrate"},
	{"internal/pipeline", "shader"},
	{"convert", "internal/inspect/compare", "internal/inspect/audit", "internal/inspect/sweep"},
	{"internal/inspect/vectors", "internal/ui/web/..."},
	{"internal/ui/report", "internal/ui/visualizer"},
	{"internal/ui/explorer", "internal/ui/htmlreport", "internal/ui/task"},
	{"internal/ui/cli", "internal/binding"},
	{"cmd/narrow", "libnarrow", "internal/dev/manual", "internal/dev/runtimetable", "examples/..."},
}

// These, and all that they import, need nothing outside the standard library but cpuPackage.
var lean = []string{".", "block", "nmath", "vec", "matmul"}

const cpuPackage = "golang.org/x/sys/cpu"

func TestImportsRunOneWay(t *testing.T) {
	imports := readImports(t, os.DirFS("../../.."))
	if !slices.Contains(imports["."], module+"/internal/numeric/soft") {
		t.Fatalf("the root package was not read: it imports %q", imports["."])
	}
	for _, fault := range faults(imports) {
		t.Error(fault)
	}
}

func TestFaultsAreFound(t *testing.T) {
	for _, c := range []struct {
		name  string
		files map[string]string // each file's one import
		want  []string
	}{
		{"downward", map[string]string{"vec/a.go": module + "/block", "block/a.go": module, "a.go": cpuPackage}, nil},
		{"within a tree", map[string]string{"internal/gpu/glsl/check/a.go": module + "/internal/gpu/glsl/parse"}, nil},
		{"not product code", map[string]string{"a_test.go": "example.com/x", "testdata/a.go": "os", "gen/go.mod": "", "gen/a.go": "os"}, nil},
		{"upward", map[string]string{"internal/numeric/soft/a_arm64.go": module}, []string{"internal/numeric/soft may not import ."}},
		{"sideways", map[string]string{"internal/gpu/vm/a.go": module + "/internal/gpu/glsl/parse"},
			[]string{"internal/gpu/vm may not import internal/gpu/glsl/parse"}},
		{"numerics in a container", map[string]string{"internal/container/npy/a.go": module + "/internal/numeric/soft"},
			[]string{"internal/container/npy may not import internal/numeric/soft"}},
		{"unknown", map[string]string{"internal/novel/a.go": "os"}, []string{"internal/novel has no layer; give it one in this test"}},
		{"indirect dependency", map[string]string{"a.go": module + "/internal/numeric/simd", "internal/numeric/simd/a.go": "golang.org/x/sys/unix"},
			[]string{". may not depend on golang.org/x/sys/unix, which internal/numeric/simd imports"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			tree := fstest.MapFS{}
			for name, imported := range c.files {
				tree[name] = &fstest.MapFile{Data: fmt.Appendf(nil, "package p; import %q", imported)}
			}
			if diff := cmp.Diff(c.want, faults(readImports(t, tree))); diff != "" {
				t.Errorf("faults (-want +got):\n%s", diff)
			}
		})
	}
}

// readImports maps the folder of each package to its imports, on every platform, tests aside.
func readImports(t *testing.T, tree fs.FS) map[string][]string {
	t.Helper()
	imports := map[string][]string{}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && outsideModule(tree, name):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		list := imports[path.Dir(name)]
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			list = append(list, imported)
		}
		imports[path.Dir(name)] = list
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func outsideModule(tree fs.FS, dir string) bool {
	_, err := fs.Stat(tree, path.Join(dir, "go.mod"))
	base := path.Base(dir)
	return dir != "." && (err == nil || base == "testdata" || base == "vendor" || base[0] == '.' || base[0] == '_')
}

func faults(imports map[string][]string) (found []string) {
	for dir, list := range imports {
		if _, entry := place(dir); entry == "" {
			found = append(found, dir+" has no layer; give it one in this test")
			continue
		}
		for _, imported := range list {
			if other, ok := folder(imported); ok && !mayImport(dir, other) {
				found = append(found, dir+" may not import "+other)
			}
		}
	}
	for _, dir := range lean {
		found = append(found, heavyDependencies(imports, dir)...)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func mayImport(dir, other string) bool {
	if within(dir, "internal/container") { // containers handle bytes, and know no numerics
		return within(other, "internal/container")
	}
	layer, entry := place(dir)
	otherLayer, otherEntry := place(other)
	return otherLayer < layer || otherEntry == entry
}

func heavyDependencies(imports map[string][]string, start string) (found []string) {
	reached := []string{start}
	for i := 0; i < len(reached); i++ {
		for _, imported := range imports[reached[i]] {
			dir, ours := folder(imported)
			host, _, _ := strings.Cut(imported, "/")
			switch {
			case ours && !slices.Contains(reached, dir):
				reached = append(reached, dir)
			case !ours && strings.Contains(host, ".") && imported != cpuPackage:
				found = append(found, fmt.Sprintf("%s may not depend on %s, which %s imports", start, imported, reached[i]))
			}
		}
	}
	return found
}

// place returns the layer of a package and its entry there, which is empty if it has none.
func place(dir string) (layer int, entry string) {
	for layer, entries := range layers {
		for _, entry := range entries {
			if root, isTree := strings.CutSuffix(entry, "/..."); dir == root || isTree && within(dir, root) {
				return layer, entry
			}
		}
	}
	return 0, ""
}

// folder returns where an import path is in the module, if it is.
func folder(imported string) (dir string, ok bool) {
	return path.Clean("." + strings.TrimPrefix(imported, module)), within(imported, module)
}

func within(name, root string) bool {
	return name == root || strings.HasPrefix(name, root+"/")
}
