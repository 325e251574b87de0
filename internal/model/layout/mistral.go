package layout

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

const mistralName = "mistral"

// Mistral's own layout is that of its consolidated*.safetensors, which params.json describes. It is only read.
var _ = register(&Layout{
	Name: mistralName, Fuses: true, order: 0,

	names:     naming{afterLayer: []string{"qscale_weight"}},
	recognize: recognizeMistral,
	isDeclaredBy: func(method string, q *config.Quantization) bool {
		return method == mistralName
	},
	unsupported: func(q *config.Quantization) string {
		if q.Format != "fp8_e4m3" {
			return "Mistral's qformat_weight " + quote(q.Format)
		}
		return ""
	},
	needsNoConfig: func(*model.Tensor) bool { return true },

	exempt: func(_ *config.Object, modules []string) error {
		return fmt.Errorf("there is no way to say that %s is dense while other layers stay FP8; convert them all", quote(modules[0]))
	},
})

// readMistralConfig returns what the key "quantization" of a params.json declares, or nil.
func readMistralConfig(params *config.Object) (*config.Quantization, error) {
	if !params.Object(config.BareKey).Has("qformat_weight") {
		return nil, nil
	}
	var declared struct {
		Format string `json:"qformat_weight"`
		Rows   int64  `json:"block_size_out"`
		Cols   int64  `json:"block_size_in"`
	}
	if err := params.Get(config.BareKey, &declared); err != nil {
		return nil, err
	}
	q := &config.Quantization{Method: mistralName, Format: declared.Format, Whole: params.Object(config.BareKey)}
	if declared.Rows != 0 {
		q.BlockSize = []int64{declared.Rows, declared.Cols}
	}
	return q, nil
}

// recognizeMistral also serves the configs of other layouts, which Mistral uses with its own names for the scales.
func recognizeMistral(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	scales, global, name := c.part(c.layer+"qscale_weight"), c.part(c.name+"_global_scale"), mistralName
	if r.declared == compressedTensorsName || r.declared == deepSeekName {
		name = r.declared
	}
	switch {
	case scales == nil && r.declared == mistralName:
		return nil, r.noKnownScale(c, c.layer+"qscale_weight")
	case scales == nil:
		return nil, nil
	case isFP8(c.Stored):
		return r.fitFP8(c, name, scales, fp8Rules{vectorIsOfRows: true, bytesAreExponents: true})
	case name != compressedTensorsName || !c.isPacked() || c.isBare():
		return nil, r.unknown(c, fmt.Sprintf("a layout of %s codes scaled by %s", c.DType, quote(scales.Name)))
	case scales.Format == e4m3fn && global == nil:
		return nil, r.missing(c.Name, c.name+"_global_scale")
	}
	return r.fitPacked(c, name, model.Scaled{Scales: scales, Global: global, Divides: true})
}
