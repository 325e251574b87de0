package main

func logbKernels(isa) {}
