package layout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

const mlxName = "mlx"

// MLX's layout is only read. A weight is u32, with each row packed on its own. Only the config says how wide a code is.
var _ = register(&Layout{
	Name: mlxName, order: 23,

	names:     naming{afterLayer: []string{"scales", "biases"}},
	recognize: recognizeMLX,
	isDeclaredBy: func(method string, q *config.Quantization) bool {
		return method == "" && isMLXConfig(q.Whole)
	},

	exempt: func(declared *config.Object, modules []string) (err error) {
		for _, module := range modules {
			err = errors.Join(err, declared.Set(module, false))
		}
		return err
	},
})

func isMLXConfig(declared *config.Object) bool {
	return declared.Has("bits") && declared.Has("group_size") && !declared.Has("quant_method")
}

// mlxSettings are those of one layer.
type mlxSettings struct {
	mode     string
	bits     int
	groupLen int64
}

// mlxSettingsOf returns those that the config gives under the layer's own name, or else for all layers.
func mlxSettingsOf(declared *config.Object, layer string) mlxSettings {
	declared = cmp.Or(declared.Object(strings.TrimSuffix(layer, ".")), declared)
	return mlxSettings{cmp.Or(declared.Text("mode"), "affine"), int(declared.Int("bits")), declared.Int("group_size")}
}

func recognizeMLX(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	scales := c.part(c.layer + "scales")
	switch {
	case c.DType != "u32" || c.Name != c.layer+"weight" || scales == nil && r.declared != mlxName:
		return nil, nil
	case r.declared != mlxName:
		return nil, r.undeclared(c, "MLX's packed codes")
	case scales == nil:
		return nil, r.missing(c.Name, c.layer+"scales")
	case len(c.Shape) < 2 || c.Len() == 0:
		return nil, r.unknown(c, fmt.Sprintf("MLX's codes in the shape %v", c.Shape))
	}
	settings := mlxSettingsOf(r.quantization.Whole, c.layer)
	if settings.mode == "affine" {
		return r.fitMLXAffine(c, scales, settings)
	}
	// The other modes have the bytes of narrow's own schemes, as u32 and u8. Their NVFP4 has no global scale.
	scheme, isKnown := map[string]block.Scheme{"mxfp4": block.MXFP4, "mxfp8": block.MXFP8, "nvfp4": block.NVFP4}[settings.mode]
	switch {
	case !isKnown:
		return nil, r.unknown(c, "MLX's mode "+quote(settings.mode))
	case scales.DType != "u8":
		return nil, r.misfit(c, scales, "u8")
	case c.has("biases") || r.stored[c.layer+"global_scale"] != nil:
		return nil, r.unknown(c, "MLX's mode "+quote(settings.mode)+" and a bias or a global scale")
	}
	s := model.Scaled{Scales: scales, ElementFormat: scheme.ElementFormat(), ScaleFormat: scheme.ScaleFormat(block.Options{})}
	shape := slices.Clone(c.Shape)
	shape[len(shape)-1] *= int64(32 / s.ElementFormat.Width())
	return r.fitMicroscaled(c, mlxName, shape, s)
}

// fitMLXAffine returns the tensor whose values are code × scale + bias.
func (r *recognizer) fitMLXAffine(c *candidate, scales *model.Stored, settings mlxSettings) (*model.Tensor, *model.Fault) {
	f, groupLen := fields{bits: cmp.Or(settings.bits, 4)}, cmp.Or(settings.groupLen, 64)
	if !slices.Contains([]int{2, 3, 4, 5, 6, 8}, f.bits) || !slices.Contains([]int64{32, 64, 128}, groupLen) {
		return nil, r.unknown(c, fmt.Sprintf("MLX's affine mode in %d bits and groups of %d", f.bits, groupLen))
	}
	last, biases := len(c.Shape)-1, c.part(c.layer+"biases")
	cols := c.Shape[last] * 32 / int64(f.bits)
	shape, want := append(slices.Clone(c.Shape[:last]), cols), append(slices.Clone(c.Shape[:last]), cols/groupLen)
	switch {
	case cols%groupLen != 0 || f.words(cols) != c.Shape[last]:
		return nil, r.Fault(model.BadConfig, c.Name, "is %v, which is no whole number of groups of %d codes of %d bits", c.Shape, groupLen, f.bits)
	case !isWideFloat(scales) || !slices.Equal(scales.Shape, want):
		return nil, r.misfit(c, scales, fmt.Sprintf("floating-point %v for %d bits in groups of %d", want, f.bits, groupLen))
	case biases == nil:
		return nil, r.missing(c.Name, c.layer+"biases")
	case biases.DType != scales.DType || !slices.Equal(biases.Shape, want):
		return nil, r.misfitPart(c, biases, scales.DType, want...)
	}
	codes, g := c.Stored, &model.Grouped{Scales: scales, Biases: biases, Cols: cols, Groups: cols / groupLen, GroupLen: groupLen}
	f.describe(g)
	g.DType, g.Load = fmt.Sprintf("int%d-g%d", f.bits, groupLen), func(b *model.Band) error {
		first := b.First * g.Groups
		return cmp.Or(f.loadRows(b, codes, cols), b.ReadFloats(b.Scales, scales, first), b.ReadFloats(b.Biases, biases, first))
	}
	return r.newGrouped(c, mlxName, c.Name, shape, g)
}
