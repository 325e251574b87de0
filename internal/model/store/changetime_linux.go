package store

import (
	"io/fs"
	"syscall"
)

// isRewrittenAtOneTime finds a writer that puts a file's time back, as cp -p does. It cannot put back the time of
// the last change of status. That also moves for a new link, owner or mode, which do no harm.
func isRewrittenAtOneTime(before, now fs.FileInfo) bool {
	a, _ := before.Sys().(*syscall.Stat_t)
	b, _ := now.Sys().(*syscall.Stat_t)
	return a != nil && b != nil && a.Ctim != b.Ctim && a.Nlink == b.Nlink && a.Mode == b.Mode && a.Uid == b.Uid && a.Gid == b.Gid
}
