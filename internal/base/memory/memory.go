// Package memory says how much memory a job may plan to use.
package memory

import (
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Limit returns the bytes of the container or the machine, or GOMEMLIMIT if that is less.
func Limit() int64 {
	limit := min(debug.SetMemoryLimit(-1), math.MaxInt) // a 32-bit program can use no more
	if most, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)(); err == nil && most < uint64(limit) {
		return int64(most)
	}
	return limit
}
