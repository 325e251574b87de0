package checkpoint

import (
	"regexp"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

// denseModules lists the layers that a loader must not take for quantized. A tied head is one, though it has no tensor.
func (j *job) denseModules(spell spelling) []string {
	quantized := j.modules((*Step).Converted)
	dense := j.modules(func(s *Step) bool {
		t := s.Tensor
		return !s.Converted() && (isStack(t) || len(t.Shape) == 2 && isWeight(t.Name))
	})
	taken := map[string]bool{}
	for _, name := range quantized {
		taken[bareName(name)] = true
	}
	for _, head := range j.model.TiedHeads() {
		if !taken[bareName(head)] {
			dense = append(dense, head)
		}
	}
	return spellings(dense, quantized, spell)
}

// wrappers are the modules that transformers adds, drops and reorders as it loads a multimodal model.
var wrappers = lazy.Regexp(`^(model\.|language_model\.)*`)

func bareName(module string) string { return module[len(wrappers().FindString(module)):] }

// A spelling names a layer by its bare name, however it is wrapped, or returns "". If the name is ambiguous,
// that of a quantized layer ends in it.
type spelling func(bare string, ambiguous bool) string

func patternSpelling(bare string, ambiguous bool) string {
	if ambiguous {
		return `re:(model\.|language_model\.)*` + regexp.QuoteMeta(bare) + "$"
	}
	return `re:(.*\.)?` + regexp.QuoteMeta(bare) + "$"
}

// plainSpelling is for the loaders that look for a name within another.
func plainSpelling(bare string, ambiguous bool) string {
	if ambiguous {
		return ""
	}
	return bare
}

// spellings returns the names of dense layers, each followed by a spelling that fits it once it is loaded.
func spellings(dense, quantized []string, spell spelling) (names []string) {
	endings, bare := map[string]bool{}, map[string]bool{}
	for _, name := range quantized {
		bare[bareName(name)] = true
		for more := true; more; _, name, more = strings.Cut(name, ".") {
			endings[name] = true
		}
	}
	seen := map[string]bool{"": true}
	for _, name := range dense {
		forms := []string{name}
		if short := bareName(name); !bare[short] {
			forms = append(forms, spell(short, endings[short]))
		}
		for _, form := range forms {
			if !seen[form] {
				names, seen[form] = append(names, form), true
			}
		}
	}
	return names
}
