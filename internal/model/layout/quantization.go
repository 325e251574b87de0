package layout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// ReadQuantization returns what the configs of a model declare, or nil.
func ReadQuantization(m *model.Model) (*config.Quantization, error) {
	q, err := readMainConfig(m.Config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.ConfigName(), err)
	}
	if l := Declared(q); l == nil && (q == nil || q.Method == "") || l == ModelOpt {
		if err := m.ModelOptConfig.Get(config.BareKey, &q); err != nil {
			return nil, fmt.Errorf("%s: %w", config.ModelOptName, err)
		}
	}
	return q, nil
}

// WithOwnConfig adds to q, which may be nil, what AutoGPTQ or AutoAWQ has put in a file of its own. Older checkpoints
// have no other declaration. Read returns the file of a name, or nil.
func WithOwnConfig(q *config.Quantization, read func(name string) *config.Object) *config.Quantization {
	for _, own := range []struct{ method, file, telltale string }{{gptqName, config.GPTQName, "bits"}, {awqName, config.AWQName, "w_bit"}} {
		if q != nil && (q.Whole == nil || q.Algorithm != "" || q.Method != "" && !strings.EqualFold(q.Method, own.method)) {
			continue
		}
		declared := read(own.file)
		if !declared.Has(own.telltale) {
			continue
		}
		if q != nil {
			declared.Update(q.Whole)
		}
		declared.Delete("model_file_base_name") // an output has the usual one
		method := cmp.Or(declared.Text("quant_method"), own.method)
		_ = declared.Set("quant_method", method) // a string cannot fail
		return &config.Quantization{Method: method, Whole: declared, OwnFile: own.file}
	}
	return q
}

func readMainConfig(main *config.Object) (*config.Quantization, error) {
	if declared := main.Object(config.BareKey); isMLXConfig(declared) {
		return &config.Quantization{Whole: declared}, nil
	}
	if q, err := readMistralConfig(main); q != nil || err != nil {
		return q, err
	}
	for _, holder := range []*config.Object{main, main.Object("text_config")} {
		for _, key := range []string{config.QuantizationKey, config.CompressionKey, config.BareKey} {
			if key == config.BareKey && !holder.Object(key).Has("quant_method") {
				continue // models have settings of their own under that name
			}
			var named struct {
				Method string `json:"quant_method"`
			}
			if err := holder.Get(key, &named); err != nil {
				return nil, err
			}
			q := &config.Quantization{Method: named.Method, Whole: holder.Object(key)}
			switch {
			case len(q.Whole.Keys()) == 0:
				continue
			case q.Method != "" && Declared(q) == nil:
				return q, nil // other methods use the same keys for other things
			}
			holder = holder.Clone()
			if err := spellOutPresets(q.Whole); err != nil {
				return nil, err
			}
			return q, cmp.Or(holder.Set(key, q.Whole), holder.Get(key, q))
		}
	}
	return nil, nil
}

// Declared returns the layout that q declares, or nil if that is none of those that are read. q may be nil.
func Declared(q *config.Quantization) *Layout {
	if q == nil {
		return nil
	}
	method := strings.ToLower(q.Method)
	return find(func(l *Layout) bool { return l.isDeclaredBy != nil && l.isDeclaredBy(method, q) })
}

// Unsupported names the declared quantization if it cannot be decoded, and otherwise returns "". q may be nil.
func Unsupported(q *config.Quantization) string {
	switch l := Declared(q); {
	case q == nil:
	case l == nil && q.Method == "":
		return "a quantization with no quant_method"
	case l == nil:
		return "quant_method " + quote(q.Method)
	case l.unsupported != nil:
		return l.unsupported(q)
	}
	return ""
}

// expectsCodes reports whether q says that weights are stored quantized, in a layout that is known.
func expectsCodes(q *config.Quantization) bool {
	l := Declared(q)
	return l != nil && (l.expectsCodes == nil || l.expectsCodes(q))
}

// blocksOf returns the shapes that a block of FP8 may have: those declared, or else the usual one.
func blocksOf(q *config.Quantization) (blocks []model.Block) {
	if q != nil {
		if strings.EqualFold(q.Method, "mxfp8") {
			blocks = append(blocks, model.BlockOf(block.MXFP8))
		}
		if len(q.BlockSize) == 2 {
			blocks = append(blocks, model.Block{Rows: q.BlockSize[0], Cols: q.BlockSize[1]})
		}
		for _, layer := range q.ModelOptLayers() {
			if schemeOfAlgorithm(layer.Algorithm) == block.FP8Block {
				blocks = append(blocks, model.Block{Rows: layer.GroupSize, Cols: layer.GroupSize})
			}
		}
		for _, name := range slices.Sorted(maps.Keys(q.Groups)) {
			if w := q.Groups[name].Weights; w != nil && w.Bits == 8 {
				blocks = append(blocks, w.Block())
			}
		}
	}
	blocks = slices.DeleteFunc(blocks, func(b model.Block) bool { return b.Rows <= 0 || b.Cols <= 0 })
	if len(blocks) == 0 {
		return []model.Block{model.BlockOf(block.FP8Block)}
	}
	return slices.Compact(blocks)
}

// isSymmetric reports whether q declares that no weight has a zero point.
func isSymmetric(q *config.Quantization) bool {
	if l := Declared(q); l == nil || l.Name != compressedTensorsName {
		return false
	}
	for _, g := range q.Groups {
		if g.Weights != nil && g.Weights.Symmetric != nil && !*g.Weights.Symmetric {
			return false
		}
	}
	return true
}
