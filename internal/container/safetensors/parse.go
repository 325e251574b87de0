package safetensors

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/narrowfloat/narrow/internal/container"
)

// A parser walks the header member by member. Unmarshalling it whole would
// hide repeated keys, and would allocate before any limit could be checked.
type parser struct {
	*json.Decoder
	raw json.RawMessage // the last value read
}

func parse(text []byte) (*Header, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("header is not UTF-8 text")
	}
	p := parser{Decoder: json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte(container.BOM))))}
	h, err := p.header()
	var syntax *json.SyntaxError
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("header of %d bytes ends before its JSON does", len(text))
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("header is not valid JSON after byte %d: %w", lengthSize+p.InputOffset(), err)
	}
	return h, err
}

func (p *parser) header() (*Header, error) {
	h := new(Header)
	seen := make(map[string]bool)
	err := p.object("header", func(name string) (err error) {
		if seen[name] {
			return fmt.Errorf("duplicate name %s in the header", container.Quote(name))
		}
		seen[name] = true
		if name == metadataKey {
			h.Metadata, err = p.metadata()
			return err
		}
		if len(h.Tensors) == container.MaxTensors {
			return fmt.Errorf("header has more than the limit of %d tensors", container.MaxTensors)
		}
		t, err := p.tensor(name)
		if err != nil {
			return tensorError(name, err)
		}
		h.Tensors = append(h.Tensors, t)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if _, err := p.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("header has other bytes than spaces after its JSON")
	}
	return h, nil
}

func (p *parser) metadata() (map[string]string, error) {
	metadata := make(map[string]string)
	err := p.object(metadataKey, func(key string) (err error) {
		if _, ok := metadata[key]; ok {
			return fmt.Errorf("duplicate metadata key %s", container.Quote(key))
		}
		if len(metadata) == container.MaxMetadata {
			return fmt.Errorf("metadata has more than the limit of %d keys", container.MaxMetadata)
		}
		if metadata[key], err = p.string(); err != nil {
			return fmt.Errorf("metadata key %s: %w", container.Quote(key), err)
		}
		return nil
	})
	if errors.Is(err, errNull) {
		return nil, nil
	}
	return metadata, err
}

func (p *parser) tensor(name string) (Tensor, error) {
	t := Tensor{Name: name}
	var offsets []int64
	var hasDType, hasShape, hasOffsets bool
	err := p.object("its entry", func(key string) (err error) {
		var has *bool
		switch key {
		case "dtype":
			has = &hasDType
			t.DType, err = p.string()
		case "shape":
			has = &hasShape
			t.Shape, err = p.counts(container.MaxRank)
		case "data_offsets":
			has = &hasOffsets
			offsets, err = p.counts(2)
		default:
			return p.Decode(&p.raw) // the reference library skips these too
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		if *has {
			return fmt.Errorf("duplicate key %q", key)
		}
		*has = true
		return nil
	})
	switch {
	case err != nil:
		return t, err
	case !hasDType:
		return t, errors.New("dtype is missing")
	case !hasShape:
		return t, errors.New("shape is missing")
	case !hasOffsets:
		return t, errors.New("data_offsets is missing")
	case len(offsets) != 2 || offsets[0] > offsets[1]:
		return t, fmt.Errorf("data_offsets %v is not a range of bytes", offsets)
	}
	t.Begin, t.End = offsets[0], offsets[1]
	return t, nil
}

var errNull = errors.New("null, not a JSON object")

// object calls member with each key, and member reads the value.
func (p *parser) object(what string, member func(key string) error) error {
	switch open, err := p.Token(); {
	case errors.As(err, new(*json.UnmarshalTypeError)): // a number too large to be a token
		return fmt.Errorf("%s is not a JSON object", what)
	case err != nil:
		return err
	case open == nil:
		return fmt.Errorf("%s is %w", what, errNull)
	case open != json.Delim('{'):
		return fmt.Errorf("%s is not a JSON object", what)
	}
	for p.More() {
		token, err := p.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string) // the decoder allows nothing else here
		if err := member(key); err != nil {
			return err
		}
	}
	_, err := p.Token()
	return err
}

func (p *parser) string() (s string, err error) {
	if err := p.Decode(&p.raw); err != nil {
		return "", err
	}
	if p.raw[0] != '"' {
		return "", fmt.Errorf("want a string, found %s", container.Quote(string(p.raw)))
	}
	err = json.Unmarshal(p.raw, &s)
	return s, err
}

// counts reads a list of at most limit integers, none negative.
func (p *parser) counts(limit int) ([]int64, error) {
	if err := p.Decode(&p.raw); err != nil {
		return nil, err
	}
	text := string(p.raw)
	malformed := func() error {
		return fmt.Errorf("want a list of integers from 0 to 2^63-1, found %s", container.Quote(text))
	}
	if text[0] != '[' {
		return nil, malformed()
	}
	items := strings.TrimSpace(text[1 : len(text)-1])
	if items == "" {
		return []int64{}, nil
	}
	n := strings.Count(items, ",") + 1
	if n > limit {
		return nil, fmt.Errorf("%d numbers are over the limit of %d", n, limit)
	}
	counts := make([]int64, 0, n)
	for item := range strings.SplitSeq(items, ",") {
		count, err := strconv.ParseUint(strings.TrimSpace(item), 10, 63)
		if err != nil {
			return nil, malformed()
		}
		counts = append(counts, int64(count))
	}
	return counts, nil
}
