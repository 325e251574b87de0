"""Writes a tiny model of each family that `narrow score` runs, with the log-probabilities that transformers gives.

    python-transformers5 tools/score/tiny.py internal/infer/forward/testdata

Each model is a folder NAME, and NAME.safetensors has the ids and their log-probabilities. transformers 4 works too, and
saves the configs in their older form.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import peer
import torch
import transformers as hf
from safetensors.torch import save_file

VOCABULARY, LENGTH = 40, 80
STRIDE = 4  # between the positions that are kept

SIZES = {"vocab_size": VOCABULARY, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 256}
TOKENS = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
EXPERTS = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
SHORT = {"original_max_position_embeddings": 64}


def rope(kind: str, **keys: Any) -> dict[str, Any]:
    return {"rope_scaling": {"rope_type": kind, **keys}}


def long_rope(pairs: int) -> dict[str, Any]:
    factors = {"short_factor": [1 + i / 4 for i in range(pairs)], "long_factor": [2.0 + i for i in range(pairs)]}
    return {"rope_scaling": {"type": "longrope", **factors}}


# The model_type and the config of each. Windows are short enough to matter.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "llama": ("llama", rope("llama3", factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0, **SHORT)),
    "llama-biased": ("llama", {"attention_bias": True, "mlp_bias": True, **rope("dynamic", factor=2.0)}),
    "mistral": ("mistral", {"sliding_window": 9, "rope_theta": 500.0}),
    "qwen2": (
        "qwen2",
        {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1, "tie_word_embeddings": True},
    ),
    "qwen3": ("qwen3", {"head_dim": 16, **rope("yarn", factor=4.0, **SHORT)}),
    "gemma2": ("gemma2", {"sliding_window": 9, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0}),
    "gemma3": ("gemma3_text", {"sliding_window": 9, "sliding_window_pattern": 2, **rope("linear", factor=8.0)}),
    "phi3": ("phi3", {"original_max_position_embeddings": 128, "sliding_window": 70, **long_rope(4)}),
    "phi3-long": ("phi3", {"partial_rotary_factor": 0.75, **SHORT, **long_rope(3)}),
    "mixtral": ("mixtral", {"num_local_experts": 3, "num_hidden_layers": 1}),
    "qwen3-moe": ("qwen3_moe", {**EXPERTS, "mlp_only_layers": [0]}),
    "qwen3-moe-stacked": ("qwen3_moe", {**EXPERTS, "norm_topk_prob": True, "num_hidden_layers": 1}),
    "gpt2": ("gpt2", {"n_embd": 32, "n_head": 4, "n_layer": 2, "n_inner": 32, "n_positions": LENGTH}),
    "gpt2-by-depth": (
        "gpt2",
        {"n_embd": 16, "n_head": 2, "n_layer": 2, "n_positions": LENGTH, "scale_attn_by_inverse_layer_idx": True},
    ),
}


def build(model_type: str, keys: dict[str, Any]) -> Any:
    """Gives every tensor values that matter, and that bf16 holds exactly."""
    usual = {"vocab_size": VOCABULARY} if model_type == "gpt2" else SIZES | HEADS
    if model_type.startswith("gemma"):
        usual |= {"query_pre_attn_scalar": 5}
    config = hf.AutoConfig.for_model(model_type, **(usual | TOKENS | keys))
    model: Any = hf.AutoModelForCausalLM.from_config(config, attn_implementation="eager")  # type: ignore[no-untyped-call]
    for name, parameter in model.named_parameters():
        is_factor = parameter.dim() == 1 and name.endswith("weight") and not model_type.startswith("gemma")
        parameter.data = (torch.randn_like(parameter) / 4 + is_factor).bfloat16()
    return model


def save_reference(path: Path, model: Any, ids: torch.Tensor) -> None:
    with torch.no_grad():
        every = model(ids).logits.log_softmax(-1)
    save_file({"ids": ids.int(), "log_probabilities": every[:, STRIDE - 1 :: STRIDE].contiguous()}, path)


def write_all(root: Path) -> Iterator[Path]:
    for name, (model_type, keys) in MODELS.items():
        torch.manual_seed(0)
        folder = root / name
        build(model_type, keys).save_pretrained(folder, save_original_format=not name.endswith("stacked"))
        (folder / "generation_config.json").unlink()
        save_reference(root / f"{name}.safetensors", peer.load(folder), torch.randint(VOCABULARY, (1, LENGTH)))
        yield folder


if __name__ == "__main__":
    for written in write_all(Path(sys.argv[1])):
        print(written)
