package layout

import (
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// Targeting answers what a loader asks of a compressed-tensors config: how is the module of this name quantized?
type Targeting struct {
	groups []*group
	ignore *patterns
}

// NewTargeting reads the groups and the ignore list of q.
func NewTargeting(q *config.Quantization) *Targeting {
	return &Targeting{weightGroups(q), newPatterns(q.Ignore)}
}

// IsComplete reports whether every pattern could be read. Python's regular expressions can say more than Go's.
func (ts *Targeting) IsComplete() bool {
	for _, g := range ts.groups {
		if len(g.targets.unread) > 0 {
			return false
		}
	}
	return len(ts.ignore.unread) == 0
}

// Ignores reports whether the ignore list has a module, under any name that it may have once it is loaded.
func (ts *Targeting) Ignores(module string) bool { return ts.ignore.matchLoaded(module) }

// ByName returns the first group that targets a module by its name or a pattern, or nil.
func (ts *Targeting) ByName(module string) *config.Group {
	for _, g := range ts.groups {
		if g.targets.matchLoaded(module) {
			return &g.Group
		}
	}
	return nil
}

// ByClass returns the group that targets the class Linear, or nil.
func (ts *Targeting) ByClass() *config.Group {
	for _, g := range ts.groups {
		if g.targets.names["Linear"] {
			return &g.Group
		}
	}
	return nil
}

// Describing returns the group that targets a quantized tensor and describes it rightly, or nil.
func (ts *Targeting) Describing(t *model.Tensor) *config.Group {
	if g := groupOf(t, ts.groups); g != nil {
		return &g.Group
	}
	return nil
}
