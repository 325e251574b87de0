package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// A group is one of the config_groups of compressed-tensors.
type group struct {
	layout.Group
	name    string
	targets *patterns
}

func weightGroups(q *layout.Quantization) (groups []group) {
	for _, name := range slices.Sorted(maps.Keys(q.Groups)) {
		if g := q.Groups[name]; g.Weights != nil {
			g.Format = cmp.Or(g.Format, q.Format)
			groups = append(groups, group{g, name, newPatterns(g.Targets)})
		}
	}
	return groups
}

// checkCompressedTensors requires that the modules that the config quantizes are those that are stored so.
func (a *auditor) checkCompressedTensors() {
	q := a.model.Quantization
	groups, ignore := weightGroups(q), newPatterns(q.Ignore)
	unread := ignore.unread
	for _, g := range groups {
		unread = append(unread, g.targets.unread...)
	}
	a.notePatterns(unread)
	isExpected := func(module string) bool {
		return len(unread) == 0 && !ignore.matchLoaded(module) && slices.ContainsFunc(groups, func(g group) bool {
			return g.targets.names["Linear"] || g.targets.match(module)
		})
	}

	for _, t := range a.model.Tensors {
		switch module := layout.Module(t.Name); {
		case t.Scaled != nil && ignore.match(module):
			a.note(layout.BadConfig, t.Name, "is %s, but the config has it in ignore", t.DType())
		case t.Scaled != nil:
			a.checkQuantized(t, groups)
		case a.isDenseLinear(t) && isExpected(module):
			a.note(layout.BadConfig, t.Name, "is %s, but the config lacks it in ignore, so loaders expect it quantized", t.DType())
		}
	}
	a.checkTiedHeads(isExpected)
}

// A checkpoint does not record the classes of its modules. These names belong to linear layers alone.
var linearName = lazy.Regexp(`^(lm_head|\w+_proj(_with_mqa)?|proj|qkv|fc\d|w[123]|wo|to_[qkv]|linear_\d|dense|query|key|value|query_key_value)$`)

func (a *auditor) isDenseLinear(t *layout.Tensor) bool {
	module, isWeight := strings.CutSuffix(t.Name, ".weight")
	leaf := module[strings.LastIndexByte(module, '.')+1:]
	// GPT-2's c_proj is a Conv1D.
	return isWeight && t.Stored.Role == layout.Plain && len(t.Shape) == 2 && leaf != "c_proj" && linearName().MatchString(leaf)
}

// checkQuantized compares a scaled tensor with the groups that could be its own.
func (a *auditor) checkQuantized(t *layout.Tensor, groups []group) {
	s := t.Scaled
	if s.Layout != layout.CompressedTensors {
		a.note(layout.BadConfig, t.Name, "is %s in the %s layout, but the config declares compressed-tensors", s.Scheme, s.Layout)
		return
	}
	// A name takes precedence over a class.
	own := slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return !g.targets.matchLoaded(layout.Module(t.Name)) })
	if len(own) == 0 {
		own = slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return !g.targets.isOpen() })
	}
	i := slices.IndexFunc(own, func(g group) bool { return g.disagreement(t) == "" })
	switch {
	case len(own) == 0:
		a.note(layout.BadConfig, t.Name, "is %s, but no group of the config targets it", s.Scheme)
		return
	case i < 0:
		a.note(layout.BadConfig, t.Name, "is %s, but the config's %s declares %s", s.Scheme, quote(own[0].name), own[0].disagreement(t))
		return
	}
	if dynamic := own[i].Inputs.Dynamic; (dynamic == false || dynamic == "local") && !s.HasInputScale() {
		a.note(layout.MissingScale, t.Name, "has no scale for its input, which the config's %s needs", quote(own[i].name))
	}
	if b := s.Grid.Block; own[i].Weights.Strategy == "block" && (s.Grid.Rows%b.Rows != 0 || s.Grid.Cols%b.Cols != 0) {
		a.note(layout.BadConfig, t.Name, "is %v, and transformers loads partial blocks only in the deepseek layout", t.Shape)
	}
	if s.Scales.DType == block.MXFP4.ScaleFormat(block.Options{}).String() {
		a.note(layout.BadScale, t.Name, "its scale %s is stored as F8_E8M0; transformers refuses or misreads that, and needs U8", quote(s.Scales.Name))
	}
}

// schemesOfFormat lists what each format of compressed-tensors can hold.
var schemesOfFormat = map[string][]string{
	"float-quantized":      {"fp8-tensor", "fp8-channel", "fp8-block", "mxfp8"},
	"mxfp8-quantized":      {"mxfp8", "mxfp8-e5m2"},
	"mxfp4-pack-quantized": {"mxfp4"},
	"nvfp4-pack-quantized": {"nvfp4"},
	"int-quantized":        nil,
	"pack-quantized":       nil,
}

// disagreement returns what g declares that is not true of t, or "".
func (g group) disagreement(t *layout.Tensor) string {
	w, s := g.Weights, t.Scaled
	if w.Bits != s.ElementFormat.Width() || w.Type != "float" {
		return fmt.Sprintf("%d-bit weights of type %s", w.Bits, quote(w.Type))
	}
	if schemes, known := schemesOfFormat[g.Format]; known && !slices.Contains(schemes, s.Scheme) {
		return "the format " + quote(g.Format)
	}
	// Judging by the number of scales lets a matrix of one row, or of one block, be whatever is declared.
	cols := int64(1)
	if len(t.Shape) > 0 {
		cols = max(t.Shape[len(t.Shape)-1], 1)
	}
	b, scales := w.Block(), s.Scales.Len()
	switch {
	case w.Strategy == "tensor" && scales != 1 && (len(t.Shape) <= 2 || scales != t.Shape[0]), w.Strategy == "channel" && scales != t.Len()/cols:
		return "the strategy " + quote(w.Strategy)
	case b != layout.Block{} && b != s.Grid.Block && (b != layout.Block{Rows: 1, Cols: cols} || scales != t.Len()/cols):
		return fmt.Sprintf("the strategy %s, in blocks of %d×%d", quote(w.Strategy), b.Rows, b.Cols)
	}
	return ""
}
