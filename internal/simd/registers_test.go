package simd_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// avo hands out the registers of AVX-512 to any kernel that runs short, and only a CPU without them would notice.
func TestAVX2KernelsKeepToTheirRegisters(t *testing.T) {
	foreign, kernels := regexp.MustCompile(`\b([XY](1[6-9]|[23]\d)|[ZK]\d+)\b|Requires:.*AVX512`), 0
	paths, _ := filepath.Glob("*_amd64.s")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, function := range strings.Split(string(text), "// func ")[1:] {
			if name, _, _ := strings.Cut(function, "("); strings.HasSuffix(name, "AVX2") {
				kernels++
				if found := foreign.FindString(function); found != "" {
					t.Errorf("%s: %s has %s", path, name, found)
				}
			}
		}
	}
	if kernels == 0 {
		t.Error("no kernel was found")
	}
}
