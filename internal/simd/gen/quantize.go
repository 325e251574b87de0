package main

func quantizeKernels(isa) {}
