package score

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/model/store"
)

// readIDs takes integers of the shape [sequences, length]. One long row of them is cut into sequences.
func (s Source) readIDs(longest int) (text forward.Text, err error) {
	file, err := store.Open(nil, s.IDsPath, store.OpenOptions{})
	if err != nil {
		return text, err
	}
	defer file.Close()
	if len(file.Tensors) != 1 {
		return text, fmt.Errorf("%s: has %d tensors; token ids are one", s.IDsPath, len(file.Tensors))
	}
	ids := file.Tensors[0].Stored
	isInteger := slices.Contains([]string{"i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"}, ids.DType)
	if !isInteger || len(ids.Shape) == 0 || len(ids.Shape) > 2 || ids.Len() < 2 || ids.Shape[len(ids.Shape)-1] < 2 {
		return text, fmt.Errorf("%s: is %s %v; token ids are integers of the shape [sequences, length], with a length of 2 or more", s.IDsPath, ids.DType, ids.Shape)
	}
	tokens, length := ids.Len(), ids.Shape[len(ids.Shape)-1]
	switch {
	case tokens < int64(s.Tokens):
		return text, fmt.Errorf("%s: has %d tokens, fewer than the %d of --tokens", s.IDsPath, tokens, s.Tokens)
	case s.Tokens > 0:
		tokens = int64(s.Tokens)
	case s.AtMost > 0 && tokens >= int64(s.AtMost+s.Spare):
		tokens = int64(s.AtMost)
	case s.AtMost == 0 && tokens > MostTokens:
		return text, fmt.Errorf("%s: has over %d tokens; --tokens takes the first so many", s.IDsPath, MostTokens)
	}
	if text.Length = int(min(length, tokens)); len(ids.Shape) == 1 {
		_, text.Length = divide(int(tokens), min(longest, textLength))
	}
	if text.Length > longest {
		return text, fmt.Errorf("%s: its sequences have %d tokens, but the model takes at most %d; a flat array is cut to fit",
			s.IDsPath, text.Length, longest)
	}
	if s.AtMost > 0 {
		tokens = min(ids.Len(), int64(s.sequencesOf(text.Length)*text.Length))
	}
	width := int(ids.Size() / ids.Len())
	text.IDs = make([]int32, int(tokens)/text.Length*text.Length)
	data := make([]byte, width*len(text.IDs))
	if err := ids.Fill(data, 0); err != nil {
		return text, err
	}
	for i := range text.IDs {
		var word [8]byte
		copy(word[:width], data[i*width:])
		id := binary.LittleEndian.Uint64(word[:])
		if id > math.MaxInt32 || ids.DType[0] == 'i' && word[width-1] >= 0x80 {
			return text, fmt.Errorf("%s: token %d of sequence %d is negative or huge; padding cannot be scored", s.IDsPath, i%text.Length, i/text.Length)
		}
		text.IDs[i] = int32(id)
	}
	return text, nil
}
