"""Stand-ins for the packages that vLLM and SGLang import but need not load a model: kernels, media and HTTP."""

import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Iterator
from typing import Any

import torch

UNNEEDED_BY_BOTH = "aiohttp cuda cutlass flashinfer meteorjson quack sentencepiece timm torchaudio torchvision"


class Anything(type):
    """A class that can be called, indexed, inherited from and used as a decorator, as can each of its attributes."""

    def __getattr__(cls, name: str) -> Any:
        if (name.startswith("_") and name.endswith("_")) or cls.__module__ != __name__:
            raise AttributeError(name)
        return anything(name)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls.__module__ != __name__:  # a real class that inherits from a stub
            return super().__call__(*args, **kwargs)
        return args[0] if len(args) == 1 and isinstance(args[0], types.FunctionType) else cls

    def __getitem__(cls, key: Any) -> Any:
        return cls

    __add__ = __radd__ = __mul__ = __rmul__ = __floordiv__ = __rfloordiv__ = __sub__ = __getitem__

    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return {"type": "any"}

    def __iter__(cls) -> Iterator[Any]:
        return iter(())


def anything(name: str) -> Any:
    return Anything(name, (), {"__module__": __name__, "__init_subclass__": lambda cls, **options: None})


class StubModule(types.ModuleType):
    __version__ = "99.0.0"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, anything(name))
        return getattr(self, name)


class StubFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, packages: list[str]) -> None:
        self.prefixes = tuple(package + "." for package in packages)

    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        is_stubbed = (name + ".").startswith(self.prefixes)
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_stubbed else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return StubModule(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        pass


def stub(packages: str) -> None:
    """Makes each of some packages, and every module in them, importable, and lets torch do without a GPU."""
    # These look for optional packages as they are imported, and must not find the stubs.
    for module in "torch._inductor.compile_fx", "transformers.modeling_utils", "compressed_tensors":
        importlib.import_module(module)
    sys.meta_path.insert(0, StubFinder(f"{UNNEEDED_BY_BOTH} {packages}".split()))
    replace(torch.library, register_fake=anything("register_fake"))
    replace(torch.cuda, Stream=anything("Stream"), Event=anything("Event"))


def replace(owner: object, **attributes: object) -> None:
    for name, value in attributes.items():
        setattr(owner, name, value)


class LoneProcess:
    """A group of distributed processes that has one member."""

    world_size, rank, local_rank, rank_in_group, ranks = 1, 0, 0, 0, (0,)
    is_first_rank = is_last_rank = True
    device_group = cpu_group = types.SimpleNamespace(size=lambda: 1, rank=lambda: 0)
    device_communicator = None
    device, unique_name = "cpu", "lone"
