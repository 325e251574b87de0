package layout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
)

const compressedTensorsName = "compressed-tensors"

// CompressedTensors is the layout of llm-compressor, vLLM and transformers. It alone can declare several schemes,
// with the format "mixed-precision" and a config group for each. A weight X of [N, K] is stored as:
//
//	fp8-tensor   X F8_E4M3; X_scale [1]
//	fp8-channel  X F8_E4M3; X_scale [N, 1]
//	fp8-block    X F8_E4M3; X_scale [N/128, K/128]
//	mxfp8        X F8_E4M3 or F8_E5M2; X_scale U8 [N, K/32]
//	mxfp4        X_packed U8 [N, K/2]; X_scale U8 [N, K/32]
//	nvfp4        X_packed U8 [N, K/2]; X_scale F8_E4M3 [N, K/16]; X_global_scale F32 [1], a divisor
//	int4         X_packed I32 [N, K/8], each code plus 8; X_shape I64 [2]; X_scale [N, K/128]
//
// The scales of FP8 and int4 have the type of the dense weights.
var CompressedTensors = register(&Layout{
	Name: compressedTensorsName, Fuses: true, order: -1,

	names:     naming{elements: []string{"_packed"}, afterTensor: []string{"_scale", "_global_scale", "_zero_point", "_shape", "_g_idx"}},
	recognize: recognizeCompressed,
	isDeclaredBy: func(method string, _ *config.Quantization) bool {
		return method == "compressed-tensors" || method == "compressed_tensors"
	},
	unsupported:  unsupportedCompressed,
	expectsCodes: func(q *config.Quantization) bool { return isCompressed(q) && len(weightGroups(q)) > 0 },
	inputs:       compressedInputs,
	audit:        auditCompressed,

	Schemes:       []block.Scheme{block.FP8Tensor, block.FP8Channel, block.FP8Block, block.MXFP8, block.MXFP8E5M2, block.MXFP4, block.NVFP4, block.Int4},
	SplitsExperts: true,
	// Loaders hold an FP8 scale in the model's type, and would round any other.
	ScalesInValueFormat: true,
	parts:               compressedParts, put: putCompressed, room: compressedRoom,
	inputScale: compressedInputScale,

	declare: declareCompressed,
	keepsDeclared: func(input *config.Quantization) func(*model.Tensor) bool {
		groups := weightGroups(input)
		return func(t *model.Tensor) bool { return groupOf(t, groups) != nil }
	},
	exemptions: func(*config.Object) (string, spelling) { return "ignore", patternSpelling },

	metadataKey: compressedTensorsName, redeclare: redeclareInt4,
})

// DecodesToBF16 reports whether compressed-tensors decodes a scheme to bf16, whatever the model's dtype.
func DecodesToBF16(s block.Scheme) bool {
	return s == block.NVFP4 || s == block.MXFP4 || s == block.MXFP8 || s == block.MXFP8E5M2
}

// Reading.

func recognizeCompressed(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	scales, global := c.part(c.name+"_scale"), c.part(c.name+"_global_scale")
	switch {
	case isCompressedInteger(c):
		return recognizeCompressedIntegers(r, c)
	case !isFP8(c.Stored) && !c.isPacked():
		return nil, nil
	case scales == nil:
		return nil, r.noKnownScale(c, c.name+"_scale")
	case isFP8(c.Stored):
		return r.fitFP8(c, compressedTensorsName, scales, fp8Rules{})
	case c.isBare() || len(c.Shape) == 0:
		return nil, r.unknown(c, fmt.Sprintf("a layout of %s codes scaled by %s", c.DType, quote(scales.Name)))
	case scales.Format != e4m3fn:
		return r.fitPacked(c, compressedTensorsName, model.Scaled{Scales: scales})
	case global == nil:
		return nil, r.missing(c.Name, c.name+"_global_scale")
	}
	return r.fitPacked(c, compressedTensorsName, model.Scaled{Scales: scales, Global: global, Divides: true})
}

func unsupportedCompressed(q *config.Quantization) string {
	switch {
	case len(q.Transforms) > 0:
		return "compressed-tensors with rotated weights (transform_config)"
	case q.Sparsity.Format != "" && q.Sparsity.Format != "dense":
		return "compressed-tensors in the sparse format " + quote(q.Sparsity.Format)
	case strings.HasPrefix(q.Format, "marlin"):
		return "compressed-tensors in the format " + quote(q.Format)
	}
	return ""
}

// isCompressed tells a checkpoint of codes from one that holds dense weights, and the scales that they will get.
func isCompressed(q *config.Quantization) bool {
	return q.Format != "dense" && (q.Status == "" || q.Status == "compressed")
}

// A group is one of the config_groups that quantizes weights.
type group struct {
	config.Group
	name    string
	targets *patterns
}

func weightGroups(q *config.Quantization) (groups []*group) {
	for _, name := range slices.Sorted(maps.Keys(q.Groups)) {
		if g := q.Groups[name]; g.Weights != nil {
			g.Format = cmp.Or(g.Format, q.Format)
			groups = append(groups, &group{g, name, newPatterns(g.Targets)})
		}
	}
	return groups
}

// groupsFor returns the groups that may target t. A name takes precedence over a class.
func groupsFor(t *model.Tensor, groups []*group) []*group {
	byName := slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return !g.targets.matchLoaded(family.Module(t.Name)) })
	if len(byName) > 0 {
		return byName
	}
	return slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return !g.targets.isOpen() })
}

// groupOf returns the group that targets t and describes it rightly, or nil.
func groupOf(t *model.Tensor, groups []*group) *group {
	for _, g := range groupsFor(t, groups) {
		if g.disagreement(t) == "" {
			return g
		}
	}
	return nil
}

func compressedInputs(q *config.Quantization) func(*model.Tensor) (Inputs, error) {
	groups := weightGroups(q)
	return func(t *model.Tensor) (in Inputs, err error) {
		g := groupOf(t, groups)
		switch {
		case g == nil:
			return in, t.Errorf("is %s, but no group of the config says so", t.DType())
		case g.Outputs != nil:
			return in, t.Errorf("has its output_activations quantized, which narrow cannot follow")
		case !hasInputs(&g.Group):
			return in, nil
		}
		w, isDynamic := g.Inputs.Weights, g.Inputs.Dynamic == true
		bits, kind, strategy := cmp.Or(w.Bits, 8), strings.ToLower(cmp.Or(w.Type, "int")), strings.ToLower(w.Strategy)
		isFP4, isFP8, isInteger := kind == "float" && bits == 4, kind == "float" && bits == 8, kind == "int" && bits >= 2 && bits <= 16
		isByGroup := w.GroupSize > 0 && w.GroupSize <= t.Shape[len(t.Shape)-1] && (strategy == "group" || strategy == "")
		isWhole := w.GroupSize == 0 && (strategy == "tensor" || strategy == "")
		if in.Scheme = block.FP8Tensor; isInteger {
			in.Scheme, in.IntegerBits = 0, bits
		}
		switch {
		case w.Symmetric != nil && !*w.Symmetric:
		case isFP4 && strategy == "tensor_group" && w.GroupSize == 16 && g.Inputs.Dynamic == "local":
			return Inputs{InputScheme: InputScheme{Scheme: block.NVFP4}}.withScaleOf(t)
		case isFP4 && w.GroupSize == 32 && isDynamic:
			return Inputs{InputScheme: InputScheme{Scheme: block.MXFP4}}, nil
		case isFP8 && w.GroupSize == 32 && isDynamic && (t.DType() == block.MXFP8.String() || t.DType() == block.MXFP4.String()):
			return Inputs{InputScheme: InputScheme{Scheme: block.MXFP8}}, nil
		case !isFP8 && !isInteger:
		case isDynamic && isByGroup:
			in.GroupSize = int(w.GroupSize)
			return in, nil
		// The scale of a whole input depends on the batch. With a token at a time, as when a text is written, it is that token's.
		case isDynamic && (strategy == "token" || isWhole):
			return in, nil
		case !isDynamic && isWhole:
			return in.withScaleOf(t)
		}
		return in, t.Errorf("has its input_activations quantized in a way that narrow cannot follow (%s of the config)", quote(g.name))
	}
}

// Writing.

func compressedParts(w *Weight) []model.Header {
	if w.Scheme == block.Int4 {
		return int4Parts(w)
	}
	elements, scales := usualParts(w)
	// Loaders refuse or misread safetensors' own types for FP4 and E8M0.
	if elements.Format.Width() < 8 {
		elements.Shape[len(elements.Shape)-1] = elements.Format.Size(w.Cols)
		elements = model.ByteHeader(w.Name+"_packed", elements.Shape)
	}
	if scales.Format == e8m0 {
		scales = model.ByteHeader(scales.Name, scales.Shape)
	}
	if w.Scheme == block.FP8Tensor {
		scales.Shape = []int64{1}
	}
	if w.Scheme.HasGlobalScale() {
		return []model.Header{elements, scales, model.FloatHeader(w.Name+"_global_scale", f32, []int64{1})}
	}
	return []model.Header{elements, scales}
}

func compressedInputScale(w *Weight, layer string) (h model.Header, divides bool) {
	if w.Scheme.HasGlobalScale() {
		return model.FloatHeader(layer+".input_global_scale", f32, []int64{1}), true
	}
	return model.FloatHeader(layer+".input_scale", w.ScaleFormat, []int64{1}), false
}

// Declaring.

// A newGroup is one of the config_groups of the output.
type newGroup struct {
	definition object   // all but its targets
	modules    []string // with all the experts of a layer as one
	hasExperts bool
	isRest     bool // it takes the linear layers that no other group names
}

func declareCompressed(d *Declaration) (any, error) {
	groups, err := sortIntoGroups(d)
	if err != nil {
		return nil, err
	}
	format, declared := groups[0].definition["format"], object{}
	for i, g := range groups {
		if g.definition["format"] != format {
			format = "mixed-precision"
		}
		g.definition["targets"] = g.targets(slices.Concat(groups[:i], groups[i+1:]))
		declared[fmt.Sprint("group_", i)] = g.definition
	}
	whole := object{
		"quant_method": compressedTensorsName, "format": format, "quantization_status": "compressed",
		"config_groups": declared, "ignore": append(d.denseLayers(patternSpelling), denseTowers(d)...),
	}
	if Named(compressedTensorsName).KeepsCacheScheme(d.Input.Quantization) {
		var cache any
		err = d.Input.Quantization.Whole.Get(cacheKey, &cache)
		whole[cacheKey] = cache
	}
	return whole, err
}

const cacheKey = "kv_cache_scheme"

// KeepsCacheScheme reports whether a directory in this layout goes on to declare the quantized KV cache of its input.
// The cache's scales measure activations, so they hold in whatever scheme the weights are.
func (l *Layout) KeepsCacheScheme(input *config.Quantization) bool {
	return l.Name == compressedTensorsName && Declared(input) == l && input.Whole.Object(cacheKey) != nil
}

// targets names the class Linear for the rest, since transformers renames some layers as it loads them and would miss
// their patterns. Experts need a pattern all the same: loaders know their group by it.
func (g *newGroup) targets(others []*newGroup) []string {
	if len(others) == 0 {
		return []string{"Linear"}
	}
	var foreign []string
	for _, other := range others {
		foreign = append(foreign, other.modules...)
	}
	if !g.isRest {
		return targetPatterns(slices.Concat(g.modules, serverNames(g.modules)), foreign)
	}
	experts := slices.DeleteFunc(slices.Clone(g.modules), func(module string) bool { return family.Experts(module+".") == "" })
	return append(targetPatterns(experts, foreign), "Linear")
}

// sortIntoGroups gives the layers that are described alike one group.
func sortIntoGroups(d *Declaration) (groups []*newGroup, err error) {
	type source struct {
		scheme        block.Scheme
		hasInputScale bool
		input         *group
	}
	var inputGroups []*group
	if d.Input.Quantization != nil {
		inputGroups = weightGroups(d.Input.Quantization)
	}
	loading := family.LoadingOf(d.Input.Config)
	hasExpertsPerTensor := slices.ContainsFunc(d.Quantized, func(l Layer) bool {
		return l.Scheme == block.FP8Tensor && family.Experts(l.Name) != ""
	})
	bySource, byText := map[source]*newGroup{}, map[string]*newGroup{}
	for _, layer := range d.Quantized {
		from := source{scheme: layer.Scheme, hasInputScale: layer.HasInputScale}
		if layer.AsDeclared {
			from = source{input: groupOf(layer.Tensor, inputGroups)}
		}
		if bySource[from] == nil {
			var definition object
			if from.input == nil {
				definition = presetOf(layer.Scheme, hasExpertsPerTensor)
				if layer.HasInputScale {
					definition["input_activations"] = staticInputsOf(layer.Scheme)
				}
			} else if definition, err = from.input.definition(d.Input.Quantization); err != nil {
				return nil, err
			}
			text, err := json.Marshal(definition)
			if err != nil {
				return nil, err
			}
			if byText[string(text)] == nil {
				byText[string(text)] = &newGroup{definition: definition}
				groups = append(groups, byText[string(text)])
			}
			bySource[from] = byText[string(text)]
		}
		g, experts := bySource[from], family.Experts(layer.Name)
		g.modules, g.hasExperts = append(g.modules, cmp.Or(experts, family.Module(layer.Name))), g.hasExperts || experts != ""
		g.modules = append(g.modules, newNames(loading, layer.Tensor)...)
	}
	// Layers that are copied were the rest before, and the new scheme is for those that were singled out.
	rest := cmp.Or(bySource[source{scheme: d.Rest, hasInputScale: true}], bySource[source{scheme: d.Rest}])
	if i := slices.IndexFunc(inputGroups, func(g *group) bool { return g.targets.names["Linear"] && bySource[source{input: g}] != nil }); i >= 0 {
		rest = bySource[source{input: inputGroups[i]}]
	}
	if rest != nil {
		rest.isRest = true
	}
	slices.SortStableFunc(groups, func(a, b *newGroup) int { return cmp.Compare(a.rank(), b.rank()) })
	return groups, nil
}

// rank orders the groups for transformers. For all experts, it takes the first group that has that word in a pattern,
// which shared experts have too. And it warns of every pattern that comes after the class Linear.
func (g *newGroup) rank() int {
	switch {
	case g.isRest && !g.hasExperts:
		return 3
	case g.hasExperts:
		return 1
	case slices.ContainsFunc(g.modules, func(module string) bool { return strings.Contains(module, "experts") }):
		return 2
	}
	return 0
}

// definition returns all that the input's config says of g, but for its targets.
func (g *group) definition(q *config.Quantization) (definition object, err error) {
	if err := q.Whole.Object("config_groups").Get(g.name, &definition); err != nil {
		return nil, err
	}
	delete(definition, "targets")
	definition["format"] = g.Format
	return definition, nil
}

// presetOf describes a scheme as the presets of compressed-tensors do, of those that need no calibration.
func presetOf(s block.Scheme, hasExpertsPerTensor bool) object {
	height, width := TileUnit(s)
	weights := object{"num_bits": s.ElementFormat().Width(), "type": "float", "symmetric": true, "dynamic": false}
	inputs := object{"num_bits": 8, "type": "float", "symmetric": true, "dynamic": true, "strategy": "token"}
	format := "float-quantized"
	switch s {
	case block.FP8Tensor:
		weights["strategy"] = "tensor"
		if hasExpertsPerTensor { // vLLM and SGLang refuse those unless their inputs have one scale too
			inputs["strategy"] = "tensor"
		}
	case block.FP8Channel:
		weights["strategy"] = "channel"
	case block.FP8Block:
		maps.Copy(weights, object{"strategy": "block", "block_structure": []int64{height, width}})
		maps.Copy(inputs, object{"strategy": "group", "group_size": width})
	case block.Int4:
		format, inputs = "pack-quantized", nil
		maps.Copy(weights, object{"type": "int", "strategy": "group", "group_size": width})
	case block.NVFP4:
		format, inputs = "nvfp4-pack-quantized", nil
		maps.Copy(weights, object{"strategy": "tensor_group", "group_size": width, "scale_dtype": "torch.float8_e4m3fn"})
	default:
		if format, inputs = "mxfp8-quantized", nil; s == block.MXFP4 {
			format = "mxfp4-pack-quantized"
		}
		maps.Copy(weights, object{"strategy": "group", "group_size": width, "scale_dtype": "torch.uint8"})
	}
	return object{"format": format, "weights": weights, "input_activations": inputs}
}

// staticInputsOf describes inputs that have a stored scale, as the presets NVFP4 and FP8 do.
func staticInputsOf(s block.Scheme) object {
	inputs := object{"num_bits": s.ElementFormat().Width(), "type": "float", "symmetric": true, "dynamic": false, "strategy": "tensor"}
	if s.HasGlobalScale() {
		maps.Copy(inputs, object{"dynamic": "local", "strategy": "tensor_group", "group_size": s.Block().Cols, "scale_dtype": "torch.float8_e4m3fn"})
	}
	return inputs
}

// targetPatterns returns patterns that match the modules however a loader wraps them, and none of the others.
// Loaders try each pattern on each module, so modules that differ only in their layer's number share one.
func targetPatterns(modules, others []string) (patterns []string) {
	type template struct{ before, after string } // the layer's number
	var templates []template
	numbers, otherEndings, otherBare := map[template][]string{}, endingsOf(others), map[string]bool{}
	for _, name := range others {
		otherBare[family.BareName(name)] = true
	}
	for _, module := range slices.Compact(slices.Sorted(slices.Values(modules))) {
		start, name := `re:(.*\.)?`, family.BareName(module)
		if otherBare[name] {
			start, name = "re:", module
		} else if otherEndings[name] {
			start = "re:" + family.Wrappers
		}
		words, end := strings.Split(regexp.QuoteMeta(name), `\.`), "$"
		at := slices.IndexFunc(words, func(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" })
		if last := len(words) - 1; words[last] == expertsWord {
			end = andBelow
			if at >= 0 && at == last-2 {
				words[last-1] = `\w+` // transformers renames Mixtral's block_sparse_moe to mlp
			}
		} else if fused := family.FusedName(words[last]); fused != "" {
			words[last] = "(" + words[last] + "|" + fused + ")" // SGLang tries the class Linear before the members
		}
		const mark = "\x00"
		number := ""
		if at >= 0 {
			number, words[at] = words[at], mark
		}
		var t template
		t.before, t.after, _ = strings.Cut(start+strings.Join(words, `\.`)+end, mark)
		if numbers[t] == nil {
			templates = append(templates, t)
		}
		numbers[t] = append(numbers[t], number)
	}
	for _, t := range templates {
		slices.SortFunc(numbers[t], func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
		choice := strings.Join(numbers[t], "|")
		if len(numbers[t]) > 1 {
			choice = "(" + choice + ")"
		}
		patterns = append(patterns, t.before+choice+t.after)
	}
	return patterns
}

// Auditing.

// auditCompressed requires that the modules that the config quantizes are those that are stored so.
func auditCompressed(a *auditor) {
	groups, ignore := weightGroups(a.Quantization), newPatterns(a.Quantization.Ignore)
	unread := ignore.unread
	for _, g := range groups {
		unread = append(unread, g.targets.unread...)
	}
	a.notePatterns(unread)
	isExpected := func(module string) bool {
		return len(unread) == 0 && !ignore.matchLoaded(module) && slices.ContainsFunc(groups, func(g *group) bool {
			return g.targets.names["Linear"] || g.targets.match(module)
		})
	}

	for _, t := range a.Tensors {
		switch module := family.Module(t.Name); {
		case t.IsQuantized() && ignore.match(module):
			a.note(model.BadConfig, t.Name, "is %s, but the config has it in ignore", t.DType())
		case t.IsQuantized() && t.Layout != compressedTensorsName:
			a.noteDisagreement(t, compressedTensorsName)
		case t.IsQuantized():
			auditAgainstGroups(a, t, groups)
		case isDenseLinear(t) && isExpected(module):
			a.note(model.BadConfig, t.Name, "is %s, but the config lacks it in ignore, so loaders expect it quantized", t.DType())
		}
	}
	a.checkTiedHeads(isExpected)
}

func auditAgainstGroups(a *auditor, t *model.Tensor, groups []*group) {
	s, g := t.Scaled, groupOf(t, groups)
	if g == nil {
		if own := groupsFor(t, groups); len(own) > 0 {
			a.note(model.BadConfig, t.Name, "is %s, but the config's %s declares %s", t.DType(), quote(own[0].name), own[0].disagreement(t))
		} else {
			a.note(model.BadConfig, t.Name, "is %s, but no group of the config targets it", t.DType())
		}
		return
	}
	if dynamic := g.Inputs.Dynamic; (dynamic == false || dynamic == "local") && !HasInputScale(t) {
		a.note(model.MissingScale, t.Name, "has no scale for its input, which the config's %s needs", quote(g.name))
	}
	if s == nil {
		return
	}
	if b := s.Grid.Block; g.Weights.Strategy == "block" && (s.Grid.Rows%b.Rows != 0 || s.Grid.Cols%b.Cols != 0) {
		a.note(model.BadConfig, t.Name, "is %v, and transformers loads partial blocks only in the deepseek layout", t.Shape)
	}
	if s.Scales.Format == e8m0 {
		a.note(model.BadScale, t.Name, "its scale %s is stored as F8_E8M0; transformers refuses or misreads that, and needs U8", quote(s.Scales.Name))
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
func (g *group) disagreement(t *model.Tensor) string {
	if integers := t.Grouped(); integers != nil {
		return g.disagreementOnIntegers(integers)
	}
	w, s := g.Weights, t.Scaled
	if w.Bits != s.ElementFormat.Width() || w.Type != "float" {
		return fmt.Sprintf("%d-bit weights of type %s", w.Bits, quote(w.Type))
	}
	if schemes, known := schemesOfFormat[g.Format]; known && !slices.Contains(schemes, t.DType()) {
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
	case b != model.Block{} && b != s.Grid.Block && (b != model.Block{Rows: 1, Cols: cols} || scales != t.Len()/cols):
		return fmt.Sprintf("the strategy %s, in blocks of %d×%d", quote(w.Strategy), b.Rows, b.Cols)
	}
	return ""
}
