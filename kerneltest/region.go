package kerneltest

import (
	"fmt"
	"math/bits"
	"sync"
	"unsafe"
)

// A region is memory for an array. Only bytes[low:high] may be touched, and low is on a cache line.
type region struct {
	bytes     []byte
	low, high int
	fenced    bool
}

// fenceSize is a multiple of every page size. It costs only addresses, and catches far misses too.
const fenceSize = 1 << 20

func heapRegion(size int) *region {
	r := &region{bytes: make([]byte, size+cacheLine)}
	r.low = int(-r.address(0) % cacheLine)
	r.high = r.low + size
	return r
}

// spare holds released regions by size, because mapping memory costs more than most checks do.
var spare struct {
	sync.Mutex
	regions map[int][]*region
}

const (
	minRegion = 64 << 10 // a multiple of every page size
	maxSpare  = 4 << 20
)

// fencedRegion returns at least size bytes between two unreadable spans.
func fencedRegion(size int) *region {
	size = 1 << bits.Len(uint(max(size, minRegion)-1))
	spare.Lock()
	defer spare.Unlock()
	if list := spare.regions[size]; len(list) > 0 {
		spare.regions[size] = list[:len(list)-1]
		return list[len(list)-1]
	}
	bytes, err := mapFenced(size)
	if err != nil {
		panic(fmt.Sprintf("kerneltest: cannot map %d bytes between unreadable pages: %v", size, err))
	}
	return &region{bytes: bytes, low: fenceSize, high: fenceSize + size, fenced: true}
}

func (r *region) release() {
	if r == nil || !r.fenced {
		return
	}
	size := r.high - r.low
	if size > maxSpare {
		_ = unmap(r.bytes) // a failure leaks addresses, and harms no test
		return
	}
	spare.Lock()
	defer spare.Unlock()
	if spare.regions == nil {
		spare.regions = map[int][]*region{}
	}
	spare.regions[size] = append(spare.regions[size], r)
}

func (r *region) address(i int) uintptr {
	return uintptr(unsafe.Pointer(unsafe.SliceData(r.bytes))) + uintptr(i)
}
