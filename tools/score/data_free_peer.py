"""llm-compressor's quantization with no data, to one of its presets. It prints JSON.

python-compressor tools/score/data_free_peer.py ORIGINAL OUT PRESET THREADS
"""

import contextlib
import json
import sys
import time

import torch
from llmcompressor import model_free_ptq

if __name__ == "__main__":
    original, out, preset, threads = sys.argv[1:]
    # Each worker takes a shard, which keeps the cores busier than torch's own threads do.
    torch.set_num_threads(1)
    start = time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):
        model_free_ptq(original, out, preset, max_workers=int(threads), device="cpu")
    print(json.dumps({"seconds": time.perf_counter() - start}))
