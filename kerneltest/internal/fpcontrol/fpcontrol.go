//go:build (amd64 || arm64) && !purego

package fpcontrol

// Get returns the calling thread's control bits, without the flags that arithmetic raises.
func Get() uint64

// Set changes the calling thread's control bits.
func Set(bits uint64)
