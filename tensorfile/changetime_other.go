//go:build !linux

package tensorfile

import "io/fs"

func isRewrittenAtOneTime(_, _ fs.FileInfo) bool { return false }
