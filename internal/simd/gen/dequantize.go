package main

func dequantizeKernels(isa) {}
