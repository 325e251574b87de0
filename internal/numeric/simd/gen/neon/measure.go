package main

// sumLanes is the length of the arrays in simd.lanes.
const sumLanes = 16

func measureKernels() {
	kernel("difference", "(l *lanes, x, y *float32, n int)", "sets l, which is zero, as lanes.add would.", func() {
		x, y := argument("x"), argument("y")
		signal, noise, worst, lost := clearedSums(), clearedSums(), cleared(), cleared()
		repeat(argument("n"), sumLanes, func() {
			for at := 0; at < len(signal); at += 4 {
				before, after := read(x, 2), read(y, 2)
				var distances, losses [2]vec
				for i := range 2 {
					distance := FSUB(before[i], after[i])
					addSquares(signal[at+2*i:], before[i])
					addSquares(noise[at+2*i:], distance)
					distances[i] = AND(distance, magnitudeMask())
					losses[i] = CMTST(S, AND(before[i], FCMEQ(after[i], zero())), magnitudeMask())
				}
				worst.set(UMAX(S, worst, UMAX(S, distances[0], distances[1])))
				lost.set(SUB(S, lost, ADD(S, losses[0], losses[1])))
			}
		})
		l := argument("l")
		store(l.field("lanes_worst"), worst)
		store(l.field("lanes_lost"), lost)
		write(l, append(signal, noise...)...)
		leave()
	})
}

func magnitudeMask() vec { return all(S, 1<<31-1) }

// addSquares adds the squares of four floats to two vectors of float64, in which they are exact.
func addSquares(sums []vec, x vec) {
	for i, wide := range FCVTLD(x) {
		FMLAD(sums[i], wide, wide)
	}
}
