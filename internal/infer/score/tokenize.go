package score

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/infer/tokenizer"
	"github.com/narrowfloat/narrow/internal/model"
)

// A reading is a text as the tokenizer of one model has it.
type reading struct {
	*tokenizer.Tokenizer
	of  *model.Model
	ids []int32
}

// tokenize uses the tokenizers of all the directories that have one, which must agree. A GGUF file has only llama.cpp's
// likeness of a tokenizer, so it is used if there is no other, and otherwise need only mean the same by the ids.
func tokenize(prose string, networks []*forward.Network) (prefix, ids []int32, err error) {
	var directories, files []*model.Model
	for _, n := range networks {
		switch m := n.Model; {
		case m.FS == nil: // it is only simulated
		case m.GGUF == nil:
			directories = append(directories, m)
		case m.IsView():
			directories = append(directories, m.GGUF.Directory)
		default:
			files = append(files, m)
		}
	}
	r, err := readWithDirectories(prose, directories)
	if r == nil && err == nil {
		r, err = readWithGGUF(prose, files)
	}
	if r == nil {
		return nil, nil, cmp.Or(err, fmt.Errorf("%s: has no %s to read a text with; give --token-ids, or leave out --text", networks[0].Model.Path, tokenizerOf(networks[0].Model)))
	}
	for _, m := range files {
		if id, differs := r.DiffersFromGGUF(m.GGUF.Keys, r.ids); differs {
			return nil, nil, fmt.Errorf("%s is not a form of %s: it has another token for the id %d", m.Path, r.of.Path, id)
		}
	}
	return r.Prefix(), r.ids, nil
}

func tokenizerOf(m *model.Model) string {
	if m.GGUF != nil {
		return "tokenizer"
	}
	return tokenizer.FileName
}

// readWithDirectories returns nil if none has a tokenizer.
func readWithDirectories(prose string, directories []*model.Model) (first *reading, err error) {
	var firstFile []byte
	for _, m := range directories {
		path := filepath.Join(m.Path, tokenizer.FileName)
		file, err := tokenizer.ReadFile(m.FS, path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && first != nil && bytes.Equal(file, firstFile) {
			continue
		} else if err != nil {
			return nil, err
		}
		t, err := tokenizer.Parse(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		switch ids, err := t.Encode(prose); {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		case first == nil:
			first, firstFile = &reading{t, m, ids}, file
		case !slices.Equal(ids, first.ids):
			return nil, fmt.Errorf("%s is not a form of %s: its %s gives other tokens", m.Path, first.of.Path, tokenizer.FileName)
		}
	}
	return first, nil
}

// readWithGGUF uses the first file whose tokenizer narrow knows. It returns nil if none has one.
func readWithGGUF(prose string, files []*model.Model) (_ *reading, refusal error) {
	for _, m := range files {
		t, err := tokenizer.FromGGUF(m.GGUF.Keys)
		if err == nil {
			var ids []int32
			if ids, err = t.Encode(prose); err == nil {
				return &reading{t, m, ids}, nil
			}
		}
		if !errors.Is(err, tokenizer.ErrNotInGGUF) {
			refusal = cmp.Or(refusal, fmt.Errorf("%s: %w; give --token-ids, or leave out --text", m.Path, err))
		}
	}
	return nil, refusal
}
