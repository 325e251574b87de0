package family

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

// Wrappers is a regular expression for the modules that transformers adds, drops and reorders as it loads a multimodal model.
const Wrappers = `(model\.|language_model\.)*`

var leadingWrappers = lazy.Regexp(`^` + Wrappers)

// BareName returns the name of a module without its Wrappers.
func BareName(module string) string { return module[len(leadingWrappers().FindString(module)):] }

// renamings are how transformers changes the start of a module's name when it loads a multimodal model.
var renamings = [][2]string{
	{"", ""}, {"", "model."}, {"model.", ""}, {"language_model.", ""},
	{"language_model.model.", "model.language_model."}, {"model.", "model.language_model."},
}

// LoadedNames returns the names that a module may have once it is loaded, its own first.
func LoadedNames(module string) (names []string) {
	for _, r := range renamings {
		if rest, ok := strings.CutPrefix(module, r[0]); ok {
			names = append(names, r[1]+rest)
		}
	}
	return names
}
