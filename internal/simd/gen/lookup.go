package main

func lookupKernels(isa) {}
