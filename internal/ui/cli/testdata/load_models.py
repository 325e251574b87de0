"""Quantize tiny models with narrow, load them in transformers, and compare their logits.

Usage: load_models.py NARROW LLAMA_DIR SCRATCH
"""

import os
import subprocess
import sys
from pathlib import Path

os.environ.update(TORCHDYNAMO_DISABLE="1", HF_HUB_OFFLINE="1", TQDM_DISABLE="1", TRANSFORMERS_VERBOSITY="error")

import torch
import transformers as hf

NARROW, LLAMA, SCRATCH = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
TEXT = {"input_ids": torch.arange(3, 35)[None]}
SIZES = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 1, "num_attention_heads": 4}
LANGUAGE = SIZES | {"vocab_size": 40, "num_key_value_heads": 2, "head_dim": 64, "pad_token_id": 0}
FP8, FP4 = 0.12, 0.35  # of relative error; a layer that loads wrongly gives about 1


def made(name, kind, config):
    torch.manual_seed(0)
    kind(config).to(torch.bfloat16).save_pretrained(SCRATCH / name, max_shard_size="600KB")
    return SCRATCH / name


def logits(kind, path, inputs, **options):
    model, info = kind.from_pretrained(path, dtype=torch.bfloat16, output_loading_info=True, **options)
    assert not any(info.values()), f"{path}: {info}"
    with torch.no_grad():
        return model(**inputs).logits.float()


def convert(source, flags):
    output = SCRATCH / f"{source.name} {flags}".replace("*", "")
    command = [NARROW, "convert", source, output, "--force", "--to", *flags.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "no loader" not in done.stderr, done.stderr
    return output


def check(kind, source, limits, inputs=TEXT, **options):
    want = logits(kind, source, inputs)
    for flags, limit in limits.items():
        got = logits(kind, convert(source, flags), inputs, **options)
        error = float((got - want).norm() / want.norm())
        print(f"{source.name} to {flags}: relative error {error:.4f}", flush=True)
        assert 0 < error < limit


SCHEMES = {"fp8-channel": FP8, "fp8-block": FP8, "nvfp4": FP4}
check(hf.LlamaForCausalLM, LLAMA, SCHEMES | {"fp8-tensor": FP8, "mxfp4 --layout dense": FP4})
check(hf.LlamaForCausalLM, LLAMA, SCHEMES, quantization_config=hf.CompressedTensorsConfig(run_compressed=False))

tied = made("tied", hf.LlamaForCausalLM, hf.LlamaConfig(**LANGUAGE, tie_word_embeddings=True))
check(hf.LlamaForCausalLM, tied, SCHEMES)
check(hf.LlamaForCausalLM, convert(tied, "nvfp4 --scale-rule max"), {"fp8-channel": FP8})

electra = hf.ElectraConfig(**SIZES, vocab_size=40)
check(hf.ElectraForMaskedLM, made("electra", hf.ElectraForMaskedLM, electra), {"fp8-channel": FP8})
albert = hf.AlbertConfig(**SIZES, vocab_size=40)
check(hf.AlbertForMaskedLM, made("albert", hf.AlbertForMaskedLM, albert), {"nvfp4": FP4})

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
kind = hf.LlavaForConditionalGeneration
check(kind, made("llava", kind, llava), SCHEMES | {"fp8-channel --skip *o_proj*": FP8}, picture)

# With every expert chosen, rounding cannot change the route.
moe = hf.Qwen3MoeConfig(**LANGUAGE, num_experts=2, num_experts_per_tok=2, moe_intermediate_size=256)
check(hf.Qwen3MoeForCausalLM, made("moe", hf.Qwen3MoeForCausalLM, moe), {"nvfp4": FP4})
llama4 = hf.Llama4TextConfig(**LANGUAGE, num_local_experts=2, num_experts_per_tok=2)
check(hf.Llama4ForCausalLM, made("llama4", hf.Llama4ForCausalLM, llama4), {"fp8-channel": FP8, "nvfp4": FP4})
oss = hf.GptOssConfig(**LANGUAGE, num_local_experts=2, num_experts_per_tok=2)
check(hf.GptOssForCausalLM, made("gpt-oss", hf.GptOssForCausalLM, oss), {"mxfp4 --layout gpt-oss": FP4})
gpt2 = hf.GPT2Config(vocab_size=40, n_embd=64, n_layer=1, n_head=2, bos_token_id=1, eos_token_id=2)
check(hf.GPT2LMHeadModel, made("gpt2", hf.GPT2LMHeadModel, gpt2), {"mxfp8 --layout dense": FP8})
