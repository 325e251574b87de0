//go:build unix

package kerneltest

import (
	"errors"

	"golang.org/x/sys/unix"
)

// mapFenced returns a fence, size usable bytes, and another fence.
func mapFenced(size int) ([]byte, error) {
	bytes, err := unix.Mmap(-1, 0, size+2*fenceSize, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	if err := unix.Mprotect(bytes[fenceSize:][:size], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return nil, errors.Join(err, unmap(bytes))
	}
	return bytes, nil
}

func unmap(bytes []byte) error { return unix.Munmap(bytes) }
