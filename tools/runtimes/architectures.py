"""Tiny models with random weights, of the architectures that narrow is tested against. It needs transformers 5.

A model is its architecture's default config with every size shrunk, so it has the layers and the names of the real
one. Matrices are whole blocks of 128x128 wherever the architecture allows, so that every scheme takes them.
"""

import argparse
import copy
import inspect
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

Settings = dict[str, Any]

HIDDEN, INNER, LAYERS, HEADS, VOCABULARY = 256, 384, 2, 4, 64
# Every expert is chosen for every token, so that rounding cannot change the route.
EXPERTS = 2
IMAGE_TOKEN = VOCABULARY - 1

# Each value, and the names that configs have for it. A config takes those that it knows.
SIZES: list[tuple[Any, str]] = [
    (
        HIDDEN,
        "hidden_size d_model n_embd dim emb_dim embed_dim out_hidden_size attention_hidden_size word_embed_proj_dim",
    ),
    (INNER, "intermediate_size ffn_dim d_ff n_inner hidden_dim ffn_hidden_size encoder_ffn_dim decoder_ffn_dim"),
    (INNER, "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size intermediate_size_mlp"),
    (INNER, "moe_shared_expert_intermediate_size dense_intermediate_size expert_ffn_hidden_size"),
    (LAYERS, "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers num_decoder_layers depth"),
    (HEADS, "num_attention_heads num_heads n_head n_heads encoder_attention_heads decoder_attention_heads"),
    (HEADS, "num_key_value_heads"),
    (HIDDEN // HEADS, "head_dim d_kv v_head_dim"),
    (128, "q_lora_rank kv_lora_rank"),
    (VOCABULARY, "vocab_size vocab_size_per_layer_input"),
    (EXPERTS, "num_experts num_local_experts n_routed_experts moe_num_experts"),
    (EXPERTS, "num_experts_per_tok moe_k moe_topk top_k_experts"),
    (1, "n_group topk_group first_k_dense_replace num_dense_layers bos_token_id decoder_start_token_id"),
    (0, "pad_token_id"),
    (2, "eos_token_id"),
    (IMAGE_TOKEN, "image_token_id image_token_index"),
    (128, "max_position_embeddings n_positions"),
    (16, "image_size"),
    (8, "patch_size"),
]
SMALL: Settings = {name: value for value, names in SIZES for name in names.split()}

# The servers know a model by the class that its published config names, where transformers now saves another.
PUBLISHED_CLASSES = {"PhimoeForCausalLM": "PhiMoEForCausalLM"}


@dataclass(frozen=True)
class Architecture:
    """How to build one model, and what to give it."""

    model_type: str
    kind: str  # dense, moe, hybrid, multimodal, encoder or encoder-decoder
    class_name: str
    # What differs from SMALL. The settings of a part, such as text_config, are a dictionary of their own.
    settings: Settings = field(default_factory=dict)
    # The name of its entry in INPUTS.
    takes: str = "text"

    @property
    def model_class(self) -> Any:
        return getattr(transformers, self.class_name)

    def config(self) -> Any:
        config = shrunk(transformers.CONFIG_MAPPING[self.model_type], self.settings)
        config.architectures = [self.class_name]
        return config

    def build(self) -> Any:
        torch.manual_seed(0)
        return self.model_class(self.config()).eval()

    def save(self, folder: Path, dtype: torch.dtype = torch.bfloat16) -> None:
        self.build().to(dtype).save_pretrained(folder)
        if published := PUBLISHED_CLASSES.get(self.class_name):
            config = folder / "config.json"
            config.write_text(config.read_text().replace(self.class_name, published))

    def inputs(self, dtype: torch.dtype = torch.bfloat16) -> dict[str, torch.Tensor]:
        return {name: x.to(dtype) if x.is_floating_point() else x for name, x in INPUTS[self.takes].items()}


def shrunk(config_class: Any, settings: Settings) -> Any:
    """Returns a config with the sizes of SMALL, in its parts too."""
    known = inspect.signature(config_class.__init__).parameters
    values = {name: value for name, value in SMALL.items() if name in known} | copy.deepcopy(settings)
    default = config_class() if config_class.sub_configs else None
    for name in config_class.sub_configs:
        if (part := getattr(default, name, None)) is not None:
            values[name] = shrunk(type(part), settings.get(name, {})).to_dict()
    return config_class(**values)


def noise(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


WORDS = torch.arange(3, 19)[None]
WORDS_AFTER_IMAGE = torch.cat([torch.full((1, 4), IMAGE_TOKEN), WORDS], 1)
INPUTS: dict[str, dict[str, torch.Tensor]] = {
    "text": {"input_ids": WORDS},
    "two texts": {"input_ids": WORDS, "decoder_input_ids": WORDS},
    "image": {"pixel_values": noise(1, 3, 16, 16)},
    "text and image": {"input_ids": WORDS_AFTER_IMAGE, "pixel_values": noise(1, 3, 16, 16)},
    "text and sized image": {
        "input_ids": WORDS_AFTER_IMAGE,
        "pixel_values": noise(1, 3, 16, 16),
        "image_sizes": torch.tensor([[16, 16]]),
    },
    "waveform": {"input_values": noise(1, 2000)},
    "speech": {"input_features": noise(1, 80, 32), "decoder_input_ids": WORDS},
}


def causal(kind: str, model_type: str, prefix: str, **settings: Any) -> Architecture:
    return Architecture(model_type, kind, prefix + "ForCausalLM", settings)


def multimodal(model_type: str, prefix: str, takes: str = "text", **settings: Any) -> Architecture:
    return Architecture(model_type, "multimodal", prefix + "ForConditionalGeneration", settings, takes)


def masked(model_type: str, prefix: str, **settings: Any) -> Architecture:
    return Architecture(model_type, "encoder", prefix + "ForMaskedLM", settings)


def translator(model_type: str, prefix: str, takes: str = "two texts", **settings: Any) -> Architecture:
    return Architecture(model_type, "encoder-decoder", prefix + "ForConditionalGeneration", settings, takes)


LINEAR_ATTENTION: Settings = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
}
MAMBA_2: Settings = {"mamba_n_heads": 8, "mamba_d_head": 64, "mamba_d_state": 16, "mamba_chunk_size": 16}
GEMMA_4: Settings = {"layer_types": ["sliding_attention", "full_attention"], "global_head_dim": 64}
GEMMA_4_EXPERTS: Settings = {"enable_moe_block": True, "num_experts": EXPERTS, "top_k_experts": EXPERTS}
LLAMA_4_VISION: Settings = dict.fromkeys(["vision_output_dim", "projector_input_dim", "projector_output_dim"], HIDDEN)
QWEN_VL_ROPE: Settings = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [8, 12, 12]}}

ARCHITECTURES: list[Architecture] = [
    causal("dense", "llama", "Llama"),
    causal("dense", "mistral", "Mistral"),
    causal("dense", "qwen2", "Qwen2"),
    causal("dense", "qwen3", "Qwen3"),
    causal("dense", "gemma2", "Gemma2"),
    causal("dense", "gemma3_text", "Gemma3"),
    causal("dense", "phi", "Phi"),
    causal("dense", "phi3", "Phi3"),
    causal("dense", "glm4", "Glm4"),
    causal("dense", "granite", "Granite"),
    causal("dense", "olmo2", "Olmo2"),
    causal("dense", "cohere2", "Cohere2"),
    causal("dense", "smollm3", "SmolLM3"),
    causal("dense", "starcoder2", "Starcoder2"),
    causal("dense", "gemma3n_text", "Gemma3n", num_kv_shared_layers=0),
    causal("dense", "gpt_neox", "GPTNeoX"),
    causal("dense", "gpt_bigcode", "GPTBigCode"),
    causal("dense", "opt", "OPT"),
    causal("dense", "bloom", "Bloom"),
    causal("dense", "falcon", "Falcon"),
    causal("moe", "mixtral", "Mixtral"),
    causal("moe", "qwen2_moe", "Qwen2Moe"),
    causal("moe", "qwen3_moe", "Qwen3Moe"),
    causal("moe", "olmoe", "Olmoe"),
    causal("moe", "phimoe", "Phimoe"),
    causal("moe", "deepseek_v2", "DeepseekV2"),
    causal("moe", "deepseek_v3", "DeepseekV3"),
    causal("moe", "glm4_moe", "Glm4Moe"),
    causal("moe", "ernie4_5_moe", "Ernie4_5_Moe"),
    causal("moe", "minimax_m2", "MiniMaxM2"),
    causal("moe", "dots1", "Dots1", n_shared_experts=1),
    causal("moe", "lfm2_moe", "Lfm2Moe", layer_types=["conv", "full_attention"]),
    causal("moe", "granitemoe", "GraniteMoe"),
    causal("moe", "gpt_oss", "GptOss"),
    causal("moe", "llama4_text", "Llama4"),
    causal("hybrid", "mamba", "Mamba"),
    causal("hybrid", "mamba2", "Mamba2", num_heads=8, n_groups=1, state_size=16, chunk_size=16),
    causal("hybrid", "jamba", "Jamba", attn_layer_period=2, attn_layer_offset=1, use_mamba_kernels=False),
    causal("hybrid", "bamba", "Bamba", attn_layer_indices=[1], **MAMBA_2),
    causal("hybrid", "falcon_h1", "FalconH1", mamba_d_ssm=512, **MAMBA_2),
    causal("hybrid", "lfm2", "Lfm2", full_attn_idxs=[1]),
    causal("hybrid", "qwen3_next", "Qwen3Next", **LINEAR_ATTENTION),
    causal("hybrid", "zamba2", "Zamba2", layers_block_type=["hybrid", "hybrid"], chunk_size=16),
    causal("hybrid", "rwkv", "Rwkv"),
    multimodal("llava", "Llava", "text and image", vision_feature_layer=-1),
    multimodal("gemma3", "Gemma3", "text and image", mm_tokens_per_image=4),
    multimodal("gemma4", "Gemma4", text_config=GEMMA_4 | GEMMA_4_EXPERTS),
    multimodal("mistral3", "Mistral3", "text and sized image", spatial_merge_size=1),
    multimodal("llama4", "Llama4", vision_config=LLAMA_4_VISION),
    multimodal("qwen2_5_vl", "Qwen2_5_VL", text_config=QWEN_VL_ROPE),
    multimodal("qwen3_vl", "Qwen3VL", text_config=QWEN_VL_ROPE),
    multimodal("qwen3_vl_moe", "Qwen3VLMoe", text_config=QWEN_VL_ROPE),
    multimodal("qwen3_5", "Qwen3_5", text_config=LINEAR_ATTENTION),
    multimodal("qwen3_5_moe", "Qwen3_5Moe", text_config=LINEAR_ATTENTION),
    masked("bert", "Bert"),
    masked("roberta", "Roberta"),
    masked("distilbert", "DistilBert"),
    masked("nomic_bert", "NomicBert"),
    masked("modernbert", "ModernBert"),
    Architecture("vit", "encoder", "ViTForImageClassification", takes="image"),
    translator("t5", "T5"),
    translator("bart", "Bart"),
    translator("whisper", "Whisper", "speech", max_source_positions=16),
]

# The kinds of model that transformers has, with what each takes. The first that has a model_type gives its class.
TASKS = [
    ("IMAGE_TEXT_TO_TEXT", "multimodal", "text"),
    ("SPEECH_SEQ_2_SEQ", "encoder-decoder", "speech"),
    ("SEQ_TO_SEQ_CAUSAL_LM", "encoder-decoder", "two texts"),
    ("MASKED_LM", "encoder", "text"),
    ("CAUSAL_LM", "decoder", "text"),
    ("IMAGE_CLASSIFICATION", "encoder", "image"),
    ("CTC", "encoder", "waveform"),
]


def every_architecture() -> dict[str, Architecture]:
    """Returns one for each model_type of TASKS. Many do not build or run until they are given settings."""
    found = {a.model_type: a for a in ARCHITECTURES}
    for task, kind, takes in TASKS:
        for model_type, names in getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES").items():
            class_name = names if isinstance(names, str) else names[0]
            found.setdefault(model_type, Architecture(model_type, kind, class_name, takes=takes))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description="Save each tiny model as FOLDER/MODEL_TYPE, in bf16.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=[], metavar="MODEL_TYPE", help="save only these")
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    for architecture in [every_architecture()[name] for name in args.only] or ARCHITECTURES:
        architecture.save(args.folder / architecture.model_type)


if __name__ == "__main__":
    main()
