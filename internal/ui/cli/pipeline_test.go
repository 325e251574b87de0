package cli

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

const (
	diffusersWeights = "diffusion_pytorch_model.safetensors"
	unetLayer        = "mid_block.attentions.0.transformer_blocks.0.attn1.to_q.weight"
	encoderLayer     = "model.layers.0.self_attn.o_proj.weight"
)

// givenPipeline writes a folder as the Hub has them, with a variant and a single-file copy beside the components.
func givenPipeline(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	const diffusersConfig = `{"_class_name": "Model", "_diffusers_version": "0.44.0"}`
	for name, data := range map[string][]byte{
		"model_index.json": []byte(`{"_class_name": "Pipeline", "requires_safety_checker": false, "safety_checker": [null, null],
			"unet": ["diffusers", "Model"], "vae": ["diffusers", "Model"], "text_encoder": ["transformers", "LlamaModel"],
			"tokenizer": ["transformers", "CLIPTokenizer"]}`),
		"whole.safetensors":                             safetensors(weights("w", 2, 2)),
		"tokenizer/vocab.json":                          []byte("{}"),
		"unet/config.json":                              []byte(diffusersConfig),
		"unet/" + diffusersWeights:                      safetensors(filled(unetLayer, "BF16", shape(32, 32), 1.5, -0.25)),
		"unet/diffusion_pytorch_model.fp16.safetensors": safetensors(filled(unetLayer, "F16", shape(32, 32), 7)),
		"vae/config.json":                               []byte(diffusersConfig),
		"vae/" + diffusersWeights:                       safetensors(weights("decoder.conv_in.weight", 4, 4, 3, 3)),
		"text_encoder/config.json":                      []byte("{" + llamaConfig + "}"),
		"text_encoder/model.safetensors":                safetensors(weights(encoderLayer, 32, 32), weights("model.norm.weight", 32)),
	} {
		write(t, "in/"+name, data)
	}
}

func TestPipelineConvertsWhole(t *testing.T) {
	givenPipeline(t)
	stdout, _ := run(t, 0, "convert in out --to e4m3fn")
	matches(t, stdout, `Converted 4 tensors`, `Files left out: whole.safetensors`, `Loads in diffusers\.\n\z`)
	same(t, "files", slices.Sorted(maps.Keys(treeOf(t, "out"))), []string{
		".narrow-stamp", "model_index.json", "text_encoder/config.json", "text_encoder/model.safetensors", "tokenizer/vocab.json",
		"unet/config.json", "unet/" + diffusersWeights, "vae/config.json", "vae/" + diffusersWeights,
	})
	holds(t, "out/unet/"+diffusersWeights, coded(unetLayer, "F8_E4M3", shape(32, 32), 0x3c, 0xa8))
	absent(t, staged)
	finds(t, "out")

	stdout, _ = run(t, 0, "info out")
	matches(t, stdout, `(?m)^vae/decoder.conv_in.weight +e4m3fn`, `pipeline: 3 components, 4 tensors`)
	run(t, 0, "compare out in --ulp 0.5")
	run(t, 0, "compare out in --only unet/*")
	run(t, 1, "compare out in")
}

func TestComponentsKeepComputingInOneType(t *testing.T) {
	givenPipeline(t)
	run(t, 0, "convert in out --to f16")
	for _, name := range []string{"unet", "text_encoder"} {
		same(t, name, configOf(t, "out/"+name), configOf(t, "in/"+name))
	}
	finds(t, "out")
}

func TestSchemeTakesOnlyTheComponentsThatRunIt(t *testing.T) {
	givenPipeline(t)
	stdout, _ := run(t, 0, "convert in out --to fp8-channel --json")
	same(t, "fates", fates(t, stdout), map[string]string{
		"text_encoder/" + encoderLayer: "converted", "text_encoder/model.norm.weight": "copied: not a matrix",
		"unet/" + unetLayer: "copied: diffusers cannot run it so quantized", "vae/decoder.conv_in.weight": "copied: not a matrix",
	})
	same(t, "the unet's config", configOf(t, "out/unet"), configOf(t, "in/unet"))
	finds(t, "out --for diffusers")

	_, stderr := run(t, 2, "convert in unet --to fp8-channel --only unet/*")
	matches(t, stderr, "no tensor would be converted.*--to e4m3fn")
	stdout, _ = run(t, 0, "convert in asked --to fp8-channel --for none")
	matches(t, stdout, "Fails in diffusers: in unet, it has no loader")
	finds(t, "asked --for diffusers", "runtime : unet: diffusers fails")
}

func TestPatternsNameComponents(t *testing.T) {
	givenPipeline(t)
	stdout, stderr := run(t, 0, "convert in out --to e4m3fn --set text_encoder/*=fp8-channel --skip vae/* --json")
	same(t, "warnings", stderr, "")
	same(t, "the VAE", fates(t, stdout)["vae/decoder.conv_in.weight"], "copied: matched by --skip")
	same(t, "the unet", headers(readModel(t, "out/unet")), []string{unetLayer + " F8_E4M3 [32 32]"})
	same(t, "scales", readModel(t, "out/text_encoder")[encoderLayer+"_scale"].Shape, shape(32, 1))

	for _, flag := range []string{"--only=nothing/*", "--skip=nothing/*", "--set=nothing/*=f16"} {
		_, stderr = run(t, 2, "convert in other --to e4m3fn "+flag)
		matches(t, stderr, "matches no tensor")
	}
}

func TestVariantAloneGetsThePlainName(t *testing.T) {
	for index, pattern := range map[string]string{
		"diffusion_pytorch_model.safetensors.index.fp16.json": "diffusion_pytorch_model.fp16-0000N-of-00002.safetensors",
		"diffusion_pytorch_model.safetensors.fp16.index.json": "diffusion_pytorch_model-0000N-of-00002.fp16.safetensors",
	} {
		givenPipeline(t)
		check(t, os.Remove("in/unet/"+diffusersWeights))
		check(t, os.Remove("in/vae/"+diffusersWeights))
		first, second := strings.Replace(pattern, "N", "1", 1), strings.Replace(pattern, "N", "2", 1)
		write(t, "in/vae/"+first, safetensors(weights("a.weight", 2)))
		write(t, "in/vae/"+second, safetensors(weights("b.weight", 2)))
		write(t, "in/vae/"+index, []byte(`{"weight_map": {"a.weight": "`+first+`", "b.weight": "`+second+`"}}`))
		write(t, "in/vae/"+diffusersWeights+".index.json", []byte(`{"weight_map": {"a.weight": "not downloaded"}}`))
		run(t, 0, "convert in out --to f32")
		holds(t, "out/unet/"+diffusersWeights, filled(unetLayer, "F32", shape(32, 32), 7))
		same(t, index, slices.Sorted(maps.Keys(treeOf(t, "out/vae"))), []string{
			"config.json", "diffusion_pytorch_model-00001-of-00002.safetensors", "diffusion_pytorch_model-00002-of-00002.safetensors", diffusersWeights + ".index.json",
		})
		run(t, 0, "compare out in")
	}
}

func TestPipelineInParts(t *testing.T) {
	givenPipeline(t)
	const flags = "--to e4m3fn --set text_encoder/*=fp8-channel --min-snr 20"
	for _, part := range []string{"2/3", "0/3"} {
		run(t, 0, "convert in out --part "+part+" "+flags)
		absent(t, "out")
	}
	stdout, _ := run(t, 0, "convert in out --resume "+flags)
	matches(t, stdout, "Kept 2 shards")
	equalsSingleRun(t, flags)
}

func TestForceSparesWhatIsNotNarrowsInAPipeline(t *testing.T) {
	givenPipeline(t)
	run(t, 0, "convert in out --to f16")
	run(t, 2, "convert in out --to f32")
	run(t, 0, "convert in out --to f32 --force")
	write(t, "out/unet/notes.txt", []byte("mine"))
	defer unchanged(t)()
	for out, says := range map[string]string{"out": "unet/notes.txt", "in": "holds the input", "in/unet": "holds the input", "out.safetensors": "several models"} {
		_, stderr := run(t, 2, "convert in "+out+" --to f16 --force")
		matches(t, stderr, says)
	}
}

func TestPipelineThatFailsLateDoesNotAppear(t *testing.T) {
	givenPipeline(t)
	write(t, "in/vae/"+diffusersWeights, safetensors(filled("w", "F32", shape(1), 1e30)))
	run(t, 2, "convert in out --to f16 --overflow error")
	absent(t, "out")
}

func TestCheckOfADamagedPipeline(t *testing.T) {
	givenPipeline(t)
	write(t, "in/unet/"+diffusersWeights, safetensors(filled(unetLayer, "F32", shape(1), nan)))
	write(t, "in/vae/"+diffusersWeights, []byte("cut short"))
	check(t, os.RemoveAll("in/tokenizer"))
	finds(t, "in", `index : .*"tokenizer"`, "index : vae: shard", "nan unet/"+unetLayer)
	run(t, 2, "convert in out --to f16")
}
