package atomicfile

import "golang.org/x/sys/unix"

func systemRename(kind RenameKind, from, to string) error {
	if kind == Exchanging {
		return unix.RenamexNp(from, to, unix.RENAME_SWAP)
	}
	return unix.RenamexNp(from, to, unix.RENAME_EXCL)
}
