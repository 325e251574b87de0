package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
)

// A Recipe is all that decides the values of an output, besides the input. It needs To, a rule in Set, or a budget.
//
// A target is a format such as "bf16", a scheme such as "nvfp4", a scheme with its scale rule such as "nvfp4:max",
// one of llm-compressor's names such as "FP8_DYNAMIC", or "keep". A format takes every floating-point tensor.
// A scheme takes the weights of linear layers, and leaves embeddings, the output head, routers and norms as they are.
// GGUF also has integer types, such as "iq4_xs" and "q4_k_m". As To, each is the mix that llama-quantize makes under that name.
//
// A pattern is a glob for the whole name of a tensor or, after "re:", a regular expression for its start.
// One that matches no tensor is an error.
type Recipe struct {
	// To is the target of the tensors that no rule takes. If it is "", they are kept.
	To string
	// Set gives tensors targets of their own. The first rule that matches wins.
	// Layers that loaders fuse, such as q, k and v, must all get the same.
	// A tensor gets the bytes that its target alone would give it, except that FP8 scales follow the model's dtype if To changes that.
	Set []Rule
	// Only, unless it is empty, has patterns for the tensors to convert. Like a rule's, one that matches ordinary weights
	// leaves routers, embeddings, norms and heads as they are.
	Only []string
	// Skip has patterns for the tensors to keep. It wins over Only and Set.
	Skip []string

	// Layout says how schemes are stored: "deepseek", for instance, or "dense" for the values after a round trip.
	// The default is "compressed-tensors", except that GGUF and ONNX have their own: "gguf" and "onnx".
	Layout string
	// ScaleRule is for each scheme that has that rule and names none itself.
	ScaleRule block.ScaleRule
	Rounding  narrow.Rounding
	// Seed is for stochastic rounding, or picks the text that the model writes. Under a format, a tensor is rounded as by
	// [narrow.Convert] with this seed, and the 64-bit FNV-1a hash of its name as [narrow.Mode].Index.
	Seed uint64
	// Overflow says what becomes of a value that a format has no room for: "auto", the default, clamps it and warns;
	// "saturate" clamps Inf too; "nonfinite" gives Inf or NaN; "error" refuses it.
	Overflow string
	// MinSNR, unless it is nil, keeps each tensor whose SNR would be below so many decibels.
	// At -Inf, even a tensor that becomes all zeros is converted.
	MinSNR *float64

	// For names the runtimes that must load the output: "transformers", "vllm", "sglang", "diffusers", "comfyui", "llama.cpp" or
	// "onnxruntime". They pick the layout, the dense layers and the scales, where the rest of the recipe does not.
	// If it is empty, a model is written only if some runtime loads it and none would compute garbage with it.
	// "none" writes what was asked, wherever it loads.
	For []string

	// Calibrate rounds the weights of linear layers so that the model's activations change least. The model must be one
	// that `narrow score` runs. The result is scored beside plain rounding, and the better of the two is written.
	Calibrate bool
	// Activations is "static" to give nvfp4 and fp8-tensor stored scales for their inputs, which takes Calibrate,
	// or "dynamic" for none. If it is "", only a calibration for "sglang" writes them.
	Activations string
	// Bits, for each quantized weight with its scales, or Size, in bytes of the whole output, is a budget. To is then the
	// narrowest target, and may be "". Each fused group gets the one that its measured effect on the predictions earns it.
	Bits float64
	Size int64
	// Text or TokenIDs is the path of the text for all that: a text file, or integers of the shape [sequences, length].
	// With neither, the model writes its own. Tokens is how many to use; zero suits the model, or takes all the ids.
	Text, TokenIDs string
	Tokens         int

	source *recipeSource
}

// A Rule gives a target to the tensors that a pattern matches, by their names or those of their layers.
// It overrides their roles only if it matches no ordinary weight: "lm_head" takes the head, but "*mlp*" takes no router.
type Rule struct {
	Match string `json:"match"`
	To    string `json:"to"`
}

// parse checks all that does not depend on a model. Its errors are of type *plan.RecipeError.
func (r Recipe) parse() (plan.Recipe, error) {
	var first error
	at := func(key string, err error) {
		if first == nil && err != nil {
			first = &plan.RecipeError{Key: key, Err: err}
		}
	}
	target := func(key, text string) plan.Target {
		t, err := plan.ParseTarget(text)
		at(key, err)
		return t
	}

	parsed := plan.Recipe{Only: slices.Clone(r.Only), Skip: slices.Clone(r.Skip), ScaleRule: r.ScaleRule, Rounding: r.Rounding, Seed: r.Seed}
	parsed.Study = plan.Study{
		Calibrate: r.Calibrate, Activations: r.Activations, Bits: r.Bits, Size: r.Size, TextPath: r.Text, IDsPath: r.TokenIDs, Tokens: r.Tokens,
	}
	if r.To != "" {
		parsed.To = target("to", r.To)
	}
	for i, rule := range r.Set {
		at(plan.RuleKey(i, "match"), checkPattern("--set", rule.Match))
		if rule.To == "" {
			at(plan.RuleKey(i, "to"), fmt.Errorf("the rule for %q has no target", rule.Match))
		}
		parsed.Set = append(parsed.Set, plan.Rule{Match: rule.Match, To: target(plan.RuleKey(i, "to"), rule.To)})
	}
	for i, pattern := range r.Only {
		at(fmt.Sprintf("only[%d]", i), checkExpression("--only", pattern))
	}
	for i, pattern := range r.Skip {
		at(fmt.Sprintf("skip[%d]", i), checkExpression("--skip", pattern))
	}
	if r.Layout != "" {
		var err error
		parsed.Layout, err = layout.Parse(r.Layout)
		at("layout", err)
	}
	if r.Overflow != "" {
		at("overflow", parsed.Overflow.UnmarshalText([]byte(r.Overflow)))
	}
	var err error
	parsed.For, err = runtimes.ParseChoice(r.For)
	at("for", err)
	if r.MinSNR != nil {
		parsed.MinSNR = new(*r.MinSNR)
	}
	if first != nil {
		return parsed, first
	}
	return parsed.Resolve()
}

func checkPattern(flag, pattern string) error {
	if strings.TrimSpace(pattern) == "" {
		return errors.New("the rule has no pattern to match")
	}
	return checkExpression(flag, pattern)
}

func checkExpression(flag, pattern string) error {
	if _, err := model.ParsePattern(pattern); err != nil {
		return fmt.Errorf("%s %q: %w", flag, pattern, err)
	}
	return nil
}

// recipeOf is the inverse of parse.
func recipeOf(parsed *plan.Recipe) Recipe {
	r := Recipe{To: parsed.To.String(), Only: slices.Clone(parsed.Only), Skip: slices.Clone(parsed.Skip), Rounding: parsed.Rounding, Seed: parsed.Seed}
	r.For, r.Calibrate, r.Activations, r.Bits, r.Size = parsed.For.Names(), parsed.Calibrate, parsed.Activations, parsed.Bits, parsed.Size
	r.Text, r.TokenIDs, r.Tokens = parsed.TextPath, parsed.IDsPath, parsed.Tokens
	for _, rule := range parsed.Set {
		r.Set = append(r.Set, Rule{rule.Match, rule.To.String()})
	}
	if parsed.Layout != nil {
		r.Layout = parsed.Layout.Name
	}
	if parsed.Overflow != stats.Auto {
		r.Overflow = parsed.Overflow.String()
	}
	if parsed.MinSNR != nil {
		r.MinSNR = new(*parsed.MinSNR)
	}
	return r
}
