//go:build !unix && !windows

package kerneltest

// mapFenced has no pages to protect here, so its fences stop nothing.
func mapFenced(size int) ([]byte, error) {
	r := heapRegion(size + 2*fenceSize)
	return r.bytes[r.low:r.high], nil
}

func unmap([]byte) error { return nil }
