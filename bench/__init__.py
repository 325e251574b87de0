"""Measures narrow beside its peers in one run, and prints the ratios as Markdown."""

import os

# The peers size their thread pools when they are imported.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

# With narrow held to AVX2, so are the peers that can be. They read these once, as they are imported.
HELD_TO_AVX2 = os.environ.get("NARROW_SIMD") == "avx2"
if HELD_TO_AVX2:
    os.environ.update(ATEN_CPU_CAPABILITY="avx2", ONEDNN_MAX_CPU_ISA="AVX2", MKL_ENABLE_INSTRUCTIONS="AVX2")
    os.environ.update(NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR")
