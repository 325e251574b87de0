package checkpoint

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// The reasons that only GGUF has.
const (
	NotWeight     Reason = `not named "weight"`
	Sensitive     Reason = "one that llama.cpp never converts"
	TiedEmbedding Reason = "the output head too, which llama.cpp cannot run in nvfp4"
)

// sensitive has the parts of names that make llama-quantize pass over a matrix, besides norms and routers.
var sensitive = []string{
	"altup", "laurel", "per_layer_model_proj", "ffn_gate_tid2eid", "ssm_conv1d", "shortconv.conv.weight", "attn_rel_b.weight",
	"time_mix_first.", "time_mix_w0.", "time_mix_w1.", "time_mix_w2.", "time_mix_v0.", "time_mix_v1.", "time_mix_v2.",
	"time_mix_a0.", "time_mix_a1.", "time_mix_a2.", "time_mix_g1.", "time_mix_g2.",
	"time_mix_decay_w1.", "time_mix_decay_w2.", "time_mix_lerp_fused.",
	".position_embd", ".rel_pos", ".patch_embd", ".patch_merger", "sam.pos_embd", "sam.neck.", "sam.net_",
}

type ggufHost struct{ *job }

// ggufTypeOf is for a target that has passed check.
func ggufTypeOf(target Target) gguf.Type {
	t, _ := gguf.TypeNamed(target.String())
	return t
}

func (h ggufHost) check() error {
	t, known := gguf.TypeNamed(h.Target.String())
	if _, written := t.FileType(); !known || !written {
		return h.cannotHold("GGUF", "f32, f16, bf16, q8_0, mxfp4 and nvfp4")
	}
	return nil
}

func (h ggufHost) role(t *layout.Tensor) Reason {
	has := func(part string) bool { return strings.Contains(t.Name, part) }
	switch {
	case len(t.Shape) < 2 || t.Len() == t.Shape[len(t.Shape)-1]: // ggml does not count outer dimensions of 1
		return NotMatrix
	case !strings.HasSuffix(t.Name, "weight"):
		return NotWeight
	case has("_norm.weight"):
		return Norm
	case has("ffn_gate_inp.weight"):
		return Router
	case t.Name == "position_embd.weight", t.Name == "token_types.weight", slices.ContainsFunc(sensitive, has):
		return Sensitive
	case t.Name == "token_embd.weight" && h.Layout == GGUF && h.Target.Scheme == block.NVFP4 && h.model.Tensor("output.weight") == nil:
		return TiedEmbedding
	}
	return ""
}

func (ggufHost) obstacle(*layout.Tensor) Reason { return "" }
func (ggufHost) matrix(t *layout.Tensor) Matrix { return wholeMatrix(t) }
func (ggufHost) screen(context.Context) error   { return nil }
func (h ggufHost) paths() []string              { return []string{h.Output} }

type ggufOutput struct {
	*atomicfile.File
	places
}

func (h ggufHost) create() (output, []*Step, error) {
	header := h.header()
	encoded, size, err := header.Encode()
	if err != nil {
		return nil, nil, err
	}
	file, err := atomicfile.Create(h.Output, size, h.fileOptions())
	if err != nil {
		return nil, nil, err
	}
	if _, err := file.WriteAt(encoded, 0); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	out := ggufOutput{file, places{}}
	for _, t := range header.Tensors {
		out.places[t.Name] = io.NewOffsetWriter(file, t.Offset)
	}
	return out, h.steps, nil
}

func (h ggufHost) header() *gguf.Header {
	header := &gguf.Header{Keys: slices.Clone(h.model.GGUF.Keys)}
	shares := map[gguf.Type]int64{}
	add := func(name string, t gguf.Type, shape []int64, size, elements int64) {
		header.Tensors = append(header.Tensors, gguf.Tensor{Name: name, Type: t, Shape: shape, Size: size})
		shares[t] += elements
	}
	for _, s := range h.steps {
		switch t := s.Tensor; {
		case s.Action == Copied:
			for _, part := range t.Parts() {
				add(part.Name, h.model.GGUF.Types[part], part.Shape, part.Size, part.Len())
			}
		case s.Converted() && h.Layout == Dense && h.Target.IsScheme():
			add(t.Name, ggufTypeOf(Target{Format: h.denseFormatOf(t)}), t.Shape, s.BytesOut, t.Len())
		case s.Converted():
			add(t.Name, ggufTypeOf(h.Target), t.Shape, s.BytesOut, t.Len())
		}
	}
	if !h.convertsAny() {
		return header
	}
	// The file type says what most of the model is. One that we do not write, such as Q4_K_M, is left to stand.
	target := ggufTypeOf(h.Target)
	chief := target
	for _, t := range slices.Sorted(maps.Keys(shares)) {
		if shares[t] > shares[chief] {
			chief = t
		}
	}
	if fileType, ok := chief.FileType(); ok {
		header.SetUint32(gguf.FileTypeKey, fileType)
	}
	if _, stated := header.Key(gguf.QuantizationVersionKey); !stated && h.Layout == GGUF {
		header.SetUint32(gguf.QuantizationVersionKey, 2)
	}
	return header
}

func (h ggufHost) warnings() (warnings []warning.Warning) {
	var types []string
	var worst *Step
	var vanished int64
	for _, s := range h.steps {
		if s.Reason == Undecodable && !slices.Contains(types, s.To) {
			types = append(types, s.To)
		}
		if s.Converted() && s.Vanished > 0 {
			if vanished += s.Vanished; worst == nil || s.Vanished > worst.Vanished {
				worst = s
			}
		}
	}
	if len(types) > 0 {
		warnings = append(warnings, warning.New(warning.Undecodable,
			"narrow cannot decode %s, and copies %s", english.WordSeries(types, "or"), h.keptFor(Undecodable)))
	}
	if worst != nil {
		warnings = append(warnings, warning.New(warning.Underflow, "nvfp4 has no global scale in GGUF, so %s too small for its block scales became zero, "+
			"most of all in %q; mxfp4 has the range, and --min-snr keeps such tensors", spell.Count(vanished, "weight"), worst.Tensor.Name))
	}
	return warnings
}

// The limits of NVFP4 under a global scale of 1, which is all that a block of GGUF has.
const (
	nvLargest       = 6 * 448
	nvOutOfRange    = 7 * 448 // from here on, a value would round to more than the largest element
	nvSmallestScale = 0x01
	nvLargestScale  = 0x7e
)

// writeBlocks writes a tile in the form of GGUF.
func (q *quantizer) writeBlocks(m *block.Matrix, tile Tile, scratch *parallel.Scratch) error {
	t := ggufTypeOf(q.job.Target)
	data := scratch.Buffer(denseBuffer, int(t.Size(int64(tile.Len()))))
	gguf.Join(data, t, m.Elements.Bytes(), m.Scales.Bytes())
	// A tile is whole rows, or part of one.
	return q.sinks[0].put(data, t.Size(tile.Top*q.Cols+tile.Left))
}

// beyondScales counts the values that NVFP4 loses for want of a global scale: those that became zero in a block
// that needed a smaller scale than there is, and those that were clipped in one that needed a larger.
func beyondScales[T narrow.Float](m *block.Matrix, values []T) (vanished, clipped int64) {
	const lowBits = 0x1111_1111_1111_1111
	elements := m.Elements.Bytes()
	for i, scale := range m.Scales.Bytes() {
		switch scale {
		case nvSmallestScale:
			codes := binary.LittleEndian.Uint64(elements[8*i:])
			if codes&(codes>>1)&(codes>>2)&lowBits != 0 {
				continue // it reaches the largest element, so the scale was small enough
			}
			for zeros := ^(codes | codes>>1 | codes>>2) & lowBits; zeros != 0; zeros &= zeros - 1 {
				if narrow.Float64(values[16*i+bits.TrailingZeros64(zeros)/4]) != 0 {
					vanished++
				}
			}
		case nvLargestScale:
			for _, x := range values[16*i:][:16] {
				if math.Abs(narrow.Float64(x)) >= nvOutOfRange {
					clipped++
				}
			}
		}
	}
	return vanished, clipped
}
