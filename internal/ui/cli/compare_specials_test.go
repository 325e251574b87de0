package cli

import (
	"encoding/binary"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/ui/web/browsertest"
)

// givenSpecials has every kind of NaN and Inf, behind more ordinary mismatches than a report lists.
func givenSpecials(t *testing.T) {
	t.Helper()
	var got, want []tensor
	for i := range 9 {
		name := fmt.Sprint("off", i)
		got, want = append(got, filled(name, "F32", shape(2), 2)), append(want, filled(name, "F32", shape(2), 1))
	}
	givenPair(t,
		append(got, filled("late", "F32", shape(10), 2, 2, 2, 2, 2, 2, inf, nan, -inf, 1), filled("dead", "F32", shape(1200), nan),
			filled("mask", "BF16", shape(4), 0, -inf, -inf, nan)),
		append(want, filled("late", "F32", shape(10), 1, 1, 1, 1, 1, 1, 1, 1, inf, nan), filled("dead", "F32", shape(1200), 1),
			filled("mask", "BF16", shape(4), 0, -inf, -inf, nan)))
}

func TestCompareSaysNaNAndInfFirst(t *testing.T) {
	givenSpecials(t)
	stdout, _ := run(t, 1, compareBoth)
	matches(t, stdout, `\AOnly GOT has 1,201 NaN and 2 Inf in "late" and 1 other tensor.\n`+
		`Only WANT has 1 NaN and 1 Inf in "late".\nBoth have 1 NaN and 2 Inf in "mask".\n\ntensor .*\nlate .* NaN\n`,
		`dead +f32 +f32 +1,200 +\+Inf +\+Inf +-Inf +NaN\n`,
		`10 of 10 elements; only GOT has 1 NaN and 2 Inf; only WANT has 1 NaN and 1 Inf\n  at 6: got \+Inf`, `worst finite: `)

	type counts struct {
		Specials map[string]map[string]int `json:"nan_inf"`
	}
	stdout, _ = run(t, 1, compareBoth+"--json")
	doc := decode[struct {
		counts
		Tensors []counts
	}](t, stdout)
	matches(t, fmt.Sprint(doc.Specials), `both:map\[inf:2 nan:1\] got_only:map\[inf:2 nan:1201\] want_only:map\[inf:1 nan:1\]`)
	matches(t, fmt.Sprint(doc.Tensors[10].Specials), `both:map\[inf:0 nan:0\] got_only:map\[inf:0 nan:1200\] want_only:map\[inf:0 nan:0\]`)
}

func TestCompareCountsNaNsAmongEqualChunks(t *testing.T) {
	const n = 3*mib/4 + 5
	want := filled("w", "F32", shape(n), 2)
	for _, i := range []int{0, mib/4 + 9000, n - 1} {
		binary.LittleEndian.PutUint32(want.Data[4*i:], 0x7fc00000)
	}
	givenPair(t, []tensor{want}, []tensor{want})
	stdout, _ := run(t, 0, compareBoth)
	matches(t, stdout, `\ABoth have 3 NaN in "w".\n\nEqual: `)

	got := tensor{"w", "F32", want.Shape, slices.Clone(want.Data)}
	binary.LittleEndian.PutUint32(got.Data[4:], 0x40400000)
	binary.LittleEndian.PutUint32(got.Data[2*mib:], 0x7f800000)
	givenPair(t, []tensor{got}, []tensor{want})
	stdout, _ = run(t, 1, compareBoth)
	matches(t, stdout, `\AOnly GOT has 1 Inf in "w".\nBoth have 3 NaN in "w".\n`, `Inf\n  at 524288: got \+Inf .*\n  at 1: got 3 `)
}

func TestCompareOfNothingFails(t *testing.T) {
	empty := filled("empty", "F32", shape(0, 3))
	for _, tensors := range [][]tensor{nil, {empty}} {
		givenPair(t, tensors, tensors)
		_, stderr := run(t, 2, compareBoth)
		matches(t, stderr, `nothing to compare: got.safetensors and want.safetensors hold no values`)
	}
	givenPair(t, []tensor{empty, filled("w", "F32", shape(1), 1)}, []tensor{empty, filled("w", "F32", shape(1), 2)})
	_, stderr := run(t, 2, compareBoth+"--only empty")
	matches(t, stderr, `--only leaves no values`)
	write(t, "empty.bin", nil)
	run(t, 2, "compare empty.bin empty.bin --from f16")
}

func TestCompareSaysWhatItLeftOut(t *testing.T) {
	a, b := filled("a", "F32", shape(2)), filled("b", "F32", shape(2))
	givenPair(t, []tensor{a, b, filled("c", "F32", shape(1))}, []tensor{a, b, filled("d", "F32", shape(1))})
	stdout, _ := run(t, 0, compareBoth+"--only a")
	matches(t, stdout, `\Aleft out: 3 tensors by --only\nEqual: 1 tensor`)
	stdout, _ = run(t, 0, compareBoth+"--only a --json")
	matches(t, stdout, `"identical": true`, `"only": 3,\s+"activation_scales": 0`)

	givenPair(t, append(fp8Layer("l", 1), filled("l.input_scale", "F32", shape(1), 1)), fp8Layer("l", 1))
	stdout, _ = run(t, 0, compareBoth)
	matches(t, stdout, `\Aleft out: 1 activation scale that only one side has\nEqual: 1 tensor`)
	stdout, _ = run(t, 1, compareBoth+"--stored")
	matches(t, stdout, `l.input_scale: not in WANT`)
}

func TestPagesHideNothing(t *testing.T) {
	browser := browsertest.Start(t)
	open := func(t *testing.T, status int, line string) browsertest.Tab {
		run(t, status, line+" --force --report page.html")
		path, err := filepath.Abs("page.html")
		check(t, err)
		return browser.Open(t, (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String())
	}
	const verdict = "#totals :first-child > dd"

	t.Run("NaN and Inf in a comparison", func(t *testing.T) {
		givenSpecials(t)
		tab := open(t, 1, compareBoth)
		tab.Shows("main > :first-child p", `Only GOT has 1,201 NaN and 2 Inf in "late" and 1 other tensor.`,
			`Only WANT has 1 NaN and 1 Inf in "late".`, `Both have 1 NaN and 2 Inf in "mask".`)
		tab.Shows("#totals .figure", "Different", "1,228", "−∞ dB", "−∞ dB")
		tab.Shows("#tensors .row:first-child > :nth-child(-n+6)", "dead", "differs", "1,200", "0", "−∞ dB", "∞")
		tab.CheckLooks("compare-nan")
	})

	t.Run("an allowance is no equality", func(t *testing.T) {
		givenPair(t, stored[uint16]("F16", 0, 0x3c00), stored[uint16]("F16", 0x8000, 0x3c00))
		for _, flags := range []string{"--allow signed-zero", "--atol 1", "--min-snr 9"} {
			tab := open(t, 0, compareBoth+flags)
			tab.Shows(verdict+", #tensors td:nth-child(-n+3)", "Within tolerance", "in 1 tensor", "passes", "–")
		}
	})

	t.Run("left out", func(t *testing.T) {
		a := filled("a", "F32", shape(2))
		givenPair(t, []tensor{a, filled("b", "F32", shape(1), 1)}, []tensor{a, filled("b", "F32", shape(1), 2)})
		tab := open(t, 0, compareBoth+"--only a")
		tab.Shows("#facts dd, "+verdict, "none", "a", "Equal", "in 1 tensor; left out: 1 tensor by --only")
	})

	t.Run("NaN and Inf in a conversion", func(t *testing.T) {
		given(t, filled("fine", "F32", shape(2, 2)), filled("big", "F32", shape(2, 2), 1, 1e6), filled("dead", "F32", shape(2, 2), nan, nan, nan, inf))
		tab := open(t, 0, "convert "+inFile+" --dry-run --to f16 --overflow nonfinite")
		tab.Shows("#specials p", `Overflow made NaN or Inf in "big", with 2 values out of range.`,
			`The input has 3 NaN and 1 Inf in "dead". SNR leaves those out.`)
		tab.Shows("#tensors .row > :nth-child(-n+4)", "dead", "3", "1", "–", "big", "0", "0", "−∞ dB", "fine", "0", "0", "exact")
		tab.CheckLooks("convert-nan")
	})

	t.Run("what a target of a sweep clips or keeps", func(t *testing.T) {
		given(t, filled("a.weight", "F32", shape(32, 32), 1, 1, 1, 1024), filled("b.weight", "F32", shape(32, 33), 1))
		tab := open(t, 0, "sweep "+inFile+" --to e4m3fn,mxfp4")
		tab.Shows("#targets tr > :is(:nth-child(3), :nth-child(7))", "Dense", "Overflow", "0 B", "256", "4.13 KiB", "0")
		tab.Shows("#dense p + p", "mxfp4 keeps 1 tensor (4.13 KiB) dense: rows do not fit the block.")
		tab.CheckLooks("sweep-overflow")
	})
}
