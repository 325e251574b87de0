"""Follows each tensor of a checkpoint through a loader, to the parameters that it ends in."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# The scales of the KV cache and of activations, and the biases and the order of columns of experts, which a checkpoint
# need not have.
HAS_DEFAULT = re.compile(r"\.(q|k|v|prob)_(scale|zero_point)$|_input_global_scale$|_weight_bias$|_g_idx")


def storage(x: torch.Tensor) -> int:
    return int(x.untyped_storage()._cdata)


class Tracer(TorchDispatchMode):
    """Knows, for the memory of each tensor, which of the checkpoint's tensors it was computed from."""

    def __init__(self, checkpoint: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.sources: dict[int, set[str]] = defaultdict(set, {storage(x): {name} for name, x in checkpoint.items()})
        self.alive: list[torch.Tensor] = []  # so that no address is used twice

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        inputs = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        sources = set().union(*(self.sources[storage(x)] for x in inputs))
        for x in tree_leaves(result):
            if isinstance(x, torch.Tensor):
                self.sources[storage(x)] |= sources
                self.alive.append(x)
        return result


@dataclass
class Arrivals:
    """What a loader made of a checkpoint."""

    checkpoint: dict[str, torch.Tensor]
    parameters: dict[str, torch.Tensor]
    sources: dict[str, set[str]]  # of each parameter
    is_weight_only: bool = False

    def dropped(self) -> set[str]:
        return self.checkpoint.keys() - set().union(*self.sources.values())

    def unset(self) -> set[str]:
        return {name for name, x in self.parameters.items() if x.numel() and not self.sources[name]}

    def has_default(self, parameter: str) -> bool:
        """ModelOpt's methods have a scale for their inputs, too, which those for weights alone do not read."""
        return bool(HAS_DEFAULT.search(parameter)) or (self.is_weight_only and parameter.endswith("input_scale"))

    def fault(self, dense: "Arrivals") -> str:
        """Says how a layer came to hold something other than its weights, or returns "".

        What the loader drops or leaves unset of the dense model too, such as a head that it does not use, is no fault.
        """
        unused = {layer_of(name) for name in dense.dropped()}
        if dropped := sorted(name for name in self.dropped() if layer_of(name) not in unused):
            return f"{dropped[0]} is dropped"
        if unset := sorted(name for name in self.unset() - dense.unset() if not self.has_default(name)):
            return f"{unset[0]} is left unset"
        for name, parameter in self.parameters.items():
            # A narrow parameter holds codes, which a conversion to its type would destroy.
            for source in sorted(self.sources[name]) if parameter.dtype.itemsize == 1 else []:
                stored = self.checkpoint[source].dtype
                if stored not in (parameter.dtype, torch.uint8):
                    return f"{source} is converted from {stored} to {parameter.dtype}"
        return ""

    def unequal_global_scales(self) -> list[str]:
        """Returns the fused layers whose members differ in their global scale, though kernels take one."""
        return [n for n, x in self.parameters.items() if n.endswith(".weight_global_scale") and x.min() != x.max()]


def layer_of(tensor: str) -> str:
    return tensor.rpartition(".")[0]


def run_at_once(_: ThreadPoolExecutor, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
    """Stands for a pool of threads, in which a Tracer would see nothing."""
    future: Future[Any] = Future()
    future.set_result(task(*args, **kwargs))
    return future


def trace(folder: Path, model: torch.nn.Module, load: Callable[[Iterable[tuple[str, torch.Tensor]]], Any]) -> Arrivals:
    files = sorted(folder.glob("*.safetensors"))
    checkpoint = {name: x.clone() for file in files for name, x in load_file(file).items()}
    with Tracer(checkpoint) as tracer, torch.no_grad(), mock.patch.object(ThreadPoolExecutor, "submit", run_at_once):
        load(iter(checkpoint.items()))
    parameters: dict[str, torch.Tensor] = dict(model.named_parameters())
    sources = {name: tracer.sources[storage(x)] for name, x in parameters.items()}
    return Arrivals(checkpoint, parameters, sources, "A16_" in (folder / "config.json").read_text())
