package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// readPrefix returns the ids that a post-processor puts before a text, and after it.
func readPrefix(processor json.RawMessage) (prefix, suffix []int32, err error) {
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
		prefix, suffix, err = templatePrefix(text)
		return err
	})
	return prefix, suffix, err
}

func templatePrefix(text json.RawMessage) (prefix, suffix []int32, err error) {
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
		return nil, nil, err
	}
	side := &prefix
	for _, part := range template.Single {
		if part.Sequence != nil {
			side = &suffix
			continue
		} else if part.SpecialToken == nil {
			break
		}
		ids := template.SpecialTokens[part.SpecialToken.ID].IDs
		if len(ids) == 0 || slices.Min(ids) < 0 {
			return nil, nil, fmt.Errorf("special_tokens has no valid ids for %.40q", part.SpecialToken.ID)
		}
		if *side = append(*side, ids...); len(*side) > maxPrefix {
			return nil, nil, fmt.Errorf("puts more than %d tokens before a text, or after it", maxPrefix)
		}
	}
	if side == &prefix {
		return nil, nil, errors.New("single has no place for the text")
	}
	return prefix, suffix, nil
}
