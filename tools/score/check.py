"""Holds `narrow score` to transformers, on a tiny model of each family and on the real language models.

    python-transformers5 tools/score/check.py NARROW FOLDER

It compares the command's figures, and leaves log-probabilities in FOLDER for the tests of package forward.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import peer
import tiny
import torch
import transformers as hf
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError

TOLERANCE = 0.02
DENSE = "nvfp4 --layout dense"  # transformers runs packed NVFP4 only in bf16
# With each, the targets to try. The first has no linear layers to take a scheme, and not every mirror has the second.
REAL = {"openai-community/gpt2": [DENSE], "HuggingFaceTB/SmolLM2-135M-Instruct": [DENSE, "fp8-channel"]}


def compare(narrow: str, original: Path, target: str, ids: torch.Tensor, is_deep: bool = False) -> Iterator[str]:
    """Yields the figures that disagree."""
    with tempfile.TemporaryDirectory() as scratch:
        out, ids_file = Path(scratch, "out"), Path(scratch, "ids.npy")
        np.save(ids_file, ids.numpy())
        subprocess.run(
            [narrow, "convert", original, out, "--no-sync", "--to", *target.split()],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        got = json.loads(subprocess.check_output([narrow, "score", out, original, "--token-ids", ids_file, "--json"]))
        want = peer.score(peer.load(out), peer.load(original), ids)
    print(f"{original.name} in {target}: KL {got['kl']:.6g}, and {want['kl']:.6g} in transformers", flush=True)
    # A last bit flips the rounding of some activations, so deep in a model the two runs have independent errors.
    chance = {"kl": 3 * got["kl_stderr"], "top1": 0.03} if got["activations"] and is_deep else {}
    for key, value in want.items():
        if not abs(got[key] - value) <= max(TOLERANCE * value, chance.get(key, 0)):
            yield f"{original.name} in {target}: {key} is {got[key]}, not {value}"


def check_tiny(narrow: str, root: Path) -> Iterator[str]:
    for folder in tiny.write_all(root):
        ids = torch.randint(tiny.VOCABULARY, (16, tiny.LENGTH))
        # FP8 has its activations quantized too, which transformers does for linear layers but not for experts.
        has_linear_layers = not any(word in folder.name for word in ("gpt2", "moe", "mixtral"))
        for target in [DENSE, "fp8-channel"] if has_linear_layers else [DENSE]:
            yield from compare(narrow, folder, target, ids)


def check_real(narrow: str, root: Path) -> Iterator[str]:
    prose = (Path(__file__).parents[2] / "LICENSE").read_text() + (
        Path(__file__).parents[2] / "CONTRIBUTING.md"
    ).read_text()
    for name, targets in REAL.items():
        folder = root / name.replace("/", "-")
        try:
            folder.symlink_to(
                snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"], ignore_patterns="*/*")
            )
        except HfHubHTTPError as error:
            if "gpt2" in name:
                raise
            print(f"{name}: left out: {error}")
            continue
        tokenizer = hf.AutoTokenizer.from_pretrained(folder)  # type: ignore[no-untyped-call]
        ids = tokenizer(prose, return_tensors="pt").input_ids[0, :1024].reshape(2, 512)
        tiny.save_reference(root / f"{folder.name}.safetensors", peer.load(folder), ids[:1])
        for target in targets:
            yield from compare(narrow, folder, target, ids, is_deep=True)


if __name__ == "__main__":
    command, references = sys.argv[1], Path(sys.argv[2])
    if faults := [*check_tiny(command, references), *check_real(command, references)]:
        sys.exit("These disagree:\n" + "\n".join(faults))
