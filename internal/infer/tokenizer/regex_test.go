package tokenizer

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func randomPattern(rng *rand.Rand, depth int) string {
	pick := func(among ...string) string { return among[rng.IntN(len(among))] }
	var pattern string
	for range 1 + rng.IntN(3) {
		atom := pick("a", "b", "é", "[ab]", "[^a]", `\p{L}`, "[ -a]")
		if depth > 0 && rng.IntN(3) == 0 {
			atom = "(" + randomPattern(rng, depth-1) + "|" + randomPattern(rng, depth-1) + ")"
		}
		pattern += atom + pick("", "", "?", "*", "+", "{2}", "{1,3}", "{2,}")
	}
	return pattern
}

// Package regexp prefers the same matches as a backtracking engine does.
func TestMatchesAreThoseOfRegexp(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	compared := 0
	for range 2000 {
		pattern := randomPattern(rng, 2)
		re, err := compileRegex(pattern)
		if err != nil {
			continue
		}
		compared++
		var text string
		for range 40 {
			text += string([]rune("aaabbé ")[rng.IntN(7)])
		}
		var got [][]int
		re.find(text, func(start, end int) { got = append(got, []int{start, end}) })
		if want := regexp.MustCompile(pattern).FindAllStringIndex(text, -1); !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("%s matches %q at %v, want %v", pattern, text, got, want)
		}
	}
	if compared < 1000 {
		t.Errorf("only %d patterns were accepted", compared)
	}
}

// Plain backtracking would ask about each character thousands of times, or for ever.
func TestWorkIsLinear(t *testing.T) {
	const length = 5000
	for _, pattern := range []string{`(é+)+b`, `(é|éé)+b|é`, `é*b|é`, `é*é*é*b`, `é+(?!é)b|éé`} {
		re, err := compileRegex(pattern)
		if err != nil {
			t.Fatal(err)
		}
		asked := 0
		seen := map[*test]bool{}
		visited := map[*state]bool{nil: true}
		for states := []*state{re.start}; len(states) > 0; states = states[1:] {
			s := states[0]
			if visited[s] {
				continue
			}
			visited[s], states = true, append(states, s.next, s.other)
			if s.test != nil && !seen[s.test] {
				has := s.test.has
				seen[s.test], s.test.has = true, func(r rune) bool { asked++; return has(r) }
			}
		}
		re.find(strings.Repeat("é", length), func(int, int) {})
		if asked < length || asked > 20*length {
			t.Errorf("%s asks %d times about %d characters", pattern, asked, length)
		}
	}
}
