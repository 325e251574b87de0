// Package version says which narrow this is.
package version

import (
	"cmp"
	"runtime/debug"
)

const module = "github.com/narrowfloat/narrow"

// release is set by tools/release, through the linker.
var release string

// String returns the tag or the commit that narrow was built from, or "devel" if the go command did not know.
// In a program that imports narrow, it is still narrow's version and not the program's.
func String() string { return cmp.Or(release, moduleVersion(), "devel") }

func moduleVersion() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, m := range append(build.Deps, &build.Main) {
		if m.Path != module {
			continue
		}
		if v := cmp.Or(m.Replace, m).Version; v != "(devel)" {
			return v
		}
	}
	return ""
}
