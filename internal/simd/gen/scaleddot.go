package main

func scaledDotKernels(isa) {}
