package htmlreport

import (
	"embed"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/ui/report"
	"github.com/narrowfloat/narrow/internal/ui/web"
)

//go:embed assets
var assets embed.FS

// Write writes the page as one HTML document.
func (p *Page) Write(w io.Writer) error {
	data, err := p.data()
	if err != nil {
		return err
	}
	title := fmt.Sprintf("%s · narrow %s", report.Escape(filepath.Base(p.Input)), p.Command)
	return web.Document{Title: title, Assets: assets, Data: data}.Write(w)
}

// pageData is what assets/data.js calls a Report. It is laid out in columns, one entry for each tensor,
// which halves the size of the file and lets the script sort without building an object for every row.
type pageData struct {
	Command  Command     `json:"command"`
	Input    string      `json:"input"`
	Against  string      `json:"against"`
	Facts    [][2]string `json:"facts"`
	Warnings []string    `json:"warnings"`
	Specials []string    `json:"specials"`
	LeftOut  string      `json:"leftOut"`

	Words  []string         `json:"words"`  // the texts that repeat: shapes, types and notes
	Ranges map[int]spanData `json:"ranges"` // by the word of the type

	Names      []string     `json:"names"`
	Shapes     []int        `json:"shapes"`
	Types      []int        `json:"types"`
	Elements   []int64      `json:"elements"`
	Bytes      []int64      `json:"bytes"`
	Magnitudes [][]int64    `json:"magnitudes"` // zeros, non-finite values, the lowest binade, and then the counts
	Targets    []targetData `json:"targets"`

	places map[string]int // in Words
}

type targetData struct {
	Name       string   `json:"name"`
	TotalBytes int64    `json:"totalBytes"`
	TotalSNR   figures  `json:"totalSNR"` // one figure
	KL         *float64 `json:"kl,omitempty"`

	Types      []int         `json:"types"`
	Notes      []int         `json:"notes"`
	Bytes      []int64       `json:"bytes"`
	SNR        figures       `json:"snr"` // NaN for a tensor that was not measured
	MaxError   figures       `json:"maxError"`
	Overflow   []int64       `json:"overflow,omitempty"`
	Underflow  []int64       `json:"underflow,omitempty"`
	NaN        map[int]int64 `json:"nan"` // by tensor, since few have any
	Inf        map[int]int64 `json:"inf"`
	Differs    []int         `json:"differs,omitempty"`
	Tolerated  []int         `json:"tolerated,omitempty"`
	Mismatches []int64       `json:"mismatches,omitempty"`
	MaxULP     figures       `json:"maxULP,omitempty"`
}

// spanData is the range of a format, or of the elements of a scheme.
type spanData struct {
	Element     string  `json:"element"`
	Scaled      bool    `json:"scaled"`
	OneScale    bool    `json:"oneScale"` // for the whole tensor
	Reach       int     `json:"reach"`    // in binades, from a tensor's largest scale to its smallest; 0 if they are not tied
	MinPositive float64 `json:"minPositive"`
	MinNormal   float64 `json:"minNormal"`
	Max         float64 `json:"max"`
}

// figures are written to seven digits. NaN becomes null, and an infinity a number too large for JavaScript.
type figures []float64

func (f figures) MarshalJSON() ([]byte, error) {
	text := []byte{'['}
	for i, x := range f {
		if i > 0 {
			text = append(text, ',')
		}
		switch {
		case math.IsNaN(x):
			text = append(text, "null"...)
		case math.IsInf(x, 1):
			text = append(text, "1e999"...)
		case math.IsInf(x, -1):
			text = append(text, "-1e999"...)
		default:
			text = strconv.AppendFloat(text, x, 'g', 7, 64)
		}
	}
	return append(text, ']'), nil
}

func (p *Page) data() (*pageData, error) {
	if len(p.Targets) == 0 {
		return nil, fmt.Errorf("the page for %s has no target", p.Input)
	}
	n := len(p.Tensors)
	d := &pageData{
		Command: p.Command, Input: report.Escape(p.Input), Against: report.Escape(p.Against),
		Specials: []string{}, LeftOut: p.LeftOut,
		Facts: [][2]string{}, Warnings: []string{}, Words: []string{}, Ranges: map[int]spanData{}, places: map[string]int{},
		Names: make([]string, n), Shapes: make([]int, n), Types: make([]int, n),
		Elements: make([]int64, n), Bytes: make([]int64, n), Magnitudes: make([][]int64, n),
	}
	for _, fact := range p.Facts {
		d.Facts = append(d.Facts, [2]string{report.Escape(fact.Label), report.Escape(fact.Value)})
	}
	for _, warning := range p.Warnings {
		d.Warnings = append(d.Warnings, report.Escape(warning))
	}
	for i, t := range p.Tensors {
		shape, elements := describeShape(t.Shape)
		d.Names[i], d.Shapes[i], d.Types[i] = report.Escape(t.Name), d.word(shape), d.word(t.Type)
		d.Elements[i], d.Bytes[i] = elements, t.Bytes
		h := t.Magnitudes
		d.Magnitudes[i] = append([]int64{h.Zeros, h.NonFinite, int64(h.Low)}, h.Counts...)
	}
	for _, sentence := range p.specials() {
		d.Specials = append(d.Specials, report.Escape(sentence))
	}
	for k := range p.Targets {
		d.Targets = append(d.Targets, d.target(p, k))
	}
	return d, nil
}

func (d *pageData) target(p *Page, k int) targetData {
	n, target := len(p.Tensors), p.Targets[k]
	t := targetData{
		Name: report.Escape(target.Name), TotalBytes: target.Bytes, TotalSNR: figures{target.SNR}, KL: target.KL,
		Types: make([]int, n), Notes: make([]int, n), Bytes: make([]int64, n), SNR: make(figures, n), MaxError: make(figures, n),
		NaN: map[int]int64{}, Inf: map[int]int64{},
	}
	if p.Command != Compare {
		t.Overflow, t.Underflow = make([]int64, n), make([]int64, n)
	}
	known := map[int]bool{}
	for i := range p.Tensors {
		r := p.Tensors[i].Result(k)
		if !r.Measured {
			r.SNR, r.MaxError, r.MaxULP = math.NaN(), math.NaN(), math.NaN()
		}
		t.Types[i], t.Notes[i], t.Bytes[i], t.SNR[i], t.MaxError[i] = d.word(r.Type), d.word(r.Note), r.Bytes, r.SNR, r.MaxError
		if target.Bytes == 0 {
			t.TotalBytes += r.Bytes
		}
		if !known[t.Types[i]] {
			known[t.Types[i]] = true
			if span, ok := spanOf(r.Type); ok {
				d.Ranges[t.Types[i]] = span
			}
		}
		if r.Specials.Any() {
			t.NaN[i], t.Inf[i] = r.Specials.NaN, r.Specials.Inf
		}
		if p.Command != Compare {
			t.Overflow[i], t.Underflow[i] = r.Overflow, r.Underflow
			continue
		}
		t.Differs, t.Tolerated = append(t.Differs, bit(r.Differs)), append(t.Tolerated, bit(r.Tolerated))
		t.Mismatches, t.MaxULP = append(t.Mismatches, r.Mismatches), append(t.MaxULP, r.MaxULP)
	}
	return t
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// word returns the place of text in Words.
func (d *pageData) word(text string) int {
	place, ok := d.places[text]
	if !ok {
		place = len(d.Words)
		d.places[text], d.Words = place, append(d.Words, report.Escape(text))
	}
	return place
}

func describeShape(shape []int64) (text string, elements int64) {
	if len(shape) == 0 {
		return "scalar", 1
	}
	sizes, elements := make([]string, len(shape)), 1
	for i, size := range shape {
		sizes[i], elements = strconv.FormatInt(size, 10), elements*size
	}
	return strings.Join(sizes, "×"), elements
}

// spanOf finds the range of a scheme or a format. Other types, such as integers, have none.
func spanOf(name string) (spanData, bool) {
	format, err := narrow.ParseFormat(name)
	scheme, schemeErr := block.ParseScheme(name)
	if schemeErr == nil {
		format = scheme.ElementFormat()
	} else if err != nil {
		return spanData{}, false
	}
	span := spanData{
		Element: format.String(), Scaled: schemeErr == nil, OneScale: scheme == block.FP8Tensor,
		MinPositive: format.MinPositive(), MinNormal: format.MinNormal(), Max: format.Max(),
	}
	if scheme.HasGlobalScale() {
		scales := scheme.ScaleFormat(block.Options{})
		span.Reach = math.Ilogb(format.Max()*scales.Max()) - math.Ilogb(format.Max()*scales.MinPositive())
	}
	if format.Layout().TwosComplement {
		span.MinNormal = span.MinPositive // fixed point has no subnormals
	}
	return span, true
}
