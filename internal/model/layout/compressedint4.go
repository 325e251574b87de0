package layout

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// This file writes int4 as the W4A16 of compressed-tensors, which compressedintegers.go reads.

// isInt4 reports whether a weight that has been read, and its group of the config, are as this file writes them.
func (w *compressedIntegers) isInt4(g *group) bool {
	return w.packing.bits == 4 && w.zeros == nil && w.order == nil && block.Int4.Fits(w.Cols) && !hasInputs(&g.Group) &&
		g.Weights.Strategy == "group" && g.Weights.Block() == model.BlockOf(block.Int4)
}

// int4Preset declares int4 in the metadata of a file that has no config. Packed words do not show their own width.
const int4Preset = "W4A16"

func redeclareInt4(text string, added []Layer, _ []string) string {
	if slices.ContainsFunc(added, func(l Layer) bool { return l.Scheme == block.Int4 }) {
		return int4Preset
	}
	return text
}

// integerGroups returns the groups that the config declares or, if there is none, the metadata beside some codes.
func (r *recognizer) integerGroups(codes *model.Stored) (groups []*group, isDeclared bool) {
	if r.declared == compressedTensorsName {
		if r.groups == nil {
			r.groups = weightGroups(r.quantization)
		}
		return r.groups, true
	}
	if r.quantization != nil || codes.DType != "i32" || codes.Shard.Metadata[compressedTensorsName] != int4Preset {
		return nil, false
	}
	weights := &config.Weights{Bits: 4, Type: "int", Strategy: "group", GroupSize: model.BlockOf(block.Int4).Cols}
	return []*group{{Group: config.Group{Weights: weights}, targets: newPatterns([]string{"Linear"})}}, true
}

func int4Parts(w *Weight) []model.Header {
	const codesInWord = 8
	elements, scales := usualParts(w)
	words := slices.Clone(elements.Shape)
	words[len(words)-1] /= codesInWord
	return []model.Header{
		{Name: w.Name + "_packed", DType: "i32", Shape: words}, scales,
		{Name: w.Name + "_shape", DType: "i64", Shape: []int64{int64(len(words))}},
	}
}

// int4Shape returns the bytes of weight_shape.
func int4Shape(w *Weight) (data []byte) {
	elements, _ := usualParts(w)
	for _, size := range elements.Shape {
		data = binary.LittleEndian.AppendUint64(data, uint64(size))
	}
	return data
}

// KnownData returns the data of a part of w if that does not depend on the values, and otherwise nil.
// Readers need such a part to tell what the others are.
func KnownData(w *Weight, part model.Header) io.ReaderAt {
	if w.Scheme != block.Int4 || part.DType != "i64" {
		return nil
	}
	return bytes.NewReader(int4Shape(w))
}

func compressedRoom(w *Weight, rows, cols int64) int64 {
	if w.Scheme != block.Int4 {
		return 0
	}
	elements, _ := w.Size(rows, cols)
	return elements
}

func putCompressed(parts []io.WriterAt, w *Weight, at Tile, m *block.Matrix, room []byte) error {
	if w.Scheme != block.Int4 {
		return putRowByRow(parts, w, at, m)
	}
	// A code is stored with 8 added, which in two's complement flips its top bit.
	const topBits = 0x8888_8888_8888_8888
	codes, unsigned := m.Elements.Bytes(), *m
	for i := 0; i < len(codes); i += 8 {
		binary.LittleEndian.PutUint64(room[i:], binary.LittleEndian.Uint64(codes[i:])^topBits)
	}
	unsigned.Elements = narrow.ArrayOf(m.Elements.Format(), room[:len(codes)], m.Elements.Len())
	err := putRowByRow(parts, w, at, &unsigned)
	if err == nil && at.Top == 0 && at.Left == 0 {
		_, err = parts[2].WriteAt(int4Shape(w), 0)
	}
	return err
}
