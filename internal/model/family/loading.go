package family

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// loadingTable is written by tools/runtimes/transformers_survey.py, which builds each model of transformers.
// A line has a model type, a fact, and the values of that. In the name of a layer, N stands for any number.
//
//go:embed loading.tsv
var loadingTable string

// AnyNumber is the word that stands for the number of a layer in [Loading.Tied].
const AnyNumber = "N"

// A Loading is what transformers does with the layers of a checkpoint as it loads them.
type Loading struct {
	IsKnown bool
	// It keeps the experts of a layer in stacks. If it joins them, it also takes a checkpoint that has them apart.
	StacksExperts, JoinsExperts bool
	// Tied names the linear layers, but for lm_head, that share the weight of another layer and so have no tensor.
	Tied []string

	Nonlinear  Endings // have a matrix, but are not of the class Linear
	Unreplaced Endings // are linear, but get no FP8 kernel in the deepseek layout
	Converted  Endings // go through the code that decodes experts, if they are dense
	Widened    Endings // have their scales kept in f32, and so are decoded to that
	Absent     Endings // would be cut into pieces, but only some configs have them
	Unscaled   Endings // have their weight renamed, but not its scales
	Read       Endings // have their weight read before the first input
	Shared     Endings // lend their weight to a tied layer

	base       string // the module that holds all but the heads, such as "bert"
	encoder    string // the module that generate() calls before the model itself, or ""
	isCLIPPart bool
	renamings  map[string]renaming // by the start of a name
}

// A renaming replaces the start of a layer's name.
type renaming struct {
	to       []string // several, if the layer is cut into pieces
	reshapes bool     // the weight is cut, joined or permuted too
	inPart   bool     // it is for a model within the model, so the name may start earlier
}

// Endings pick layers by the last words of their names. "*" picks all.
type Endings []string

// Has reports whether a tensor belongs to one of the layers.
func (e Endings) Has(tensor string) bool {
	if len(e) == 0 {
		return false
	}
	words, _ := withoutNumbers(Module(tensor))
	name := "." + strings.Join(words, ".")
	return slices.ContainsFunc(e, func(end string) bool { return end == "*" || strings.HasSuffix(name, "."+end) })
}

// withoutNumbers returns the words of a name with AnyNumber for each number, and the words as they were.
func withoutNumbers(module string) (general, exact []string) {
	exact = strings.Split(module, ".")
	general = slices.Clone(exact)
	for i, word := range exact {
		if word != "" && strings.Trim(word, "0123456789") == "" {
			general[i] = AnyNumber
		}
	}
	return general, exact
}

// LoadingOf returns the facts for a config's model type, and for those of the models within it.
func LoadingOf(c *config.Object) *Loading {
	modelType := c.Text("model_type")
	l := &Loading{renamings: map[string]renaming{}}
	l.isCLIPPart = strings.HasSuffix(modelType, "_text_model") || strings.HasSuffix(modelType, "_vision_model")
	l.read(modelType, false)
	for _, part := range []string{"text_config", "llm_config", "vision_config", "audio_config", "encoder", "decoder"} {
		l.read(c.Object(part).Text("model_type"), true)
	}
	var classes []string
	if _ = c.Get("architectures", &classes); slices.ContainsFunc(classes, neverGenerates().MatchString) {
		l.encoder = ""
	}
	return l
}

var neverGenerates = lazy.Regexp(`(Classification|QuestionAnswering|EncoderModel)$`)

// InEncoder reports whether generate() runs a layer on its own, before it first calls the model.
func (l *Loading) InEncoder(module string) bool {
	return l.encoder != "" && strings.HasPrefix(l.Names(module)[0], l.encoder+".")
}

func (l *Loading) read(modelType string, isPart bool) {
	lists := map[string]*Endings{
		"nonlinear": &l.Nonlinear, "absent": &l.Absent, "converted": &l.Converted, "widened": &l.Widened,
		"unscaled":   &l.Unscaled,
		"unreplaced": &l.Unreplaced, "read": &l.Read, "shared": &l.Shared,
	}
	for line := range strings.Lines(loadingTable) {
		rest, found := strings.CutPrefix(line, modelType+"\t")
		if !found {
			continue
		}
		fact, text, _ := strings.Cut(strings.TrimSpace(rest), "\t")
		switch values := strings.Fields(text); fact {
		case "base":
			if !isPart {
				l.IsKnown, l.base = true, text
			}
		case "encoder":
			if !isPart {
				l.encoder = text
			}
		case "experts":
			l.StacksExperts, l.JoinsExperts = true, l.JoinsExperts || strings.Contains(text, "joined")
		case "tied":
			l.Tied = append(l.Tied, values...)
		case "renamed", "reshaped":
			for _, value := range values {
				if from, to, _ := strings.Cut(value, ">"); l.renamings[from].to == nil {
					l.renamings[from] = renaming{strings.Split(to, ","), fact == "reshaped", isPart}
				}
			}
		default:
			// A tower that has all its layers read says nothing of the language model.
			if list := lists[fact]; list != nil && (!isPart || text != "*") {
				*list = append(*list, values...)
			}
		}
	}
}

// Names returns what a layer of the checkpoint is called once it is loaded, without its Wrappers and without the module
// that only a model with a head has. There are several if it is cut into pieces.
func (l *Loading) Names(module string) []string {
	names, _ := l.rename(module)
	return names
}

// Reshapes reports whether a layer's weight is cut, joined with another, or permuted.
func (l *Loading) Reshapes(module string) bool {
	_, reshapes := l.rename(module)
	return reshapes
}

// FullNames returns the names that a layer may have in the model, given one of its [Loading.Names].
func (l *Loading) FullNames(name string) []string {
	return []string{name, l.base + "." + name, "model.language_model." + name}
}

func (l *Loading) rename(module string) (names []string, reshapes bool) {
	bare := BareName(module)
	inBase := strings.TrimPrefix(bare, l.base+".")
	for _, name := range slices.Compact([]string{inBase, bare}) {
		if names, reshapes := l.applyRenaming(name); names != nil {
			return names, reshapes
		}
	}
	// transformers 4 had one more module round the layers of CLIP and its kin.
	for _, word := range []string{"vision_model.", "text_model."} {
		if l.isCLIPPart {
			inBase = strings.TrimPrefix(inBase, word)
		}
		if l.IsKnown {
			inBase = strings.Replace(inBase, "."+word, ".", 1)
		}
	}
	return []string{inBase}, false
}

// applyRenaming uses the longest that fits. It returns nil if none does.
func (l *Loading) applyRenaming(name string) (names []string, reshapes bool) {
	const mostWords = 16 // no model has more, and the search is quadratic
	general, exact := withoutNumbers(name)
	if len(l.renamings) == 0 || len(exact) > mostWords {
		return nil, false
	}
	for start := range exact {
		for end := len(exact); end > start; end-- {
			r, found := l.renamings[strings.Join(general[start:end], ".")]
			if !found {
				r, found = l.renamings[strings.Join(exact[start:end], ".")]
			}
			if !found || start > 0 && !r.inPart {
				continue
			}
			for _, to := range r.to {
				words := withNumbers(strings.Split(to, "."), general[start:end], exact[start:end])
				names = append(names, strings.Join(slices.Concat(exact[:start], words, exact[end:]), "."))
			}
			return names, r.reshapes
		}
	}
	return nil, false
}

// withNumbers gives each AnyNumber among some words the next number of the old name.
func withNumbers(words, general, exact []string) []string {
	for i, word := range words {
		if at := slices.Index(general, AnyNumber); word == AnyNumber && at >= 0 {
			words[i], general, exact = exact[at], general[at+1:], exact[at+1:]
		}
	}
	return words
}
