package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

func TestComfyLayoutHasTheBitsOfItsLibrary(t *testing.T) {
	kitchen, err := filepath.Abs("../../../tensorfile/testdata/kitchen")
	check(t, err)
	t.Chdir(t.TempDir())
	for format, target := range map[string]string{"nvfp4": "nvfp4:max", "mxfp8": "mxfp8:ceil"} {
		theirs := filepath.Join(kitchen, format+".safetensors")
		want, digests := readSafetensors(t, theirs)
		run(t, 0, "convert --force --for comfyui --to "+target, filepath.Join(kitchen, "source.safetensors"), outFile)
		got, metadata := readSafetensors(t, outFile)
		same(t, format, got, want)
		matches(t, metadata["_quantization_metadata"], `"layer0":{"format":"`+format+`","full_precision_matrix_mult":true}`)

		run(t, 0, "convert --force --to f32", theirs, outFile)
		got, _ = readSafetensors(t, outFile)
		same(t, format+" decoded", digestOf(got["layer0.weight"]), digests["layer0.weight"])
		run(t, 0, "check", theirs)
	}
}

// Only the order of the bytes differs from that of compressed-tensors, however a matrix is cut for writing and reading.
func TestLargeComfyMatrixHasTheValuesOfItsScheme(t *testing.T) {
	given(t, weights("tall.weight", 1056, 1056), weights("wide.weight", 160, 16416))
	convertIn(t, 0, "--to mxfp8 --layout comfy --no-stats")
	run(t, 0, "convert "+inFile+" plain.safetensors --to mxfp8 --no-stats")
	run(t, 0, "compare plain.safetensors "+outFile)
}

func comfyMarker(layer string) tensor { return coded(layer+".comfy_quant", "U8", shape(2), '{', '}') }

func TestComfyPaddingAndInputFactors(t *testing.T) {
	// Each byte is 1 and then 2, each scale 1, and the layer has 3 of the 16 rows.
	bias := filled("l.bias", "F32", shape(3), 0)
	given(t, coded("l.weight", "U8", shape(16, 8), 0x24), coded("l.weight_scale", "U8", shape(128, 4), 0x38, 0, 0, 0),
		filled("l.weight_scale_2", "F32", shape(), 0.5), filled("l.pre_quant_scale", "BF16", shape(16), 1, 1, 4, 8), bias, comfyMarker("l"))
	convertIn(t, 0, "--to f32")
	holds(t, outFile, filled("l.weight", "F32", shape(3, 16), 0.5, 1, 2, 8), bias)

	given(t, weights("odd.weight", 24, 32), weights("even.weight", 32, 32))
	stdout, _ := convertIn(t, 0, "--to nvfp4 --layout comfy --json")
	same(t, "fates", fates(t, stdout), map[string]string{"odd.weight": "copied: its height does not fit ComfyUI's blocks", "even.weight": "converted"})
}

func TestScalesForBlocksOfARow(t *testing.T) {
	given(t, coded("l.weight", "F8_E4M3", shape(2, 4), 0x3c), filled("l.scale_weight", "BF16", shape(2, 2, 1), 0.5, 2, 4, 1))
	convertIn(t, 0, "--to f32")
	holds(t, outFile, filled("l.weight", "F32", shape(2, 4), 0.75, 0.75, 3, 3, 6, 6, 1.5, 1.5))
}

func TestAllInOneFileMayScaleOnlyItsEncoder(t *testing.T) {
	const layer, plain = "text_encoders.t5xxl.transformer.q.", "model.diffusion_model.img_in.weight"
	given(t, coded(layer+"weight", "F8_E4M3", shape(2, 4), 0x3c), filled(layer+"scale_weight", "F32", shape(), 2),
		coded(plain, "F8_E4M3", shape(2, 4), 0x3c), coded("text_encoders.t5xxl.transformer.scaled_fp8", "F8_E4M3", shape(2), 0))
	convertIn(t, 0, "--to f32")
	holds(t, outFile, filled(layer+"weight", "F32", shape(2, 4), 3), filled(plain, "F32", shape(2, 4), 1.5))
}

func layersNamed(prefix string, names ...string) (tensors []tensor) {
	for _, name := range names {
		tensors = append(tensors, weights(prefix+name+".weight", 32, 32))
	}
	return tensors
}

func givenFlux(t *testing.T, prefix string, others ...tensor) {
	t.Helper()
	norm := weights(prefix+"double_blocks.0.img_attn.norm.key_norm.scale", 32)
	given(t, slices.Concat(layersNamed(prefix, "img_in", "double_blocks.0.img_attn.qkv"), []tensor{norm}, others)...)
}

func TestForComfyUIKeepsWhatItCannotScale(t *testing.T) {
	const prefix = "model.diffusion_model."
	unscaled := layersNamed("", "text_model.fc1", "conditioner.fc1", "cond_stage_model.fc1", "first_stage_model.fc1", "text_encoders.clip_l.fc1")
	for flags, firstLayer := range map[string]string{
		"--to fp8-tensor --for comfyui": "converted", "--to mxfp8 --layout comfy": "converted",
		"--to nvfp4 --for comfyui": "copied: ComfyUI sizes the model by its shape",
	} {
		givenFlux(t, prefix, unscaled...)
		stdout, _ := convertIn(t, 0, flags+" --json")
		got := fates(t, stdout)
		same(t, flags, []string{got[prefix+"img_in.weight"], got[prefix+"double_blocks.0.img_attn.qkv.weight"]}, []string{firstLayer, "converted"})
		for _, w := range unscaled {
			same(t, w.Name, got[w.Name], "copied: ComfyUI would ignore its scale")
		}
		stdout, _ = run(t, 0, "check "+outFile)
		matches(t, stdout, `Loads in comfyui\.`)
	}
}

func TestWhatComfyUIWouldNotRunIsRefused(t *testing.T) {
	refused := func(flags, says string) {
		t.Helper()
		_, stderr := convertIn(t, 2, flags)
		matches(t, stderr, says)
		absent(t, outFile)
	}
	givenFlux(t, "")
	refused("--to fp8-channel --for comfyui", "garbage.*--to fp8-tensor")
	convertIn(t, 0, "--to nvfp4 --layout comfy --for none")
	finds(t, outFile+" --for comfyui", fmt.Sprintf("runtime : comfyui fails.*%q", "img_in.weight"))

	given(t, layersNamed("", "x_embedder", "transformer_blocks.0.attn.add_q_proj")...)
	refused("--to fp8-tensor --layout comfy", "garbage: it renames Flux")

	given(t, layersNamed("", "text_model.encoder.layers.0.mlp.fc1")...)
	refused("--to fp8-tensor --for comfyui", "ignores scales in CLIP")

	givenFlux(t, "", layersNamed("", "controlnet_blocks.0")...)
	refused("--to fp8-tensor --for comfyui", "ignores scales in a ControlNet")

	const keys, inner = "encoder.block.0.layer.0.SelfAttention.k.weight", "encoder.block.23.layer.1.DenseReluDense.wi_1.weight"
	given(t, weights(keys, 2, 2), weights(inner, 5120, 2))
	refused("--to fp8-tensor --for comfyui", "smaller than XXL")
	given(t, weights(keys, 2, 2), weights(inner, 10240, 2))
	stdout, _ := convertIn(t, 0, "--to fp8-tensor --for comfyui")
	matches(t, stdout, `Loads in comfyui\.`)
}
