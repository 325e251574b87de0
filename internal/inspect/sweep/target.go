package sweep

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/pipeline/checkpoint"
)

// A Target is a plain format, or a scheme with its scale rule.
type Target struct {
	checkpoint.Target
	Rule block.ScaleRule
}

// usual returns the targets that hardware and loaders commonly take.
func usual() (targets []Target) {
	for _, f := range []narrow.Format{narrow.FormatOf[narrow.BF16](), narrow.FormatOf[narrow.F16](), narrow.FormatOf[narrow.E4M3FN]()} {
		targets = append(targets, Target{Target: checkpoint.Target{Format: f}})
	}
	for _, s := range []block.Scheme{block.FP8Tensor, block.FP8Channel, block.FP8Block, block.MXFP8, block.NVFP4, block.MXFP4} {
		targets = append(targets, Target{Target: checkpoint.Target{Scheme: s}})
	}
	return targets
}

// ParseTarget accepts FORMAT, SCHEME and SCHEME:RULE.
func ParseTarget(text string) (t Target, err error) {
	name, rule, hasRule := strings.Cut(strings.TrimSpace(text), ":")
	if t.Scheme, err = block.ParseScheme(name); err == nil {
		if hasRule {
			if err := t.Rule.UnmarshalText([]byte(rule)); err != nil {
				return t, err
			}
		}
		return t, block.Options{ScaleRule: t.Rule}.Validate(t.Scheme)
	}
	switch t.Format, err = narrow.ParseFormat(name); {
	case err != nil:
		return t, fmt.Errorf("%w; `narrow formats` lists the schemes too", err)
	case hasRule:
		return t, fmt.Errorf("%v has no scales, and so no scale rule", t.Format)
	case !t.Format.Signed():
		return t, fmt.Errorf("%v has no sign, so it cannot hold weights", t.Format)
	}
	return t, nil
}

// String returns the text that ParseTarget takes.
func (t Target) String() string {
	if t.Rule != 0 {
		return t.Target.String() + ":" + t.Rule.String()
	}
	return t.Target.String()
}
