// Package ggufview presents a Hugging Face model directory as the GGUF file that llama.cpp would run in its place.
//
// The view has no file of its own. Package forward gives it the model's keys and tensors, and this one adds the tokenizer,
// its special tokens, the chat templates and the defaults for sampling. A conversion then takes it for any other GGUF.
package ggufview

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/infer/tokenizer"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// Of returns the view of a directory. Closing either closes both.
func Of(m *model.Model) (*model.Model, error) {
	view, err := forward.AsGGUF(m)
	if err != nil {
		return nil, err
	}
	d := &directory{Model: m, rows: int(view.Tensor("token_embd.weight").Shape[0])}
	if err := d.addTokenizer(); err != nil {
		return nil, err
	}
	settings := d.object("tokenizer_config.json")
	d.addSpecialTokens(settings)
	d.addChatTemplates(settings)
	d.addSampling()
	if !d.tokenizer.SpellsEveryCharacter() {
		view.Warnings = append(view.Warnings, d.path(tokenizer.FileName)+": it has no token for each byte, so llama.cpp aborts on a character that it lacks")
	}
	view.GGUF.Keys = append(view.GGUF.Keys, d.keys...)
	return view, d.err
}

// A directory gathers the keys that come from the files beside the weights. It keeps the first error.
type directory struct {
	*model.Model
	rows      int // of the embedding
	tokenizer *tokenizer.Tokenizer
	keys      []gguf.Key
	err       error
}

func (d *directory) path(name string) string { return filepath.Join(d.Path, name) }

func (d *directory) fail(name string, err error) {
	if err != nil {
		d.err = cmp.Or(d.err, fmt.Errorf("%s: %w", d.path(name), err))
	}
}

// read returns the text of a file, or nil if there is none.
func (d *directory) read(name string) []byte {
	text, err := tokenizer.ReadFile(d.FS, d.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		d.err = cmp.Or(d.err, err)
	}
	return text
}

// object returns a file of JSON, or nil if there is none.
func (d *directory) object(name string) *config.Object {
	text := d.read(name)
	if text == nil {
		return nil
	}
	o, err := config.ParseObject(text)
	d.fail(name, err)
	return o
}

func (d *directory) addTokenizer() (err error) {
	text := d.read(tokenizer.FileName)
	if text == nil {
		return cmp.Or(d.err, fmt.Errorf("%s: has no %s, and a GGUF holds its tokenizer; transformers writes one with "+
			"AutoTokenizer.from_pretrained(DIR).save_pretrained(DIR)", d.Path, tokenizer.FileName))
	}
	if d.tokenizer, err = tokenizer.Parse(text); err == nil {
		d.keys, err = d.tokenizer.GGUFKeys(d.rows)
	}
	d.fail(tokenizer.FileName, err)
	return d.err
}

// addSampling passes on what the model's makers advise, which llama.cpp takes for its defaults.
func (d *directory) addSampling() {
	const prefix = "general.sampling."
	c := d.object("generation_config.json")
	if k := c.Int("top_k"); k > 0 && k <= int64(d.rows) {
		d.keys = append(d.keys, gguf.NewKey(prefix+"top_k", int32(k)))
	}
	for _, names := range [][2]string{{"top_p", "top_p"}, {"min_p", "min_p"}, {"temperature", "temp"}} {
		var value float32
		if c.Has(names[0]) && c.Get(names[0], &value) == nil {
			d.keys = append(d.keys, gguf.NewKey(prefix+names[1], value))
		}
	}
}
