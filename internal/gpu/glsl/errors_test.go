package glsl_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/gpu/glsl"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// compile takes a source, which can include itself as self.comp and nothing else.
func compile(source string, o glsl.Options) ([]byte, []token.Diagnostic) {
	o.Preprocess.ReadFile = func(path string) ([]byte, error) {
		if path != "self.comp" {
			return nil, fs.ErrNotExist
		}
		return []byte(strings.TrimPrefix(source, "#version 450")), nil
	}
	return glsl.Compile("self.comp", []byte(source), o)
}

func sources(t testing.TB, pattern string) map[string]string {
	paths, _ := filepath.Glob(pattern)
	if paths == nil {
		t.Fatalf("nothing matches %s", pattern)
	}
	texts := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[filepath.Base(path)] = string(data)
	}
	return texts
}

// Each comment that starts ERROR or WARNING is a pattern for one diagnostic of its line. There may be no others.
func TestMarkedDiagnostics(t *testing.T) {
	for name, source := range sources(t, "testdata/errors/*.comp") {
		module, found := compile(source, glsl.Options{})
		if module != nil {
			t.Errorf("%s compiled", name)
		}
		for n, line := range strings.Split(source, "\n") {
			for _, mark := range strings.Split(line, " // ")[1:] {
				severity, pattern, _ := strings.Cut(mark, " ")
				i := slices.IndexFunc(found, func(d token.Diagnostic) bool {
					return int(d.Line) == n+1 && d.Warning == (severity == "WARNING") && regexp.MustCompile(pattern).MatchString(d.Message)
				})
				if i < 0 {
					t.Errorf("%s:%d: missing %s", name, n+1, mark)
				} else {
					found = slices.Delete(found, i, i+1)
				}
			}
		}
		for _, d := range found {
			t.Errorf("%s:%d: unexpected %q", name, d.Line, d.Message)
		}
	}
}

func TestWholeSourceErrors(t *testing.T) {
	for source, want := range map[string]string{
		"":                                 "must start with #version",
		"void main() {}":                   "must start with #version",
		"#version 300 es\n":                "#version 300 es is not supported",
		"#version 450\n":                   "no function main",
		"#version 450\nvoid main() {} /* ": "the comment never ends",
		"#version 450\nvoid main() {":      `expected "}" to close the block of line 2`,
		"#version 450\n#define F(x)\nF(1":  "the call of the macro F never ends",
		"#version 450\nint main() {}":      "main must be void main()",
		"#version 450\nint f() {}":         "f never returns a value",
		"#version 450\nvoid f(); void main() { f(); }": "f is declared but never defined",
	} {
		if module, found := compile(source, glsl.Options{}); module != nil || !strings.Contains(found[0].Message, want) {
			t.Errorf("%q gives %v, want %q", source, found, want)
		}
	}
}

func TestFirstErrorNamesWhatIsLacking(t *testing.T) {
	const (
		a, b     = "#extension GL_X_a : enable\n", "#extension GL_X_b : warn\n"
		mistakes = "void main() { p; q; }\n"
		hint     = "; the cause may be an extension that is not supported: "
	)
	for source, want := range map[string][]string{
		a + mistakes:         {"p is not declared" + hint + "GL_X_a", "q is not declared"},
		a + b + a + mistakes: {"p is not declared" + hint + "GL_X_a, GL_X_b", "q is not declared"},
		mistakes + a:         {"p is not declared", "q is not declared"},
		"#extension GL_X_a : disable\n" + mistakes: {"p is not declared", "q is not declared"},
		a + "void main() { pNV; }":                 {"pNV cannot be used: vendor extensions are not supported"},
		a + "#error no\nvoid main() {}":            {"#error no" + hint + "GL_X_a"},
		a + "void main() {}":                       nil,
	} {
		_, found := compile("#version 450\n"+source, glsl.Options{})
		var got []string
		for _, d := range found {
			if !d.Warning {
				got = append(got, d.Message)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", source, got, want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, pattern := range []string{"testdata/errors/*.comp", "../../../shader/testdata/*.comp"} {
		for _, source := range sources(f, pattern) {
			f.Add(source)
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		module, found := compile(source, glsl.Options{})
		for _, d := range found {
			d.Source()
		}
		if failed := slices.ContainsFunc(found, func(d token.Diagnostic) bool { return !d.Warning }); failed != (module == nil) {
			t.Fatalf("the module is %p, and the diagnostics are %v", module, found)
		}
		if module != nil {
			if _, err := spirv.Parse(module); err != nil {
				t.Fatal(err)
			}
		}
	})
}
