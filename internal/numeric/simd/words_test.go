package simd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// The generator encodes most NEON instructions itself. Given no extension, LLVM also refuses any that ARMv8.0 lacks.
func TestNEONWordsMatchTheirComments(t *testing.T) {
	assembler := exec.Command(testenv.Program(t, "llvm-mc"), "-triple=aarch64", "-show-encoding")
	var words, comments []string
	paths, _ := filepath.Glob("*_arm64.s")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range regexp.MustCompile(`WORD +\$0x(\w+) // (.*)`).FindAllStringSubmatch(string(text), -1) {
			words, comments = append(words, found[1]), append(comments, found[2])
		}
	}
	assembler.Stdin = strings.NewReader(strings.Join(comments, "\n"))
	listing, err := assembler.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %.1000s", err, listing)
	}
	encodings := regexp.MustCompile(`encoding: \[0x(..),0x(..),0x(..),0x(..)\]`).FindAllStringSubmatch(string(listing), -1)
	if len(words) == 0 || len(encodings) != len(words) {
		t.Fatalf("%d words were found, and LLVM gives %d", len(words), len(encodings))
	}
	for i, bytes := range encodings {
		if want := bytes[4] + bytes[3] + bytes[2] + bytes[1]; words[i] != want {
			t.Errorf("%s is 0x%s, want 0x%s", comments[i], words[i], want)
		}
	}
}
