// Package fpcontrol reads and sets the register that holds the rounding mode and the flush-to-zero
// switches: MXCSR on amd64 and FPCR on arm64. Go code assumes that it never changes.
package fpcontrol
