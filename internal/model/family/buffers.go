package family

import (
	"regexp"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// buffers are the tensors that are no weights, and that need their range or all their bits. A variance may be 1e5,
// a mask -1e9, and a frequency is multiplied by a position; routing biases differ only in their low bits.
var buffers = []struct {
	ending func() *regexp.Regexp
	why    reason.Reason
}{
	{lazy.Regexp(`^(running|moving)_(mean|var|variance|std)(:0)?$`), reason.Statistic},
	{lazy.Regexp(`^(masked_bias|mask|(attn|attention|causal|future|padding)_mask)$`), reason.Mask},
	{lazy.Regexp(`^((\w+_)?inv_freq|freqs(_cis|_cos|_sin)?|rope_freqs|(cos|sin)_cached?)$`), reason.Frequencies},
	{lazy.Regexp(`^(e_score_correction_bias|expert_bias|router_bias|balancing_bias)$`), reason.RoutingBias},
	{lazy.Regexp(`^(A_log|dt_bias|time_decay)$`), reason.StateDecay},
}

// HarmedByCast returns the reason not to cast t to a format that cannot hold all its values, or "".
// In a file that is no model, a name says too little.
func (a *Architecture) HarmedByCast(t *model.Tensor) reason.Reason {
	if !a.hasWeights || IsWeight(t.Name) {
		return ""
	}
	cut := strings.LastIndexAny(t.Name, "./")
	layer, leaf := t.Name[:max(cut, 0)], t.Name[cut+1:]
	if leaf == "bias" && routerName().MatchString(layer) {
		return reason.RoutingBias
	}
	for _, b := range buffers {
		if b.ending().MatchString(leaf) {
			return b.why
		}
	}
	return ""
}
