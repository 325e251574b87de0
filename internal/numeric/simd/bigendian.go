//go:build mips || mips64 || ppc64 || s390x

package simd

// Kernels read little-endian arrays in place, so stop the build rather than give wrong values.
var _ int = "narrow needs a little-endian CPU"
