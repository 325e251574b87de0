"""The section on the quality of GGUF's integer types: real language models, beside llama-quantize."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import snapshot_download

from .scoring import MODELS
from .session import BenchError, Session, table_head, table_row, verdict

TARGETS = ("q4_k_m", "iq4_xs", "q4_0")
CONTEXT, HELD_OUT_CHUNKS, CALIBRATION_TOKENS = 512, 8, 8192
MOST_KL = {"plain": 1.03, "calibrated": 0.85}  # as a share of llama-quantize's

METHOD = """\
KL is what `llama-perplexity --kl-divergence` finds against the F16 model, over the second halves of {chunks} passages
of {context} tokens from the end of Newton's *Opticks*. In a calibrated row, llama-quantize has an importance matrix
from the book's first {tokens:,} tokens, and narrow has `--calibrate` on as many. The targets are no more bytes, and at
most {plain} times the KL, or {calibrated} times with calibration."""


class Quality(NamedTuple):
    size: int
    kl: float
    kl_error: float


def call(*command: str | int | Path) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        raise BenchError(f"{command[0]} failed: {result.stderr[-2000:]}")
    return result.stdout + result.stderr


def write_texts(calibration: Path, held_out: Path) -> None:
    """Takes the two ends of a book that comes with Go, without its line breaks, headings and tables."""
    book = Path(call("go", "env", "GOROOT").strip(), "src/testdata/Isaac.Newton-Opticks.txt").read_text()
    paragraphs = [" ".join(text.replace("_", "").split()) for text in book.split("\n\n")]
    paragraphs = [text for text in paragraphs if len(text) > 300]
    calibration.write_text("\n\n".join(paragraphs[:120]))
    held_out.write_text("\n\n".join(paragraphs[-20:]))


@dataclass
class Subject:
    """One model, with the files that its rows share."""

    narrow: Path
    folder: Path
    threads: int

    def file(self, name: str) -> Path:
        return self.folder / name

    def llama(self, program: str, model: str, *flags: str | int | Path) -> str:
        return call(program, "-m", self.file(model), "-c", CONTEXT, "-b", CONTEXT, "-t", self.threads, *flags)

    def convert(self, source: Path, out: str, target: str, *flags: str | int | Path) -> None:
        call(self.narrow, "convert", source, self.file(out), "--to", target, "--force", "--no-sync", *flags)

    def prepare(self, repository: str) -> None:
        self.folder.mkdir()
        write_texts(self.file("calibration.txt"), self.file("held-out.txt"))
        patterns = ["*.json", "*.txt", "model.safetensors"]
        self.convert(
            Path(snapshot_download(repository, allow_patterns=patterns, ignore_patterns="*/*")), "f16.gguf", "f16"
        )
        text = "-f", self.file("held-out.txt"), "--chunks", str(HELD_OUT_CHUNKS)
        self.llama("llama-perplexity", "f16.gguf", *text, "--kl-divergence-base", self.file("logits"))

    def quality(self, model: str) -> Quality:
        output = self.llama("llama-perplexity", model, "--kl-divergence", "--kl-divergence-base", self.file("logits"))
        kl = re.search(r"Mean\s+KLD:\s+([\d.]+)\s+±\s+([\d.]+)", output)
        if not kl:
            raise BenchError(f"llama-perplexity gave no KL: {output[-2000:]}")
        return Quality(self.file(model).stat().st_size, float(kl[1]), float(kl[2]))

    def ours(self, target: str, is_calibrated: bool) -> Quality:
        flags = "--calibrate", "--text", self.file("calibration.txt"), "--tokens", str(CALIBRATION_TOKENS)
        self.convert(self.file("f16.gguf"), "ours.gguf", target, *(flags if is_calibrated else ()))
        return self.quality("ours.gguf")

    def theirs(self, target: str, is_calibrated: bool) -> Quality:
        matrix = self.file("imatrix.gguf")
        if is_calibrated and not matrix.exists():
            text = "-f", self.file("calibration.txt"), "--chunks", str(CALIBRATION_TOKENS // CONTEXT)
            self.llama("llama-imatrix", "f16.gguf", *text, "--no-ppl", "-o", matrix)
        flags = ("--imatrix", matrix) if is_calibrated else ()
        call("llama-quantize", *flags, self.file("f16.gguf"), self.file("theirs.gguf"), target, self.threads)
        return self.quality("theirs.gguf")


def report(session: Session) -> Iterator[str]:
    rows = [
        (name, way, target)
        for name in MODELS
        for way in MOST_KL
        for target in TARGETS
        if session.selects("quality", f"quality {way} {name} {target}")
    ]
    if not rows:
        return
    method = METHOD.format(chunks=HELD_OUT_CHUNKS, context=CONTEXT, tokens=CALIBRATION_TOKENS, **MOST_KL)
    columns = "narrow, bytes", "llama-quantize, bytes", "narrow, KL", "llama-quantize, KL", "ratio", "met"
    yield from table_head("Quality of GGUF", method, "model", "`--to`", *columns)
    for name, way, target in rows:
        subject = Subject(
            session.build("cmd/narrow"), session.scratch / f"quality-{name}", len(os.sched_getaffinity(0))
        )
        if not subject.folder.exists():
            subject.prepare(MODELS[name])
        is_calibrated = way == "calibrated"
        ours, theirs = subject.ours(target, is_calibrated), subject.theirs(target, is_calibrated)
        ratio = ours.kl / theirs.kl
        yield table_row(
            name,
            f"`{target}`, calibrated" if is_calibrated else f"`{target}`",
            *(f"{side.size:,}" for side in (ours, theirs)),
            *(f"{side.kl:.4f} ± {side.kl_error:.4f}" for side in (ours, theirs)),
            f"{ratio:.2f}",
            verdict(ours.size <= theirs.size and ratio <= MOST_KL[way]),
        )
