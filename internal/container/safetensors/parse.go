package safetensors

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/narrowfloat/narrow/internal/container"
)

func parse(text []byte) (*Header, error) {
	header, err := validate(text)
	if err != nil {
		return nil, err
	}
	h := new(Header)
	seen := make(map[string]bool)
	for name, member := range header.members() {
		if seen[name] {
			return nil, fmt.Errorf("duplicate name %s in the header", container.Quote(name))
		}
		seen[name] = true
		if name == metadataKey {
			if h.Metadata, err = parseMetadata(member); err != nil {
				return nil, err
			}
			continue
		}
		if len(h.Tensors) == container.MaxTensors {
			return nil, fmt.Errorf("header has more than the limit of %d tensors", container.MaxTensors)
		}
		t, err := parseTensor(name, member)
		if err != nil {
			return nil, tensorError(name, err)
		}
		h.Tensors = append(h.Tensors, t)
	}
	return h, nil
}

// validate returns the JSON object that text must be.
func validate(text []byte) (value, error) {
	if !utf8.Valid(text) {
		return "", errors.New("header is not UTF-8 text")
	}
	body := bytes.TrimPrefix(text, []byte(container.BOM))
	if !json.Valid(body) {
		err := json.Unmarshal(body, new(any))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("%w, at byte %d of the file", err, lengthSize+int64(len(text)-len(body))+syntax.Offset)
		}
		return "", fmt.Errorf("header of %d bytes is not valid JSON: %w", len(text), err)
	}
	header := value(bytes.TrimSpace(body))
	if !header.isObject() {
		return "", fmt.Errorf("header is not a JSON object: %s", header.quoted())
	}
	return header, nil
}

func parseMetadata(v value) (map[string]string, error) {
	if v == "null" {
		return nil, nil
	}
	if !v.isObject() {
		return nil, fmt.Errorf("metadata is not a JSON object: %s", v.quoted())
	}
	metadata := make(map[string]string)
	for key, member := range v.members() {
		if _, ok := metadata[key]; ok {
			return nil, fmt.Errorf("duplicate metadata key %s", container.Quote(key))
		}
		if len(metadata) == container.MaxMetadata {
			return nil, fmt.Errorf("metadata has more than the limit of %d keys", container.MaxMetadata)
		}
		text, err := member.string()
		if err != nil {
			return nil, fmt.Errorf("metadata key %s: %w", container.Quote(key), err)
		}
		metadata[strings.Clone(key)] = strings.Clone(text) // as for the name of a tensor
	}
	return metadata, nil
}

func parseTensor(name string, entry value) (t Tensor, err error) {
	if !entry.isObject() {
		return t, fmt.Errorf("its entry is not a JSON object: %s", entry.quoted())
	}
	dtype, shape, offsets, err := fieldsOf(entry)
	if err != nil {
		return t, err
	}
	if t.DType, err = dtype.string(); err != nil {
		return t, fmt.Errorf("dtype: %w", err)
	}
	if t.Shape, err = shape.counts(container.MaxRank); err != nil {
		return t, fmt.Errorf("shape: %w", err)
	}
	ends, err := offsets.counts(2)
	if err != nil {
		return t, fmt.Errorf("data_offsets: %w", err)
	}
	if len(ends) != 2 || ends[0] > ends[1] {
		return t, fmt.Errorf("data_offsets %v is not a range of bytes", ends)
	}
	// The name outlives the header, and a slice of that would keep all its text in memory.
	t.Name, t.Begin, t.End = strings.Clone(name), ends[0], ends[1]
	return t, nil
}

// fieldsOf requires each field of an entry once. Like the reference library, it skips other keys.
func fieldsOf(entry value) (dtype, shape, offsets value, err error) {
	keys := [...]string{"dtype", "shape", "data_offsets"}
	var fields [len(keys)]value
	for key, member := range entry.members() {
		if i := slices.Index(keys[:], key); i >= 0 {
			if fields[i] != "" {
				return "", "", "", fmt.Errorf("duplicate key %q", key)
			}
			fields[i] = member
		}
	}
	if i := slices.Index(fields[:], ""); i >= 0 {
		return "", "", "", fmt.Errorf("%s is missing", keys[i])
	}
	return fields[0], fields[1], fields[2], nil
}
