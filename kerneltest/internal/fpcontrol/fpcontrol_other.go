//go:build !(amd64 || arm64) || purego

package fpcontrol

// Get returns zero, for the register cannot be read here.
func Get() uint64 { return 0 }

// Set does nothing.
func Set(uint64) {}
