package main

func laneKernels(isa) {}
