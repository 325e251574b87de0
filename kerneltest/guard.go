package kerneltest

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/narrowfloat/narrow/kerneltest/internal/fpcontrol"
)

// Watch calls kernel and returns an error if it
//
//   - changed a guard byte of one of the arrays,
//   - touched an unreadable page, from Go or from Go assembly,
//   - panicked, or
//   - left another rounding mode or flush-to-zero setting in MXCSR (amd64) or FPCR (arm64).
//
// It puts guards and registers back, so that one failure does not cause the next.
// An illegal instruction, or a fault in C or on another goroutine, still ends the process.
func Watch(kernel func(), arrays ...*Array) error {
	err := call(kernel, arrays)
	for _, a := range arrays {
		if damage := a.checkGuards(); damage != nil {
			err = errors.Join(err, damage)
			a.writeGuards()
		}
	}
	return err
}

func call(kernel func(), arrays []*Array) (err error) {
	runtime.LockOSThread() // the control register belongs to the thread
	defer runtime.UnlockOSThread()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	before := fpcontrol.Get()
	defer func() {
		if after := fpcontrol.Get(); after != before {
			fpcontrol.Set(before)
			err = fmt.Errorf("changed the floating-point control register from %#x to %#x", before, after)
		}
		if cause := recover(); cause != nil {
			err = errors.Join(fmt.Errorf("%s%s", describePanic(cause, arrays), panicSite()), err)
		}
	}()
	kernel()
	return nil
}

func describePanic(cause any, arrays []*Array) string {
	fault, ok := cause.(interface{ Addr() uintptr })
	if !ok {
		return fmt.Sprint("panicked: ", cause)
	}
	// An x86 reports no address for a misaligned access, which the system passes on as zero or all ones.
	if fault.Addr() == 0 || fault.Addr() == ^uintptr(0) {
		return "faulted with no address, as a misaligned vector access does; see Operand.Align"
	}
	for _, a := range arrays {
		if i := fault.Addr() - a.region.address(0); i < uintptr(len(a.region.bytes)) {
			return "read or wrote the unreadable page " + a.describeOutside(int(i), int(i))
		}
	}
	return fmt.Sprintf("read or wrote the bad address %#x", fault.Addr())
}

// panicSite lists the calls from Watch to the panic in progress, innermost first.
func panicSite() string {
	const depth = 32
	pcs := make([]uintptr, depth)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs)])
	var site strings.Builder
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if strings.Contains(f.Function, "narrow/kerneltest.") {
			break
		}
		if !strings.HasPrefix(f.Function, "runtime.") {
			fmt.Fprintf(&site, "\n  in %s (%s:%d)", f.Function, f.File, f.Line)
		}
	}
	return site.String()
}

// noise is the source of guard bytes. It has no 0x00 or 0xff, the likeliest stray values, and each
// array starts at its own place in it, so that copying one guard over another shows too.
var noise = sync.OnceValue(func() []byte {
	r, table := newRand(0), make([]byte, 65521)
	for i := range table {
		table[i] = byte(1 + r.UintN(254))
	}
	return table
})

// guards yields the start and the end of each guard.
func (a *Array) guards() iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		from := a.low
		for row := range a.Rows() {
			to := a.start + row*a.Stride()
			if !yield(from, to) {
				return
			}
			from = to + a.rowSize
		}
		yield(from, a.high)
	}
}

// noiseAt returns what the region should hold from i onwards, for one byte at least.
func (a *Array) noiseAt(i int) []byte {
	table := noise()
	return table[(a.phase+i-a.low)%len(table):]
}

func (a *Array) writeGuards() {
	a.phase = a.rand.IntN(len(noise()))
	for from, to := range a.guards() {
		for from < to {
			from += copy(a.region.bytes[from:to], a.noiseAt(from))
		}
	}
}

func (a *Array) intact(from, to int) bool {
	for from < to {
		want := a.noiseAt(from)
		n := min(to-from, len(want))
		if !bytes.Equal(a.region.bytes[from:from+n], want[:n]) {
			return false
		}
		from += n
	}
	return true
}

// checkGuards describes the damage to each of the first few guards that have any.
func (a *Array) checkGuards() error {
	var errs []error
	damaged := 0
	for from, to := range a.guards() {
		if a.intact(from, to) {
			continue
		}
		if damaged++; damaged <= maxShown {
			errs = append(errs, a.describeDamage(from, to))
		}
	}
	if damaged > maxShown {
		errs = append(errs, fmt.Errorf("and into %d more guards of %s", damaged-maxShown, a.name()))
	}
	return errors.Join(errs...)
}

func (a *Array) describeDamage(from, to int) error {
	first, last, count := -1, 0, 0
	for i := from; i < to; i++ {
		if a.region.bytes[i] != a.noiseAt(i)[0] {
			if count++; first < 0 {
				first = i
			}
			last = i
		}
	}
	const maxBytes = 16
	found := fmt.Sprintf("% x", a.region.bytes[first:min(last+1, first+maxBytes)])
	if last-first >= maxBytes {
		found += " ..."
	}
	return fmt.Errorf("wrote %s %s: %s", plural(count, "byte"), a.describeOutside(first, last), found)
}

// describeOutside places bytes of one guard against the nearer row. Offsets count from the edge of
// that row: +0 is the first byte after it, and -1 the last byte before it.
func (a *Array) describeOutside(first, last int) string {
	row := 0 // the last that starts at or before the bytes
	if a.Stride() > 0 {
		row = min(max(first-a.start, 0)/a.Stride(), a.Rows()-1)
	}
	side, edge := "after", a.start+row*a.Stride()+a.rowSize
	switch next := a.start + (row+1)*a.Stride(); {
	case first < a.start:
		side, edge = "before", a.start
	case row+1 < a.Rows() && next-1-last < first-edge:
		side, edge, row = "before", next, row+1
	}
	offsets := fmt.Sprintf("offset %+d", first-edge)
	if last > first {
		offsets = fmt.Sprintf("offsets %+d to %+d", first-edge, last-edge)
	}
	return fmt.Sprintf("%s row %d of %s, at %s", side, row, a.name(), offsets)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
