//go:build !linux

package store

import "io/fs"

func isRewrittenAtOneTime(_, _ fs.FileInfo) bool { return false }
