//go:build linux

package main

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// A buffer is memory outside Go's heap, which does not ask for huge pages as numpy does.
type buffer struct {
	bytes, region []byte
}

// allocate replaces b by touched memory that starts a transparent huge page, as the driver's allocate does.
func (b *buffer) allocate(size int) (err error) {
	if b.region != nil {
		if err := unix.Munmap(b.region); err != nil {
			return fmt.Errorf("unmapping a buffer: %w", err)
		}
	}
	b.region, err = unix.Mmap(-1, 0, size+2*hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return fmt.Errorf("mapping %d bytes: %w", size, err)
	}
	if err := unix.Madvise(b.region, unix.MADV_HUGEPAGE); err != nil {
		return fmt.Errorf("asking for huge pages: %w", err)
	}
	b.bytes = b.region[-uintptr(unsafe.Pointer(&b.region[0]))%hugePage:][:size]
	clear(b.bytes)
	return nil
}
