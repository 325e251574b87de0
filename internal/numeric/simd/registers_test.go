package simd_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// avo loads a float argument with MOVSS. Among AVX instructions, one of those can cost as much as a thousand elements.
func TestKernelsHaveNoSSE(t *testing.T) {
	sse := regexp.MustCompile(`(?m)^\t[A-UW-Z].*\bX\d+.*`)
	for name, code := range kernelSources(t) {
		if found := sse.FindString(code); found != "" {
			t.Errorf("%s has %s", name, found)
		}
	}
}

// avo hands out the registers of AVX-512 to any kernel that runs short, and only a CPU without them would notice.
func TestAVX2KernelsKeepToTheirRegisters(t *testing.T) {
	foreign := regexp.MustCompile(`\b([XY](1[6-9]|[23]\d)|[ZK]\d+)\b|Requires:.*AVX512`)
	for name, code := range kernelSources(t) {
		if found := foreign.FindString(code); found != "" && strings.HasSuffix(name, "AVX2") {
			t.Errorf("%s has %s", name, found)
		}
	}
}

// kernelSources returns the assembly of each x86 kernel by its name.
func kernelSources(t *testing.T) map[string]string {
	t.Helper()
	kernels := map[string]string{}
	paths, _ := filepath.Glob("*_amd64.s")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, function := range strings.Split(string(text), "// func ")[1:] {
			name, _, _ := strings.Cut(function, "(")
			kernels[name] = function
		}
	}
	if kernels["encodeF32AVX2"] == "" {
		t.Fatal("the kernels were not found")
	}
	return kernels
}
