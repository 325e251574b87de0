"""Quantize tiny models in several schemes at once, load them in transformers, and compare with the decoded models.

Usage: load_mixed.py NARROW TRANSFORMERS_MAJOR_VERSION SCRATCH
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ.update(TORCHDYNAMO_DISABLE="1", HF_HUB_OFFLINE="1", TQDM_DISABLE="1", TRANSFORMERS_VERBOSITY="error")
os.environ.update(OMP_NUM_THREADS="1")  # both versions run at once

import torch
import transformers as hf

NARROW, MAJOR, SCRATCH = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
assert hf.__version__.startswith(f"{MAJOR}."), f"{sys.executable} has transformers {hf.__version__}, want {MAJOR}"

TEXT = {"input_ids": torch.arange(3, 35)[None]}
SIZES = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4}
LANGUAGE = SIZES | {"vocab_size": 40, "num_key_value_heads": 2, "head_dim": 64, "pad_token_id": 0}
# With every expert chosen, rounding cannot change the route.
QWEN_MOE = LANGUAGE | {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 256}
ATTENTION = "*self_attn*"
# Of relative error. The weights are the same, but the loader rounds the inputs of FP8 layers, which gives up to 0.06.
LIMIT = 0.08
# The format and the strategy of each scheme's group.
GROUPS = {
    "fp8-tensor": ("float-quantized", "tensor"),
    "fp8-channel": ("float-quantized", "channel"),
    "fp8-block": ("float-quantized", "block"),
    "nvfp4": ("nvfp4-pack-quantized", "tensor_group"),
    "mxfp4": ("mxfp4-pack-quantized", "group"),
}


def made(name, kind, config, inputs=TEXT):
    torch.manual_seed(0)
    kind(config).to(torch.bfloat16).save_pretrained(SCRATCH / name, max_shard_size="600KB")
    return kind, SCRATCH / name, inputs


def narrow(*args):
    done = subprocess.run([NARROW, *args], capture_output=True, text=True)
    assert done.returncode == 0, f"narrow {args}: {done.stdout}{done.stderr}"


def logits(kind, path, inputs, **options):
    model, info = kind.from_pretrained(path, output_loading_info=True, **options)
    assert not any(info.values()), f"{path}: {info}"
    with torch.no_grad():
        return model(**inputs).logits.float()


def check(model, default, overrides):
    kind, source, inputs = model
    flags = ["--to", default, *(f for glob, scheme in overrides.items() for f in ("--set", f"{glob}={scheme}"))]
    print(source.name, *flags, end=": ", flush=True)
    folder = Path(tempfile.mkdtemp(dir=SCRATCH))
    mixed, decoded = folder / "mixed", folder / "decoded"
    narrow("convert", source, mixed, "--no-sync", *flags)
    narrow("check", mixed)
    narrow("convert", mixed, decoded, "--no-sync", "--to", "bf16")

    config = json.loads((mixed / "config.json").read_text())["quantization_config"]
    groups = sorted((group["format"], group["weights"]["strategy"]) for group in config["config_groups"].values())
    assert groups == sorted({GROUPS[scheme] for scheme in (default, *overrides.values())}), config
    formats = {name for name, _ in groups}
    assert config["format"] == ("mixed-precision" if len(formats) > 1 else groups[0][0]), config

    options = {}
    if MAJOR == 4:
        options["dtype"] = torch.bfloat16
        if len(formats) > 1:  # its compressed layers know only the top-level format
            options["quantization_config"] = hf.CompressedTensorsConfig(run_compressed=False)
    want = logits(kind, decoded, inputs, dtype=torch.bfloat16)
    got = logits(kind, mixed, inputs, **options)
    error = float((got - want).norm() / want.norm())
    print(f"relative error {error:.4f}", flush=True)
    assert error < LIMIT


llama = made("llama", hf.LlamaForCausalLM, hf.LlamaConfig(**LANGUAGE))
for scheme in "fp8-channel", "fp8-block", "fp8-tensor":
    check(llama, "nvfp4", {ATTENTION: scheme})
check(llama, "nvfp4", {"*layers.0.*": "fp8-channel"})
check(llama, "fp8-channel", {ATTENTION: "fp8-block"})
if MAJOR >= 5:  # 4 has no MXFP4
    check(llama, "mxfp4", {ATTENTION: "fp8-channel"})

tied = made("tied", hf.LlamaForCausalLM, hf.LlamaConfig(**LANGUAGE, tie_word_embeddings=True))
check(tied, "nvfp4", {ATTENTION: "fp8-channel"})

# The tower stays dense, though its attention layers are named as the language model's are.
llava = hf.LlavaConfig(
    text_config=hf.LlamaConfig(**LANGUAGE),
    vision_config=hf.CLIPVisionConfig(**SIZES, image_size=16, patch_size=8),
    image_token_index=39,
    vision_feature_layer=-1,
)
picture = {
    "input_ids": torch.cat([torch.full((1, 4), 39), TEXT["input_ids"]], 1),
    "pixel_values": torch.randn(1, 3, 16, 16, dtype=torch.bfloat16),
}
check(made("llava", hf.LlavaForConditionalGeneration, llava, picture), "nvfp4", {"*language*self_attn*": "fp8-channel"})

qwen3 = made("qwen3-moe", hf.Qwen3MoeForCausalLM, hf.Qwen3MoeConfig(**QWEN_MOE))
qwen2 = made("qwen2-moe", hf.Qwen2MoeForCausalLM, hf.Qwen2MoeConfig(**QWEN_MOE, shared_expert_intermediate_size=256))
mixtral = made("mixtral", hf.MixtralForCausalLM, hf.MixtralConfig(**LANGUAGE, num_local_experts=2))
for model in qwen3, qwen2, mixtral:
    check(model, "nvfp4", {ATTENTION: "fp8-channel"})
    check(model, "fp8-channel", {ATTENTION: "fp8-block"})
check(qwen2, "nvfp4", {ATTENTION: "fp8-channel", "*shared_expert.*": "fp8-channel"})
