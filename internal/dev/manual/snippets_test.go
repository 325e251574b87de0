package main

import (
	"encoding/json"
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// wholeFile matches the first line of a block that is a file to add to the checkout.
var wholeFile = regexp.MustCompile(`\A// (\S+\.go)\n`)

// A snippet is checked in the company of testdata/surroundings.go, which declares what the pages take as given.
func TestGoSnippetsCompile(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the library again")
	}
	surroundings, err := os.ReadFile("testdata/surroundings.go")
	if err != nil {
		t.Fatal(err)
	}
	files := token.NewFileSet()
	compiled := importer.ForCompiler(files, "gc", exportData(t))
	for _, p := range pages(t) {
		for _, b := range p.blocksIn("go") {
			if path := wholeFile.FindStringSubmatch(b.text); path != nil {
				compileAt(t, p, path[1], b.text)
				continue
			}
			snippet := b.text
			if !strings.HasPrefix(snippet, "func ") {
				snippet = "func _() error {\n" + snippet + "return nil\n}"
			}
			file, err := parser.ParseFile(files, "", string(surroundings)+snippet, 0)
			if err != nil {
				t.Fatalf("%s: %v in\n%s", p.name, err, b.text)
			}
			config := types.Config{Importer: compiled, Error: func(err error) {
				if message := err.(types.Error).Msg; !strings.Contains(message, " and not used") { //nolint:errorlint // It has no other type.
					t.Errorf("%s: %s in\n%s", p.name, message, b.text)
				}
			}}
			_, _ = config.Check("snippet", files, []*ast.File{file}, nil) // Error has seen them all
		}
	}
}

// compileAt builds a package as if it had one more file. The checkout is not changed.
func compileAt(t *testing.T, p page, path, source string) {
	t.Helper()
	dir := t.TempDir()
	file, overlay := filepath.Join(dir, "file.go"), filepath.Join(dir, "overlay.json")
	text, err := json.Marshal(map[string]map[string]string{"Replace": {path: file}})
	if err := errors.Join(err, os.WriteFile(file, []byte(source), 0o666), os.WriteFile(overlay, text, 0o666)); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "build", "-overlay", overlay, "./"+filepath.Dir(path))
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %s: %v\n%s", p.name, path, err, output)
	}
}

func exportData(t *testing.T) importer.Lookup {
	return func(path string) (io.ReadCloser, error) {
		file, err := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(file)))
	}
}
