package vec_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
	"github.com/narrowfloat/narrow/nmath"
	"github.com/narrowfloat/narrow/vec"
)

// forEachFunction tries every function in some types, on a number of cases that is past a stretch and ends in a tail.
func forEachFunction(t *testing.T, test func(t *testing.T, name string, g goType, fn mathnames.Function, f narrow.Format, cases columns)) {
	for f, g := range goTypes {
		if testing.Short() && f.String() != "bf16" && f.String() != "e4m3fnuz" && f.String() != "f32" {
			continue
		}
		t.Run(f.String(), func(t *testing.T) {
			for _, name := range mathnames.Names() {
				fn, err := mathnames.Lookup(name)
				if err != nil {
					t.Fatal(err)
				}
				if _, has := g.forms[name]; has != (fn.Accepts(f) == nil) {
					t.Errorf("%s is not in both the packages and the command", name)
				} else if has {
					cases := withDraws(combinations(f, fn.Arguments[:1], edgeValues), f, fn.Arguments[:1], 600)
					cases = append(cases, withDraws(make(columns, len(fn.Arguments)), f, fn.Arguments, len(cases[0]))[1:]...)
					test(t, name, g, fn, f, cases)
				}
			}
		})
	}
}

func TestAllFormsAgree(t *testing.T) {
	forEachFunction(t, func(t *testing.T, name string, g goType, fn mathnames.Function, f narrow.Format, cases columns) {
		want := oneByOne(fn, cases, func(a mathnames.Arguments) mathnames.Results { return fn.Eval(f, a) })
		sameResults(t, name+" on scalars", cases, g.onScalars(fn, cases), want)
		sameResults(t, name+" on slices", cases, g.prepare(fn, cases).run(), want)

		for dst := range fn.Results {
			for src := len(fn.Results); src < len(fn.Results)+len(cases); src++ {
				if c := g.prepare(fn, cases); c.slices[dst].Type() == c.slices[src].Type() {
					c.slices[dst] = c.slices[src]
					sameResults(t, fmt.Sprintf("%s with slice %d as slice %d", name, src, dst), cases, c.run(), want)
				}
			}
		}

		// What lies past the sources must stay as it was.
		for _, n := range []int{0, 1, 67} {
			c := g.prepare(fn, cases)
			untouched := mapped(c.slices[:c.results], func(v reflect.Value) []uint64 { return g.values(v.Interface()) })
			for i := c.results; i < len(c.slices); i++ {
				c.slices[i] = c.slices[i].Slice(0, n)
			}
			for i := range untouched {
				copy(untouched[i], want[i][:n])
			}
			sameResults(t, fmt.Sprintf("%s on %d elements", name, n), cases, c.run(), untouched)
		}
	})
}

func TestWrongLengthsPanicBeforeAnyWrite(t *testing.T) {
	forEachFunction(t, func(t *testing.T, name string, g goType, fn mathnames.Function, _ narrow.Format, cases columns) {
		cases = mapped(cases, func(column []uint64) []uint64 { return column[:9] })
		for short := range len(fn.Results) + len(cases) {
			if short >= len(fn.Results) && len(cases) == 1 {
				continue
			}
			c := g.prepare(fn, cases)
			c.slices[short] = c.slices[short].Slice(0, 8)
			contents := func() columns {
				return mapped(c.slices, func(v reflect.Value) []uint64 { return g.values(v.Interface()) })
			}
			before := contents()
			func() {
				defer func() {
					if message, _ := recover().(string); !strings.HasPrefix(message, "vec: ") || !slices.EqualFunc(before, contents(), slices.Equal) {
						t.Errorf("%s with slice %d short: the panic is %q, and nothing should be written", name, short, message)
					}
				}()
				c.run()
			}()
		}
	})
}

func TestNoFunctionAllocates(t *testing.T) {
	forEachFunction(t, func(t *testing.T, name string, g goType, fn mathnames.Function, _ narrow.Format, cases columns) {
		c := g.prepare(fn, mapped(cases, func(column []uint64) []uint64 { return column[:100] }))
		scalar := g.forms[fn.Name].scalar
		if n := testing.AllocsPerRun(2, func() { c.function.Call(c.slices); g.onScalar(scalar, mathnames.Arguments{3, 5, 7}) }); n != 0 {
			t.Errorf("%s allocates %g times", name, n)
		}
	})
}

func TestSlicesMayStayOnTheStack(t *testing.T) {
	allocations := testing.AllocsPerRun(2, func() {
		var x, y [70]narrow.BF16
		var n [70]int32
		vec.Exp(y[:], x[:])
		vec.FMA(x[:], y[:], y[:], y[:])
		vec.Pow(y[:], x[:], x[:])
		vec.Frexp(x[:], n[:], y[:])
		vec.Copysign(x[:], x[:], y[:])
	})
	if allocations != 0 {
		t.Errorf("%g allocations", allocations)
	}
}

func TestFirstUseFromSeveralGoroutines(t *testing.T) {
	vec.ForgetTables()
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() {
			x := narrow.From[narrow.F16](float64(i))
			values := slices.Repeat([]narrow.F16{x}, 100)
			if vec.Tanh(values, values); values[0] != nmath.Tanh(x) || values[99] != values[0] {
				t.Errorf("tanh(%v) is %v and %v", x, values[0], values[99])
			}
		})
	}
	group.Wait()
}

func TestBitsAboveTheWidthAreIgnored(t *testing.T) {
	clean, dirty := make([]narrow.E2M1, 256), make([]narrow.E2M1, 256)
	for i := range clean {
		clean[i].Bits, dirty[i].Bits = uint8(i%16), uint8(i)
	}
	for name, apply := range map[string]func(dst, src []narrow.E2M1){
		"exp": vec.Exp[narrow.E2M1], "neg": vec.Neg[narrow.E2M1],
		"add": func(dst, src []narrow.E2M1) { vec.Add(dst[1:], src[1:], src[:255]) },
		"pow": func(dst, src []narrow.E2M1) { vec.Pow(dst[1:], src[1:], src[:255]) },
	} {
		got, want := make([]narrow.E2M1, 256), make([]narrow.E2M1, 256)
		apply(got, dirty)
		if apply(want, clean); !slices.Equal(got, want) {
			t.Errorf("%s gives %#v, want %#v", name, got, want)
		}
	}
}
