"""Convert tiny models, put each output through the loader of vLLM or SGLang, and hold narrow to its verdict.

The server builds the model, chooses a method for each layer and loads the weights, all with its own code, on a CPU.
It "fails" if that raises an error. It is "wrong" if a scale is dropped, a parameter is left unset, or a dense weight
goes to a quantized layer. A cell is converted by default, with --for and with --for none.

The default conversions must be as results/SERVER.tsv has them, and --record rewrites that.
"""

import argparse
import contextlib
import dataclasses
import hashlib
import importlib
import io
import itertools
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

os.environ.update(TORCHDYNAMO_DISABLE="1", HF_HUB_OFFLINE="1", TQDM_DISABLE="1", OMP_NUM_THREADS="1")

import torch
from architectures import ARCHITECTURES, Architecture, Settings, every_architecture
from arrivals import Arrivals, trace
from safetensors.torch import load_file, save_file

SCHEMES = ["fp8-channel", "fp8-tensor", "fp8-block", "nvfp4", "mxfp4", "mxfp8"]
FIRST_LAYER_DENSE = "fp8-tensor --skip FIRST_LAYER"
SURVEYED = ["fp8-block --layout deepseek", "nvfp4", "mxfp4", FIRST_LAYER_DENSE]
STATIC = "--calibrate --tokens 64 --activations static"
REFUSED = 2  # narrow's exit status

# What published configs have and the servers rely on, though transformers has a default or no use for it.
DEEPSEEK: Settings = {"v_head_dim": 128, "moe_layer_freq": 1, "scoring_func": "softmax"}
GEMMA_4_TOWER: Settings = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1}
PUBLISHED: dict[str, Settings] = {
    "deepseek_v2": DEEPSEEK,
    "deepseek_v3": DEEPSEEK | {"topk_method": "noaux_tc", "scoring_func": "sigmoid"},
    "dots1": {"scoring_func": "sigmoid"},
    "falcon": {"ffn_hidden_size": 1024},
    "gemma2": {"hidden_act": "gelu_pytorch_tanh"},
    "gemma3": {"vision_config": {"vision_use_head": False}},
    "gemma4": {"vision_config": GEMMA_4_TOWER},
    "glm4_moe": {"head_dim": 64},
    "lfm2": {"conv_dim": 256, "block_dim": 256, "block_ff_dim": 384},
    "lfm2_moe": {"conv_dim": 256},
    "mamba2": {"intermediate_size": 512, "rms_norm": True},
    "minimax_m2": {"rotary_dim": 64, "scoring_func": "sigmoid", "use_routing_bias": True, "use_qk_norm": True},
    "qwen3_5": {"text_config": {"full_attention_interval": 2}},
    "qwen3_5_moe": {"text_config": {"full_attention_interval": 2}},
    "qwen3_next": {"full_attention_interval": 2},
    "qwen3_vl_moe": {"text_config": {"norm_topk_prob": True}},
}

# Published checkpoints have vision_tower.vision_model where transformers 5 saves vision_tower.
RENAMED_TOWERS = ["gemma3", "llava", "llava_next", "llava_next_video", "llava_onevision", "paligemma"]

# More cases, for some model types: flags, and settings that differ from the architecture's.
MORE: list[tuple[str, list[str], Settings]] = [
    ("qwen3_moe mixtral llama4", ["fp8-channel --skip *layers.0.*experts*"], {}),
    ("qwen3_moe", ["nvfp4 --skip *layers.0.*experts*", "fp8-channel --set *experts*=int4"], {}),
    ("mixtral llama4", ["int4 --skip *layers.0.*experts*"], {}),
    ("llama bloom deepseek_v3", ["int4"], {}),
    ("llama qwen3_moe deepseek_v3 llama4 llava qwen3_5_moe", ["fp8-block --layout deepseek"], {}),
    ("qwen3_moe mixtral", ["fp8-block --layout deepseek --skip *layers.0.*", "mxfp4 --only *experts*"], {}),
    ("qwen3_moe mixtral", ["fp8-channel --set *layers.0.*experts*=nvfp4", "nvfp4 --set *experts*=fp8-tensor"], {}),
    ("llama deepseek_v3 qwen3_5 bert", ["nvfp4 --set *.0.*att*=fp8-channel"], {}),
    ("llama", ["fp8-channel --set *.1.*att*=fp8-tensor"], {}),
    ("qwen3_5", ["int4 --set *.1.*att*=fp8-tensor"], {}),
    ("llama qwen3_vl bert", ["nvfp4 --skip *.0.*"], {}),
    (
        "llama",
        ["e4m3fn", "f16", "mxfp8-e5m2", "nvfp4 --layout dense", "fp8-channel --set lm_head.weight=fp8-channel"],
        {},
    ),
    ("llama", ["fp8-channel --set *embed_tokens.weight=fp8-channel"], {}),
    ("qwen3_moe mixtral", ["fp8-channel --set *.gate.weight=fp8-channel"], {}),
    (
        "gpt_oss",
        ["mxfp4 --layout gpt-oss", "mxfp4 --layout gpt-oss --skip *layers.0.*", "fp8-channel --skip *experts*"],
        {},
    ),
    ("llama qwen3_moe", [f"{s} --layout modelopt" for s in SCHEMES], {}),
    ("mixtral", ["nvfp4 --layout modelopt --skip *layers.0.*"], {}),
    ("llama qwen3_moe", [f"{s} {STATIC}" for s in ("nvfp4", "fp8-tensor", "nvfp4 --layout modelopt")], {}),
    ("mixtral", [f"nvfp4 --bits 6 {STATIC}"], {}),
    # Partial blocks: in each member of a fused layer, and in experts.
    ("llama", ["fp8-block", "fp8-block --layout deepseek"], {"num_key_value_heads": 1}),
    ("llama", ["fp8-block", "fp8-block --layout deepseek"], {"intermediate_size": 320}),
    ("qwen3_moe", ["fp8-block", "fp8-block --layout deepseek"], {"moe_intermediate_size": 336}),
]


def merged(settings: Settings, more: Settings) -> Settings:
    parts = {name: merged(settings.get(name) or {}, part) for name, part in more.items() if isinstance(part, dict)}
    return settings | more | parts


def save_as_published(architecture: Architecture, settings: Settings, folder: Path) -> str:
    """Saves a model with the config and the names that published ones have, and returns the class that it names."""
    settings = merged(PUBLISHED.get(architecture.model_type, {}), settings)
    dataclasses.replace(architecture, settings=merged(architecture.settings, settings)).save(folder)
    config = merged(json.loads((folder / "config.json").read_text()), settings)
    (folder / "config.json").write_text(json.dumps(config))
    tensors = load_file(folder / "model.safetensors")
    if config["model_type"] in RENAMED_TOWERS:
        tensors = {name.replace("vision_tower.", "vision_tower.vision_model."): x for name, x in tensors.items()}
    if config["model_type"] == "qwen3_vl_moe":  # whose stacks have their inputs first
        tensors = {name: x.mT if ".experts." in name else x for name, x in tensors.items()}
    copies = {name: x.clone(memory_format=torch.contiguous_format) for name, x in tensors.items()}
    save_file(copies, folder / "model.safetensors", {"format": "pt"})
    return str(config["architectures"][0])


class Matrix:
    """Runs cells, and collects what contradicts narrow."""

    def __init__(self, narrow: str, server: str, scratch: Path) -> None:
        self.narrow, self.server, self.scratch = narrow, server, scratch
        self.loader = importlib.import_module(server + "_loader")
        self.problems: list[str] = []
        self.numbers = itertools.count()

    def complain(self, problem: str) -> None:
        self.problems.append(problem)
        print("PROBLEM", problem, flush=True)

    def new_folder(self) -> Path:
        """Returns a name that was never used, since the servers remember configs by their paths."""
        return self.scratch / str(next(self.numbers))

    def convert(self, source: Path, output: Path, flags: list[str]) -> Any:
        """Returns the verdict for the server, or None if the conversion is refused."""
        command = [self.narrow, "convert", str(source), str(output), "--no-sync", "--json", "--to", *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == REFUSED:
            return None
        if done.returncode != 0:
            raise RuntimeError(f"{command} exited {done.returncode}: {done.stderr.strip()}")
        return json.loads(done.stdout)["runtimes"][self.server]

    def load(self, folder: Path) -> Arrivals:
        with contextlib.redirect_stderr(io.StringIO()):
            model = self.loader.build(folder)
            return trace(folder, model, model.load_weights)

    def observe(self, folder: Path, dense: Arrivals) -> tuple[str, str]:
        """Returns what the server does with a model, in narrow's words, and the evidence."""
        try:
            got = self.load(folder)
        except Exception as error:
            return "fails", f"{type(error).__name__}: {error}"[:200]
        if evidence := got.fault(dense):
            return "wrong", evidence
        if unequal := got.unequal_global_scales():
            return self.loader.ON_UNEQUAL_GLOBAL_SCALES, f"{unequal[0]} has several values"
        return "loads", ""

    def run(
        self, architecture: Architecture, cases: list[str], settings: Settings, must_load: bool = False
    ) -> list[str]:
        """Returns the status of each case's default conversion."""
        source = self.new_folder()
        class_name = save_as_published(architecture, settings, source)
        architecture = dataclasses.replace(architecture, class_name=class_name)
        dense = Arrivals({}, {}, {})
        if self.loader.knows(architecture.class_name):
            with contextlib.suppress(*[] if must_load else [Exception]):  # the quantized model may load all the same
                dense = self.load(source)
        # The first expert of every layer has a 0 in its name too.
        has_experts = any(".experts." in name for name in load_file(source / "model.safetensors"))
        cases = [case.replace("FIRST_LAYER", "*layers.0.*" if has_experts else "*.0.*") for case in cases]
        statuses = [self.run_case(architecture, source, case, dense) for case in cases]
        for folder in self.scratch.iterdir():
            shutil.rmtree(folder)
        return statuses

    def run_case(self, architecture: Architecture, source: Path, case: str, dense: Arrivals) -> str:
        observed: dict[bytes, tuple[str, str]] = {}
        default = "refused"
        for choice in "", f"--for {self.server}", "--for none":
            place, output = f"{architecture.model_type} {case} {choice}", self.new_folder()
            if (verdict := self.convert(source, output, f"{case} {choice}".split())) is None:
                continue
            default = default if choice else verdict["status"]
            if not self.loader.knows(architecture.class_name):
                if verdict["status"] == "loads":
                    self.complain(f"{place}: narrow says that it loads, but it is not in the registry")
                break
            if "capability 10" in verdict["why"] or (verdict["status"] == "unknown" and not dense.checkpoint):
                break  # it is not for an H100, or not even the dense model loads here
            if (key := digest(output)) not in observed:
                observed[key] = self.observe(output, dense)
            status, evidence = observed[key]
            if status != verdict["status"]:
                self.complain(f"{place}: narrow says {verdict}, but it is {status!r} {evidence}")
            if default == "loads" and "fp8-block" not in case:
                break  # the other choices would write the same
        return default


def digest(folder: Path) -> bytes:
    files = [folder / "config.json", *sorted(folder.glob("*.safetensors"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def survey(matrix: Matrix, only: list[str]) -> None:
    """Runs a few cases on each other architecture of the server that is small, and loads, with default settings."""
    for a in every_architecture().values():
        if a in ARCHITECTURES or (only and a.model_type not in only) or not matrix.loader.knows(a.class_name):
            continue
        try:
            with torch.device("meta"):
                size = sum(x.numel() for x in a.build().parameters())
            statuses = matrix.run(a, SURVEYED, {}, must_load=True) if size < 30e6 else ["is too large"]
        except Exception as error:
            statuses = [f"is left out: {error!r}"[:120]]
        print(a.model_type, *statuses, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", choices=["vllm", "sglang"])
    parser.add_argument("narrow", help="the program")
    parser.add_argument("--record", action="store_true", help="rewrite the table")
    parser.add_argument("--only", nargs="+", default=[], metavar="MODEL_TYPE", help="run only these architectures")
    parser.add_argument("--survey", action="store_true", help="try all other architectures instead")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()

    chosen = [a for a in ARCHITECTURES if not args.only or a.model_type in args.only]
    if not chosen and not args.survey:
        parser.error("no architecture is selected")
    rows = ["model_type\tkind\tscheme\tstatus"]
    with tempfile.TemporaryDirectory() as scratch:
        matrix = Matrix(args.narrow, args.server, Path(scratch))
        if args.survey:
            survey(matrix, args.only)
            return 1 if matrix.problems else 0
        for a in chosen:
            statuses = matrix.run(a, [*SCHEMES, FIRST_LAYER_DENSE], {})
            rows += ["\t".join([a.model_type, a.kind, *cell]) for cell in zip(SCHEMES, statuses, strict=False)]
            for model_types, cases, settings in MORE:
                if a.model_type in model_types.split():
                    statuses += matrix.run(a, cases, settings)
            print(a.model_type, *statuses, flush=True)

    table = Path(__file__).parent / "results" / f"{args.server}.tsv"
    if args.record:
        earlier = table.read_text().splitlines() if args.only else []
        by_cell = {row.rpartition("\t")[0]: row for row in earlier + rows}
        table.write_text("\n".join(by_cell.values()) + "\n")
    for row in sorted(set(rows) - set(table.read_text().splitlines())):
        matrix.complain(f"{table.name} lacks {row!r}; run with --record")
    print(f"{len(chosen)} architectures, {len(matrix.problems)} problems")
    return 1 if matrix.problems else 0


if __name__ == "__main__":
    sys.exit(main())
