package layout

import (
	"regexp"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/model/family"
)

// vLLM and SGLang ask a config about some layers by names that no tensor has. This file puts those into the config.

// An expression for the experts of a layer ends in these, since vLLM and SGLang ask about the first expert's layers.
const expertsWord, andBelow = "experts", `(\..*)?$`

// withExperts widens a pattern that names the experts of a layer to each of them.
func withExperts(pattern string) string {
	if start, ok := strings.CutSuffix(pattern, `\.`+expertsWord+"$"); ok {
		return start + `\.` + expertsWord + andBelow
	}
	return pattern
}

// expertsAsOne gives the experts of a layer one name if all are dense, since loaders try each name on each module.
func expertsAsOne(dense, quantized []string) (names []string) {
	hasQuantized := map[string]bool{"": true}
	for _, module := range quantized {
		hasQuantized[family.Experts(module+".")] = true
	}
	for _, module := range dense {
		if experts := family.Experts(module + "."); !hasQuantized[experts] {
			module = experts
		}
		names = append(names, module)
	}
	return slices.Compact(names)
}

// serverNames returns the other names by which the servers know some of the layers.
func serverNames(modules []string) (names []string) {
	for _, module := range modules {
		if name := family.ServerName(module); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// denseTowers returns a pattern for each tower that is all dense, since vLLM has its own names for the layers of some.
func denseTowers(d *Declaration) (patterns []string) {
	const most = 16 // every pattern is tried on every module
	passOver := map[string]bool{"": true}
	for _, layer := range d.Quantized {
		for word := range strings.SplitSeq(layer.Name, ".") {
			passOver[word] = true
		}
	}
	for _, t := range d.Dense {
		if tower := family.Tower(t.Name); !passOver[tower] && family.IsLinear(t) && len(patterns) < most {
			patterns, passOver[tower] = append(patterns, `re:(.*\.)?`+regexp.QuoteMeta(tower)+`\..*`), true
		}
	}
	slices.Sort(patterns)
	return patterns
}
