"""Convert tiny models from PyTorch's files, and load the results in transformers.

Usage: load_pytorch.py NARROW SCRATCH
"""

import os
import subprocess
import sys
from pathlib import Path

os.environ.update(
    TORCHDYNAMO_DISABLE="1", HF_HUB_OFFLINE="1", TQDM_DISABLE="1", TRANSFORMERS_VERBOSITY="error", OMP_NUM_THREADS="1"
)

import torch
import transformers as hf
from huggingface_hub import save_torch_state_dict

NARROW, SCRATCH = sys.argv[1], Path(sys.argv[2])
IDS = torch.arange(3, 19)[None]
SIZES = {"vocab_size": 40, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}


def narrow(*args):
    done = subprocess.run([NARROW, *args], capture_output=True, text=True)
    assert done.returncode == 0, f"narrow {args}: {done.stdout}{done.stderr}"


def logits(model):
    extra = {"decoder_input_ids": IDS} if model.config.is_encoder_decoder else {}
    with torch.no_grad():
        return model.eval()(input_ids=IDS, **extra).logits.float()


def converted(kind, source, to, dtype):
    out = source.with_name(f"{source.name}-{to}")
    narrow("convert", source, out, "--no-sync", "--to", to)
    narrow("check", out)
    assert not list(out.glob("*.bin*")), list(out.iterdir())
    model, info = kind.from_pretrained(out, output_loading_info=True, use_safetensors=True, dtype=dtype)
    assert not any(info.values()), f"{out}: {info}"
    return model


def check(kind, config, save, scheme=None):
    torch.manual_seed(0)
    # Values that bf16 holds, so that the conversion must change nothing.
    model, source = kind(config), SCRATCH / config.model_type
    for parameter in model.parameters():
        parameter.data = parameter.data.bfloat16().float()
    config.architectures = [kind.__name__]
    config.save_pretrained(source)
    save(model.state_dict(), source)
    narrow("check", source)
    loaded = converted(kind, source, "bf16", torch.float32)
    assert loaded.get_output_embeddings().weight is loaded.get_input_embeddings().weight, "the head is no longer tied"
    want = logits(model)
    assert torch.equal(logits(loaded), want)
    if scheme:
        error = (logits(converted(kind, source, scheme, torch.bfloat16)) - want).norm() / want.norm()
        assert error < 0.08, error


def sharded(weights, folder):
    save_torch_state_dict(weights, folder, safe_serialization=False, max_shard_size="40KB")
    assert (folder / "pytorch_model.bin.index.json").exists()


def whole(weights, folder):
    torch.save(weights, folder / "pytorch_model.bin")


def legacy(weights, folder):
    torch.save(weights, folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)


check(hf.LlamaForCausalLM, hf.LlamaConfig(**SIZES, tie_word_embeddings=True), sharded, "fp8-channel")
check(hf.BertForMaskedLM, hf.BertConfig(**SIZES), legacy)
check(
    hf.T5ForConditionalGeneration,
    hf.T5Config(vocab_size=40, d_model=32, d_kv=16, d_ff=32, num_layers=1, num_heads=2),
    whole,
)
