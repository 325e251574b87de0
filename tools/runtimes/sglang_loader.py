"""SGLang's own loader, run on a CPU that it takes for an H100. No kernel is called."""

import os
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from stubs import LoneProcess, replace, stub

cache = tempfile.TemporaryDirectory()
os.environ.update(SGLANG_CACHE_DIR=cache.name)
stub("""
triton sgl_kernel deep_gemm tvm_ffi dill uvicorn fastapi starlette setproctitle
sglang.srt.entrypoints sglang.srt.function_call
""")
H100 = SimpleNamespace(name="NVIDIA H100", major=9, minor=0, multi_processor_count=132, total_memory=80 << 30)
replace(torch.version, cuda="13.0")
replace(
    torch.cuda,
    is_available=lambda: True,
    current_device=lambda: "cpu",
    set_device=lambda device: None,
    device_count=lambda: 1,
    get_device_capability=lambda device=None: (H100.major, H100.minor),
    get_device_name=lambda device=None: H100.name,
    get_device_properties=lambda device=None: H100,
)

from triton import runtime

target = SimpleNamespace(backend="cuda")
replace(runtime, driver=SimpleNamespace(active=SimpleNamespace(get_current_target=lambda: target)))

from sglang.srt import runtime_context as context

context.get_context().override_server_args(device="cuda", attention_backend="triton").install()
context.get_parallel().override_permanently(
    **{name: 0 for name in context._derived_widths() if name.endswith("_rank")},
    **{name: LoneProcess() for name in context._derived_widths() if name.endswith("_group")},
)

from sglang.srt.configs.device_config import DeviceConfig
from sglang.srt.configs.load_config import LoadConfig
from sglang.srt.configs.model_config import ModelConfig
from sglang.srt.model_loader import loader
from sglang.srt.models.deepseek_common import deepseek_weight_loader
from sglang.srt.models.registry import ModelRegistry

replace(deepseek_weight_loader, channel_quant_to_tensor_quant=lambda weight, scales: (weight, scales.max()))  # a kernel

# It raises an error for unequal global scales as it prepares the kernel, which is not run here.
ON_UNEQUAL_GLOBAL_SCALES = "fails"


def knows(class_name: str) -> bool:
    # Llama 4's language model is registered as a part of the whole. Alone, it finds no experts, even dense ones.
    return class_name in ModelRegistry.get_supported_archs() and class_name != "Llama4ForCausalLM"


def build(folder: Path) -> Any:
    """Returns the model that SGLang makes for a checkpoint, with no weights yet."""
    config, load = ModelConfig(str(folder), trust_remote_code=False), LoadConfig()
    with context.get_model().override(shared_experts=loader.resolve_model_shared_experts(config, load)):
        return loader.DefaultModelLoader(load).construct_model(model_config=config, device_config=DeviceConfig("cpu"))
