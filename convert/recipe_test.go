package convert_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/convert"
)

func sameRecipe(t *testing.T, what string, got, want convert.Recipe) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(want)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// The file has every key of version 1, and must be read by every later release.
func TestRecipeOfVersion1(t *testing.T) {
	want := convert.Recipe{
		To:   "nvfp4:search",
		Set:  []convert.Rule{{Match: `re:.*self_attn\.(?P<name>[qkvo])_proj$`, To: "fp8-channel"}, {Match: "*norm*", To: "f32"}},
		Only: []string{"model.*"}, Skip: []string{"*embed*"}, Layout: "compressed-tensors", ScaleRule: block.ScaleSearch,
		Rounding: narrow.Stochastic, Seed: math.MaxUint64, Overflow: "saturate", MinSNR: new(math.Inf(-1)),
	}
	text, err := os.ReadFile("testdata/recipe-v1.json")
	check(t, err)
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+string(text))))
	check(t, err)
	t.Chdir(t.TempDir())
	for how, saved := range map[string]string{
		"as written": string(text), "by Notepad": "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n"), "by PowerShell": string(wide),
	} {
		write(t, "r.json", saved)
		got, err := convert.ReadRecipe("r.json")
		check(t, err)
		sameRecipe(t, how, got, want)
	}

	var compact bytes.Buffer
	check(t, json.Compact(&compact, text))
	if got, err := want.MarshalJSON(); err != nil || strings.TrimSpace(string(got)) != compact.String() {
		t.Errorf("got %s and error %v, want %s", got, err, &compact)
	}
	var job struct{ Recipe convert.Recipe }
	check(t, json.Unmarshal([]byte(`{"recipe": `+string(text)+`}`), &job))
	sameRecipe(t, "inside other JSON", job.Recipe, want)
}

func TestPlanFillsInTheDefaults(t *testing.T) {
	givenLlama(t)
	r := convert.Recipe{To: "NVFP4A16", Set: []convert.Rule{{Match: "*attn*", To: "MXFP8"}}, ScaleRule: block.ScaleCeil}
	plan, err := convert.NewPlan("in", "out", r, convert.Options{})
	check(t, err)
	sameRecipe(t, "its recipe", plan.Recipe(),
		convert.Recipe{To: "nvfp4:search", Set: []convert.Rule{{Match: "*attn*", To: "mxfp8:ceil"}}, Layout: "compressed-tensors"})
	again, err := convert.NewPlan("in", "out", plan.Recipe(), convert.Options{})
	if check(t, err); again.String() != plan.String() {
		t.Errorf("it gives\n%v\nand not\n%v", again, plan)
	}
}

func TestMistakesHaveLinesAndCauses(t *testing.T) {
	givenLlama(t)
	// Each ¶ ends a line.
	for _, c := range []struct{ text, key, says string }{
		{``, "", `:1: not valid JSON`},
		{`{¶"to": "nvfp4",¶}`, "", `:3: not valid JSON`},
		{`{¶// a comment¶"to": "nvfp4"}`, "", `:2: not valid JSON`},
		{`{"to": "nvfp4"}¶{}`, "", `:2: not valid JSON`},
		{`¶["nvfp4"]`, "", `:2: want an object`},
		{`null`, "to", `:1: missing`},
		{`{¶"to": "nvfp4",¶"To": "f16"}`, "To", `:3: unknown key "To"; want version, to, set`},
		{`{¶"to": "nvfp4",¶"to": "f16"}`, "to", `:3: .* twice, first on line 2`},
		{`{¶"novel": 1,¶"version": 2}`, "version", `: .* version 1, not 2`},
		{`{¶"to": "f16",¶"version": 0}`, "version", `:3: .* version 1, not 0`},
		{`{¶"to": "nvpf4"}`, "to", `:2: .*nvpf4.* mean nvfp4`},
		{`{¶"to": "nvfp4:ceil"}`, "to", `:2: .*ceil`},
		{`{¶"to": "W8A16"}`, "to", `:2: .*W8A16 has integer weights`},
		{`{¶"to": 4}`, "to", `:2: to: want a string`},
		{`{"to": "nvfp4",¶"set": {"*attn*": "f16"}}`, "set", `:2: set: want a list, each item an object with keys among match and to`},
		{`{"to": "nvfp4", "set": [¶"*attn*=f16"]}`, "set[0]", `:2: set\[0\]: want an object`},
		{`{"to": "nvfp4", "set": [¶{"match": "*attn*"}]}`, "set[0].to", `:2: the rule for "\*attn\*" has no target`},
		{`{"to": "nvfp4", "set": [¶{"to": "f16"}]}`, "set[0].match", `:2: .*no pattern`},
		{`{"to": "nvfp4", "set": [¶{"match": "*mlp*", "to": "f16"},¶{"match": "re:(?!x)",¶"to": "f16"}]}`, "set[1].match", `:3: .*regexp`},
		{`{"to": "nvfp4",¶"skip": "lm_head"}`, "skip", `:2: skip: want a list, each item a string`},
		{`{"to": "nvfp4",¶"layout": "vllm"}`, "layout", `:2: unknown layout "vllm"`},
		{`{"to": "nvfp4",¶"rounding": "best"}`, "rounding", `:2: .*unknown rounding "best"`},
		{`{"to": "nvfp4",¶"seed": -1}`, "seed", `:2: seed: want a whole number`},
		{`{"to": "nvfp4",¶"seed": 1}`, "seed", `:2: .*stochastic`},
		{`{"to": "nvfp4",¶"overflow": "error"}`, "overflow", `:2: .*plain formats`},
		{`{"to": "nvfp4",¶"min_snr": "30 dB"}`, "min_snr", `:2: .*decibels`},

		// These need the model.
		{`{"to": "nvfp4", "skip": [¶"lm_head.weight",¶"o_proj"]}`, "skip[1]", `:3: in: .*"o_proj" matches no tensor.*"\*o_proj\*"`},
		{`{"to": "nvfp4", "set": [¶{"match": "*o_proj*", "to": "keep"},¶{"match": "*.q_proj", "to": "mxfp8"}]}`,
			"set[1].match", `:3: .*split "model.layers.0.self_attn.\{q_proj,k_proj,v_proj\}"`},
		{`{"to": "nvfp4", "set": [{"match": "*mlp*",¶"to": "q8_0"}]}`, "set[0].to", `:2: the compressed-tensors layout cannot hold q8_0`},
	} {
		write(t, "r.json", strings.ReplaceAll(c.text, "¶", "\n"))
		r, err := convert.ReadRecipe("r.json")
		if err == nil {
			_, err = convert.NewPlan("in", "out", r, convert.Options{})
		}
		if mistake, ok := errors.AsType[*convert.RecipeError](err); !ok || mistake.Key != c.key || !regexp.MustCompile(`^r.json`+c.says).MatchString(err.Error()) {
			t.Errorf("%s: got %#v\n%[2]v\nwant key %q and %s", c.text, err, c.key, c.says)
		}
	}
}

func TestEditedRecipeDoesNotBlameItsFile(t *testing.T) {
	givenLlama(t)
	write(t, "r.json", `{"to": "nvfp4", "skip": ["*mlp*"]}`)
	r, err := convert.ReadRecipe("r.json")
	check(t, err)
	r.Skip[0] = "absent"
	if _, err := convert.NewPlan("in", "out", r, convert.Options{}); err == nil || strings.Contains(err.Error(), "r.json") {
		t.Errorf("got %v", err)
	}
}

func TestLargeFileIsNoRecipe(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "r.json", "")
	check(t, os.Truncate("r.json", 1<<30))
	if _, err := convert.ReadRecipe("r.json"); err == nil || !strings.Contains(err.Error(), "at most 64 MiB") {
		t.Errorf("got %v", err)
	}
}
