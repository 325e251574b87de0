package explorer

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/describe"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// maxValues is as many as a person would read through.
const maxValues = 256

// A quantized is a row of numbers under one scheme.
type quantized struct {
	Scheme string       `json:"scheme"` // as the page's list has it
	Facts  []fact       `json:"facts"`
	Blocks []blockShown `json:"blocks"`
}

type blockShown struct {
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

	// From and To are the input and the result, as shares of the largest input.
	From float64 `json:"from"`
	To   float64 `json:"to"`
}

func hasShortBlocks(s block.Scheme) bool {
	return s.Block().Rows == 1 && s.Block().Cols > 0 && s.Block().Cols <= 32
}

// readBlock quantizes values as one row of a matrix, filled with zeros to a whole number of blocks.
func readBlock(query url.Values) (quantized, error) {
	schemeName, ruleName, _ := strings.Cut(query.Get("scheme"), ".")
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
	values, err := readValues(query.Get("values"))
	if err != nil {
		return quantized{}, err
	}
	size := scheme.Block().Cols
	padded := append(values, make([]float32, (size-len(values)%size)%size)...)
	m, err := block.Quantize(padded, 1, len(padded), scheme, options)
	if err != nil {
		return quantized{}, err
	}
	results := make([]float32, len(padded))
	block.Dequantize(results, m)
	q := show(m, values, results[:len(values)])
	q.Scheme = scheme.String()
	if slices.Index(scheme.ScaleRules(), options.ScaleRule) > 0 { // the first is the default
		q.Scheme += "." + options.ScaleRule.String()
	}
	return q, nil
}

func show(m *block.Matrix, values, results []float32) quantized {
	largest := math.SmallestNonzeroFloat64
	for _, x := range values {
		largest = max(largest, math.Abs(float64(x)))
	}
	share := func(x float32) float64 { return max(-2, min(float64(x)/largest, 2)) } // a result may be infinite

	q := quantized{Facts: blockFacts(m, values, results)}
	for i, x := range values {
		if i%m.Block.Cols == 0 {
			q.Blocks = append(q.Blocks, blockShown{Scale: showCode(m.Scales, i/m.Block.Cols)})
		}
		last := &q.Blocks[len(q.Blocks)-1]
		last.Elements = append(last.Elements, elementShown{
			codeShown: showCode(m.Elements, i), Input: singleText(x), Result: singleText(results[i]),
			Lost: x != 0 && results[i] == 0, From: share(x), To: share(results[i]),
		})
	}
	return q
}

func blockFacts(m *block.Matrix, values, results []float32) []fact {
	snr := "exact"
	if loss := stats.Measure(results, values); loss.MaxError > 0 {
		snr = fmt.Sprintf("%.1f dB", loss.SNR())
	}
	for _, y := range results {
		if math.IsInf(float64(y), 0) {
			snr = "overflow"
		}
	}
	bits := float64(m.Elements.Format().Width()) + float64(m.Scales.Format().Width())/float64(m.Block.Cols)
	facts := []fact{{"SNR", snr}, {"Bits a value", describe.Text(bits, -1)}, {"Block", fmt.Sprint(m.Block.Cols)}}
	if m.Global.Op == block.GlobalDivide {
		facts = append(facts, fact{"Global scale", "÷ " + singleText(m.Global.Scale)})
	}
	return facts
}

func showCode(a narrow.Array, i int) codeShown {
	v := describe.Code(a.Format(), a.Bits(i))
	sign, exponent, fraction := v.Binary()
	return codeShown{v.Format.String(), v.Hex(), [3]string{sign, exponent, fraction}, v.String()}
}

func singleText(x float32) string {
	return describe.Code(narrow.FormatOf[float32](), uint64(math.Float32bits(x))).String()
}
