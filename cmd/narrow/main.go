// Narrow converts and inspects tensors in the small floating-point formats of ML hardware.
//
// Run "narrow --help" for its commands; docs/cli.md is the manual.
package main

import "github.com/narrowfloat/narrow/internal/cli"

func main() { cli.Main() }
