package checkpoint

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/tensorfile"
)

// A tensor's name is no path, so slashes are hidden from path.Match, whose * would stop at one.
// It also lacks the shell's spelling of a negated class.
var globSyntax = strings.NewReplacer("/", "\x00", `\[`, `\[`, "[!", "[^")

// matcher returns a test for the names that a glob matches. A name always matches itself, brackets and all.
func matcher(glob string) func(tensorfile.Tensor) bool {
	translated := globSyntax.Replace(glob)
	return func(t tensorfile.Tensor) bool {
		ok, _ := path.Match(translated, strings.ReplaceAll(t.Name, "/", "\x00")) // unmatched reports bad syntax
		return ok || t.Name == glob
	}
}

// Match reports, for each tensor of the input, whether one of the globs matches its whole name.
// A glob that matches nothing is an error, which names the flag that it came from.
func (in Input) Match(flag string, globs []string) ([]bool, error) {
	tensors := in.Tensors()
	matched := make([]bool, len(tensors))
	for _, glob := range globs {
		matches, found := matcher(glob), false
		for i, t := range tensors {
			if matches(t) {
				matched[i], found = true, true
			}
		}
		if !found {
			return nil, in.unmatched(flag, glob)
		}
	}
	return matched, nil
}

func (in Input) unmatched(flag, glob string) error {
	if _, err := path.Match(globSyntax.Replace(glob), ""); err != nil {
		return fmt.Errorf("%s %q: %w", flag, glob, err)
	}
	hint := "`narrow info` lists the names"
	if wider := "*" + strings.Trim(glob, "*") + "*"; glob != "" && slices.ContainsFunc(in.Tensors(), matcher(wider)) {
		hint = fmt.Sprintf("a pattern must match a whole name, as %q would", wider)
	}
	return fmt.Errorf("%s: %s %q matches no tensor; %s", in.Path, flag, glob, hint)
}

// filter is patterns, but fails if they let in a tensor that cannot be decoded.
func (in Input) filter(onlyGlobs, skipGlobs []string) ([]Reason, error) {
	reasons, err := in.patterns(onlyGlobs, skipGlobs)
	for i, reason := range reasons {
		if refusal := layout.Of(in).Tensors[i].Refusal; reason == "" && refusal != nil {
			return nil, refusal
		}
	}
	return reasons, err
}

// patterns returns, for each tensor of the input, the reason why the globs leave it out, or "".
func (in Input) patterns(onlyGlobs, skipGlobs []string) ([]Reason, error) {
	only, err := in.Match("--only", onlyGlobs)
	if err != nil {
		return nil, err
	}
	skip, err := in.Match("--skip", skipGlobs)
	if err != nil {
		return nil, err
	}
	reasons := make([]Reason, len(only))
	for i := range reasons {
		switch {
		case skip[i]:
			reasons[i] = Skipped
		case len(onlyGlobs) > 0 && !only[i]:
			reasons[i] = NotSelected
		}
	}
	return reasons, nil
}
