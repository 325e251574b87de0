"""Convert real models with default settings, run them in transformers 5, and compare with the originals.

Usage: python-transformers5 real_models.py NARROW [MODEL...]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

os.environ.update(TORCHDYNAMO_DISABLE="1", TQDM_DISABLE="1", TRANSFORMERS_VERBOSITY="error")

import torch
import transformers
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError
from safetensors.torch import load_file

hf: Any = transformers  # the type checker sees transformers 4, whose classes have no annotations

TEXT = (
    "The lighthouse keeper climbed the stairs every evening, counted the ships on the horizon, and wrote their names "
    "in a book that nobody else would ever read. In winter the storms kept the supply boat away for weeks."
)

# The most relative error for each width. Rounding to 8 bits costs each layer about 3%, and to 4 bits 10%.
# Weights that are left at their initial values, or that lose their scales, give about 1.
LIMITS = {"f16": 0.02, "bf16": 0.08, "fp8-channel": 0.25, "nvfp4": 0.6, "mxfp4": 0.6}

Run = Callable[[Path, Path], torch.Tensor]  # from a model's folder and the original's to its output


def loaded(kind: Any, folder: Path, original: Path) -> Any:
    """Loads with default settings, and demands that no key is missing or unused but those of the original."""
    model, info = kind.from_pretrained(folder, output_loading_info=True)
    kinds = ("missing_keys", "unexpected_keys", "mismatched_keys")
    # A layer that this class has no use for leaves its scales unused too.
    keys = {name: {str(key).rpartition(".")[0] for key in info[name]} for name in kinds}
    expected = ORIGINAL_KEYS.setdefault(original, keys)
    assert keys == expected, f"{folder}: {keys}"
    return model


ORIGINAL_KEYS: dict[Path, dict[str, set[str]]] = {}


def tokens(original: Path) -> Any:
    return hf.AutoTokenizer.from_pretrained(original)(TEXT, return_tensors="pt").input_ids


def picture() -> torch.Tensor:
    """Smooth shapes, since a network makes little of noise."""
    coarse = torch.randn(2, 3, 7, 7, generator=torch.Generator().manual_seed(0))
    return torch.nn.functional.interpolate(coarse, size=224, mode="bicubic") / 2


def language(kind: Any) -> Run:
    return lambda folder, original: loaded(kind, folder, original)(tokens(original)).logits


def translation(folder: Path, original: Path) -> torch.Tensor:
    ids = tokens(original)
    logits: torch.Tensor = loaded(hf.AutoModelForSeq2SeqLM, folder, original)(ids, labels=ids).logits
    return logits


def speech(folder: Path, original: Path) -> torch.Tensor:
    model = loaded(hf.WhisperForConditionalGeneration, folder, original)
    seconds = torch.arange(48_000) / 16_000
    chirp = torch.sin(2 * torch.pi * (200 + 300 * seconds) * seconds).numpy()
    sound = hf.AutoFeatureExtractor.from_pretrained(original)(chirp, sampling_rate=16_000, return_tensors="pt")
    logits: torch.Tensor = model(sound.input_features.to(model.dtype), decoder_input_ids=tokens(original)).logits
    return logits


def vision(folder: Path, original: Path) -> torch.Tensor:
    model = loaded(hf.AutoModelForImageClassification, folder, original)
    logits: torch.Tensor = model(picture().to(model.dtype)).logits
    return logits


def resnet18(folder: Path, _: Path) -> torch.Tensor:
    """Runs timm's weights in transformers' own ResNet, which is the same network under other names."""
    renamings = [
        (r"^(conv1|bn1)\.", r"resnet.embedder.embedder.\1."),
        (r"^layer(\d)\.(\d)\.", lambda m: f"resnet.encoder.stages.{int(m[1]) - 1}.layers.{m[2]}."),
        (r"(?<=\d)\.(conv|bn)(\d)\.", lambda m: f".layer.{int(m[2]) - 1}.{m[1]}1."),
        (r"downsample\.0", "shortcut.conv1"),
        (r"downsample\.1", "shortcut.bn1"),
        (r"conv1", "convolution"),
        (r"bn1", "normalization"),
        (r"^fc", "classifier.1"),
    ]
    weights = {}
    for name, weight in load_file(folder / "model.safetensors").items():
        for old, new in renamings:
            name = re.sub(old, new, name)  # type: ignore[call-overload]
        weights[name] = weight
    config = hf.ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000)
    model = hf.ResNetForImageClassification(config).eval()
    model.load_state_dict(weights)
    logits: torch.Tensor = model(picture()).logits
    return logits


@dataclass
class Model:
    name: str
    run: Run
    targets: list[str] = field(default_factory=lambda: ["bf16", "fp8-channel", "nvfp4"])
    is_optional: bool = False  # not every mirror has it


MODELS = [
    # No runtime takes GPT-2's Conv1D quantized, and the ResNet has only convolutions.
    Model("openai-community/gpt2", language(hf.AutoModelForCausalLM), ["f16", "bf16", "nvfp4 --layout dense"]),
    Model("timm/resnet18.a1_in1k", resnet18, ["f16", "bf16"]),
    Model(
        "HuggingFaceTB/SmolLM2-135M-Instruct", language(hf.AutoModelForCausalLM), ["f16", "fp8-channel", "nvfp4"], True
    ),
    # transformers reads the weights of T5 before it decodes them, so narrow refuses FP4.
    Model("google/flan-t5-small", translation, ["bf16", "fp8-channel"]),
    Model("google-bert/bert-base-uncased", language(hf.AutoModelForMaskedLM)),
    Model("openai/whisper-tiny", speech),
    Model("google/vit-base-patch16-224", vision),
]


def centred(logits: torch.Tensor) -> torch.Tensor:
    """A constant that is added to all the logits changes nothing, but would hide their errors."""
    return logits.float() - logits.float().mean(-1, keepdim=True)


def convert(narrow: str, original: Path, out: Path, target: str) -> str:
    """Returns what narrow says that transformers does with the output."""
    command = [narrow, "convert", str(original), str(out), "--no-sync", "--json", "--to", *target.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return str(json.loads(done.stdout)["runtimes"]["transformers"]["status"])


def check(narrow: str, model: Model) -> list[str]:
    """Returns the conversions that are not as they should be."""
    try:
        patterns = ["*.json", "*.txt", "*.model", "model.safetensors"]
        original = Path(snapshot_download(model.name, allow_patterns=patterns, ignore_patterns=["*/*"]))
    except HfHubHTTPError as error:
        if not model.is_optional:
            raise
        print(f"{model.name}: left out: {error}")
        return []
    want, faults = centred(model.run(original, original)), []
    for target in model.targets:
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "out")
            status = convert(narrow, original, out, target)
            try:
                error_size = float((centred(model.run(out, original)) - want).norm() / want.norm())
                outcome, is_right = f"relative error {error_size:.4f}", error_size < LIMITS[target.split()[0]]
            except Exception as failure:  # a loader may raise anything
                outcome, is_right = repr(failure)[:200], False
        line = f"{model.name} --to {target}: narrow says {status}; {outcome}"
        print(line, flush=True)
        if not is_right or status not in ("loads", "unknown" if "timm" in model.name else ""):
            faults.append(line)
    return faults


def main(narrow: str, *names: str) -> None:
    with torch.no_grad():
        faults = [fault for model in MODELS if not names or model.name in names for fault in check(narrow, model)]
    if faults:
        sys.exit("These are wrong:\n" + "\n".join(faults))


if __name__ == "__main__":
    main(*sys.argv[1:])
