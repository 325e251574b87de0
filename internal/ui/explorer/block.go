package explorer

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/numeric/describe"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// pageLength is how many numbers are shown at a time. It is a whole number of blocks in every scheme.
const pageLength = 64

// A comparison is a row of numbers under two schemes. Its figures are of the whole row, and its blocks of one page.
type comparison struct {
	Verdict string       `json:"verdict"`
	Sides   [2]quantized `json:"sides"`
	Page    int          `json:"page"` // from 1
	Pages   int          `json:"pages"`
	Shown   string       `json:"shown"` // which numbers the page has
}

// A quantized is a row of numbers under one scheme.
type quantized struct {
	Scheme string       `json:"scheme"` // as the page's list has it
	Facts  []fact       `json:"facts"`
	Blocks []blockShown `json:"blocks"`

	snr  float64 // in dB; +Inf if nothing was lost
	bits float64 // for a value, with its share of the scale
}

type blockShown struct {
	Number   int            `json:"number"` // in the row, from 1
	Scale    codeShown      `json:"scale"`
	Elements []elementShown `json:"elements"` // without the zeros that fill the block
}

type codeShown struct {
	Format string    `json:"format"`
	Code   string    `json:"code"`
	Fields [3]string `json:"fields"` // the digits of the sign, the exponent and the fraction
	Value  string    `json:"value"`
}

type elementShown struct {
	codeShown
	Input  string `json:"input"`
	Result string `json:"result"`
	Lost   bool   `json:"lost"` // it was not zero, and now is

	// From and To are the input and the result, as shares of the largest input on the page.
	From float64 `json:"from"`
	To   float64 `json:"to"`
}

func hasShortBlocks(s block.Scheme) bool {
	return s.Block().Rows == 1 && s.Block().Cols > 0 && s.Block().Cols <= 32
}

// readBlocks compares the schemes left and right. A page that the list does not have becomes the nearest that it has.
func readBlocks(query url.Values) (comparison, error) {
	values, err := readValues(query.Get("block"))
	if err != nil {
		return comparison{}, err
	}
	c := comparison{Pages: (len(values) + pageLength - 1) / pageLength}
	page, _ := strconv.Atoi(query.Get("page"))
	c.Page = max(1, min(page, c.Pages))
	start, end := (c.Page-1)*pageLength, min(c.Page*pageLength, len(values))
	c.Shown = fmt.Sprintf("%s–%s of %s", humanize.Comma(int64(start+1)), humanize.Comma(int64(end)), spell.Count(int64(len(values)), "number"))
	for i, side := range []string{"left", "right"} {
		if c.Sides[i], err = quantize(values, query.Get(side), start, end); err != nil {
			return comparison{}, err
		}
	}
	c.Verdict = verdict(c.Sides[0], c.Sides[1])
	return c, nil
}

// verdict says which scheme lost less, and at what cost in bits.
func verdict(better, worse quantized) string {
	if better.snr < worse.snr {
		better, worse = worse, better
	}
	switch good, bad := snrText(better.snr), snrText(worse.snr); {
	case better.Scheme == worse.Scheme:
		return "Choose two different schemes to see which loses less."
	case math.IsInf(worse.snr, 1):
		return "Neither lost anything" + smaller(better, worse)
	case good == bad:
		return "Both have an SNR of " + good + smaller(better, worse)
	case math.IsInf(better.snr, 1):
		return fmt.Sprintf("%s lost nothing, and %s has an SNR of %s%s", better.Scheme, worse.Scheme, bad, smaller(better, worse))
	default:
		return fmt.Sprintf("%s lost less, with an SNR of %s against %s%s", better.Scheme, good, bad, smaller(better, worse))
	}
}

// smaller ends a verdict.
func smaller(a, b quantized) string {
	if a.bits == b.bits {
		return ". They take the same room."
	}
	if a.bits > b.bits {
		a, b = b, a
	}
	return fmt.Sprintf(". %s is smaller, at %g bits a value against %g.", a.Scheme, a.bits, b.bits)
}

// quantize takes values as one row of a matrix, filled with zeros to a whole number of blocks, and shows those from start to end.
func quantize(values []float32, name string, start, end int) (quantized, error) {
	schemeName, ruleName, _ := strings.Cut(name, ".")
	scheme, err := block.ParseScheme(schemeName)
	if err != nil {
		return quantized{}, err
	}
	if !hasShortBlocks(scheme) {
		return quantized{}, fmt.Errorf("%v has no blocks along a row; want an MX scheme, nvfp4 or q8_0", scheme)
	}
	var options block.Options
	if ruleName != "" {
		if err := options.ScaleRule.UnmarshalText([]byte(ruleName)); err != nil {
			return quantized{}, err
		}
	}
	size := scheme.Block().Cols
	padded := slices.Concat(values, make([]float32, (size-len(values)%size)%size))
	m, err := block.Quantize(padded, 1, len(padded), scheme, options)
	if err != nil {
		return quantized{}, err
	}
	results := make([]float32, len(padded))
	block.Dequantize(results, m)
	q := measure(m, values, results[:len(values)])
	q.Scheme, q.Blocks = scheme.String(), showBlocks(m, values, results, start, end)
	if slices.Index(scheme.ScaleRules(), options.ScaleRule) > 0 { // the first is the default
		q.Scheme += "." + options.ScaleRule.String()
	}
	return q, nil
}

func showBlocks(m *block.Matrix, values, results []float32, start, end int) (blocks []blockShown) {
	largest := math.SmallestNonzeroFloat64
	for _, x := range values[start:end] {
		largest = max(largest, math.Abs(float64(x)))
	}
	share := func(x float32) float64 { return float64(x) / largest }

	for i := start; i < end; i++ {
		x := values[i]
		if i%m.Block.Cols == 0 {
			blocks = append(blocks, blockShown{Number: i/m.Block.Cols + 1, Scale: showCode(m.Scales, i/m.Block.Cols)})
		}
		last := &blocks[len(blocks)-1]
		last.Elements = append(last.Elements, elementShown{
			codeShown: showCode(m.Elements, i), Input: singleText(x), Result: singleText(results[i]),
			Lost: x != 0 && results[i] == 0, From: share(x), To: share(results[i]),
		})
	}
	return blocks
}

func measure(m *block.Matrix, values, results []float32) quantized {
	q := quantized{
		snr:  stats.Measure(results, values).SNR(),
		bits: float64(m.Elements.Format().Width()) + float64(m.Scales.Format().Width())/float64(m.Block.Cols),
	}
	q.Facts = []fact{{"SNR", snrText(q.snr)}, {"Bits a value", describe.Text(q.bits, -1)}, {"Block", fmt.Sprint(m.Block.Cols)}}
	if m.Global.Op == block.GlobalDivide {
		q.Facts = append(q.Facts, fact{"Global scale", "÷ " + singleText(m.Global.Scale)})
	}
	return q
}

func snrText(snr float64) string {
	if math.IsInf(snr, 1) {
		return "exact"
	}
	return fmt.Sprintf("%.1f dB", snr)
}

func showCode(a narrow.Array, i int) codeShown {
	v := describe.Code(a.Format(), a.Bits(i))
	sign, exponent, fraction := v.Binary()
	return codeShown{v.Format.String(), v.Hex(), [3]string{sign, exponent, fraction}, v.String()}
}

func singleText(x float32) string {
	return describe.Code(narrow.FormatOf[float32](), uint64(math.Float32bits(x))).String()
}
