"""Writes tiny models whose activations compressed-tensors quantizes, with its log-probabilities in float32.

    python-transformers5 tools/score/activations.py internal/infer/forward/testdata/activations

Another CPU's last bits could flip the rounding of an activation, so CI uses these files and does not write its own.
"""

import sys
from pathlib import Path
from typing import Any

import tiny
import torch
from compressed_tensors import ModelCompressor
from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config, preset_name_to_scheme
from compressed_tensors.quantization.lifecycle.forward import forward_quantize
from compressed_tensors.quantization.utils import compute_dynamic_scales_and_zp
from safetensors.torch import save_file

FP8_MAX, NVFP4_MAX = 448, 448 * 6
PEAK = 2.5  # that stored scales allow for: low enough to clip some activations
FP8 = {"num_bits": 8, "type": "float"}

# The preset of each, its changes to that, and the scheme of its KV cache.
MODELS: dict[str, tuple[str, dict[str, Any], dict[str, Any] | None]] = {
    "fp8-token": ("FP8_DYNAMIC", {}, None),
    "fp8-groups": ("FP8_DYNAMIC", FP8 | {"strategy": "group", "group_size": 128, "dynamic": True}, None),
    "fp8-static": ("FP8", {}, None),
    "fp8-cache": ("FP8", {}, FP8 | {"strategy": "tensor"}),
    "fp8-cache-by-head": ("FP8", {}, FP8 | {"strategy": "attn_head"}),
    "int8-token": ("W8A8", {}, None),
    "int8-static": ("W8A8", {"num_bits": 8, "type": "int", "strategy": "tensor"}, None),
    "mxfp8": ("MXFP8", {}, None),
    "mxfp4": ("MXFP4", {}, None),
    "nvfp4": ("NVFP4", {}, None),
}


def set_scales(module: Any) -> None:
    scheme = module.quantization_scheme
    for name, factor in ("k_scale", 1), ("v_scale", 0.7):
        if (scale := getattr(module, name, None)) is not None:
            scale.data = torch.linspace(1, 2, scale.numel()).reshape(scale.shape) * factor * PEAK / FP8_MAX
    if scheme.weights is None:
        return
    peak, largest = module.weight.abs().max(), FP8_MAX if scheme.weights.type == "float" else 127
    if (global_scale := getattr(module, "weight_global_scale", None)) is not None:
        global_scale.data.fill_(NVFP4_MAX / peak)
        module.input_global_scale.data.fill_(NVFP4_MAX / PEAK)
    if scheme.weights.group_size:
        module.weight_scale.data = compute_dynamic_scales_and_zp(module.weight, scheme.weights, module, global_scale)[0]
    else:
        module.weight_scale.data.fill_(peak / largest)
    if hasattr(module, "input_scale"):
        module.input_scale.data.fill_(PEAK / largest)


@torch.no_grad()
def write(root: Path, name: str) -> None:
    preset, inputs, cache = MODELS[name]
    torch.manual_seed(0)
    keys = {"num_hidden_layers": 1, "tie_word_embeddings": True}
    ignore = ["lm_head"]
    if inputs.get("group_size"):  # only the layers that read the stream are then wide enough for two groups
        keys |= {"hidden_size": 256, "intermediate_size": 8, "num_attention_heads": 2, "num_key_value_heads": 1}
        ignore += ["re:.*(o|down)_proj"]
    model = tiny.build("llama", keys).float()
    scheme = preset_name_to_scheme(preset, ["Linear"])
    if inputs:
        scheme.input_activations = type(scheme.input_activations)(**inputs)
    config = QuantizationConfig(config_groups={"group_0": scheme}, ignore=ignore, kv_cache_scheme=cache)
    apply_quantization_config(model, config)
    for module in model.modules():
        if hasattr(module, "quantization_scheme"):
            set_scales(module)
    if name == "int8-token":  # each token's peak comes to the tie 127.5, so only equal inputs give equal results
        rows = torch.randn(16, 32)
        rounded = forward_quantize(model.model.layers[0].mlp.up_proj, rows, "input", scheme.input_activations)
        save_file({"rows": rows, "rounded": rounded}, root / f"{name}.safetensors")
    else:
        tiny.save_reference(root / f"{name}.safetensors", model, torch.randint(tiny.VOCABULARY, (1, 24)))

    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    for key, parameter in model.named_parameters():
        if key.endswith("weight") and parameter.dtype == torch.float32:
            parameter.data = parameter.data.bfloat16()
    model.save_pretrained(root / name)
    compressor.update_config(root / name)
    (root / name / "generation_config.json").unlink()


if __name__ == "__main__":
    for model_name in MODELS:
        write(Path(sys.argv[1]), model_name)
