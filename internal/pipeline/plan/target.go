package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/ggml"
)

// A Target is what a tensor becomes: a format, a scheme with its scale rule, or one of ggml's integer types.
// The zero Target keeps the tensor as it is.
type Target struct {
	Format narrow.Format
	Scheme block.Scheme
	Rule   block.ScaleRule
	Codec  *ggml.Codec
	// IsMedium makes q4_k the mix q4_k_m, and q5_k the mix q5_k_m. A step's target is never a mix.
	IsMedium bool
}

const keepName = "keep"

// presets are llm-compressor's names for the schemes that need no calibration, where those are not ours too.
var presets = map[string]Target{
	"FP8_DYNAMIC": {Scheme: block.FP8Channel}, "FP8_BLOCK": {Scheme: block.FP8Block},
	"NVFP4A16": {Scheme: block.NVFP4}, "MXFP4A16": {Scheme: block.MXFP4}, "MXFP8A16": {Scheme: block.MXFP8},
	"W4A16": {Scheme: block.Int4}, "UNQUANTIZED": {},
}

// mediumSuffix ends the names of the mixes.
const mediumSuffix = "_m"

// GGMLTargets returns ggml's integer types, and then the mixes.
func GGMLTargets() (targets []Target) {
	for _, c := range ggml.All() {
		targets = append(targets, Target{Codec: c})
	}
	return append(targets, Target{Codec: ggml.Named("q4_k"), IsMedium: true}, Target{Codec: ggml.Named("q5_k"), IsMedium: true})
}

// ParseTarget accepts FORMAT, SCHEME, SCHEME:RULE and "keep", in any case. It takes mxint8 for the scheme,
// and not for its element format.
func ParseTarget(text string) (Target, error) {
	name, rule, hasRule := strings.Cut(strings.TrimSpace(text), ":")
	t, err := parseName(name)
	switch {
	case err != nil || !hasRule:
		return t, err
	case !t.IsScheme():
		return t, fmt.Errorf("%v has no scales, and so no scale rule", t)
	case t.Codec != nil:
		return t, errNoRule(t)
	}
	if err := t.Rule.UnmarshalText([]byte(rule)); err != nil {
		return t, err
	}
	return t, block.Options{ScaleRule: t.Rule}.Validate(t.Scheme)
}

func errNoRule(t Target) error {
	return fmt.Errorf("%v always searches for its scales, and takes no scale rule", t)
}

func parseName(name string) (Target, error) {
	if preset, ok := presets[strings.ToUpper(name)]; ok || strings.EqualFold(name, keepName) {
		return preset, nil
	}
	for _, t := range GGMLTargets() {
		// llama-quantize also calls the K types Q4_K_S and Q5_K_S.
		if strings.EqualFold(name, t.Name()) || t.IsMedium && strings.EqualFold(name, t.Codec.String()+"_s") {
			t.IsMedium = strings.HasSuffix(strings.ToLower(name), mediumSuffix)
			return t, nil
		}
	}
	if scheme, err := block.ParseScheme(name); err == nil {
		return Target{Scheme: scheme}, nil
	}
	format, err := narrow.ParseFormat(name)
	if err == nil {
		return Target{Format: format}, nil
	}
	return Target{}, unknownTarget(name, err)
}

var integerPreset = lazy.Regexp(`(?i)^(W\dA\d+(_ASYM)?|W4AFP8|INT8)$`)

var ggmlName = lazy.Regexp(`(?i)^[it]?q\d_\w+$`)

// unknownTarget adds the schemes to what the error about a format suggests.
func unknownTarget(name string, err error) error {
	if integerPreset().MatchString(name) {
		return fmt.Errorf("llm-compressor's %s has integer weights of a kind that narrow does not write; it writes W4A16, as int4", name)
	}
	if name == "FP8" {
		return errors.New("llm-compressor's FP8 is fp8-tensor with --calibrate --activations static; without calibration use FP8_DYNAMIC, or e4m3fn for no scales")
	}
	for _, known := range append(TargetNames(), slices.Sorted(maps.Keys(presets))...) {
		if t, _ := parseName(known); t.IsScheme() && isTypoOf(strings.ToLower(name), strings.ToLower(known)) {
			return fmt.Errorf("unknown target %q; did you mean %s?", name, known)
		}
	}
	if ggmlName().MatchString(name) {
		return fmt.Errorf("narrow does not write GGUF's %.40s; it writes %s", name, NameTargets(append(GGMLTargets(), Target{Scheme: block.Q8_0})))
	}
	var near []string
	for _, s := range block.Schemes() {
		if lower := strings.ToLower(name); len(lower) > 2 && (strings.Contains(s.String(), lower) || strings.HasPrefix(lower, s.String()[:3])) {
			near = append(near, s.String())
		}
	}
	if len(near) > 0 {
		return fmt.Errorf("%w (for a scheme with scales, use %s)", err, english.WordSeries(near, "or"))
	}
	return fmt.Errorf("%w (`narrow formats` lists the schemes with scales too)", err)
}

// isTypoOf leaves out names with other digits, such as mxfp6 and mxfp8, which are different things.
func isTypoOf(name, known string) bool {
	digits := func(text string) string {
		return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsDigit(r) }), "")
	}
	return len(name) > 3 && len(name) < len(known)+2 && digits(name) == digits(known) &&
		name[0] == known[0] && levenshtein.ComputeDistance(name, known) <= 2
}

// TargetNames lists the formats and the schemes.
func TargetNames() (names []string) {
	for _, f := range narrow.Formats() {
		names = append(names, f.String())
	}
	for _, s := range block.Schemes() {
		if !slices.Contains(names, s.String()) {
			names = append(names, s.String())
		}
	}
	for _, t := range GGMLTargets() {
		names = append(names, t.Name())
	}
	return names
}

// IsScheme reports whether the target has scales. It then has either a Scheme or a Codec.
func (t Target) IsScheme() bool { return t.Scheme != 0 || t.Codec != nil }

// NeedsGGUF reports whether the target is one of ggml's integer types, or a mix of them.
func (t Target) NeedsGGUF() bool { return t.Codec != nil }

// IsHeldBy reports whether a layout has a form for a target with scales.
func (t Target) IsHeldBy(l *layout.Layout) bool {
	if t.Codec != nil {
		return l == layout.GGUF
	}
	return l.Holds(t.Scheme)
}

// IsFormat reports whether the target is a plain format.
func (t Target) IsFormat() bool { return t.Format != narrow.Format{} }

// Width returns the bits of an element, without its share of any scale.
func (t Target) Width() int {
	switch {
	case t.Codec != nil:
		return t.Codec.Width()
	case t.IsScheme():
		return t.Scheme.ElementFormat().Width()
	}
	return t.Format.Width()
}

// Name returns that of the format or the scheme, without any rule.
func (t Target) Name() string {
	switch {
	case t.IsMedium:
		return t.Codec.String() + mediumSuffix
	case t.Codec != nil:
		return t.Codec.String()
	case t.IsScheme():
		return t.Scheme.String()
	case t.IsFormat():
		return t.Format.String()
	}
	return keepName
}

// String returns the text that ParseTarget takes.
func (t Target) String() string {
	if t.Rule != 0 {
		return t.Name() + ":" + t.Rule.String()
	}
	return t.Name()
}

// SchemesOf returns the distinct schemes among some targets.
func SchemesOf(targets []Target) (schemes []block.Scheme) {
	for _, t := range targets {
		if t.Scheme != 0 && !slices.Contains(schemes, t.Scheme) {
			schemes = append(schemes, t.Scheme)
		}
	}
	return schemes
}
