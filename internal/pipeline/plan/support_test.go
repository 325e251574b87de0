package plan_test

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/pipeline/destination"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
)

// The tables write a model as a list of tensors, and a recipe as the command's flags. Nothing touches the disk.

// The parts that most models here are made of. Braces stand for several tensors, as in a shell.
const (
	ends      = "model.embed_tokens.weight bf16 64x128; lm_head.weight bf16 64x128; model.norm.weight bf16 128;"
	attention = "model.layers.0.self_attn.{q,k,v,o}_proj.weight bf16 128x128;"
	mlp       = "model.layers.0.mlp.{gate,up,down}_proj.weight bf16 128x128;"
	router    = "model.layers.0.mlp.gate.weight bf16 2x128;"
	experts   = "model.layers.0.mlp.experts.{0,1}.{gate,up,down}_proj.weight bf16 128x128;"
)

var (
	llama = directory(ends + attention + mlp)
	moe   = directory(ends + attention + router + experts)
)

// An input is a model that has yet to be built. Its values are all zeros.
type input struct {
	path, tensors string
	config        string // members that are added to a directory's config.json
}

func file(tensors string) input { return input{path: "m.safetensors", tensors: tensors} }

func directory(tensors string, config ...string) input {
	members := append([]string{`"dtype": "bfloat16"`}, config...)
	return input{"m", tensors, "{" + strings.Join(members, ",") + "}"}
}

func (in input) open(t *testing.T) *model.Model {
	t.Helper()
	files, tensors := fstest.MapFS{}, parseTensors(t, in.tensors)
	switch {
	case in.config != "":
		files[in.path+"/config.json"] = &fstest.MapFile{Data: []byte(in.config)}
		files[in.path+"/model.safetensors"] = &fstest.MapFile{Data: safetensorsOf(t, tensors)}
	case strings.HasSuffix(in.path, ".gguf"):
		files[in.path] = &fstest.MapFile{Data: ggufOf(t, tensors)}
	default:
		files[in.path] = &fstest.MapFile{Data: safetensorsOf(t, tensors)}
	}
	m, err := store.Open(files, in.path, store.OpenOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}

type tensor struct {
	name, dtype string
	shape       []int64
}

func (x tensor) elements() int64 {
	n := int64(1)
	for _, size := range x.shape {
		n *= size
	}
	return n
}

func (x tensor) String() string { return fmt.Sprint(x.name, " ", x.dtype, " ", x.shape) }

// parseTensors reads a list such as "{q,k}_proj.weight bf16 4x32; step i64 scalar".
func parseTensors(t *testing.T, list string) (tensors []tensor) {
	t.Helper()
	for entry := range strings.SplitSeq(list, ";") {
		words := strings.Fields(entry)
		if len(words) == 0 {
			continue
		}
		shape := []int64{}
		for size := range strings.FieldsFuncSeq(strings.TrimPrefix(words[2], "scalar"), func(r rune) bool { return r == 'x' }) {
			n, err := strconv.ParseInt(size, 10, 64)
			must(t, err)
			shape = append(shape, n)
		}
		for _, name := range expand(words[0]) {
			tensors = append(tensors, tensor{name, words[1], shape})
		}
	}
	return tensors
}

// expand turns "{q,k}_proj" into "q_proj" and "k_proj".
func expand(text string) (names []string) {
	before, rest, hasBraces := strings.Cut(text, "{")
	if !hasBraces {
		return []string{text}
	}
	choices, after, _ := strings.Cut(rest, "}")
	for choice := range strings.SplitSeq(choices, ",") {
		names = append(names, expand(before+choice+after)...)
	}
	return names
}

var dtypes = map[string]struct {
	inSafetensors string
	bytes         int64
}{
	"f32": {"F32", 4}, "f16": {"F16", 2}, "bf16": {"BF16", 2}, "e4m3fn": {"F8_E4M3", 1}, "e5m2": {"F8_E5M2", 1},
	"u8": {"U8", 1}, "i32": {"I32", 4}, "i64": {"I64", 8},
}

// safetensorsOf keeps the tensors in their order, which the library's own writer does not.
func safetensorsOf(t *testing.T, tensors []tensor) []byte {
	t.Helper()
	header, end := map[string]any{}, int64(0)
	for _, x := range tensors {
		begin, d := end, dtypes[x.dtype]
		end += x.elements() * d.bytes
		header[x.name] = map[string]any{"dtype": d.inSafetensors, "shape": x.shape, "data_offsets": []int64{begin, end}}
	}
	text, err := json.Marshal(header)
	must(t, err)
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, make([]byte, end))
}

func ggufOf(t *testing.T, tensors []tensor) []byte {
	t.Helper()
	var h gguf.Header
	for _, x := range tensors {
		kind, known := gguf.TypeNamed(x.dtype)
		if !known {
			t.Fatalf("GGUF has no type %s", x.dtype)
		}
		h.Tensors = append(h.Tensors, gguf.Tensor{Name: x.name, Type: kind, Shape: x.shape, Size: kind.Size(x.elements())})
	}
	header, size, err := h.Encode()
	must(t, err)
	return append(header, make([]byte, size-int64(len(header)))...)
}

// parseFlags returns the recipe for some of the command's flags, and the path after --out, which only picks the destination.
func parseFlags(t *testing.T, text string) (r plan.Recipe, out string) {
	t.Helper()
	flags := flag.NewFlagSet("recipe", flag.ContinueOnError)
	flags.StringVar(&out, "out", "", "")
	flags.Uint64Var(&r.Seed, "seed", 0, "")
	for name, set := range map[string]func(string) error{
		"to":         func(v string) (err error) { r.To, err = plan.ParseTarget(v); return err },
		"layout":     func(v string) (err error) { r.Layout, err = layout.Parse(v); return err },
		"for":        func(v string) (err error) { r.For, err = runtimes.ParseChoice(strings.Split(v, ",")); return err },
		"only":       func(v string) error { r.Only = append(r.Only, v); return nil },
		"skip":       func(v string) error { r.Skip = append(r.Skip, v); return nil },
		"scale-rule": func(v string) error { return r.ScaleRule.UnmarshalText([]byte(v)) },
		"rounding":   func(v string) error { return r.Rounding.UnmarshalText([]byte(v)) },
		"overflow":   func(v string) error { return r.Overflow.UnmarshalText([]byte(v)) },
		"min-snr": func(v string) error {
			bound, err := strconv.ParseFloat(v, 64)
			r.MinSNR = &bound
			return err
		},
		"set": func(v string) error {
			match, name, _ := strings.Cut(v, "=")
			to, err := plan.ParseTarget(name)
			r.Set = append(r.Set, plan.Rule{Match: match, To: to})
			return err
		},
	} {
		flags.Func(name, "", set)
	}
	must(t, flags.Parse(strings.Fields(text)))
	if flags.NArg() > 0 {
		t.Fatalf("%q is no flag", flags.Arg(0))
	}
	return r, out
}

// tryPlan makes a plan under the policy of a real destination.
func tryPlan(t *testing.T, in input, flags string) (*plan.Plan, error) {
	t.Helper()
	m := in.open(t)
	r, out := parseFlags(t, flags)
	policy, err := destination.For(m, &r, destination.Options{Path: out})
	must(t, err)
	return plan.Make(m, r, policy)
}

// soundPlan makes a plan that must pass every check.
func soundPlan(t *testing.T, in input, flags string) *plan.Plan {
	t.Helper()
	p, err := tryPlan(t, in, flags)
	must(t, err)
	must(t, p.Check())
	if !p.Traits.IsLikeInput { // GGUF is not read back, having no config
		must(t, p.CheckReadsBack())
	}
	return p
}

// fates says what becomes of tensors: a target with its scale rule, or one of the phrases below. A key is the end of
// a tensor's name, without ".weight", and speaks for every tensor that ends so.
type fates map[string]string

func copied(why reason.Reason) string  { return "copied: " + string(why) }
func renamed(why reason.Reason) string { return "renamed: " + string(why) }

func decoded(format string, why reason.Reason) string {
	return "decoded to " + format + ": " + string(why)
}

const dropped = "dropped"

func fateOf(s plan.Step) string {
	switch {
	case s.Action == plan.Converted:
		return s.Target.String()
	case s.Action == plan.Decoded:
		return decoded(s.To(), s.Reason)
	case s.Action == plan.Dropped:
		return dropped
	case s.Renamed:
		return renamed(s.Reason)
	}
	return copied(s.Reason)
}

// stepsOf returns the indexes of the steps that a key of fates stands for. Each of its endings must have some.
func stepsOf(t *testing.T, p *plan.Plan, key string) (steps []int) {
	t.Helper()
	for _, ending := range expand(key) {
		found := p.Where(func(s plan.Step) bool {
			return strings.HasSuffix("."+strings.TrimSuffix(s.Tensor.Name, ".weight"), "."+ending)
		})
		if len(found) == 0 {
			t.Fatalf("no step for %q in:\n%v", ending, p)
		}
		steps = append(steps, found...)
	}
	return steps
}

func (want fates) check(t *testing.T, p *plan.Plan) {
	t.Helper()
	for key, fate := range want {
		for _, i := range stepsOf(t, p, key) {
			if got := fateOf(p.Steps[i]); got != fate {
				t.Errorf("%s: got %q, want %q", p.Steps[i].Tensor.Name, got, fate)
			}
		}
	}
}

type fateCase struct {
	name  string
	in    input
	flags string
	want  fates
}

func checkFates(t *testing.T, cases []fateCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.want.check(t, soundPlan(t, c.in, c.flags)) })
	}
}

type refusalCase struct {
	in    input
	flags string
	key   string // of the RecipeError, or "" for an error that is no fault of the recipe's
	says  string
}

// checkRefusals takes the first error of Make, Check and CheckReadsBack, which is the order of a conversion.
func checkRefusals(t *testing.T, cases []refusalCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.flags, func(t *testing.T) {
			p, err := tryPlan(t, c.in, c.flags)
			if err == nil {
				err = cmp.Or(p.Check(), p.CheckReadsBack())
			}
			if err == nil {
				t.Fatalf("no error for:\n%v", p)
			}
			if key := keyOf(err); key != c.key || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %q at key %q, want %q at key %q", err, key, c.says, c.key)
			}
		})
	}
}

func keyOf(err error) string {
	if mistake, ok := errors.AsType[*plan.RecipeError](err); ok {
		return mistake.Key
	}
	return ""
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
