"""Converts tiny diffusers pipelines, and checks that diffusers does with each what narrow says it will.

Where narrow says "loads", the pipeline is loaded with default settings, and must draw the same image as one whose
weights narrow has decoded. Elsewhere it must fail, or draw another.
"""

import argparse
import json
import string
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers

WIDTH, TOKENS = 128, 16
# In decibels, against the image from the decoded weights. It allows for FP8 inputs to a text encoder's layers.
AGREEMENT = 30


def clip() -> dict[str, Any]:
    words = ["<|startoftext|>", "<|endoftext|>", *string.ascii_lowercase, *(c + "</w>" for c in string.ascii_lowercase)]
    config = transformers.CLIPTextConfig(
        vocab_size=len(words),
        hidden_size=WIDTH,
        intermediate_size=WIDTH,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=TOKENS,
        bos_token_id=0,
        eos_token_id=1,
        pad_token_id=1,
    )
    vocabulary = {word: i for i, word in enumerate(words)}
    return {
        "text_encoder": transformers.CLIPTextModel(config),
        "tokenizer": transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=TOKENS),
    }


def vae(**settings: Any) -> Any:
    return diffusers.AutoencoderKL(block_out_channels=(32,), sample_size=8, **settings)


def stable_diffusion() -> Any:
    unet = diffusers.UNet2DConditionModel(
        block_out_channels=(32,),
        down_block_types=("CrossAttnDownBlock2D",),
        up_block_types=("CrossAttnUpBlock2D",),
        layers_per_block=1,
        cross_attention_dim=WIDTH,
        sample_size=8,
    )
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    absent = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
    return diffusers.StableDiffusionPipeline(unet=unet, vae=vae(), scheduler=scheduler, **clip(), **absent)


def flux() -> Any:
    pieces = [(piece, 0.0) for piece in ["<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase]]
    t5 = transformers.T5Config(
        vocab_size=len(pieces),
        d_model=WIDTH,
        d_ff=WIDTH,
        d_kv=64,
        num_heads=2,
        num_layers=1,
        feed_forward_proj="gated-gelu",
    )
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=WIDTH,
        pooled_projection_dim=WIDTH,
        axes_dims_rope=(4, 4, 8),
    )
    return diffusers.FluxPipeline(
        transformer=transformer,
        text_encoder_2=transformers.T5EncoderModel(t5),
        tokenizer_2=transformers.T5Tokenizer(vocab=pieces, extra_ids=0),
        vae=vae(shift_factor=0.0),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        **clip(),
    )


def draw(folder: Path, **settings: Any) -> torch.Tensor:
    pipeline = diffusers.DiffusionPipeline.from_pretrained(folder, **settings)
    pipeline.set_progress_bar_config(disable=True)
    length = {"max_sequence_length": TOKENS} if isinstance(pipeline, diffusers.FluxPipeline) else {}
    noise = torch.Generator().manual_seed(0)
    image = pipeline("a cat", height=8, width=8, num_inference_steps=2, generator=noise, output_type="pt", **length)
    return torch.as_tensor(image.images).float() - 0.5


def snr(got: torch.Tensor, want: torch.Tensor) -> float:
    return float(20 * torch.log10(want.norm() / (got - want).norm()))


def run(narrow: str, *arguments: str | Path) -> Any:
    done = subprocess.run([narrow, *map(str, arguments), "--json"], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"narrow {' '.join(map(str, arguments))}: {done.stderr}")
    return json.loads(done.stdout)


def behaviour(narrow: str, out: Path, settings: dict[str, Any]) -> tuple[str, str]:
    """Returns what diffusers does with a pipeline, in narrow's words, and the evidence."""
    decoded = out.with_name(out.name + "-decoded")
    run(narrow, "convert", out, decoded, "--to", "f32", "--no-sync")
    if any("layout" in tensor for tensor in run(narrow, "info", decoded)["tensors"]):
        sys.exit(f"{decoded} is still quantized")
    want = draw(decoded, **settings)
    try:
        agreement = snr(draw(out, **settings), want)
    except Exception as error:  # whatever diffusers raises is the finding
        return "fails", f"{type(error).__name__}: {str(error)[:100]}"
    return "loads" if agreement >= AGREEMENT else "wrong", f"{agreement:.1f} dB"


# The input, the flags, and whether the verdict should be "loads".
CASES = [
    ("sd", "--to bf16", True),
    ("sd", "--to f16", True),
    ("sd", "--to e4m3fn", True),
    ("sd", "--to e5m2", True),
    ("sd", "--to fp8-channel", True),
    ("sd", "--to nvfp4 --layout dense", True),
    ("sd", "--to fp8-channel --for none", False),
    ("sd", "--to fp8-tensor --layout comfy --for none --only unet/*", False),
    ("sd", "--to e2m1 --min-snr=-inf --for none --only unet/*attn*weight", False),
    ("sd-variant", "--to e4m3fn", True),
    ("flux", "--to e4m3fn --set text_encoder*=fp8-channel", True),
    ("flux", "--to fp8-block", True),
    ("flux", "--to fp8-block --layout deepseek", True),
    ("flux", "--to e4m3fn --set text_encoder*=nvfp4", True),
    ("flux-bf16", "--to e4m3fn --set text_encoder*=fp8-channel", True),
    ("flux-bf16", "--to nvfp4", True),
    ("flux-bf16", "--to mxfp4", True),
    ("flux-bf16", "--to mxfp8", True),
]


def save_inputs(folder: Path) -> None:
    torch.manual_seed(0)
    sd = stable_diffusion()
    sd.save_pretrained(folder / "sd")
    sd.save_pretrained(folder / "sd", variant="fp16")
    sd.save_pretrained(folder / "sd-variant", variant="fp16", max_shard_size="200KB")
    flux().save_pretrained(folder / "flux")
    flux().to(torch.bfloat16).save_pretrained(folder / "flux-bf16")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("narrow", help="the built command")
    narrow = parser.parse_args().narrow
    warnings.simplefilter("ignore")
    for library in (diffusers, transformers):
        library.utils.logging.set_verbosity(library.utils.logging.CRITICAL)
        library.utils.logging.disable_progress_bar()

    mistakes = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        save_inputs(folder)
        for n, (name, flags, should_load) in enumerate(CASES):
            out = folder / f"out{n}"
            said = run(narrow, "convert", folder / name, out, "--no-sync", *flags.split())["runtimes"]["diffusers"]
            # By default transformers keeps bf16 and diffusers widens it, so that even the input needs this setting.
            settings = {"dtype": torch.bfloat16} if name.endswith("bf16") else {}
            did, evidence = behaviour(narrow, out, settings)
            is_right = said["status"] == did and (did == "loads") == should_load
            mistakes += not is_right
            print(
                "ok " if is_right else "BAD", name, flags, f"-> said {said['status']}, {did} ({evidence})", flush=True
            )
    sys.exit(f"{mistakes} verdicts are wrong" if mistakes else 0)


if __name__ == "__main__":
    main()
