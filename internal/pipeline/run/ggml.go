package run

import (
	"math"
	"slices"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// A ggmlQuantizer is a quantizer to one of ggml's integer types, whose blocks hold their scales and their codes together.
type ggmlQuantizer struct{ quantizerOf[float32] }

func (q ggmlQuantizer) quantize(c parallel.Chunk, scratch *parallel.Scratch) (found chunkResult, err error) {
	tile := q.tile(c)
	values, done, err := q.read(tile, scratch)
	if err != nil {
		return found, err
	}
	defer done()
	if err := q.checkRange(tile, values); err != nil {
		return found, err
	}
	blocks := scratch.Buffer(elementBuffer, int(q.Codec.Size(int64(len(values)))))
	if q.calibrated == nil {
		q.Codec.Encode(blocks, values)
	} else if _, err := q.calibrated(tile, blocks, nil); err != nil {
		return found, err
	}

	found.Loss = q.measure(blocks, values, scratch)
	if q.counts {
		found.Magnitudes.Count(model.ArrayOf(values))
	}
	found.Loss.Elements = int64(len(values))
	return found, layout.PutBlocks(q.parts[0], q.Weight, tile, blocks)
}

// checkRange refuses a value that is not finite, or that the f16 scales cannot reach.
func (q ggmlQuantizer) checkRange(tile layout.Tile, values []float32) error {
	peak, err := block.AbsMax(values)
	if err != nil {
		return q.explainValue(err, tile, 0)
	}
	if peak != 0 && !q.readNonzero.Load() {
		q.readNonzero.Store(true)
	}
	limit := q.Codec.Max()
	if peak <= limit {
		return nil
	}
	i := slices.IndexFunc(values, func(x float32) bool { return math.Abs(float64(x)) > float64(limit) })
	index := q.Index(tile.Top+int64(i/tile.Cols), tile.Left+int64(i%tile.Cols))
	return &ValueError{q.plan.Model.Path, q.Tensor, index, float64(values[i]),
		"is out of range for " + q.TypeName() + ", whose scales are f16; --skip leaves the tensor unquantized"}
}

// measure returns the loss, if that is wanted. Either way it reads on until the matrix is known to keep some value.
func (q ggmlQuantizer) measure(blocks []byte, values []float32, scratch *parallel.Scratch) (loss stats.Loss) {
	for before := range slices.Chunk(values, bandLen) {
		isKept := q.wroteNonzero.Load()
		if isKept && !q.measures {
			break
		}
		after, size := bufferOf[float32](scratch, afterBuffer, len(before)), q.Codec.Size(int64(len(before)))
		q.Codec.Decode(after, blocks[:size])
		blocks = blocks[size:]
		if q.measures {
			loss.Add(stats.Measure(after, before))
		}
		if !isKept && slices.ContainsFunc(after, func(x float32) bool { return x != 0 }) {
			q.wroteNonzero.Store(true)
		}
	}
	return loss
}
