package model

import "golang.org/x/sys/unix"

// preferHugePages is only advice. Each column of a panel lies in another small page, more than the CPU keeps track of.
func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
