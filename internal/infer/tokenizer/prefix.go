package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// readPrefix returns the ids that a post-processor puts before a text.
func readPrefix(processor json.RawMessage) (prefix []int32, err error) {
	hasTemplate := false
	err = eachStep(processor, "processors", func(kind string, text json.RawMessage) (err error) {
		switch {
		case kind == "ByteLevel": // it changes only the offsets of tokens
			return nil
		case kind != "TemplateProcessing":
			return errors.ErrUnsupported
		case hasTemplate:
			return errors.New("is given twice")
		}
		hasTemplate = true
		prefix, err = templatePrefix(text)
		return err
	})
	return prefix, err
}

func templatePrefix(text json.RawMessage) (prefix []int32, err error) {
	const maxPrefix = 1024
	type item struct {
		ID     string
		TypeID ignored `json:"type_id"`
	}
	var template struct {
		Single        []struct{ SpecialToken, Sequence *item }
		SpecialTokens map[string]struct {
			IDs        []int32
			ID, Tokens ignored
		} `json:"special_tokens"`
		Type, Pair ignored
	}
	if err := decode(text, &template); err != nil {
		return nil, err
	}
	for _, part := range template.Single {
		if part.Sequence != nil {
			return prefix, nil
		} else if part.SpecialToken == nil {
			break
		}
		ids := template.SpecialTokens[part.SpecialToken.ID].IDs
		if len(ids) == 0 || slices.Min(ids) < 0 {
			return nil, fmt.Errorf("special_tokens has no valid ids for %.40q", part.SpecialToken.ID)
		}
		if prefix = append(prefix, ids...); len(prefix) > maxPrefix {
			return nil, fmt.Errorf("puts more than %d tokens before a text", maxPrefix)
		}
	}
	return nil, errors.New("single has no place for the text")
}
