package htmlreport

import (
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/ui/web/browsertest"
)

const (
	markup = `</script><script>document.title="ran"</script><img src=a><!--`
	names  = "#tensors .name"
)

func measured(typeName string, bytes int64, snr float64) Result {
	return Result{Type: typeName, Bytes: bytes, Measured: true, SNR: snr, MaxError: 1 / snr}
}

// tensor has 1,000 values in bf16, with magnitudes from 2^-10 to 2^-5, and a zero for every ten.
func tensor(name string, results ...Result) Tensor {
	magnitudes := stats.Histogram{Zeros: 100, Low: -10, Counts: []int64{50, 100, 150, 200, 400}}
	return Tensor{Name: name, Shape: []int64{10, 100}, Type: "bf16", Bytes: 2000, Magnitudes: magnitudes, Result: oneOf(results...)}
}

func oneOf(results ...Result) func(int) Result {
	return func(target int) Result { return results[target] }
}

func conversion() Page {
	overflowed := measured("e4m3fn", 1000, 9)
	overflowed.Overflow, overflowed.Underflow = 3, 40
	return Page{
		Command: Convert, Input: "models/in.safetensors", Facts: []Fact{{"rounding", "nearest-even"}},
		Targets: []Target{{Name: "e4m3fn", SNR: 21.04}},
		Tensors: []Tensor{
			tensor("layer.10", measured("e4m3fn", 1000, 31.5)),
			tensor("norm", Result{Type: "bf16", Bytes: 2000, Note: "skipped"}),
			tensor("layer.2", overflowed),
			tensor("layer.1", measured("e4m3fn", 1000, math.Inf(1))),
			tensor("layer.3", measured("e4m3fn", 1000, math.Inf(-1))),
		},
	}
}

func many(n int) Page {
	p := Page{Command: Convert, Input: "many", Targets: []Target{{Name: "mxfp4", SNR: 19}}}
	for i := range n {
		snr := 19 + math.Sin(float64(i))*math.Cos(float64(i)/4000)
		p.Tensors = append(p.Tensors, tensor(fmt.Sprintf("model.layers.%d.experts.%d.weight", i/100, i%100), measured("mxfp4", 531<<(i%7), snr)))
	}
	worst := p.Tensors[n*3/4].Result(0)
	worst.SNR = 5
	p.Tensors[n*3/4].Result = oneOf(worst)
	return p
}

func text(t *testing.T, p Page) string {
	t.Helper()
	var b strings.Builder
	if err := p.Write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestSizeOfFile(t *testing.T) {
	if size := len(text(t, many(10_000))); size > 10_000*130 {
		t.Errorf("10,000 tensors take %d bytes", size)
	}
}

// clickDot clicks the lowest dot of a chart.
func clickDot(tab browsertest.Tab, chart string) {
	tab.Eval(`(chart => {
		const dots = [...chart.querySelectorAll('.dot')].flatMap(path => [...path.getAttribute('d').matchAll(/M([\d.]+) ([\d.]+)/g)]);
		const [, x, y] = dots.reduce((a, b) => b[2] - a[2] > 0 ? b : a), box = chart.getBoundingClientRect();
		for (const type of ['pointermove', 'click']) chart.dispatchEvent(new MouseEvent(type, {clientX: +x + box.x, clientY: +y + box.y}));
	})(document.querySelector('` + chart + ` > svg'))`)
}

func TestInABrowser(t *testing.T) { browsertest.InEach(t, testIn) }

func testIn(t *testing.T, browser browsertest.Browser) {
	open := func(t *testing.T, p Page) browsertest.Tab {
		path := filepath.Join(t.TempDir(), "report.html")
		if err := os.WriteFile(path, []byte(text(t, p)), 0o666); err != nil {
			t.Fatal(err)
		}
		return browser.Open(t, (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String())
	}

	t.Run("convert", func(t *testing.T) {
		tab := open(t, conversion())
		tab.Shows("h1", "in.safetensors to e4m3fn")
		tab.Shows("#totals dd", "5.86 KiB", "60% of 9.77 KiB", "21.0 dB", "over 4 of 5 tensors", "−∞ dB", "layer.3", "3 values", "and 1% became zero")
		// e4m3fn is subnormal from 2^-9 up to 2^-6.
		tab.Shows("#magnitudes li", "5% too small", "45% subnormal", "40% normal", "10% zero")
		tab.Shows("#tensors .row:nth-child(2) > *", "layer.2", "9.0 dB", "0.111", "3", "40", "10×100", "1000 B", "bf16", "e4m3fn", "", "")
		tab.Expect("[...document.querySelectorAll('#snr .dot, #size .dot')].map(e => e.getAttribute('d').split('M').length - 1)", "3,1,3,1")

		tab.Shows(names, "layer.3", "layer.2", "layer.10", "layer.1", "norm")
		tab.Click("#sort-snr")
		tab.Shows(names, "layer.1", "layer.10", "layer.2", "layer.3", "norm")
		tab.Click("#sort-name")
		tab.Shows(names, "layer.1", "layer.2", "layer.3", "layer.10", "norm")
		tab.Press(kb.Enter)
		tab.Shows(names, "norm", "layer.10", "layer.3", "layer.2", "layer.1")
		tab.Type("#filter", "LAY*1")
		tab.Shows(names, "layer.10", "layer.1")
		tab.Click("#tensor-3")
		tab.Reload()
		tab.Shows(names, "layer.10", "layer.1")
		tab.Shows(".chosen .name", "layer.1")

		clickDot(tab, "#snr") // on a tensor that the filter hides
		tab.Shows("#snr .tip b, .chosen .name", "layer.3", "layer.3")
		tab.Shows(".detail li", "5% too small", "45% subnormal", "40% normal", "10% zero")
		tab.CheckLooks("convert")
		// On a phone, a tensor that was only copied does not list the figures that it lacks.
		tab.Expect("[...document.querySelector('#tensor-1').closest('tr').cells].filter(e => e.checkVisibility()).map(e => e.textContent)",
			"norm,10×100,1.95 KiB,bf16,bf16,skipped,")
	})

	t.Run("sweep", func(t *testing.T) {
		tab := open(t, Page{
			Command: Sweep, Input: "model",
			Targets: []Target{{Name: "fp8-tensor", SNR: 31}, {Name: "mxfp4", SNR: 18, Bytes: 1100}},
			Tensors: []Tensor{
				tensor("a", measured("fp8-tensor", 1000, 30), measured("mxfp4", 500, 19)),
				tensor("b", measured("fp8-tensor", 1000, 32), measured("mxfp4", 500, 17)),
			},
		})
		tab.Shows("#targets tbody tr > *", "fp8-tensor", "1.95 KiB", "8.00", "31.0 dB", "30.0 dB", "mxfp4", "1.07 KiB", "4.00", "18.0 dB", "17.0 dB")
		tab.Shows(names, "a", "b")
		tab.Shows("#targets .chosen, #tradeoff .strong, #dense p") // nothing passes for advice
		clickDot(tab, "#tradeoff")
		tab.Shows(names, "b", "a")
		tab.Reload()
		tab.Shows("#targets .chosen button, #tradeoff .strong, #target :checked, "+names, "mxfp4", "mxfp4", "mxfp4", "b", "a")
		// A scale puts the top binade at e2m1's [4, 8), and 0.5 is three binades below that.
		tab.Shows("#magnitudes li", "5% under smaller scales", "85% under the largest scale", "10% zero")
		tab.Click("#target-0")
		tab.Shows("#magnitudes li", "90% normal", "10% zero")
		tab.Eval("history.back()")
		tab.Shows("#targets .chosen button", "mxfp4")
	})

	t.Run("why the sizes of a sweep differ", func(t *testing.T) {
		kept := func(why string) Result { return Result{Type: "bf16", Bytes: 2000, Note: why} }
		always := func(name, why string) Tensor { return tensor(name, kept(why), kept(why), kept(why)) }
		const misfit = "rows do not fit the block"
		tab := open(t, Page{
			Command: Sweep, Input: "/models/checkpoints/run-20260131/step-1234567890",
			Targets: []Target{{Name: "fp8-channel", SNR: 31}, {Name: "mxfp8", SNR: 30}, {Name: "mxfp4", SNR: 18}},
			Tensors: []Tensor{
				always("embed", "an embedding"), always("norm.1", "a norm"), always("norm.2", "a norm"),
				tensor("up", measured("fp8-channel", 1024, 31), measured("mxfp8", 1024, 30), measured("mxfp4", 512, 18)),
				tensor("model.language_model.layers.10.experts.127.down_proj.weight", measured("fp8-channel", 1024, 31), kept(misfit), kept(misfit)),
			},
		})
		tab.Shows("#targets tr > :nth-child(3)", "Dense", "5.86 KiB", "7.81 KiB", "7.81 KiB")
		tab.Shows("#dense p + p", "Every target keeps 3 tensors (5.86 KiB) dense: a norm (2); an embedding (1).",
			"mxfp8 and mxfp4 keep 1 more tensor (1.95 KiB) dense: "+misfit+".")
		tab.CheckLooks("sweep")
		// On a phone the figures still stand in columns, and the chart does not grow with the table above it.
		tab.Expect("new Set([...document.querySelectorAll('#targets tr > :last-child')].map(e => e.getBoundingClientRect().right)).size", "1")
		tab.Expect("document.getElementById('tradeoff').offsetHeight", "260")
	})

	t.Run("a lossless target does not flatten the rest", func(t *testing.T) {
		tab := open(t, Page{
			Command: Sweep, Targets: []Target{{"bf16", 9, math.Inf(1), nil}, {"f16", 9, 195, nil}, {"mxfp8", 5, 31, nil}, {"mxfp4", 3, 19, nil}},
		})
		tab.Shows("#target :checked", "mxfp8")
		tab.Expect("[...document.querySelectorAll('#tradeoff text')].map(e => e.textContent).filter(s => /dB|exact/.test(s)).slice(0, 3)", "exact,>90 dB,18 dB")
	})

	t.Run("a crowded target's name does not stand beside another's dot", func(t *testing.T) {
		tab := open(t, Page{Command: Sweep, Targets: []Target{
			{"bf16", 30_000, math.Inf(1), nil}, {"e4m3fn", 17_700, 31.5, nil}, {"fp8-tensor", 17_760, 31.6, nil},
			{"fp8-channel", 18_500, 32.4, nil}, {"mxfp8", 18_100, 31.5, nil}, {"mxfp4", 11_970, 19.1, nil},
		}})
		tab.Resize(320)
		tab.Expect("document.querySelector('#tradeoff > svg').getAttribute('width') < 320", "true")
		// The dots are drawn from left to right, so the fifth is that of fp8-channel.
		tab.Expect(`(chart => {
			const [x, y] = chart.querySelector('.dot').getAttribute('d').split('M')[5].split(/[ h]/);
			const distance = e => Math.hypot(e.getAttribute('x') - x, e.getAttribute('y') - 4 - y);
			return [...chart.querySelectorAll('.halo')].sort((a, b) => distance(a) - distance(b))[0].textContent;
		})(document.getElementById('tradeoff'))`, "fp8-channel")
	})

	t.Run("the reach of NVFP4", func(t *testing.T) {
		// The least value is 0.5 × 2^-9 and the largest 6 × 448, which lies 21 binades higher.
		wide := tensor("wide", measured("nvfp4", 1000, 20))
		wide.Magnitudes = stats.Histogram{Low: -30, Counts: slices.Repeat([]int64{1}, 25)}
		tab := open(t, Page{Command: Convert, Targets: []Target{{Name: "nvfp4"}}, Tensors: []Tensor{wide}})
		tab.Shows("#magnitudes li", "12% too small", "72% under smaller scales", "16% under the largest scale")
	})

	t.Run("compare", func(t *testing.T) {
		near, wrong := measured("f16", 2000, 50), measured("f16", 2000, 60)
		near.Tolerated = true
		wrong.Differs, wrong.Mismatches, wrong.MaxULP = true, 30, 2.5
		tab := open(t, Page{
			Command: Compare, Input: "got/w.npz", Against: "want/w.npz", Targets: []Target{{SNR: 55}},
			Tensors: []Tensor{
				tensor("close", near), tensor("lost", Result{Differs: true, Note: "missing"}), tensor("wrong", wrong),
			},
		})
		tab.Shows("h1", "got/w.npz against want/w.npz")
		tab.Shows("#totals dd", "Different", "in 2 of 3 tensors", "30", "1.5% of 2,000 values", "55.0 dB", "over 2 of 3 tensors", "50.0 dB", "close")
		tab.Shows(names, "wrong", "lost", "close")
		tab.Shows("#tensors .row:first-child > *", "wrong", "differs", "60.0 dB", "0.0167", "2.5", "30", "10×100", "1.95 KiB", "f16", "bf16", "", "")
		tab.CheckLooks("compare")

		for snr, want := range map[float64][]string{50: {"Within tolerance", "passes"}, math.Inf(1): {"Equal", "equal"}} {
			result := measured("f16", 2000, snr)
			result.Tolerated = snr == 50
			p := Page{Command: Compare, Targets: []Target{{SNR: snr}}, Tensors: []Tensor{tensor("w", result)}}
			open(t, p).Shows("#totals :first-child > .figure, #tensors td:nth-child(2)", want...)
		}
	})

	t.Run("a small difference among exact tensors", func(t *testing.T) {
		exact, nan, wrong := measured("f32", 4000, math.Inf(1)), measured("f32", 4000, math.Inf(1)), measured("f32", 4000, 5)
		nan.Differs, wrong.Differs, wrong.MaxULP = true, true, 838_861
		p := Page{Command: Compare, Targets: []Target{{SNR: 120}}, Tensors: []Tensor{tensor("a", exact), tensor("b", nan), tensor("c", wrong)}}
		tab := open(t, p)
		tab.Shows("#tensors td:is(:nth-child(3), :nth-child(5))", "5.0 dB", "838,861", "–", "0", "exact", "0")
		tab.Expect(`document.querySelector('#snr .grid[y1="' + document.querySelector('#snr .marker').getAttribute('y1') + '"] + text').textContent`, ">60 dB")

		p.Targets[0].SNR, p.Tensors = math.Inf(1), p.Tensors[:2]
		open(t, p).Shows("#totals .figure", "Different", "0", "–", "–")
	})

	t.Run("odd tensors stay readable", func(t *testing.T) {
		p := conversion()
		p.Tensors[0].Name, p.Tensors[2].Name, p.Tensors[3].Name = "", strings.Repeat("😀", 200), strings.Repeat("😀", 200)+"x"
		p.Tensors[4].Magnitudes = stats.Histogram{Low: 127, Counts: []int64{1000}}
		overflowed := p.Tensors[2].Result(0)
		overflowed.Overflow = 12_345_678_901
		p.Tensors[2].Result = oneOf(overflowed)
		tab := open(t, p)
		tab.Expect("document.getElementById('tensor-0').offsetHeight > 0", "true")
		tab.Expect("[...document.querySelectorAll('#snr text')].every(e => e.textContent.isWellFormed())", "true")
		// The five bars of the others keep 4 pixels each, and the outlier, in the first row, is still there.
		tab.Expect("[...document.querySelectorAll('#tensors svg')].map(e => Math.min(e.getBBox().width, 20))", "1,20,20,20,20")
		tab.CheckLooks("odd")
	})

	t.Run("names and flags can be read", func(t *testing.T) {
		p := Page{Command: Convert, Input: "tiny-llama.safetensors", Targets: []Target{{Name: "mxfp4", SNR: 19}}}
		for spaces := range 40 { // one of these has the flag at the end of a line, whatever the font
			p.Warnings = append(p.Warnings, strings.Repeat("a ", spaces)+"--min-snr=-inf accepts the loss")
		}
		for i := range 14 {
			name := fmt.Sprintf("model.layers.%d.self_attn.%c_proj.weight", i/4, "qkvo"[i%4])
			p.Tensors = append(p.Tensors, tensor(name, measured("mxfp4", 531, 19)))
		}
		tab := open(t, p)
		tab.Expect("[...document.querySelectorAll('#snr text')].some(e => /[qkvo]_proj/.test(e.textContent))", "true")
		tab.CheckLooks("names")
	})

	t.Run("text stays text", func(t *testing.T) {
		result := measured(markup, 1000, 20)
		result.Note = markup
		tab := open(t, Page{
			Command: Sweep, Input: "<b>&amp;", Facts: []Fact{{markup, markup}}, Warnings: []string{markup}, Targets: []Target{{Name: markup, SNR: 20}},
			Tensors: []Tensor{tensor(markup, result), tensor("a\u202eb\x00\xff", measured("f16", 1000, 30))},
		})
		clickDot(tab, "#size")
		tab.Shows(names, markup, `a\u202eb\x00\xff`)
		tab.Shows("#facts dd, #warnings p, #targets button, #size .tip b, .chosen .note", markup, markup, markup, markup, markup)
		tab.Expect("[document.title, document.scripts.length, document.images.length]", "<b>&amp; · narrow sweep,2,0")
		tab.CheckLooks("markup")
	})

	t.Run("nothing to plot", func(t *testing.T) {
		p := Page{Command: Convert, Input: "empty", Targets: []Target{{Name: "f16", SNR: math.NaN()}}}
		open(t, p).Shows(".empty, #shown", "Nothing was measured.", "Nothing was measured.", "No values were counted.", "0 tensors")

		p.Tensors = []Tensor{{Name: "zeros", Magnitudes: stats.Histogram{Zeros: 1}, Result: oneOf(measured("f16", 0, math.Inf(1)))}}
		open(t, p).Shows(".empty, #snr text", "exact", "zeros", "1 zero and 0 NaN or Inf, and no other values.")
	})

	t.Run("many tensors", func(t *testing.T) {
		tab := open(t, many(100_000))
		tab.Shows("#shown", "1–25 of 100,000")
		// What keeps the page quick is that the document does not grow with the tensors.
		tab.Expect("document.querySelectorAll('*').length < 1500", "true")
		tab.Click("#sort-name")
		tab.Click("#next")
		tab.Shows("#tensors .row:first-child .name", "model.layers.0.experts.25.weight")
		clickDot(tab, "#snr") // the one outlier has not been thinned away
		tab.Shows("#shown, .chosen .name", "75,001–75,025 of 100,000", "model.layers.750.experts.0.weight")
		tab.CheckLooks("many")
	})
}
