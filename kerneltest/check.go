package kerneltest

import "testing"

// Check runs a kernel against its reference, and fails the test at the first case that goes wrong,
// with a description and the seed that replays it.
//
// Each length is tried with ordinary values (magnitudes from 1/8 to 4), and with a mix of edge values,
// ties of the output type and random bits. Each edge value is then tried alone, and at every place of a
// row of 127, so that it meets the code for a tail. Longer cases go through the edges of the inputs against
// each other, through every code of each input of up to 16 bits, and through every combination of codes
// if the inputs have 16 bits in all.
//
// Each length runs with its own misalignment and stride for each array, then with all of them against
// an unreadable page at the end, then at the start. Check reports whatever [Watch] and [Compare]
// would, and also output that was never written and inputs that changed.
//
// A fault in C still ends the process, but the first goroutine that is printed then has the case and the seed
// in its heading. For that, Check adds tracebacklabels=1 to GODEBUG.
func Check(t testing.TB, k Kernel) {
	t.Helper()
	c := newChecker(t, k)
	defer c.close()
	for tc := range c.plan.cases() {
		if err := c.check(tc); err != nil {
			c.fail(t, err)
			return
		}
	}
	if uses := c.allowed.Allowed(); uses != "" {
		t.Log(uses)
	}
}

// Benchmark times a kernel and its reference, as the sub-benchmarks "kernel" and "reference", on
// aligned arrays of ordinary values with the given length and the first of the Rows. It checks that
// very case first. The rate counts the bytes of the inputs and of the output.
func Benchmark(b *testing.B, k Kernel, length int) {
	b.Helper()
	c := newChecker(b, k)
	defer c.close()
	tc := c.plan.ordinaryCase(1, c.plan.roundUp(length))
	if len(k.Rows) > 0 {
		tc.rows = k.Rows[0]
	}
	if err := c.check(tc); err != nil {
		c.fail(b, err)
		return
	}

	var size int64
	for _, a := range c.original {
		size += int64(a.Rows()) * int64(a.rowSize)
	}
	time := func(f func(*Array, []*Array)) func(*testing.B) {
		return func(b *testing.B) {
			c.load(placement{})
			b.SetBytes(size)
			for b.Loop() {
				f(c.live[0], c.live[1:])
			}
		}
	}
	b.Run("kernel", time(k.Func))
	b.Run("reference", time(k.Reference))
}
