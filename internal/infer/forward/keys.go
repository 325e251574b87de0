package forward

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
)

// keys reads a config as one family does. It keeps the first error, so that its callers need not check each key.
type keys struct {
	config    *config.Object
	defaults  map[string]json.RawMessage
	spellings map[string]string
	err       error
}

func newKeys(c *config.Object, b *family.Blueprint) *keys {
	k := &keys{config: c, spellings: b.Spellings}
	k.err = cmp.Or(json.Unmarshal([]byte(family.UsualKeys), &k.defaults), json.Unmarshal([]byte(b.Keys), &k.defaults))
	return k
}

// heeds reports whether a key has any effect in the family.
func (k *keys) heeds(key string) bool { return k.defaults[key] != nil }

func (k *keys) spelling(key string) string { return cmp.Or(k.spellings[key], key) }

func (k *keys) fail(key, format string, args ...any) {
	k.err = cmp.Or(k.err, fmt.Errorf("%s %s", k.spelling(key), fmt.Sprintf(format, args...)))
}

// get returns the value of a key, or else its default. For null, and for a key that is not heeded, that is zero.
func get[T any](k *keys, key string) (value T) {
	text := k.defaults[key]
	if text == nil {
		return value
	}
	if own := k.config.Raw(k.spelling(key)); own != nil {
		text = own
	}
	if json.Unmarshal(text, &value) != nil {
		k.fail(key, "cannot be %.40s", text)
	}
	return value
}

// amount returns a key that must not be negative.
func (k *keys) amount(key string) float64 {
	value := get[float64](k, key)
	if value < 0 || value > math.MaxFloat32 {
		k.fail(key, "cannot be %g", value)
	}
	return value
}

// maxSize bounds every size in a config, so that products of two cannot overflow.
const maxSize = 1<<31 - 1

// size returns a key that must be positive, or the fallback if it is null.
func (k *keys) size(key string, fallback int) int {
	value := get[*float64](k, key)
	switch {
	case value == nil && fallback > 0:
		return fallback
	case value == nil:
		k.fail(key, "is missing")
	case *value < 1 || *value > maxSize || *value != float64(int(*value)):
		k.fail(key, "cannot be %g", *value)
	default:
		return int(*value)
	}
	return 1
}

// A config is full of notes and leftovers, and narrow cannot know every key. These are the words in the keys with which
// other architectures change what is computed, and the keys with such words that change nothing here.
var (
	suspect = lazy.Regexp(`multiplier|scal(e|ar|ing)|softcap|clip|alibi|norm|rope|rotary|window|attn|attention|expert|moe|parallel_|` +
		`layer_types|per_layer|activation|residual|logit|sink|qk|mup_`)
	harmless = lazy.Regexp(`^(_|summary_|unsloth|output_(attentions|router_logits)$)|dropout|pdrop|loss|checkpointing|properties|implementation|flash|` +
		`^((attention|attn)_(\w+_)?bias|reorder_and_upcast_attn|sliding_window_size|max_window_layers|full_attn_mod|num_logits_to_keep)$`)
)

// refuseUnknown fails on a key that the family does not heed, but that is set and looks as if it should matter.
// IsImplied finds those that only say what is done anyway.
func (k *keys) refuseUnknown(isImplied func(key string) bool) {
	known := map[string]bool{}
	for key := range k.defaults {
		known[k.spelling(key)], known[key] = true, true
	}
	for _, key := range k.config.Keys() {
		value := strings.Join(strings.Fields(string(k.config.Raw(key))), "")
		isOff := slices.Contains([]string{"null", "false", "0", "0.0", `""`, "[]", "{}"}, value) ||
			(value == "1" || value == "1.0") && (strings.Contains(key, "multiplier") || strings.HasSuffix(key, "_factor"))
		if !known[key] && !isOff && !isImplied(key) && suspect().MatchString(key) && !harmless().MatchString(key) {
			k.err = cmp.Or(k.err, fmt.Errorf("the key %s may change the result, and narrow does not know it for this architecture", container.Quote(key)))
		}
	}
}
