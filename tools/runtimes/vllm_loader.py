"""vLLM's own loader, run on a CPU that it takes for an H100. No kernel is called."""

import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from stubs import LoneProcess, anything, replace, stub

os.environ.update(VLLM_NO_USAGE_STATS="1", VLLM_PLUGINS="", VLLM_USE_LAYERNAME="0")
stub("""
vllm._C_stable_libtorch vllm._moe_C_stable_libtorch vllm.vllm_flash_attn
torch._opaque_base openai openai_harmony mistral_common fastapi starlette uvloop prometheus_client partial_json_parser
xgrammar llguidance cv2 jsonschema
""")
replace(torch.ops, _C=anything("kernels"), _moe_C=anything("kernels"))
replace(torch._library.opaque_object, register_opaque_type=anything("register"))  # only torch.compile needs it

import vllm.platforms
from vllm.platforms.cuda import NonNvmlCudaPlatform as H100
from vllm.platforms.interface import DeviceCapability

replace(
    H100,
    device_type="cpu",
    dispatch_key="CPU",
    get_device_capability=staticmethod(lambda device_id=0: DeviceCapability(9, 0)),
    get_device_name=staticmethod(lambda device_id=0: "NVIDIA H100"),
    num_compute_units=staticmethod(lambda device_id=0: 132),
)
replace(vllm.platforms, _current_platform=H100())

from vllm import config
from vllm.distributed import parallel_state
from vllm.model_executor.model_loader.utils import initialize_model
from vllm.model_executor.models import registry
from vllm.transformers_utils import processor
from vllm.triton_utils import triton
from vllm.utils.torch_utils import set_default_torch_dtype

stub("triton")  # only now that vLLM has chosen to do without it
replace(triton, Config=lambda *args, **kwargs: SimpleNamespace(num_stages=1))
replace(processor, PROCESSOR_MAPPING_NAMES={})  # the processors of images need torchvision
replace(parallel_state, **dict.fromkeys(["_WORLD", "_TP", "_PP", "_DP", "_EP", "_DCP", "_PCP"], LoneProcess()))
# It would start a process for each class, and keep the answer in the user's cache.
replace(registry, _try_inspect_model_cls=lambda name, model: registry._ModelInfo.from_model_cls(model.load_model_cls()))


ON_UNEQUAL_GLOBAL_SCALES = "wrong"  # it takes the largest


def knows(class_name: str) -> bool:
    return class_name in registry.ModelRegistry.get_supported_archs()


def build(folder: Path) -> Any:
    """Returns the model that vLLM makes for a checkpoint, with no weights yet."""
    model = config.ModelConfig(model=str(folder), skip_tokenizer_init=True, enforce_eager=True)
    whole = config.VllmConfig(
        model_config=model,
        device_config=config.DeviceConfig("cpu"),
        attention_config=config.AttentionConfig(backend=None if model.use_mla else "TRITON_ATTN"),
    )
    with config.set_current_vllm_config(whole), set_default_torch_dtype(model.dtype):
        return initialize_model(whole)
