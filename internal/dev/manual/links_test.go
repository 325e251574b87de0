package main

import (
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func (p page) hasAnchor(anchor string) bool {
	for _, h := range heading.FindAllStringSubmatch(p.prose, -1) {
		if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, p := range pages(t) {
		for _, l := range link.FindAllStringSubmatch(p.prose, -1) {
			target, anchor := p.name, l[2]
			if l[1] != "" {
				target = path.Join(path.Dir(p.name), l[1])
			}
			if _, err := os.Stat(path.Join(root, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", p.name, target)
			} else if anchor != "" && !readPage(t, target).hasAnchor(anchor) {
				t.Errorf("%s links to %s, which has no heading #%s", p.name, target, anchor)
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	readme := readPage(t, "README.md")
	for _, p := range pages(t) {
		if p.name != readme.name && !strings.Contains(readme.prose, "]("+p.name+")") {
			t.Errorf("the README does not link to %s", p.name)
		}
	}
}
