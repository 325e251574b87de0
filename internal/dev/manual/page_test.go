package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../../.."

type page struct {
	name   string // from the root of the repository
	prose  string
	blocks []block
}

// A block is fenced text. Its output is that of a text block that follows it at once.
type block struct{ language, text, output string }

var fence = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?")

func readPage(t *testing.T, name string) page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	p := page{name: name, prose: fence.ReplaceAllString(string(text), "")}
	for _, match := range fence.FindAllStringSubmatch(string(text), -1) {
		p.blocks = append(p.blocks, block{match[1], match[2], match[3]})
	}
	return p
}

func pages(t *testing.T) []page {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(root, "docs"))
	if err != nil {
		t.Fatal(err)
	}
	all := []page{readPage(t, "README.md"), readPage(t, "CHANGELOG.md"), readPage(t, "CONTRIBUTING.md")}
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".md") {
			all = append(all, readPage(t, "docs/"+e.Name()))
		}
	}
	return all
}

func (p page) blocksIn(language string) (found []block) {
	for _, b := range p.blocks {
		if b.language == language {
			found = append(found, b)
		}
	}
	return found
}
