// Package testenv finds what some tests need from outside the checkout.
// A test skips when its need is absent, except under NARROW_CI=1, where it fails.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Shared returns the path of a file in the folder that NARROW_SHARED names.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	root := os.Getenv("NARROW_SHARED")
	if root == "" {
		Missing(t, "NARROW_SHARED is not set")
	}
	return filepath.Join(root, filepath.Join(elem...))
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, err.Error())
	}
	return path
}

// Python returns the path of a Python interpreter that has the given modules.
func Python(t testing.TB, modules ...string) string {
	t.Helper()
	python := Program(t, "python3")
	for _, module := range modules {
		const find = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
		if exec.Command(python, "-c", find, module).Run() != nil {
			Missing(t, python+" has no module "+module)
		}
	}
	return python
}

// Missing ends a test that lacks something it needs.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("NARROW_CI") == "1" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
