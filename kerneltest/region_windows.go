package kerneltest

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/windows"
)

// mapFenced returns a fence, size usable bytes, and another fence.
func mapFenced(size int) ([]byte, error) {
	total := size + 2*fenceSize
	base, err := windows.VirtualAlloc(0, uintptr(total), windows.MEM_RESERVE, windows.PAGE_NOACCESS)
	if err != nil {
		return nil, err
	}
	// The memory is not Go's, so its address is as good as a pointer.
	bytes := unsafe.Slice(*(**byte)(unsafe.Pointer(&base)), total)
	if _, err := windows.VirtualAlloc(base+fenceSize, uintptr(size), windows.MEM_COMMIT, windows.PAGE_READWRITE); err != nil {
		return nil, errors.Join(err, unmap(bytes))
	}
	return bytes, nil
}

func unmap(bytes []byte) error {
	return windows.VirtualFree(uintptr(unsafe.Pointer(unsafe.SliceData(bytes))), 0, windows.MEM_RELEASE)
}
