package layout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

const gptOSSName = "gpt-oss"

// NotExperts is the reason for every tensor but those that gpt-oss quantizes.
const NotExperts reason.Reason = "not a stack of experts"

// GPTOSS is MXFP4 for whole stacks of experts, with a last dimension for the bytes of one block:
// X_blocks is U8 [E, N, K/32, 16], and X_scales U8 [E, N, K/32].
// transformers joins the names of the parts with "_", and OpenAI's own files with ".".
var GPTOSS = register(&Layout{
	Name: gptOSSName, Fuses: true, order: 3,

	names:         naming{elements: []string{"_blocks", ".blocks"}, afterTensor: []string{"_scales", ".scales"}},
	recognize:     recognizeGPTOSS,
	isDeclaredBy:  func(method string, _ *config.Quantization) bool { return method == "mxfp4" },
	needsNoConfig: func(t *model.Tensor) bool { return strings.HasSuffix(t.Stored.Name, ".blocks") },

	Schemes: []block.Scheme{block.MXFP4},
	obstacle: func(t *model.Tensor, a *family.Architecture) reason.Reason {
		if a.StackingOf(t) != family.Interleaved {
			return NotExperts
		}
		return ""
	},
	parts: func(w *Weight) []model.Header {
		experts, blockLen := w.Tensor.Shape[0], int64(block.MXFP4.Block().Cols)
		return []model.Header{
			model.ByteHeader(w.Name+"_blocks", []int64{experts, w.Rows, w.Cols / blockLen, e2m1.Size(blockLen)}),
			model.ByteHeader(w.Name+"_scales", []int64{experts, w.Rows, w.Cols / blockLen}),
		}
	},
	declare: func(d *Declaration) (any, error) {
		return object{"quant_method": "mxfp4", "modules_to_not_convert": d.denseLayers(plainSpelling)}, nil
	},
	keepsDeclared: func(*config.Quantization) func(*model.Tensor) bool {
		return func(t *model.Tensor) bool { return t.Scaled.Transposed }
	},
})

func recognizeGPTOSS(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	joint, isBlocks := strings.CutSuffix(c.ending(), "blocks")
	scales, rank, blockLen := c.part(c.name+joint+"scales"), len(c.Shape), int64(block.MXFP4.Block().Cols)
	switch {
	case !isBlocks:
		return nil, nil
	case scales == nil:
		return nil, r.noKnownScale(c, c.name+joint+"scales")
	case c.DType != "u8" || rank < 2 || c.Shape[rank-1] != e2m1.Size(blockLen):
		return nil, r.unknown(c, fmt.Sprintf("blocks of %s %v", c.DType, c.Shape))
	case !isMXScale(scales):
		return nil, r.misfit(c, scales, "u8")
	}
	shape := slices.Clone(c.Shape[:rank-1])
	shape[rank-2] *= blockLen
	return r.fitMicroscaled(c, gptOSSName, shape, model.Scaled{Scales: scales, ElementFormat: e2m1, Transposed: joint == "_" && rank == 4})
}
