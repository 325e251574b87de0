package ggufview

import (
	"cmp"
	"errors"

	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/infer/tokenizer"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// roles has the name of each special token in transformers, and then in GGUF.
var roles = [][2]string{{"bos", "bos"}, {"eos", "eos"}, {"unk", "unknown"}, {"sep", "seperator"}, {"pad", "padding"}, {"mask", "mask"}} //nolint:misspell // GGUF spells it so

// addSpecialTokens is given tokenizer_config.json.
func (d *directory) addSpecialTokens(settings *config.Object) {
	named, ids := []*config.Object{settings, d.object("special_tokens_map.json")}, map[string]int32{}
	for _, role := range roles {
		if id, ok := d.specialToken(role[0], named); ok {
			ids[role[0]] = id
		}
	}
	prefix, suffix := d.tokenizer.Prefix(), d.tokenizer.Suffix()
	if len(prefix) > 1 || len(suffix) > 1 {
		d.fail(tokenizer.FileName, errors.New("llama.cpp puts at most one token before a text, and one after it"))
	}
	// llama.cpp can add only the token of the role, so the one that is added takes the role.
	for i, added := range [][]int32{prefix, suffix} {
		role := roles[i][0]
		if eos, ok := ids["eos"]; ok && role == "eos" && len(added) == 1 && added[0] != eos {
			d.keys = append(d.keys, gguf.NewKey(tokenizer.GGUFPrefix+"eot_token_id", uint32(eos))) // which still ends a reply
		}
		if len(added) == 1 {
			ids[role] = added[0]
		}
		_, hasToken := ids[role]
		adds := len(added) == 1 || hasToken && settings.IsTrue("add_"+role+"_token")
		d.keys = append(d.keys, gguf.NewKey(tokenizer.GGUFPrefix+"add_"+role+"_token", adds))
	}
	for _, role := range roles {
		if id, ok := ids[role[0]]; ok {
			d.keys = append(d.keys, gguf.NewKey(tokenizer.GGUFPrefix+role[1]+"_token_id", uint32(id)))
		}
	}
}

// specialToken goes by the tokenizer's files before the model's config, where a model for chat often has its base's ids.
func (d *directory) specialToken(role string, named []*config.Object) (int32, bool) {
	for _, file := range named {
		token := cmp.Or(file.Text(role+"_token"), file.Object(role+"_token").Text("content"))
		if id, ok := d.tokenizer.ID(token); ok && token != "" && int(id) < d.rows {
			return id, true
		}
	}
	for _, c := range []*config.Object{d.Config, d.Config.Object("text_config")} {
		ids, key := []int32{0}, role+"_token_id"
		if c.Has(key) && (c.Get(key, &ids[0]) == nil || c.Get(key, &ids) == nil) && len(ids) > 0 && ids[0] >= 0 && int(ids[0]) < d.rows {
			return ids[0], true
		}
	}
	return 0, false
}
