"""The small floating-point formats of ML hardware, each value rounded once and the same on every CPU.

>>> import narrowfloat as nf
>>> nf.convert([0.1, -2.7, 1000], "e4m3fn", saturate=True)
array([0.101562, -2.75, 448], dtype=float8_e4m3fn)

All the work is done by narrow's Go library, without the GIL, and torch.set_flush_denormal has no effect on it.
HF_TOKEN and the Hub's other settings follow os.environ. docs/python.md is the manual.
"""

from ._checkpoint import Checkpoint, TensorInfo, open
from ._compare import compare
from ._convert import Quantized, convert, quantize
from ._errors import BadValueError, ForkError, NarrowError, NarrowWarning, ShaderError
from ._matmul import matmul
from ._models import check, convert_model, score, sweep
from ._results import Audit, Comparison, Conversion, Score, Sweep
from ._shader import Shader

__all__ = [
    "Audit",
    "BadValueError",
    "Checkpoint",
    "Comparison",
    "Conversion",
    "ForkError",
    "NarrowError",
    "NarrowWarning",
    "Quantized",
    "Score",
    "Shader",
    "ShaderError",
    "Sweep",
    "TensorInfo",
    "check",
    "compare",
    "convert",
    "convert_model",
    "matmul",
    "open",
    "quantize",
    "score",
    "sweep",
]
