package stats_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

func array(f soft.Format, values ...float64) narrow.Array {
	a := narrow.NewArray(narrow.Format(f), len(values))
	narrow.Pack(a, values, narrow.Mode{})
	return a
}

func TestPolicies(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	const passes = stats.Cause(99)
	for _, c := range []struct {
		policy   stats.Overflow
		to       soft.Format
		x, want  float64
		overflow int64
		cause    stats.Cause
	}{
		{stats.Auto, soft.E4M3FN, 464, 448, 0, passes},
		{stats.Auto, soft.E4M3FN, -480, -448, 1, passes},
		{stats.Auto, soft.E4M3FN, nan, nan, 0, passes},
		{stats.Auto, soft.E4M3FN, inf, 0, 0, stats.NoInf},
		{stats.Auto, soft.E5M2, -inf, -inf, 0, passes},
		{stats.Auto, soft.F64, inf, inf, 0, passes},
		{stats.Auto, soft.F16, 1e6, 65504, 1, passes},
		{stats.Auto, soft.E2M1, nan, 0, 0, stats.NoNaN},
		{stats.Auto, soft.E8M0, 0, 0x1p-127, 0, passes},
		{stats.Auto, soft.E8M0, -1, 0, 0, stats.Negative},
		{stats.Auto, soft.UE4M3, math.Copysign(0, -1), 0, 0, passes},
		{stats.Saturate, soft.E5M2, inf, 57344, 1, passes},
		{stats.Saturate, soft.UE4M3, -1, 0, 0, stats.Negative},
		{stats.Nonfinite, soft.E4M3FN, 480, nan, 1, passes},
		{stats.Nonfinite, soft.E4M3FN, inf, nan, 1, passes},
		{stats.Nonfinite, soft.F16, 1e6, inf, 1, passes},
		{stats.Nonfinite, soft.F16, inf, inf, 0, passes},
		{stats.Nonfinite, soft.E2M1, 8, 6, 1, passes},
		{stats.Nonfinite, soft.E8M0, -1, nan, 1, passes},
		{stats.Nonfinite, soft.E8M0, 0, nan, 1, passes},
		{stats.Fail, soft.E4M3FN, 464, 448, 0, passes},
		{stats.Fail, soft.E4M3FN, 480, 0, 0, stats.OutOfRange},
		{stats.Fail, soft.F16, inf, inf, 0, passes},
	} {
		for _, from := range []soft.Format{soft.BF16, soft.TF32, soft.F32, soft.F64} {
			for _, skip := range []bool{false, true} {
				const n, at = 20000, 17777
				values := make([]float64, n)
				for i := range values {
					values[i] = 1
				}
				values[at] = c.x
				dst := narrow.NewArray(narrow.Format(c.to), n)
				loss, err := stats.Converter{Overflow: c.policy, SkipErrors: skip}.Convert(dst, array(from, values...), 0)
				if refusal, refused := errors.AsType[*stats.Refusal](err); refused || c.cause != passes {
					if !refused || refusal.Cause != c.cause || refusal.Index != at {
						t.Errorf("%+v from %v: error %v", c, from, err)
					}
					continue
				}
				got := dst.At(at)
				if got != c.want && (!math.IsNaN(got) || !math.IsNaN(c.want)) || loss.Overflow != c.overflow || loss.Elements != n ||
					(loss.NaN == 1) != math.IsNaN(c.x) || (loss.Inf == 1) != math.IsInf(c.x, 0) {
					t.Errorf("%+v from %v: got %g and %+v", c, from, got, loss)
				}
			}
		}
	}
}

func TestFiguresEqualAPlainLoop(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	values := make([]float64, 9000)
	for i := range values {
		values[i] = r.NormFloat64()
	}
	values[10], values[4000], values[4001] = 0, math.NaN(), 3e4
	for _, from := range []soft.Format{soft.E5M2, soft.F16, soft.BF16, soft.F32, soft.F64} {
		for _, to := range []soft.Format{soft.E4M3FN, soft.E3M4, soft.E4M3FNUZ} {
			src, dst := array(from, values...), narrow.NewArray(narrow.Format(to), len(values))
			loss, err := stats.Converter{}.Convert(dst, src, 0)
			var signal, noise, worst float64
			var underflow int64
			for i := range values {
				if x, y := src.At(i), dst.At(i); !math.IsNaN(x) {
					signal, noise, worst = signal+x*x, noise+(x-y)*(x-y), max(worst, math.Abs(x-y))
					if x != 0 && y == 0 {
						underflow++
					}
				}
			}
			snr := 10 * math.Log10(signal/noise)
			if err != nil || math.Abs(loss.SNR()-snr) > 1e-9 || loss.MaxError != worst || loss.Underflow != underflow {
				t.Errorf("%v to %v: %g dB, %+v, %v; want %g dB, %g and %d", from, to, loss.SNR(), loss, err, snr, worst, underflow)
			}
		}
	}
}

func TestSNRAtTheExtremes(t *testing.T) {
	for _, c := range []struct {
		policy stats.Overflow
		values []float64
		want   float64
	}{
		{stats.Auto, []float64{0, 0}, math.Inf(1)},
		{stats.Auto, []float64{1e-300, 2e-300}, 0},
		{stats.Auto, []float64{1, 1e-200}, 4000},
		{stats.Auto, []float64{1, math.MaxFloat64, -math.MaxFloat64}, 0},
		{stats.Nonfinite, []float64{1, 1e9}, math.Inf(-1)},
	} {
		dst := narrow.NewArray(narrow.Format(soft.E4M3FN), len(c.values))
		loss, _ := stats.Converter{Overflow: c.policy}.Convert(dst, array(soft.F64, c.values...), 0)
		if got := loss.SNR(); got != c.want && !(math.Abs(got-c.want) < 1e-6) {
			t.Errorf("%v gives %g dB, want %g", c.values, got, c.want)
		}
	}
}

func TestSummary(t *testing.T) {
	for _, f := range []soft.Format{soft.E5M2, soft.F64} {
		got := stats.Summarize(array(f, math.NaN(), math.Inf(-1)))
		got.Add(stats.Summarize(array(f, 3, 2, math.Inf(1))))
		got.Add(stats.Summarize(array(f)))
		if want := (stats.Summary{Elements: 5, NaN: 1, Inf: 2, Min: 2, Max: 3}); got != want {
			t.Errorf("%v: %+v, want %+v", f, got, want)
		}
		got.Add(stats.Summarize(array(f, 0, -4, math.Copysign(0, -1))))
		if want := (stats.Summary{Elements: 8, Zeros: 2, NaN: 1, Inf: 2, Min: -4, Max: 3}); got != want {
			t.Errorf("%v: %+v, want %+v", f, got, want)
		}
	}
}
