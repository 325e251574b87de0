"""Convert tiny models of many architectures, load each output in transformers, and hold narrow to its verdict.

A cell is an architecture and a case. It is converted by default, with --for transformers and with --for none, and each
different output is loaded with default settings. What happens must be what narrow said: it loads, it fails, or it is
wrong. Each output must also come back from --to bf16, as a model that loads and is close to the original.

results/transformers.tsv has what became of the default conversions. A run checks that, or records it.
"""

import argparse
import contextlib
import functools
import hashlib
import io
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ.update(TORCHDYNAMO_DISABLE="1", HF_HUB_OFFLINE="1", TQDM_DISABLE="1", TRANSFORMERS_VERBOSITY="critical")
os.environ.update(OMP_NUM_THREADS="1", COMPRESSED_TENSORS_LOG_DISABLED="true")

import torch
import transformers
from architectures import ARCHITECTURES, Architecture, every_architecture
from safetensors.torch import load_file, save_file

HERE = Path(__file__).parent
TABLE = HERE / "results/transformers.tsv"
HEADER = "model_type\tkind\tscheme\tstatus"
SCHEMES = ["fp8-channel", "fp8-tensor", "fp8-block", "nvfp4", "mxfp4", "mxfp8"]
BY_TYPE = every_architecture()
NEVER_LOAD = {"reformer", "shieldgemma2", "xlnet"}  # as transformers itself saves them in bf16
REFUSED = 2  # narrow's exit status

# Limits of relative error. The loader holds the decoded weights, but for a rounding to bf16.
# FP4 moves a weight by about 0.12, and a weight that is misplaced is off by about 1.4.
WEIGHT_LIMIT, LOGIT_LIMIT, ROUND_TRIP_LIMIT = 0.01, 0.1, 0.2
# It also rounds the inputs of FP8 layers. If that moves the logits by less than this, they are compared without it.
ROUNDED_INPUT_LIMIT = 0.25


@dataclass(frozen=True)
class Case:
    """A model's type, and what narrow is asked to do with it."""

    flags: str
    dtype: torch.dtype = torch.bfloat16
    # Gives a tensor the name that published checkpoints have, where transformers 5 saves another.
    rename: Callable[[str], str] | None = None


Cell = tuple[Architecture, Case]


def name_in_version_4(name: str) -> str:
    return name if ".vision_model." in name else name.replace("vision_tower.", "vision_tower.vision_model.")


def all_cells() -> list[Cell]:
    cells = [(a, Case(scheme)) for a in ARCHITECTURES for scheme in SCHEMES]

    def add(model_types: str, *cases: Case) -> None:
        cells.extend((BY_TYPE[model_type], case) for model_type in model_types.split() for case in cases)

    add("qwen3_moe", Case("mxfp4 --only *experts*", torch.float16))
    add("llama", *(Case(s, torch.float16) for s in SCHEMES))
    add("llama", *(Case(s, torch.float32) for s in ("fp8-channel", "nvfp4", "int4")))
    add("llama mixtral mamba hrm_text minimax_m3_vl", Case("int4"))
    add("llama", Case("nvfp4 --set *mlp*=int4"))
    add("qwen3_moe", Case("fp8-channel --set *experts*=int4"), Case("int4 --set *layers.0.*experts*=nvfp4"))
    add("qwen3_moe whisper vit", Case("nvfp4", torch.float32), Case("fp8-block", torch.float16))
    add("t5", Case("fp8-channel", torch.float16), Case("mxfp8", torch.float32))
    add(
        "qwen3_moe llama4_text",
        *(Case(f"{s} --skip *layers.0.*experts*") for s in ("fp8-channel", "fp8-block", "nvfp4")),
    )
    add("ctrl", Case("fp8-channel"), Case("fp8-channel", torch.float32), Case("fp8-block --layout deepseek"))
    add("mixtral", Case("mxfp4 --skip *experts*"), Case("mxfp8 --skip *experts*"))
    add("llama deepseek_v3 llama4_text mamba2 bamba nomic_bert", Case("fp8-block --layout deepseek"))
    add("llava", Case("fp8-channel --set *vision_tower*=mxfp8", rename=name_in_version_4))
    add(
        "dinov2 hrm_text hy_v4 minimax_m3_vl olmo_hybrid qianfan_ocr",
        *map(Case, ["fp8-channel", "fp8-tensor", "nvfp4", "mxfp4"]),
    )
    add("gpt_neox", Case("fp8-channel --set embed_out.weight=fp8-channel"), Case("nvfp4 --set embed_out.weight=mxfp8"))
    add("gpt_oss", Case("mxfp4 --layout gpt-oss"), Case("mxfp4 --layout gpt-oss --skip *layers.0.*"))
    add("llava gemma3", Case("fp8-channel", rename=name_in_version_4), Case("nvfp4", rename=name_in_version_4))
    add("llama", *map(Case, ["e4m3fn", "e5m2", "e4m3fnuz", "e2m1", "f16", "mxfp8-e5m2", "nvfp4 --layout dense"]))
    add("llama", *(Case(f"{s} --layout modelopt") for s in ("fp8-tensor", "nvfp4")))
    add("llama", Case("fp8-tensor --layout comfy"), Case("fp8-channel --set *embed_tokens.weight=fp8-channel"))
    add("qwen3_moe", Case("fp8-channel --set *layers.0.*experts*=mxfp4"), Case("mxfp4 --set *layers.0.*experts*=nvfp4"))
    add("qwen3_moe", Case("fp8-channel --set *layers.0.*experts*=fp8-tensor"), Case("mxfp4 --only *experts*"))
    add("qwen3_moe", Case("mxfp4 --set *layers.0.*experts*=fp8-channel"), Case("nvfp4 --set *experts*=fp8-channel"))
    add("qwen3_moe phimoe", Case("fp8-channel --set *.gate.weight=fp8-channel"))
    add("vit phimoe llava", Case("nvfp4 --set *.0.*att*=fp8-channel"), Case("fp8-channel --skip *.0.*att*"))
    add(
        "llama qwen3_moe", *(Case(f"{s} --calibrate --tokens 64 --activations static") for s in ("nvfp4", "fp8-tensor"))
    )
    add("mixtral", Case("nvfp4 --calibrate --tokens 64 --bits 6"), Case("int4 --calibrate --tokens 64"))
    return cells


def other_cells() -> Iterator[Cell]:
    """Yields two for each other architecture whose shrunk config gives a small model with repeatable logits."""
    for architecture in BY_TYPE.values():
        with contextlib.suppress(Exception), torch.no_grad():
            with torch.device("meta"):
                is_small = architecture.build().num_parameters() < 20_000_000
            if is_small and architecture not in ARCHITECTURES and architecture.model_type not in NEVER_LOAD:
                model = architecture.build().to(torch.bfloat16)
                if torch.equal(model(**architecture.inputs()).logits, model(**architecture.inputs()).logits):
                    yield from ((architecture, Case(scheme)) for scheme in ("fp8-channel", "nvfp4"))


def label(case: Case) -> str:
    source = "" if case.dtype == torch.bfloat16 else f" from {str(case.dtype).removeprefix('torch.')}"
    return case.flags + source + (" as saved by 4.x" if case.rename else "")


@dataclass
class Loaded:
    """A model that has run."""

    stray_keys: dict[str, list[Any]]
    logits: torch.Tensor
    weights: dict[str, torch.Tensor]


def rounds_inputs(model: Any) -> bool:
    schemes = (getattr(module, "quantization_scheme", None) for module in model.modules())
    return any(scheme and scheme.input_activations for scheme in schemes)


def load(architecture: Architecture, folder: Path) -> Loaded:
    with contextlib.redirect_stderr(io.StringIO()), torch.no_grad():  # compressed-tensors draws progress bars
        model, info = architecture.model_class.from_pretrained(folder, output_loading_info=True)
        inputs = architecture.inputs(model.config.dtype)
        if architecture.kind == "encoder-decoder":  # which calls the encoder before it calls the model
            first = {name: x for name, x in inputs.items() if name != "decoder_input_ids"}
            model.generate(**first, max_new_tokens=1, decoder_start_token_id=1)
        logits = model(**inputs).logits.float()
        if logits.isfinite().all() and rounds_inputs(model):
            for module in model.modules():
                module.quantization_enabled = False
            rounded, logits = logits, model(**inputs).logits.float()
            logits = logits if distance(rounded, logits) <= ROUNDED_INPUT_LIMIT else rounded
    # By now compressed-tensors has decoded its layers.
    weights = {name: x.detach() for name, x in model.named_parameters() if x.dtype.itemsize > 1}
    # It never quantizes the inputs of experts, so it has no use for their scales.
    info["unexpected_keys"] = [key for key in info["unexpected_keys"] if not re.search(r"\.experts\..*\.input_", key)]
    return Loaded({kind: sorted(keys)[:2] for kind, keys in info.items() if keys}, logits, weights)


def distance(got: torch.Tensor, want: torch.Tensor) -> float:
    return float((got.float() - want.float()).norm() / want.float().norm().clamp(min=1e-20))


def difference(got: Loaded, want: Loaded, weight_limit: float, logit_limit: float | None) -> str:
    """Says how two models differ, or returns ""."""
    if got.stray_keys:
        return str(got.stray_keys)
    for name in sorted(got.weights.keys() & want.weights.keys()):
        if not (error := distance(got.weights[name], want.weights[name])) <= weight_limit:
            return f"{name} is off by {error:.3f}"
    if logit_limit and not (error := distance(got.logits, want.logits)) <= logit_limit:
        return f"the logits are off by {error:.3f}"
    return ""


def observe(architecture: Architecture, folder: Path, decoded: Loaded) -> tuple[str, str]:
    """Returns what transformers does with a model, in narrow's words, and the evidence."""
    try:
        got = load(architecture, folder)
    except Exception as error:
        return "fails", f"{type(error).__name__}: {error}"[:200]
    evidence = difference(got, decoded, WEIGHT_LIMIT, LOGIT_LIMIT)
    return "wrong" if evidence else "loads", evidence


def digest(folder: Path) -> bytes:
    files = [folder / "config.json", *sorted(folder.glob("*.safetensors"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class Matrix:
    """Runs cells, and collects what contradicts narrow."""

    def __init__(self, narrow: str, scratch: Path) -> None:
        self.narrow, self.scratch = narrow, scratch
        self.problems: list[str] = []
        self.original = functools.lru_cache(1)(lambda model_type, folder: load(BY_TYPE[model_type], folder))

    def convert(self, source: Path, output: Path, *flags: str) -> dict[str, Any] | None:
        """Returns the verdicts, or None if the conversion is refused."""
        command = [self.narrow, "convert", str(source), str(output), "--no-sync", "--json", "--to", *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == REFUSED and re.search(
            "--for none|no tensor would be converted", done.stdout + done.stderr
        ):
            return None
        if done.returncode != 0:
            raise RuntimeError(f"narrow exited {done.returncode}: {done.stderr.strip()}")
        verdicts: dict[str, Any] = json.loads(done.stdout)["runtimes"]
        return verdicts

    def complain(self, place: str, problem: str) -> None:
        self.problems.append(f"{place}: {problem}")
        print("PROBLEM", self.problems[-1], flush=True)

    def source(self, architecture: Architecture, case: Case) -> Path:
        folder = self.scratch / f"{architecture.model_type}-{case.dtype}-{bool(case.rename)}"
        if not folder.exists():
            for earlier in self.scratch.iterdir():
                shutil.rmtree(earlier)
            architecture.save(folder, case.dtype)
            if case.rename:
                file = folder / "model.safetensors"
                renamed = {case.rename(name): x.clone() for name, x in load_file(file).items()}
                save_file(renamed, file, {"format": "pt"})
        return folder

    def come_back(self, architecture: Architecture, output: Path, original: Loaded) -> Loaded:
        folder = output.with_name(output.name + "-bf16")
        if self.convert(output, folder, "bf16") is None:
            raise RuntimeError("--to bf16 is refused")
        decoded = load(architecture, folder)
        was_scaled = "quantization_config" in json.loads((output / "config.json").read_text())
        if problem := difference(decoded, original, ROUND_TRIP_LIMIT if was_scaled else 1, None):
            raise RuntimeError(f"back from --to bf16, {problem}")
        return decoded

    def run(self, architecture: Architecture, case: Case) -> dict[str, str]:
        """Returns what became of the output for each choice of runtime."""
        source, work = self.source(architecture, case), Path(tempfile.mkdtemp(dir=self.scratch))
        observed: dict[bytes, tuple[str, str]] = {}
        outcomes = dict.fromkeys(["default", "transformers", "none"], "refused")
        for choice in outcomes:
            place, output = f"{architecture.model_type} {label(case)}, for {choice}", work / choice
            try:
                flags = case.flags.split() + ([] if choice == "default" else ["--for", choice])
                if (said := self.convert(source, output, *flags)) is None:
                    continue
                if (key := digest(output)) not in observed:
                    original = self.original(architecture.model_type, source)
                    observed[key] = observe(architecture, output, self.come_back(architecture, output, original))
                (status, evidence), verdict = observed[key], said["transformers"]
                outcomes[choice] = status
                if verdict["status"] not in (status, "unknown" if choice == "none" or "--set" in flags else status):
                    self.complain(place, f"narrow says {verdict}, but it is {status!r} {evidence}")
                if status != "loads" and (choice == "transformers" or (choice == "default" and status == "wrong")):
                    self.complain(place, "it should have been refused")
            except Exception as error:
                self.complain(place, f"{type(error).__name__}: {error}"[:300])
        shutil.rmtree(work)
        return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("narrow", help="the program")
    parser.add_argument("--write", action="store_true", help="record the cells in the table")
    parser.add_argument("--others", action="store_true", help="run the architectures that the table leaves out")
    parser.add_argument("--sample", type=int, help="run only so many cells, picked by the seed")
    parser.add_argument("--seed", default="")
    parser.add_argument("--match", default="", metavar="REGEX", help='run only cells such as "llama nvfp4" that match')
    args = parser.parse_args()
    if not transformers.__version__.startswith("5."):
        parser.error(f"{sys.executable} has transformers {transformers.__version__}, want 5")
    warnings.simplefilter("ignore")

    cells = list(other_cells()) if args.others else all_cells()
    cells = [(a, case) for a, case in cells if re.search(args.match, f"{a.model_type} {label(case)}")]
    if args.sample:
        cells = random.Random(args.seed).sample(cells, min(args.sample, len(cells)))
    if not cells:
        parser.error("no cell is selected")
    table = dict(line.rsplit("\t", 1) for line in TABLE.read_text().splitlines()[1:])
    with tempfile.TemporaryDirectory() as scratch:
        matrix = Matrix(args.narrow, Path(scratch))
        for architecture, case in cells:
            outcomes, row = matrix.run(architecture, case), row_of(architecture, case)
            print(row, *(f"{choice}: {outcome}" for choice, outcome in outcomes.items()), sep="\t", flush=True)
            if args.write:
                table[row] = outcomes["default"]
            elif architecture in ARCHITECTURES and label(case) in SCHEMES and table.get(row) != outcomes["default"]:
                matrix.complain(row, f"{TABLE.name} has {table.get(row)}; --write records it anew")
    if args.write:
        rows = [row_of(a, Case(scheme)) for a in ARCHITECTURES for scheme in SCHEMES]
        TABLE.write_text("\n".join([HEADER, *(f"{row}\t{table[row]}" for row in rows if row in table), ""]))
    print(f"{len(cells)} cells, {len(matrix.problems)} problems")
    return 1 if matrix.problems else 0


def row_of(architecture: Architecture, case: Case) -> str:
    return f"{architecture.model_type}\t{architecture.kind}\t{label(case)}"


if __name__ == "__main__":
    sys.exit(main())
