package family

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

var (
	bareExperts  = lazy.Regexp(`\.\d+\.experts$`)
	whisperLayer = lazy.Regexp(`^(model\.(?:en|de)coder\.layers\.\d+\.)(fc[12]|(?:self|encoder)_attn\.\w+)$`)
)

// ServerName returns the name by which vLLM or SGLang may look up a module in a config, if that is not its own, or "".
func ServerName(module string) string {
	if attention, ok := strings.CutSuffix(module, "attention.self.query"); ok { // BERT's fused layer
		return attention + "attention.output.qkv_proj"
	}
	if parts := whisperLayer().FindStringSubmatch(module); parts != nil {
		if strings.HasPrefix(parts[2], "fc") {
			return parts[1] + "layers.mlp." + parts[2]
		}
		return parts[1] + "layers." + parts[2]
	}
	if layer, rest, ok := strings.Cut(module, ".mamba."); ok { // Granite 4's
		return layer + ".mixer." + rest
	}
	if layer, ok := strings.CutSuffix(module, ".block_sparse_moe.experts"); ok { // MiniMax M2's
		return layer + ".mlp.experts"
	}
	if layer, ok := strings.CutSuffix(module, ".experts"); ok && bareExperts().MatchString(module) { // Gemma 4's
		return layer + ".moe.experts"
	}
	return ""
}
