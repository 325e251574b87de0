"""Measures narrow beside its peers in one run, and prints the ratios as Markdown."""

import os

# The peers size their thread pools when they are imported.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
