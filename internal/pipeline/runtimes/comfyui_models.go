package runtimes

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// A comfyModel is a kind of model that ComfyUI knows.
type comfyModel struct {
	name   string
	keys   []string // it has all these tensors
	height int64    // of the first of them, unless it is 0
	// isRenamed is set for diffusers' names. ComfyUI maps the weights and biases to its own, and drops the rest.
	isRenamed     bool
	isEncoder     bool // a text encoder in a file of its own
	takesNoScales bool
}

// comfyPrefixes may come before the names of a diffusion model's tensors.
var comfyPrefixes = []string{"model.diffusion_model.", "model.model.", "net.", "model.", ""}

func comfyNative(name string, keys ...string) comfyModel { return comfyModel{name: name, keys: keys} }

func comfyRenamed(name string, keys ...string) comfyModel {
	return comfyModel{name: name, keys: keys, isRenamed: true}
}

func comfyUnscaled(name, key string) comfyModel {
	return comfyModel{name: name, keys: []string{key}, takesNoScales: true}
}

// comfyModels follows comfy/controlnet.py, comfy/model_detection.py and comfy/sd.py. The first that matches counts.
var comfyModels = []comfyModel{
	comfyUnscaled("a ControlNet", "controlnet_blocks.0.weight"),
	comfyUnscaled("a ControlNet", "controlnet_blocks.0.linear.weight"),
	comfyUnscaled("a ControlNet", "controlnet_cond_embedding.conv_in.weight"),
	comfyUnscaled("a ControlNet", "control_blocks.0.after_proj.weight"),
	comfyUnscaled("a ControlNet", "control_model.zero_convs.0.0.weight"),
	comfyUnscaled("a ControlNet", "zero_convs.0.0.weight"),
	comfyUnscaled("a ControlNet", "after_proj_list.18.bias"),

	comfyNative("Stable Diffusion 3", "joint_blocks.0.context_block.attn.qkv.weight"),
	comfyNative("Stable Cascade", "clf.1.weight"),
	comfyNative("Stable Audio", "transformer.rotary_pos_emb.inv_freq"),
	comfyNative("AuraFlow", "double_layers.0.attn.w1q.weight"),
	comfyNative("Hunyuan DiT", "mlp_t5.0.weight"),
	comfyNative("Hunyuan Video", "txt_in.individual_token_refiner.blocks.0.norm1.weight"),
	comfyNative("Flux or Chroma", "double_blocks.0.img_attn.norm.key_norm.scale"),
	comfyNative("Flux or Chroma", "double_blocks.0.img_attn.norm.key_norm.weight"),
	comfyNative("Mochi", "t5_yproj.weight"),
	comfyRenamed("PixArt", "adaln_single.emb.timestep_embedder.linear_1.bias", "pos_embed.proj.bias"),
	comfyNative("MiniMax H3", "video_patch_proj.weight", "audio_patch_proj.weight"),
	comfyNative("LTX Video", "adaln_single.emb.timestep_embedder.linear_1.bias"),
	comfyNative("ACE-Step", "genre_embedder.weight"),
	comfyNative("PixArt", "t_block.1.weight"),
	comfyNative("Cosmos", "blocks.block0.blocks.0.block.attn.to_q.0.weight"),
	comfyNative("PixelDiT", "core.pixel_embedder.proj.weight"),
	comfyNative("Lumina 2 or Z-Image", "cap_embedder.1.weight", "noise_refiner.0.attention.k_norm.weight"),
	comfyNative("CogVideoX", "blocks.0.norm1.linear.weight"),
	comfyNative("SeedVR2", "blocks.31.mlp.all.proj_in_gate.weight"),
	comfyNative("Wan", "head.modulation"),
	comfyNative("Hunyuan 3D", "latent_in.weight"),
	comfyNative("Hunyuan 3D 2.1", "t_embedder.mlp.2.weight", "blocks.0.attn1.k_norm.weight"),
	comfyNative("TripoSplat", "cam_out_layer.weight", "repo_layers.0.final_map.weight"),
	comfyNative("HiDream-O1", "t_embedder1.mlp.0.weight", "x_embedder.proj1.weight"),
	comfyNative("HiDream", "caption_projection.0.linear.weight"),
	comfyNative("Cosmos Predict 2", "blocks.0.mlp.layer1.weight"),
	comfyNative("Boogu-Image", "double_stream_layers.0.img_instruct_attn.processor.img_to_q.weight"),
	comfyNative("OmniGen 2", "time_caption_embed.timestep_embedder.linear_1.bias"),
	comfyNative("Lens", "transformer_blocks.0.attn.norm_added_q.weight", "transformer_blocks.0.img_mlp.w1.weight"),
	comfyNative("Qwen-Image", "txt_norm.weight"),
	comfyNative("Ideogram 4", "embed_image_indicator.weight"),
	comfyNative("Krea 2", "txtfusion.projector.weight"),
	comfyNative("Kandinsky 5", "visual_transformer_blocks.0.cross_attention.key_norm.weight"),
	comfyNative("ACE-Step 1.5", "encoder.lyric_encoder.layers.0.input_layernorm.weight"),
	comfyNative("ERNIE-Image", "layers.0.mlp.linear_fc2.weight"),
	comfyNative("Stable Diffusion", "input_blocks.0.0.weight", "out.2.weight"),

	comfyRenamed("AuraFlow", "joint_transformer_blocks.0.attn.add_k_proj.weight"),
	comfyRenamed("Z-Image", "noise_refiner.0.attention.norm_k.weight"),
	comfyRenamed("Flux", "x_embedder.weight", "transformer_blocks.0.attn.add_q_proj.weight"),
	comfyRenamed("Stable Diffusion 3", "transformer_blocks.0.attn.add_q_proj.weight", "pos_embed.proj.weight"),
	comfyRenamed("a UNet", "conv_in.weight", "time_embedding.linear_1.weight"),

	comfyUnscaled("CLIP", "text_model.encoder.layers.0.mlp.fc1.weight"),
	comfyUnscaled("CLIP", "transformer.resblocks.0.ln_1.weight"),
	{name: "T5-XXL", keys: []string{"encoder.block.23.layer.1.DenseReluDense.wi_1.weight"}, height: 10240, isEncoder: true},
	{name: "T5-XXL", keys: []string{"encoder.block.23.layer.1.DenseReluDense.wi.weight"}, isEncoder: true},
	comfyUnscaled("a T5 smaller than XXL", "encoder.block.0.layer.0.SelfAttention.k.weight"),
	comfyUnscaled("a VAE", "decoder.conv_in.weight"),
}

// matches reports whether a file has the model's tensors under a prefix.
func (known comfyModel) matches(m *model.Model, prefix string) bool {
	if slices.ContainsFunc(known.keys, func(key string) bool { return m.Tensor(prefix+key) == nil }) {
		return false
	}
	shape := m.Tensor(prefix + known.keys[0]).Shape
	return known.height == 0 || len(shape) > 0 && shape[0] == known.height
}

// comfyUnscaledParts are those of an all-in-one file that are never built for mixed precision.
var comfyUnscaledParts = []struct {
	name     string
	prefixes []string
}{
	{"CLIP", []string{"text_model.", "text_projection.", "cond_stage_model.", "conditioner.", "embedder.", layout.ComfyEncoders + "clip_"}},
	{"a VAE", []string{"first_stage_model.", "vae.", "pretransform."}},
}

// comfyAdapterWords are in the names of a LoRA's matrices, which are multiplied as they are stored.
var comfyAdapterWords = []string{".lora_up.", ".lora_down.", ".lora_A.", ".lora_B.", "lora.up.", "lora.down."}

// comfyPlainLayers are torch's own, even in a diffusion model that is built for mixed precision.
var comfyPlainLayers = []string{"label_emb.weight", "cond_type_embedding.weight"}

// comfyMeasuredLayers are those whose number of inputs ComfyUI reads from the stored shape, to learn how large a model is.
var comfyMeasuredLayers = []string{
	"blocks.0.norm1.linear", "cap_embedder.1", "cond_in", "cond_seq_linear", "condition_proj", "context_embedder",
	"dec_net.input_embedder.embedder.0", "extra_embedder.0", "first", "img_in", "input_proj", "label_emb.0.0", "latent_in",
	"ofs_embedding_linear_1", "patch_embed.proj", "patch_embed.text_proj", "time_embedder.proj_in", "to_cond_embed.0",
	"to_global_embed.0", "transformer.layers.0.self_attn.to_qkv", "transformer.layers.0.to_local_embed.0",
	"transformer.project_in", "txt_in", "txt_in.input_embedder", "txtfusion.projector", "vector_in.in_layer",
	"visual_embeddings.in_layer", "x_embedder", "x_embedder.proj.1", "y_embedder.mlp.0",
}
