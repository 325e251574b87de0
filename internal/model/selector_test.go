package model

import (
	"slices"
	"testing"
)

// The index must change nothing but the time.
func TestSelectorFindsWhatAScanDoes(t *testing.T) {
	m := new(Model)
	for _, name := range []string{"", "a", "a.weight", "ab.c.weight", "x/ab.c", "l.1.q.weight", "l.11.q.bias", "L.1.Q.weight", "w[0]", `w\*`, "re:a"} {
		m.Tensors = append(m.Tensors, &Tensor{Name: name})
	}
	indexed := m.Selector()
	indexed.scans = scansBeforeIndex
	for text, count := range map[string]int{
		"a": 2, "*": 11, "*ab.c": 2, "l.1*": 2, "l.?.q": 1, "[lL].1.*": 2, "w[0]": 1, `w\*`: 1, "*.weight": 4, "c.weightx": 0,
		"re:a": 4, `re:.*\.q$`: 1, `re:(?i)l\.1\.q`: 2, "re:a$|x/": 3, `re:(l\.11)?.*weight`: 4, `re:(ab)\.c$`: 1,
	} {
		p, err := ParsePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := indexed.Select(p, true), m.Selector().Select(p, true); !slices.Equal(got, want) || len(got) != count {
			t.Errorf("%s: the index finds %v and a scan %v; want %d", text, got, want, count)
		}
	}
}
