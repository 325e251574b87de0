package cli

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// bitsOf converts "in", and returns the bits for each weight of its layers' matrices, and the targets that they have.
func bitsOf(t *testing.T, line string) (bits float64, targets []string) {
	t.Helper()
	stdout, _ := run(t, 0, "convert in --force --no-sync --json "+line)
	var bytes, weights float64
	for _, step := range decode[struct{ Tensors []object }](t, stdout).Tensors {
		if strings.HasSuffix(step["name"].(string), "_proj.weight") {
			bytes, weights, targets = bytes+step["bytes_out"].(float64), weights+step["elements"].(float64), append(targets, step["to"].(string))
		}
	}
	if said, ok := decode[object](t, stdout)["bits"]; ok && !strings.Contains(line, ".gguf") {
		same(t, "the bits that it reports", said, any(8*bytes/weights))
	}
	return 8 * bytes / weights, slices.Compact(slices.Sorted(slices.Values(targets)))
}

func TestABudgetIsKeptAndSaved(t *testing.T) {
	givenTiny(t, "qwen3-moe")
	for _, budget := range []float64{5.5, 7, 12} {
		bits, targets := bitsOf(t, fmt.Sprint("out --tokens 64 --save-recipe recipe.json --bits ", budget))
		if bits > budget || bits < 0.85*budget || len(targets) < 2 {
			t.Errorf("--bits %g gives %g, in %v", budget, bits, targets)
		}
		_, stderr := run(t, 0, "convert in again --force --recipe recipe.json")
		same(t, "the recipe runs the model", strings.Contains(stderr, "Running on"), false)
		for _, name := range []string{"/model.safetensors", "/config.json"} {
			same(t, name, read(t, "again"+name), read(t, "out"+name))
		}
	}
	_, targets := bitsOf(t, "out --tokens 64 --bits 15.9 --set *_proj.weight=nvfp4")
	same(t, "under the user's own rule", targets, []string{"nvfp4"})
	_, targets = bitsOf(t, "out --tokens 64 --bits 9 --layout modelopt --for none")
	same(t, "in a layout of one scheme", targets, []string{"bf16", "nvfp4"})
}

// The least that a refusal names must be enough, and hold for every file of the output.
func TestABudgetThatIsTooSmallNamesTheLeast(t *testing.T) {
	tokenizer := read(t, "../../../examples/tiny-llama/tokenizer.json")
	givenTiny(t, "llama")
	write(t, "in/tokenizer.json", tokenizer)
	leastOf := func(line string) (least float64) {
		_, stderr := run(t, 2, "convert in --force "+line)
		_, err := fmt.Sscan(regexp.MustCompile(`the least is ([\d.]+)`).FindStringSubmatch(stderr)[1], &least)
		check(t, err)
		return least
	}
	least := leastOf("out --bits 4")
	if bits, _ := bitsOf(t, fmt.Sprint("out --tokens 64 --bits ", least)); bits > least || bits < least-0.001 {
		t.Errorf("the least is said to be %g, and is %g", least, bits)
	}
	for _, out := range []string{"out", "out.gguf"} {
		least, before := int(leastOf(out+" --size 1kB")), 0
		for _, budget := range []int{least, least + 4000} {
			run(t, 0, fmt.Sprintf("convert in %s --force --no-sync --tokens 64 --size %d", out, budget))
			size := 0
			if data, err := os.ReadFile(out); err == nil {
				size = len(data)
			} else {
				for _, data := range treeOf(t, out) {
					size += len(data)
				}
			}
			if size > budget || size <= before {
				t.Errorf("%s has %d bytes under --size %d, and had %d", out, size, budget, before)
			}
			before = size
		}
	}
}

func TestABudgetBeatsChance(t *testing.T) {
	givenStories(t)
	const budget = 5.5
	klOfOut := func() float64 {
		stdout, _ := run(t, 0, "score out in --json --seed 777 --tokens 2048")
		return klOf(decode[object](t, stdout))
	}
	bitsOf(t, fmt.Sprint("out --bits ", budget))
	chosen := klOfOut()
	for seed := range uint64(5) {
		groups, rules := []string{"self_attn.[qkv]_proj", "self_attn.o_proj", "mlp.[gu]*", "mlp.down_proj"}, ""
		// These are the bits that FP8 adds to each weight of the model, for each of those groups.
		room, costs := budget-4.505, []float64{0.125, 0.063, 0.375, 0.18}
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(20) {
			if costs[i%4] <= room {
				room, rules = room-costs[i%4], fmt.Sprintf("%s --set model.layers.%d.%s=fp8-channel", rules, i/4, groups[i%4])
			}
		}
		if bits, _ := bitsOf(t, "out --to nvfp4"+rules); bits < budget-0.1 || klOfOut() <= chosen {
			t.Errorf("%s has %g bits and a KL of %g, and the budget's choice %g", rules, bits, klOfOut(), chosen)
		}
	}
}
