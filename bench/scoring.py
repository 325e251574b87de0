"""The section on `narrow score`: real language models, beside transformers in float32."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from huggingface_hub import snapshot_download

from .session import ROOT, BenchError, Session, table_head, table_row, verdict

MODELS = {"gpt2": "openai-community/gpt2", "SmolLM2-135M": "HuggingFaceTB/SmolLM2-135M-Instruct"}
SEQUENCES, LENGTH = 16, 512
MOST_TIME, MOST_MEMORY = 2 / 3, 1 / 4

METHOD = """\
A model that has been through NVFP4 is scored against its original on 8,192 given tokens, with {threads} threads
on both sides. transformers takes a sequence at a time, and its time leaves out the imports. The targets are two thirds
of its time, a quarter of its memory, and no more memory for all the layers than for a tenth of them."""


class Run(NamedTuple):
    seconds: float
    mib: float
    kl: float


def measure(*command: str | Path) -> Run:
    start = time.perf_counter()
    result = subprocess.run(["time", "--format=%M", *command], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise BenchError(f"{command[0]} failed: {result.stderr}")
    figures = json.loads(result.stdout)
    return Run(
        figures.get("seconds", time.perf_counter() - start), int(result.stderr.split()[-1]) / 1024, figures["kl"]
    )


def shallow(model: Path, folder: Path) -> Path:
    """Returns the model with only a tenth of its layers in its config."""
    config = json.loads((model / "config.json").read_text())
    key = "n_layer" if "n_layer" in config else "num_hidden_layers"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config | {key: config[key] // 10}))
    (folder / "model.safetensors").symlink_to(model / "model.safetensors")
    return folder


def report(session: Session) -> Iterator[str]:
    names = [name for name in MODELS if session.selects("score", f"score {name}")]
    if not names:
        return
    narrow, threads, ids = session.build("cmd/narrow"), str(len(os.sched_getaffinity(0))), session.scratch / "ids.npy"
    np.save(ids, np.random.default_rng(0).integers(40_000, size=(SEQUENCES, LENGTH)))
    columns = (
        "narrow, s",
        "transformers, s",
        "ratio",
        "narrow, MiB",
        "transformers, MiB",
        "ratio",
        "a tenth of the layers, MiB",
        "met",
    )
    yield from table_head("Scoring", METHOD.format(threads=threads), "model", *columns)
    for name in names:
        original = Path(snapshot_download(MODELS[name], allow_patterns=["config.json", "model.safetensors"]))
        model = session.scratch / name
        subprocess.run(
            [narrow, "convert", original, model, "--to", "nvfp4", "--layout", "dense"], check=True, capture_output=True
        )
        score = partial(measure, narrow, "score", "--token-ids", ids, "--json", "-j", threads)
        peer = partial(measure, "python-transformers5", ROOT / "tools/score/peer.py", model, original, ids, threads)
        runs = session.interleave({"narrow": partial(score, model, original), "transformers": peer})
        ours, theirs = (min(side) for side in runs.values())
        if abs(ours.kl / theirs.kl - 1) > 0.02:
            raise BenchError(f"{name}: narrow gives a KL of {ours.kl}, and transformers {theirs.kl}")
        tenth = score(*(shallow(m, session.scratch / f"{name}-{i}") for i, m in enumerate((model, original))))
        time_ratio, memory_ratio = ours.seconds / theirs.seconds, ours.mib / theirs.mib
        cells = (
            f"{ours.seconds:.1f}",
            f"{theirs.seconds:.1f}",
            f"{time_ratio:.2f}",
            f"{ours.mib:.0f}",
            f"{theirs.mib:.0f}",
        )
        is_met = time_ratio <= MOST_TIME and memory_ratio <= MOST_MEMORY and ours.mib <= 1.1 * tenth.mib
        yield table_row(name, *cells, f"{memory_ratio:.2f}", f"{tenth.mib:.0f}", verdict(is_met))
