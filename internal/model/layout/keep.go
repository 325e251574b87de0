package layout

import (
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// KeepsDeclared returns a test for the quantized tensors of an input that a directory in this layout can hold
// just as they are, with their activation scales and with what the input's config says of them.
func (l *Layout) KeepsDeclared(input *config.Quantization) func(*model.Tensor) bool {
	if l.keepsDeclared == nil || Declared(input) != l {
		return func(*model.Tensor) bool { return false }
	}
	keeps := l.keepsDeclared(input)
	return func(t *model.Tensor) bool { return t.Layout == l.Name && keeps(t) }
}

// Renamed returns the headers under which a directory in this layout holds the Parts of t, byte for byte.
// DeepSeek's "X_scale_inv" is compressed-tensors' "X_scale", for instance. It returns nil if the bytes would mean
// something else here.
func (l *Layout) Renamed(t *model.Tensor) []model.Header {
	s := t.Scaled
	if s == nil || !l.NeedsConfig() || !l.Holds(s.Scheme) || len(t.Shape) != 2 || t.Len() == 0 || l.obstacle != nil {
		return nil
	}
	isUsual := s.ElementFormat == s.Scheme.ElementFormat() && s.Blocks == nil && !s.ByColumn && s.Codes == nil && s.Swizzled == nil &&
		(s.Global == nil || s.Divides != l.GlobalMultiplies) &&
		(block.Options{ScaleFormat: s.ScaleFormat}).Validate(s.Scheme) == nil
	if b := model.BlockOf(s.Scheme); b.Cols > 0 {
		isUsual = isUsual && s.Grid.Block == b && (l.TakesPartialBlocks || t.Shape[0]%b.Rows == 0 && t.Shape[1]%b.Cols == 0)
	}
	headers, parts := l.parts(&Weight{Matrix: ByRows.Matrix(t, 0), Scheme: s.Scheme, ScaleFormat: s.ScaleFormat}), t.Parts()
	if !isUsual || len(headers) != len(parts) {
		return nil
	}
	for i, part := range parts {
		if headers[i].Size() != part.Bytes {
			return nil
		}
	}
	return headers
}
