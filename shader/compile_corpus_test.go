package shader_test

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/spirv/dis"
	"github.com/narrowfloat/narrow/shader"
)

func sourceAt(t *testing.T, path string) shader.Source {
	return shader.Source{Name: path, Text: read(t, path)}
}

func spirvOf(t *testing.T, s shader.Source) []byte {
	t.Helper()
	spv, _, err := s.SPIRV()
	must(t, err)
	return spv
}

func parsedModule(t *testing.T, spv []byte) *spirv.Module {
	t.Helper()
	m, err := spirv.Parse(spv)
	must(t, err)
	return m
}

func passesValidator(t *testing.T, spv []byte, flags ...string) {
	t.Helper()
	command(t, testenv.Program(t, "spirv-val"), append(flags, "--target-env", "vulkan1.3", tempFile(t, "ours.spv", spv))...)
}

// specialInstructions lists the kinds of GLSL.std.450, subgroup and matrix instruction in a module.
func specialInstructions(m *spirv.Module) []string {
	found := map[string]bool{}
	for _, in := range m.Instructions {
		name := in.Op.String()
		if in.Op == spirv.OpExtInst {
			found[spirv.GLSL(in.Args[1]).String()] = true
		} else if strings.Contains(name, "GroupNonUniform") || strings.Contains(name, "Subgroup") || strings.Contains(name, "Matrix") && !strings.Contains(name, "Type") {
			found[name] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// storedConstants lists the words of each scalar constant that is stored, in order.
func storedConstants(m *spirv.Module) (list []string) {
	for _, in := range m.Instructions {
		if in.Op == spirv.OpStore {
			if value := m.Def(spirv.ID(in.Args[1])); value.Op == spirv.OpConstant {
				list = append(list, fmt.Sprintf("%#x", value.Args))
			}
		}
	}
	return list
}

func TestCompileGlslangCorpus(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs other programs on many files")
	}
	table := testenv.Shared(t, "public", "glslang", "corpus.tsv")
	words := func(cell string) []string { return strings.Fields(strings.TrimSuffix(cell, "-")) }
	for _, line := range strings.Split(strings.TrimSpace(string(read(t, table))), "\n")[1:] {
		row := strings.Split(line, "\t")
		name, group, verdict, flags, validatorFlags, errorLines := row[0], row[1], row[2], words(row[5]), words(row[6]), row[7]
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := sourceAt(t, filepath.Join(filepath.Dir(table), name))
			source.AutoBind = slices.Contains(flags, "--amb")
			if verdict == "reject" || group == "narrow-vendor" {
				_, _, err := source.SPIRV()
				found, _ := errors.AsType[shader.Diagnostics](err)
				found = slices.DeleteFunc(found, func(d shader.Diagnostic) bool { return d.Warning })
				want, _, _ := strings.Cut(errorLines, ",")
				switch {
				case len(found) == 0:
					t.Error("it compiled")
				case verdict == "reject" && fmt.Sprint(found[0].Line) != want:
					t.Errorf("want the first error at line %s, got %v", want, found[0])
				case verdict == "accept" && !strings.Contains(found[0].Message, "GL_NV_cooperative_matrix2"):
					t.Errorf("want the vendor's extension refused, got %v", found)
				}
				return
			}
			spv := spirvOf(t, source)
			load(t, spv, shader.Options{})
			passesValidator(t, spv, validatorFlags...)
			ours, theirs := parsedModule(t, spv), parsedModule(t, glslang(t, source.Name, flags...))
			if diff := cmp.Diff(specialInstructions(theirs), specialInstructions(ours)); diff != "" {
				t.Errorf("instructions (-glslang +ours):\n%s", diff)
			}
			if strings.HasSuffix(name, ".const.comp") {
				if diff := cmp.Diff(storedConstants(theirs), storedConstants(ours)); diff != "" || storedConstants(ours) == nil {
					t.Errorf("constants (-glslang +ours):\n%s", diff)
				}
			}
		})
	}
}

func TestCompiledListingIsGlslangs(t *testing.T) {
	spv := spirvOf(t, sourceAt(t, testenv.Shared(t, "public", "glslang", "spv.floatue8m0.const.comp")))
	var listing strings.Builder
	must(t, dis.Glslang(&listing, parsedModule(t, spv), func(s string) string { return s }))
	_, got, _ := strings.Cut(listing.String(), "Capability Shader")
	_, want, _ := strings.Cut(string(read(t, testenv.Shared(t, "origins", "spv.floatue8m0.const.comp.out"))), "Capability Shader")
	if diff := cmp.Diff(want, got); diff != "" || want == "" {
		t.Errorf("(-glslang +ours):\n%s", diff)
	}
}

func TestCompiledLongVectorCastsRun(t *testing.T) {
	spv := spirvOf(t, sourceAt(t, testenv.Shared(t, "origins", "spv.longVectorBuiltinsBitcast.comp")))
	run(t, load(t, spv, shader.Options{}), 1, nil)
	passesValidator(t, spv)
}
