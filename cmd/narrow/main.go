// Narrow converts and inspects tensors in the small floating-point formats of ML hardware.
//
// Run "narrow --help" for its commands; docs/reference.md lists them all.
package main

import "github.com/narrowfloat/narrow/internal/ui/cli"

func main() { cli.Main() }
