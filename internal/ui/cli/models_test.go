package cli

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// These tests hold the command to what other tools wrote, and to what transformers loads.

func digestOf(w tensor) string { return fmt.Sprintf("%x", sha256.Sum256(w.Data)) }

func TestFixturesDecodeAsInNumpy(t *testing.T) {
	fixtures, err := filepath.Abs("../../../tensorfile/testdata/quantized")
	check(t, err)
	t.Chdir(t.TempDir())
	for name, tensors := range decode[map[string]map[string]struct{ BF16 string }](t, string(read(t, fixtures+"/want.json"))) {
		run(t, 0, "convert --to bf16", filepath.Join(fixtures, name), name)
		var out map[string]tensor
		if strings.HasSuffix(name, ".safetensors") {
			out, _ = readSafetensors(t, name)
		} else {
			out = readModel(t, name)
			absent(t, name+"/hf_quant_config.json")
		}
		for key, want := range tensors {
			same(t, name+" "+key, digestOf(out[key]), want.BF16)
		}
		for key, w := range out {
			if strings.Contains(key, "scale") || w.DType == "U8" {
				t.Errorf("%s still has %s", name, key)
			}
		}
		finds(t, name)
	}
}

func TestGoldenModelsDecode(t *testing.T) {
	golden := testenv.Shared(t, "golden")
	t.Chdir(t.TempDir())
	for _, name := range []string{"fp8-block", "fp8-dynamic", "mxfp4", "mxfp8", "nvfp4"} {
		run(t, 0, "convert --to bf16", golden+"/hf/"+name, name)
		out := readModel(t, name)
		same(t, name, headers(out), headers(readModel(t, golden+"/hf/bf16")))
		config := configOf(t, golden+"/hf/"+name)
		delete(config, "quantization_config")
		same(t, name, configOf(t, name), config)
		for key, want := range decode[map[string]string](t, string(read(t, golden+"/dequant/"+name+".sha256.json"))) {
			same(t, name+" "+key, digestOf(out[key]), want)
		}
	}
}

func TestGoldenModelsAreMatched(t *testing.T) {
	golden := testenv.Shared(t, "golden", "hf")
	t.Chdir(t.TempDir())
	source := readModel(t, golden+"/bf16")
	for scheme, name := range map[string]string{
		"mxfp4": "mxfp4", "mxfp8": "mxfp8", "fp8-channel": "fp8-dynamic", "fp8-block": "fp8-block", "nvfp4": "nvfp4",
	} {
		run(t, 0, "convert --to "+scheme, golden+"/bf16", scheme)
		finds(t, scheme)
		ours, theirs := readModel(t, scheme), readModel(t, golden+"/"+name)
		same(t, scheme, headers(ours), headers(theirs))
		group := func(dir string) object {
			return configOf(t, dir)["quantization_config"].(object)["config_groups"].(object)["group_0"].(object)
		}
		has(t, group(golden+"/"+name), object{"format": group(scheme)["format"]})
		for _, key := range []string{"weights", "input_activations"} {
			got, _ := group(scheme)[key].(object)
			want, _ := group(golden + "/" + name)[key].(object)
			same(t, scheme+" has "+key, got != nil, want != nil)
			has(t, want, got)
		}
		if strings.HasPrefix(scheme, "mx") {
			for key, w := range theirs {
				if strings.HasSuffix(key, "_scale") {
					same(t, key, ours[key].Data, w.Data)
				} else if snr := snrOf(valuesOf(ours[key]), valuesOf(w)); snr != inf {
					t.Errorf("%s: %s differs", scheme, key)
				}
			}
			continue
		}
		run(t, 0, "convert --force --to f32", scheme, "ours")
		run(t, 0, "convert --force --to f32", golden+"/"+name, "theirs")
		ours, theirs = readModel(t, "ours"), readModel(t, "theirs")
		for key, w := range source {
			if got, want := snrOf(valuesOf(ours[key]), valuesOf(w)), snrOf(valuesOf(theirs[key]), valuesOf(w)); !(got >= want-0.05) {
				t.Errorf("%s: %s has %.3f dB, and %.3f from compressed-tensors", scheme, key, got, want)
			}
		}
	}
}

func TestSearchGainsOnTrainedWeights(t *testing.T) {
	model := testenv.Shared(t, "public", "weights", "stories260K-bf16")
	snr := func(rule string) float64 {
		stdout, _ := run(t, 0, "convert --to nvfp4 --dry-run --json --scale-rule "+rule, model)
		return decode[conversion](t, stdout).Total["snr_db"].(float64)
	}
	if gain := snr("search") - snr("max"); !(gain >= 1.2) {
		t.Errorf("search gains %.3f dB, want 1.2", gain)
	}
}

func TestTransformersLoadsOurDirectories(t *testing.T) {
	if testing.Short() {
		t.Skip("an emulated test binary cannot start itself")
	}
	golden := testenv.Shared(t, "golden", "hf", "bf16")
	python := testenv.Python(t, "transformers", "compressed_tensors", "accelerate")
	self, err := os.Executable()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), python, "testdata/load_models.py", self, golden, t.TempDir())
	cmd.Env = append(os.Environ(), asCommand+"=1")
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	check(t, err)
}
