package main

func arithmeticKernels(isa) {}
