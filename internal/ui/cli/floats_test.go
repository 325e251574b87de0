package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

func floatFixtures(t *testing.T) string {
	t.Helper()
	fixtures, err := filepath.Abs("../../../tensorfile/testdata/floats")
	check(t, err)
	return fixtures
}

func TestFloatLayoutsDecodeToPlainModels(t *testing.T) {
	fixtures := floatFixtures(t)
	t.Chdir(t.TempDir())
	for name, tensors := range decode[map[string]map[string]struct{ BF16 string }](t, string(read(t, fixtures+"/want.json"))) {
		run(t, 0, "check", filepath.Join(fixtures, name))
		run(t, 0, "convert --to bf16", filepath.Join(fixtures, name), name+".safetensors")
		out, _ := readSafetensors(t, name+".safetensors")
		same(t, name+": tensors", len(out), len(tensors))
		for key, want := range tensors {
			same(t, name+" "+key, digestOf(out[key]), want.BF16)
		}
		if filepath.Ext(name) != "" {
			continue
		}
		run(t, 0, "convert --for none --to bf16", filepath.Join(fixtures, name), name)
		configs, err := filepath.Glob(name + "/*.json")
		if check(t, err); len(configs) != 1 {
			t.Fatalf("%s has %q", name, configs)
		}
		if text := string(read(t, configs[0])); strings.Contains(text, "quant") || strings.Contains(text, "expert_dtype") {
			t.Errorf("%s still declares a quantization: %s", configs[0], text)
		}
	}
}

func TestModelOptsLayoutIsWrittenAsModelOptDoes(t *testing.T) {
	fixtures := floatFixtures(t)
	t.Chdir(t.TempDir())
	for _, c := range []struct{ fixture, scheme, algorithm string }{
		{"blocks", "fp8-block", "FP8_PB_WO"}, {"channels", "fp8-channel", "FP8_PER_CHANNEL_PER_TOKEN"},
		{"mxfp8", "mxfp8", "MXFP8"}, {"mxfp4", "mxfp4", "W4A16_MXFP4"}, {"nvfp4-awq", "nvfp4", "W4A16_NVFP4"},
	} {
		source := fixtures + "/modelopt-" + c.fixture
		run(t, 0, "convert --to f32", source, "dense-"+c.scheme)
		run(t, 0, "convert --for none --layout modelopt --to "+c.scheme, "dense-"+c.scheme, c.scheme)
		finds(t, c.scheme)
		theirs := readModel(t, source)
		delete(theirs, firstMLP+"down_proj.input_scale")
		delete(theirs, firstMLP+"down_proj.pre_quant_scale")
		same(t, c.scheme, headers(readModel(t, c.scheme)), headers(theirs))
		has(t, configOf(t, c.scheme)["quantization_config"].(object), object{"quant_method": "modelopt", "quant_algo": c.algorithm})
		has(t, decode[object](t, string(read(t, c.scheme+"/hf_quant_config.json")))["quantization"].(object), object{"quant_algo": c.algorithm})
		run(t, 0, "compare --min-snr 17", c.scheme, "dense-"+c.scheme)
	}
}
