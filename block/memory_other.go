//go:build !linux

package block

func memoryLimit() uint64 { return maxAllocation }
