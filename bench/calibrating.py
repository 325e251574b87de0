"""The section on `--calibrate` and `--bits`: real language models, beside llm-compressor's GPTQ."""

import json
import os
import random
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import save_file
from tokenizers import Tokenizer

from .gguf_quality import CALIBRATION_TOKENS, CONTEXT, write_texts
from .scoring import MODELS
from .session import ROOT, BenchError, Session, table_head, table_row, verdict

HELD_OUT_TOKENS, BITS = 2048, 5.5
THREADS = str(len(os.sched_getaffinity(0)))

METHOD = f"""\
KL is by transformers in float32, on {HELD_OUT_TOKENS:,} tokens from the end of Newton's *Opticks*. "The book" is
{CALIBRATION_TOKENS:,} tokens from its start. All is NVFP4, on {THREADS} threads; GPT-2 has the dense layout.
narrow's time includes scoring its result, and llm-compressor's leaves out its imports. Calibration should have at most
0.8 of `search`'s KL; less KL and time than GPTQ, in a quarter of the memory; and `--bits` less KL than random mixes."""

LAYER_METHOD = """\
One layer of random weights, with the widths 4,096 and 14,336 and a vocabulary of 256, goes to NVFP4 on random tokens.
The target is 6 GiB."""


class Run(NamedTuple):
    seconds: float
    mib: float
    report: dict[str, Any]


def measure(*command: str | Path) -> Run:
    start = time.perf_counter()
    result = subprocess.run(["time", "--format=%M", *command], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise BenchError(f"{command[0]} failed: {result.stderr[-2000:]}")
    report = json.loads(result.stdout.splitlines()[-1] if "python" in str(command[0]) else result.stdout)
    return Run(report.get("seconds", time.perf_counter() - start), int(result.stderr.split()[-1]) / 1024, report)


@dataclass
class Subject:
    """One model, with the files that its rows share."""

    name: str
    narrow: Path
    folder: Path

    def __post_init__(self) -> None:
        patterns = ["*.json", "*.txt", "model.safetensors"]
        self.original = Path(snapshot_download(MODELS[self.name], allow_patterns=patterns, ignore_patterns="*/*"))
        self.out, self.book = self.folder / "out", self.folder / "book.txt"
        self.folder.mkdir()
        write_texts(self.book, self.folder / "held-out.txt")
        tokenizer = Tokenizer.from_file(str(self.original / "tokenizer.json"))
        for name, tokens in ("book", CALIBRATION_TOKENS), ("held-out", HELD_OUT_TOKENS):
            ids = tokenizer.encode((self.folder / f"{name}.txt").read_text()).ids[:tokens]
            np.save(self.folder / f"{name}.npy", np.reshape(ids, (-1, CONTEXT)))

    def convert(self, *flags: str | Path) -> Run:
        layout = ["--layout", "dense"] if self.name == "gpt2" else []
        usual = "--to", "nvfp4", "--force", "--no-sync", "--json", "-j", THREADS
        return measure(self.narrow, "convert", self.original, self.out, *usual, *layout, *flags)

    def gptq(self) -> Run:
        self.out = self.folder / "gptq"
        peer = ROOT / "tools/score/gptq_peer.py"
        return measure("python-compressor", peer, self.original, self.out, self.folder / "book.npy", THREADS)

    def kl(self) -> float:
        """Returns that of the last output."""
        out, self.out = self.out, self.folder / "out"
        peer = ROOT / "tools/score/peer.py"
        return float(
            measure("python-transformers5", peer, out, self.original, self.folder / "held-out.npy").report["kl"]
        )

    def random_mix(self, plain: Run, seed: int) -> list[str]:
        """Returns rules that move fused groups to FP8 in a random order, while they fit."""
        groups: dict[str, float] = {}
        steps = [step for step in plain.report["tensors"] if step["action"] == "converted"]
        for step in steps:
            layer, _, projection = step["name"].removesuffix("_proj.weight").rpartition(".")
            fused = "[qkv]" if projection in "qkv" else "[gu]*" if projection in ("gate", "up") else projection
            extra = step["elements"] + 2 * step["shape"][0] - step["bytes_out"]
            groups[f"{layer}.{fused}_proj"] = groups.get(f"{layer}.{fused}_proj", 0) + extra
        room, rules = sum(BITS / 8 * step["elements"] - step["bytes_out"] for step in steps), []
        for pattern, extra in random.Random(seed).sample(sorted(groups.items()), len(groups)):
            if extra <= room:
                room -= extra
                rules += ["--set", f"{pattern}=fp8-channel"]
        return rules


def model_rows(session: Session, name: str) -> Iterator[str]:
    subject = Subject(name, session.build("cmd/narrow"), session.scratch / f"calibration-{name}")
    plain = subject.convert()
    search = subject.kl()

    def row(way: str, run: Run, kl: float, met: bool | None = None) -> str:
        figures = f"{kl:.4f}", f"{kl / search:.2f}", f"{run.seconds:.0f}", f"{run.mib:.0f}"
        return table_row(name, way, *figures, "" if met is None else verdict(met))

    yield row("`search`", plain, search)
    if session.selects("calibration", f"calibration {name} own text"):
        run, kl = subject.convert("--calibrate"), subject.kl()
        yield row("`--calibrate`, on its own text", run, kl, kl <= 0.8 * search)
    if session.selects("calibration", f"calibration {name} book"):
        run, kl = (
            subject.convert("--calibrate", "--text", subject.book, "--tokens", str(CALIBRATION_TOKENS)),
            subject.kl(),
        )
        met = kl <= 0.8 * search
        if name != "gpt2":
            peer, peer_kl = subject.gptq(), subject.kl()
            yield row("llm-compressor's GPTQ, on the book", peer, peer_kl)
            met = met and kl < peer_kl and run.seconds < peer.seconds and run.mib <= peer.mib / 4
        yield row("`--calibrate`, on the book", run, kl, met)
    if name != "gpt2" and session.selects("calibration", f"calibration {name} bits"):
        mixes = [(subject.convert(*subject.random_mix(plain, seed)), subject.kl()) for seed in range(5)]
        best, best_kl = min(mixes, key=lambda mix: mix[1])
        yield row(f"the best of five random mixes at {BITS} bits", best, best_kl)
        run, kl = subject.convert("--bits", str(BITS)), subject.kl()
        yield row(f"`--bits {BITS}`", run, kl, kl < best_kl)


def write_layer(folder: Path) -> None:
    width, inner, keys, words = 4096, 14336, 1024, 256
    shapes = {"lm_head": (words, width), "model.embed_tokens": (words, width)}
    for layer, shape in {"q": (width, width), "k": (keys, width), "v": (keys, width), "o": (width, width)}.items():
        shapes[f"model.layers.0.self_attn.{layer}_proj"] = shape
    for layer, shape in {"gate": (inner, width), "up": (inner, width), "down": (width, inner)}.items():
        shapes[f"model.layers.0.mlp.{layer}_proj"] = shape
    torch.manual_seed(0)
    tensors = {f"{name}.weight": (torch.randn(shape) / 64).bfloat16() for name, shape in shapes.items()}
    for norm in "norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm":
        tensors[f"model.{norm}.weight"] = torch.ones(width, dtype=torch.bfloat16)
    folder.mkdir()
    save_file(tensors, folder / "model.safetensors")
    config = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "dtype": "bfloat16", "num_hidden_layers": 1}
    sizes = {"hidden_size": width, "intermediate_size": inner, "vocab_size": words, "max_position_embeddings": 8192}
    (folder / "config.json").write_text(
        json.dumps(config | sizes | {"num_attention_heads": 32, "num_key_value_heads": 8})
    )


def layer_rows(session: Session, counts: list[int]) -> Iterator[str]:
    layer, ids = session.scratch / "layer", session.scratch / "layer.npy"
    write_layer(layer)
    for tokens in counts:
        np.save(ids, np.random.default_rng(0).integers(256, size=(tokens // CONTEXT + 1, CONTEXT)))
        flags = "--calibrate", "--token-ids", ids, "--tokens", str(tokens), "--force", "--no-sync", "--json"
        run = measure(
            session.build("cmd/narrow"), "convert", layer, session.scratch / "layer-out", "--to", "nvfp4", *flags
        )
        learned = run.report["score"]["calibration_tokens"]
        yield table_row(f"{learned:,}", f"{run.seconds:.0f}", f"{run.mib / 1024:.2f}", verdict(run.mib <= 6 << 10))


def report(session: Session) -> Iterator[str]:
    ways = "own text", "book", "bits"
    names = [name for name in MODELS if session.selects("calibration", *(f"calibration {name} {way}" for way in ways))]
    if names:
        yield from table_head("Calibration", METHOD, "model", "way", "KL", "÷ `search`", "s", "MiB", "met")
    for name in names:
        yield from model_rows(session, name)
    if counts := [tokens for tokens in (16384, 65536) if session.selects("calibration", f"calibration layer {tokens}")]:
        yield from table_head("Calibrating a layer of an 8B Llama", LAYER_METHOD, "tokens", "s", "GiB", "met")
        yield from layer_rows(session, counts)
