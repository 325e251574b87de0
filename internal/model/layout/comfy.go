package layout

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

const (
	comfyName        = "comfy"
	comfyMetadataKey = "_quantization_metadata"
	// comfyPrefix starts the names of a diffusion model's tensors in an all-in-one file. The metadata may leave it out.
	comfyPrefix = "model.diffusion_model."
	// ComfyEncoders starts those of its text encoders, each of which then has a name of its own.
	ComfyEncoders = "text_encoders."
)

// notPadded is for a matrix that ComfyUI would pad. Its files do not record by how much, so narrow could not read it back.
const notPadded reason.Reason = "its height does not fit ComfyUI's blocks"

// comfyFormats has ComfyUI's name for each scheme.
var comfyFormats = map[block.Scheme]string{block.FP8Tensor: "float8_e4m3fn", block.MXFP8: "mxfp8", block.NVFP4: "nvfp4"}

// Comfy is ComfyUI's layout, for a single file whose metadata or markers list the layers. FP8 has one scale a weight.
// MXFP8 and NVFP4 have theirs swizzled, and NVFP4 has the first element of a byte in the high half.
// Swizzled scales are padded to tiles of 128×4. NVFP4's global scale is the factor X_scale_2.
//
// nvfp4:max and mxfp8:ceil give the bytes of comfy-kitchen 0.2.44, but for an NVFP4 block whose scale would round to zero,
// which gets the smallest scale here.
var Comfy = register(&Layout{
	Name: comfyName, order: 2,

	names:         naming{afterTensor: []string{"_scale", "_scale_2"}, afterLayer: []string{"scale_weight"}},
	recognize:     recognizeComfy,
	needsNoConfig: func(*model.Tensor) bool { return true },

	Schemes: []block.Scheme{block.FP8Tensor, block.MXFP8, block.NVFP4}, GlobalMultiplies: true,
	obstacle: func(t *model.Tensor, _ *family.Architecture) reason.Reason {
		if !family.IsWeight(t.Name) || len(t.Shape) != 2 {
			return reason.NotLinear
		}
		return ""
	},
	misfit: func(s block.Scheme, m Matrix) reason.Reason {
		if _, width := TileUnit(s); m.Rows%width != 0 {
			return notPadded
		}
		return ""
	},
	parts: comfyParts,
	tileRows: func(s block.Scheme) int64 {
		if s == block.FP8Tensor {
			return 1
		}
		return model.SwizzleRows
	},
	room: func(w *Weight, rows, cols int64) int64 {
		if w.Scheme == block.FP8Tensor {
			return 0
		}
		elements, _ := w.Size(rows, cols)
		return max(elements, model.SwizzleRows*model.SwizzledShape(w.Scheme.Block().Grid(rows, cols))[1])
	},
	put:         putComfy,
	metadataKey: comfyMetadataKey,
	redeclare:   redeclareComfy,
})

func comfyParts(w *Weight) []model.Header {
	elements, scales := usualParts(w)
	if w.Scheme == block.FP8Tensor {
		scales.Shape = nil
		return []model.Header{elements, scales}
	}
	scales.Shape = model.SwizzledShape(scales.Shape[0], scales.Shape[1])
	if w.Scheme == block.MXFP8 {
		return []model.Header{elements, model.ByteHeader(scales.Name, scales.Shape)} // ComfyUI's own reader of files has no E8M0
	}
	return []model.Header{model.ByteHeader(w.Name, []int64{w.Rows, w.Cols / 2}), scales, model.FloatHeader(w.Name+"_scale_2", f32, nil)}
}

func putComfy(parts []io.WriterAt, w *Weight, at Tile, m *block.Matrix, room []byte) error {
	if w.Scheme == block.FP8Tensor {
		return putRowByRow(parts, w, at, m)
	}
	elements := m.Elements
	if w.Scheme == block.NVFP4 {
		swapped := room[:copy(room, elements.Bytes())]
		model.SwapNibbles(swapped)
		elements = narrow.ArrayOf(e2m1, swapped, at.Len())
	}
	err := putRows(parts[0], elements, at.Rows, at.Top*w.Cols+at.Left, w.Cols)
	if err == nil {
		err = putSwizzled(parts[1], w, at, m.Scales.Bytes(), room)
	}
	if err == nil && at.Top == 0 && at.Left == 0 && w.Scheme.HasGlobalScale() {
		_, err = parts[2].WriteAt(narrow.Cast[byte]([]float32{m.Global.Scale}), 0)
	}
	return err
}

// putSwizzled writes the scales of a tile, 128 rows at a time, with any padding that follows them.
func putSwizzled(out io.WriterAt, w *Weight, at Tile, scales, room []byte) error {
	_, width := TileUnit(w.Scheme)
	cols, allCols := int64(at.Cols)/width, model.SwizzledShape(w.Rows, w.Cols/width)[1]
	band := room[:model.SwizzleRows*model.SwizzledShape(1, cols)[1]]
	for top := int64(0); top < int64(at.Rows); top += model.SwizzleRows {
		clear(band)
		for row := top; row < min(top+model.SwizzleRows, int64(at.Rows)); row++ {
			model.Swizzle(band, row, scales[row*cols:][:cols])
		}
		if _, err := out.WriteAt(band, (at.Top+top)*allCols+at.Left/width*model.SwizzleRows); err != nil {
			return err
		}
	}
	return nil
}

// foreignComfyFormat names what the settings of a layer declare, if that is not read. Its parts may look like those of
// a format that is. Settings that cannot be read declare nothing.
func (r *recognizer) foreignComfyFormat(c *candidate) string {
	text := r.listing(c)
	if marker := r.stored[c.layer+"comfy_quant"]; text == nil && c.isWeight && marker != nil {
		text, _ = r.readSmall(c, marker)
	}
	var settings struct {
		Format    string `json:"format"`
		IsRotated bool   `json:"convrot"`
	}
	_ = json.Unmarshal(text, &settings)
	switch f := settings.Format; {
	case f != "" && f != comfyFormats[block.NVFP4] && f != comfyFormats[block.MXFP8] && !strings.HasPrefix(f, "float8_"):
		return "ComfyUI's format " + quote(f)
	case settings.IsRotated:
		return "ComfyUI's rotated weights (convrot)"
	}
	return ""
}

func recognizeComfy(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	if what := r.foreignComfyFormat(c); what != "" {
		return nil, r.unknown(c, what)
	}
	scales := c.part(c.layer + "scale_weight")
	if scales == nil && r.isComfyLayer(c) {
		scales = c.part(c.name + "_scale")
	}
	global := c.part(c.name + "_scale_2")
	switch isNVFP4 := c.isPacked() && r.isComfyLayer(c); {
	case isNVFP4 && (!c.isBare() || len(c.Shape) != 2):
		return nil, r.unknown(c, fmt.Sprintf("ComfyUI's packed codes in %s %v", c.DType, c.Shape))
	case isNVFP4 && scales == nil:
		return nil, r.noKnownScale(c, c.name+"_scale")
	case isNVFP4 && global == nil:
		return nil, r.missing(c.Name, c.name+"_scale_2")
	case isNVFP4 && (global.Len() != 1 || !global.IsFloat()):
		return nil, r.misfit(c, global, "one floating-point value")
	case isNVFP4:
		return r.fitSwizzled(c, 2*c.Shape[1], model.Scaled{
			Scheme: block.NVFP4, Swizzled: scales, Global: global, Codes: model.WithNibblesSwapped(c.Stored), InputFactors: c.part(c.layer + "pre_quant_scale"),
		})
	case !isFP8(c.Stored) || scales == nil:
		return nil, nil
	case isMXScale(scales) && (c.Format != e4m3fn || len(c.Shape) != 2 || !r.isComfyLayer(c)):
		return nil, r.unknown(c, fmt.Sprintf("E8M0 scales of unknown convention (%s)", quote(scales.Name)))
	case isMXScale(scales):
		return r.fitSwizzled(c, c.Shape[1], model.Scaled{Scheme: block.MXFP8, Swizzled: scales})
	case hasRowBlocks(c.Shape, scales):
		grid, _ := model.Tiled(c.Shape, model.Block{Rows: 1, Cols: c.Shape[1] / scales.Shape[1]})
		return model.NewScaled(c.name, c.Shape, comfyName, c.Stored,
			&model.Scaled{Scheme: block.FP8Block, Scales: scales, ElementFormat: c.Format, ScaleFormat: scales.Format, Grid: grid}), nil
	}
	return r.fitFP8(c, comfyName, scales, fp8Rules{})
}

// hasRowBlocks reports whether the scales are [rows, blocks, 1], as musubi-tuner has them for equal parts of each row.
func hasRowBlocks(shape []int64, scales *model.Stored) bool {
	return len(shape) == 2 && len(scales.Shape) == 3 && scales.IsFloat() && scales.Format.Width() >= 16 &&
		scales.Shape[0] == shape[0] && scales.Shape[1] > 1 && scales.Shape[2] == 1 && shape[1] > 0 && shape[1]%scales.Shape[1] == 0
}

// fitSwizzled completes s for a matrix of so many columns.
func (r *recognizer) fitSwizzled(c *candidate, cols int64, s model.Scaled) (*model.Tensor, *model.Fault) {
	_, width := TileUnit(s.Scheme)
	rows := c.Shape[0]
	s.ElementFormat, s.ScaleFormat = s.Scheme.ElementFormat(), s.Scheme.ScaleFormat(block.Options{})
	if cols%width != 0 {
		return nil, r.Fault(model.BadScale, c.Name, "has rows of %d elements, but %s needs a multiple of %d", cols, s.Scheme, width)
	}
	if want := model.SwizzledShape(rows, cols/width); !slices.Equal(s.Swizzled.Shape, want) || s.Swizzled.DType != "u8" && s.Swizzled.Format != s.ScaleFormat {
		return nil, r.misfit(c, s.Swizzled, fmt.Sprintf("%v %v for ComfyUI's %s", s.ScaleFormat, want, s.Scheme))
	}
	if f := s.InputFactors; f != nil && (!f.IsFloat() || f.Len() != cols) {
		return nil, r.misfit(c, f, "one floating-point value for each column")
	}
	// ComfyUI pads the rows too to a multiple of the block's width. Only a bias tells how many are the layer's own.
	if bias := r.stored[c.layer+"bias"]; bias != nil && len(bias.Shape) == 1 && container.CeilDiv(bias.Len(), width)*width == rows {
		rows = bias.Len()
	}
	shape := []int64{rows, cols}
	s.Grid, _ = model.Tiled(shape, model.BlockOf(s.Scheme))
	s.Scales = model.Unswizzled(s.Swizzled, s.ScaleFormat, rows, cols/width)
	return model.NewScaled(c.name, shape, comfyName, c.Stored, &s), nil
}

// HasOldComfyScale reports whether a scaled tensor follows ComfyUI's first convention, which has the marker scaled_fp8.
func HasOldComfyScale(t *model.Tensor) bool {
	return strings.HasSuffix(t.Scaled.Scales.Name, "scale_weight")
}

// comfyPartOf tells the text encoders of an all-in-one file from one another, and from the rest, for which it returns "".
func comfyPartOf(tensor string) string {
	if rest, isEncoder := strings.CutPrefix(tensor, ComfyEncoders); isEncoder {
		encoder, _, _ := strings.Cut(rest, ".")
		return encoder
	}
	return ""
}

// comfyLayers returns the settings of the layers that ComfyUI's metadata lists, or nil if it has none. Where the list
// cannot be read, it is empty and stands for every layer.
func comfyLayers(shards []*model.Shard) (layers map[string]json.RawMessage) {
	for _, shard := range shards {
		text, ok := shard.Metadata[comfyMetadataKey]
		if !ok {
			continue
		}
		var listed struct {
			Layers map[string]json.RawMessage `json:"layers"`
		}
		if json.Unmarshal([]byte(text), &listed) != nil {
			return map[string]json.RawMessage{}
		}
		if layers == nil {
			layers = map[string]json.RawMessage{}
		}
		maps.Copy(layers, listed.Layers)
	}
	return layers
}

// HasComfyMetadata reports whether a file lists its layers in the metadata. ComfyUI then ignores the older marker, scaled_fp8.
func HasComfyMetadata(m *model.Model) bool { return comfyLayers(m.Shards) != nil }

// listing returns what the metadata says of the layer of c, or nil.
func (r *recognizer) listing(c *candidate) []byte {
	module := family.Module(c.name)
	if settings, ok := r.listed[module]; ok {
		return settings
	}
	return r.listed[strings.TrimPrefix(module, comfyPrefix)]
}

func (r *recognizer) isComfyLayer(c *candidate) bool {
	return c.isWeight && r.stored[c.layer+"comfy_quant"] != nil || r.listing(c) != nil ||
		r.listed != nil && len(r.listed) == 0 && len(c.parts) > 0
}

func redeclareComfy(text string, added []Layer, removed []string) string {
	declared := struct {
		Version string `json:"format_version"`
		Layers  object `json:"layers"`
	}{Version: "1.0"}
	_ = json.Unmarshal([]byte(text), &declared) // what cannot be read lists no layer
	if declared.Layers == nil {
		declared.Layers = object{}
	}
	before := len(declared.Layers)
	for _, module := range removed {
		delete(declared.Layers, module)
		delete(declared.Layers, strings.TrimPrefix(module, comfyPrefix))
	}
	if len(declared.Layers) == before && len(added) == 0 {
		return text
	}
	for _, layer := range added {
		// Without the second key, a GPU that has the format casts the layer's inputs to it too: for FP8, with a scale of 1.
		declared.Layers[family.Module(layer.Name)] = object{"format": comfyFormats[layer.Scheme], "full_precision_matrix_mult": true}
	}
	rewritten, _ := json.Marshal(declared) // it was JSON before
	return string(rewritten)
}
