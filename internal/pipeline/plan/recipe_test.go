package plan_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]plan.Target{
		"bf16":         {Format: narrow.FormatOf[narrow.BF16]()},
		" E4M3FN ":     {Format: narrow.FormatOf[narrow.E4M3FN]()},
		"nvfp4":        {Scheme: block.NVFP4},
		"NVFP4:search": {Scheme: block.NVFP4, Rule: block.ScaleSearch},
		"mxfp4:floor":  {Scheme: block.MXFP4, Rule: block.ScaleFloor},
		"mxint8":       {Scheme: block.MXInt8}, // a format has this name too
		"keep":         {},
		"KEEP":         {},

		// llm-compressor's names.
		"FP8_DYNAMIC":  {Scheme: block.FP8Channel},
		"fp8_dynamic":  {Scheme: block.FP8Channel},
		"FP8_BLOCK":    {Scheme: block.FP8Block},
		"NVFP4A16":     {Scheme: block.NVFP4},
		"NVFP4A16:max": {Scheme: block.NVFP4, Rule: block.ScaleMax},
		"MXFP4A16":     {Scheme: block.MXFP4},
		"MXFP8A16":     {Scheme: block.MXFP8},
		"UNQUANTIZED":  {},
	} {
		if got, err := plan.ParseTarget(text); got != want || err != nil {
			t.Errorf("ParseTarget(%q) = %v, %v; want %v", text, got, err, want)
		}
		// A saved recipe has its targets as String spells them.
		if back, err := plan.ParseTarget(want.String()); back != want || err != nil {
			t.Errorf("%q reads back as %v, %v", want, back, err)
		}
	}
}

func TestParseTargetRefuses(t *testing.T) {
	for text, says := range map[string]string{
		"":                  "narrow formats",
		"banana":            "narrow formats",
		"nvfp5":             "nvfp4",
		"bf16:search":       "no scale rule",
		"keep:search":       "no scale rule",
		"nvfp4:best":        "best",
		"nvfp4:floor":       "floor",
		"mxfp4:max":         "max",
		"fp8-channel:floor": "fp8-channel",
	} {
		if _, err := plan.ParseTarget(text); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("ParseTarget(%q): got %v, want an error with %q", text, err, says)
		}
	}
}

func TestResolveGivesEachSchemeItsScaleRule(t *testing.T) {
	for flags, want := range map[string]string{
		"--to nvfp4":                             "[nvfp4:search]",
		"--to mxfp4":                             "[mxfp4:even]",
		"--to fp8-channel --set a=bf16":          "[fp8-channel bf16]",
		"--set a=keep --set b=mxfp8":             "[mxfp8:even]",
		"--to W4A16 --set a=int4:search":         "[int4:max int4:search]",
		"--to nvfp4 --scale-rule max":            "[nvfp4:max]",
		"--to nvfp4 --set a=nvfp4:search":        "[nvfp4:search]",
		"--to nvfp4 --set a=nvfp4:max":           "[nvfp4:search nvfp4:max]",
		"--to nvfp4:search --scale-rule search":  "[nvfp4:search]",
		"--to bf16 --set a=mxfp4 --set b=mxfp4 ": "[bf16 mxfp4:even]",

		// --scale-rule is for each scheme that has that rule and names none itself.
		"--scale-rule search --to nvfp4 --set a=mxfp4":       "[nvfp4:search mxfp4:search]",
		"--scale-rule floor --to nvfp4 --set a=mxfp4":        "[nvfp4:search mxfp4:floor]",
		"--scale-rule search --to fp8-channel --set a=nvfp4": "[fp8-channel nvfp4:search]",
		"--scale-rule search --to mxfp4:ceil --set a=mxfp8":  "[mxfp4:ceil mxfp8:search]",
	} {
		t.Run(flags, func(t *testing.T) {
			r, _ := parseFlags(t, flags)
			resolved, err := r.Resolve()
			must(t, err)
			if got := fmt.Sprint(resolved.Targets()); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			if fresh, _ := parseFlags(t, flags); !reflect.DeepEqual(r, fresh) {
				t.Errorf("the caller's recipe became %+v", r)
			}
			// Make resolves a recipe that its caller may have resolved already.
			if again, err := resolved.Resolve(); err != nil || !reflect.DeepEqual(again, resolved) {
				t.Errorf("a second Resolve gives %+v, %v; want %+v", again, err, resolved)
			}
		})
	}
}

func TestHasBound(t *testing.T) {
	for flags, want := range map[string]bool{"": false, "--min-snr -inf": false, "--min-snr 0": true, "--min-snr 30": true} {
		if r, _ := parseFlags(t, flags); r.HasBound() != want {
			t.Errorf("%q: HasBound() = %v, want %v", flags, !want, want)
		}
	}
}

func TestMistakesInARecipeHaveAKey(t *testing.T) {
	checkRefusals(t, []refusalCase{
		{llama, "--skip lm_head.weight", "to", "missing --to"},
		{llama, "--to keep --set lm_head=keep", "to", "missing --to"},
		{llama, "--to f16 --seed 1", "seed", "--rounding stochastic"},
		{llama, "--to f16 --min-snr NaN", "min_snr", "NaN"},
		{llama, "--to nvfp4 --overflow saturate", "overflow", "plain formats"},
		{llama, "--to f16 --layout dense", "layout", "f16 is a plain format"},
		{llama, "--to f16 --scale-rule search", "scale_rule", "f16 is a plain format"},
		{llama, "--to nvfp4 --set *mlp*=fp8-channel --scale-rule floor", "scale_rule", "floor"},
		{llama, "--to nvfp4:max --scale-rule search", "scale_rule", "its own rule"},

		// The layout cannot hold a target.
		{llama, "--to nvfp4 --layout deepseek", "to", "deepseek layout cannot hold nvfp4"},
		{llama, "--to fp8-block --set lm_head=keep --set *mlp*=nvfp4 --layout deepseek", "set[1].to", "--layout compressed-tensors"},
		{llama, "--to nvfp4 --set *mlp*=mxint8 --layout compressed-tensors", "set[0].to", "--layout dense"},
		{llama, "--to mxfp4 --layout gguf", "layout", ".gguf"},

		// A pattern is malformed, or matches nothing.
		{llama, "--to f16 --only *mlp* --only *experts*", "only[1]", `"*experts*" matches no tensor`},
		{llama, "--to f16 --skip q_proj", "skip[0]", `"*q_proj*"`},
		{llama, "--to f16 --skip *norm* --skip re:(", "skip[1]", "missing closing )"},
		{llama, "--set *mlp*=nvfp4 --set head=keep", "set[1].match", `"head" matches no tensor`},
		{llama, "--set re:mlp=nvfp4", "set[0].match", `"re:.*mlp"`},
		{llama, "--set re:(=nvfp4", "set[0].match", "missing closing )"},
		{llama, "--set [=nvfp4", "set[0].match", "syntax error"},
	})
}

func TestUnknownRoundingIsRefused(t *testing.T) {
	r, _ := parseFlags(t, "--to f16")
	r.Rounding = narrow.Stochastic + 1
	if _, err := r.Resolve(); keyOf(err) != "rounding" {
		t.Errorf("got %v at key %q, want the key \"rounding\"", err, keyOf(err))
	}
}
