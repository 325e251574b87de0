package block

import (
	"sync"
	"syscall"
)

// memoryLimit is the machine's memory and swap, past which Linux refuses an allocation and Go ends the program.
var memoryLimit = sync.OnceValue(func() uint64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return maxAllocation
	}
	units := uint64(info.Totalram) + uint64(info.Totalswap) //nolint:unconvert // they are uint32 on 386
	return min(units*uint64(info.Unit), maxAllocation)
})
