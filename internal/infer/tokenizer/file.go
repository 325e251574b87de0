package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// FileName is that of a tokenizer in a model's directory.
const FileName = "tokenizer.json"

// maxFileSize is about four times the size of Gemma 3's file.
const maxFileSize = 128 << 20

// ReadFile returns the text of a tokenizer.json in UTF-8, and refuses one of more than 128 MiB.
func ReadFile(fsys fs.FS, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s: is larger than the limit of %d MiB", path, maxFileSize>>20)
	}
	text := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = text.ReadFrom(transform.NewReader(io.LimitReader(f, info.Size()), unicode.BOMOverride(transform.Nop)))
	return text.Bytes(), err
}

type fileJSON struct {
	Version       string
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    json.RawMessage
	PreTokenizer  json.RawMessage `json:"pre_tokenizer"`
	Model         modelJSON
	PostProcessor json.RawMessage `json:"post_processor"`

	Truncation, Padding, Decoder ignored
}

// ignored stands for a setting that changes no id of a text.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

// Parse reads the text of a tokenizer.json. It refuses by name what it does not know.
func Parse(text []byte) (*Tokenizer, error) {
	text, err := compact(text)
	if err != nil {
		return nil, err
	}
	var f fileJSON
	err = decode(text, &f)
	switch {
	case f.Model.Type != "" && f.Model.Type != "BPE": // which explains any error in decoding it
		return nil, fmt.Errorf("model: the type %.40q is not known; narrow reads BPE", f.Model.Type)
	case err != nil:
		return nil, err
	case f.Version != "" && f.Version != "1.0":
		return nil, fmt.Errorf("the version %.40q is not known", f.Version)
	}
	t := new(Tokenizer)
	if t.model, err = newModel(&f.Model); err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	if err := t.addNormalizer(f.Normalizer); err != nil {
		return nil, fmt.Errorf("normalizer: %w", err)
	}
	if err := t.addPreTokenizer(f.PreTokenizer); err != nil {
		return nil, fmt.Errorf("pre_tokenizer: %w", err)
	}
	if err := t.addTokens(f.AddedTokens); err != nil {
		return nil, fmt.Errorf("added_tokens: %w", err)
	}
	if t.prefix, t.suffix, err = readPrefix(f.PostProcessor); err != nil {
		return nil, fmt.Errorf("post_processor: %w", err)
	}
	return t, nil
}

// compact checks the syntax and takes out the indentation, which is more than half of a large file.
func compact(text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("is not text in UTF-8")
	}
	var compacted bytes.Buffer
	if json.Compact(&compacted, text) == nil {
		return compacted.Bytes(), nil
	}
	err := json.Unmarshal(text, new(ignored)) // whose error has the place
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: not valid JSON: %w", 1+bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")), err)
	}
	return nil, err
}

// decode fills a struct, and refuses a key that it lacks.
func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return explain(decoder.Decode(into))
}

// explain words an error of package json without the names of Go's types.
func explain(err error) error {
	if err == nil {
		return nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return fmt.Errorf("a JSON %.40s is out of place", wrong.Value)
		}
		return fmt.Errorf("%s: a JSON %.40s is out of place", strings.ToLower(wrong.Field), wrong.Value)
	}
	if key, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return fmt.Errorf("the key %.60s is not known", key)
	}
	return err
}

// eachStep calls add for a normalizer, a pre-tokenizer or a post-processor or, if that is a Sequence, for each of its
// steps, which lie under listKey.
func eachStep(text json.RawMessage, listKey string, add func(kind string, text json.RawMessage) error) error {
	const maxSteps, maxSize = 32, 1 << 20
	if len(text) > maxSize {
		return fmt.Errorf("is larger than the limit of %d MiB", maxSize>>20)
	}
	if text == nil || string(text) == "null" {
		return nil
	}
	count := 0
	var visit func(text json.RawMessage) error
	visit = func(text json.RawMessage) error {
		if count++; count > maxSteps {
			return fmt.Errorf("has more than %d steps", maxSteps)
		}
		var keys map[string]json.RawMessage
		var kind string
		if json.Unmarshal(text, &keys) != nil || json.Unmarshal(keys["type"], &kind) != nil {
			return errors.New("a step must be an object with a type")
		}
		if kind != "Sequence" {
			err := add(kind, text)
			if errors.Is(err, errors.ErrUnsupported) {
				return fmt.Errorf("the type %.40q is not known", kind)
			} else if err != nil {
				return fmt.Errorf("%s: %w", kind, err)
			}
			return nil
		}
		var steps []json.RawMessage
		if json.Unmarshal(keys[listKey], &steps) != nil || len(keys) > 2 {
			return fmt.Errorf("a Sequence must have only a list of %s", listKey)
		}
		for _, step := range steps {
			if err := visit(step); err != nil {
				return err
			}
		}
		return nil
	}
	return visit(text)
}
