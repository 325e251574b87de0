package destination

import (
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// missingConfigWarnings tells of a quantized output that lacks its model's config. No runtime gives a verdict on such.
func missingConfigWarnings(p *plan.Plan) []warning.Warning {
	var text string
	switch l := p.Recipe.Layout; {
	case l == nil || !l.NeedsConfig() || !p.Model.IsDirectory() || !p.ConvertsAny():
		return nil
	case !p.Traits.HasConfig:
		text = "one file has no config.json to declare the scheme; give a directory as OUT"
	case p.Model.Config == nil:
		text = "the input has no config.json, so the output's declares the scheme but not the model"
	default:
		return nil
	}
	return []warning.Warning{warning.New(warning.Loader, "no loader is known to accept the result: %s", text)}
}
