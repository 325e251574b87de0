"""Checks narrow's NVFP4 and MXFP8 for ComfyUI against comfy-kitchen, which ComfyUI and diffusers decode them with.

narrow must write the library's bytes, and decode the library's files to the library's values.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import comfy_kitchen
import torch
from safetensors.torch import load_file, save_file

Tensors = dict[str, torch.Tensor]

# Each of ComfyUI's formats, and narrow's target with the library's rule for the scales.
TARGETS = {"nvfp4": "nvfp4:max", "mxfp8": "mxfp8:ceil"}
# The scales of the first need no padding, and the second's need it both ways. narrow cuts the others into tiles.
SHAPES = [(128, 128), (160, 96), (1056, 1056), (160, 70_016)]


def weights(shapes: list[tuple[int, int]]) -> Tensors:
    """Returns a layer of each shape, whose blocks differ in size so that no scale can stand in for another."""
    torch.manual_seed(0)
    layers = {}
    for n, (rows, cols) in enumerate(shapes):
        # No block is so faint that its NVFP4 scale rounds to zero. The library drops such a block, and narrow does not.
        sizes = 0.01 + torch.rand(rows, cols // 16)
        layers[f"layer{n}.weight"] = (torch.randn(rows, cols) * sizes.repeat_interleave(16, 1)).bfloat16()
    return layers


def quantize(source: Tensors, form: str) -> tuple[Tensors, Tensors]:
    """Returns the tensors that ComfyUI would store, and their values."""
    stored: Tensors = {}
    values: Tensors = {}
    for name, weight in source.items():
        if form == "nvfp4":
            overall = weight.float().abs().max() / (448 * 6)
            codes, scales = comfy_kitchen.quantize_nvfp4(weight, overall)
            values[name] = comfy_kitchen.dequantize_nvfp4(codes, overall, scales, torch.float32)
            stored |= {name: codes, name + "_scale": scales, name + "_scale_2": overall}
        else:
            codes, scales = comfy_kitchen.quantize_mxfp8(weight)
            values[name] = comfy_kitchen.dequantize_mxfp8(codes, scales, torch.float32)
            stored |= {name: codes, name + "_scale": scales.view(torch.uint8)}
    return stored, values


def bits(tensor: torch.Tensor) -> bytes:
    return bytes(tensor.contiguous().flatten().view(torch.uint8).numpy())


def save(folder: Path, shapes: list[tuple[int, int]]) -> dict[str, tuple[Tensors, Tensors]]:
    """Writes the source, and the library's file in each format with the digests of its values in the metadata."""
    source = weights(shapes)
    save_file(source, folder / "source.safetensors")
    results = {form: quantize(source, form) for form in TARGETS}
    for form, (stored, values) in results.items():
        layers = {name.removesuffix(".weight"): {"format": form} for name in source}
        digests = {name: hashlib.sha256(bits(tensor)).hexdigest() for name, tensor in values.items()}
        metadata = {"_quantization_metadata": json.dumps({"format_version": "1.0", "layers": layers}), **digests}
        save_file(stored, folder / f"{form}.safetensors", metadata)
    return results


def differences(got: Tensors, want: Tensors) -> list[str]:
    def describe(tensors: Tensors, name: str) -> object:
        return name in tensors and (tensors[name].dtype, tensors[name].shape, bits(tensors[name]))

    return [name for name in sorted(got.keys() | want.keys()) if describe(got, name) != describe(want, name)]


def check(narrow: str, folder: Path) -> int:
    def convert(name: str, *flags: str) -> Tensors:
        command = [
            narrow,
            "convert",
            str(folder / name),
            str(folder / "out.safetensors"),
            "--force",
            "--no-sync",
            *flags,
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return load_file(folder / "out.safetensors")

    mistakes = 0
    for form, (stored, values) in save(folder, SHAPES).items():
        for what, wrong in {
            "writing": differences(convert("source.safetensors", "--to", TARGETS[form], "--for", "comfyui"), stored),
            "reading": differences(convert(f"{form}.safetensors", "--to", "f32"), values),
        }.items():
            print(f"{what} {form}:", f"{wrong} differ" if wrong else "the same bits")
            mistakes += len(wrong)
    return mistakes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("narrow", nargs="?", help="the built command")
    task.add_argument("--save", type=Path, metavar="DIR", help="only write the small files that the Go tests read")
    arguments = parser.parse_args()
    if arguments.save:
        save(arguments.save, SHAPES[1:2])
        return
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(min(check(arguments.narrow, Path(scratch)), 1))


if __name__ == "__main__":
    main()
