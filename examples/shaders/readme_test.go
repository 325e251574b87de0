package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/ui/cli"
)

// commands returns the commands of the README, each on one line.
func commands(t *testing.T) (lines []string) {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.NewReplacer("\\\n", "", "'", "").Replace(string(readme))
	for _, fenced := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(text, -1) {
		lines = append(lines, strings.Split(fenced[1], "\n")...)
	}
	return lines
}

func TestCommandsOfTheReadme(t *testing.T) {
	lines, root := commands(t), t.TempDir()
	if err := os.CopyFS(root+"/examples", os.DirFS("..")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(root)
	compared := 0
	for _, line := range lines {
		args := strings.Fields(line)
		if strings.HasPrefix(line, "go run ./examples/shaders ") {
			if err := multiply(args[3], args[4], args[5], args[6]); err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			continue
		}
		var output strings.Builder
		if status := cli.Run(args[1:], &output, &output); status != 0 {
			t.Fatalf("%s: exit status %d\n%s", line, status, &output)
		}
		if args[1] == "compare" {
			compared++
		}
	}
	if compared != 2 {
		t.Errorf("the README compares %d results, want 2", compared)
	}
}
