"""llm-compressor's GPTQ to weight-only NVFP4, with its default settings. It prints JSON.

python-compressor tools/score/gptq_peer.py ORIGINAL OUT IDS.npy THREADS
"""

import contextlib
import json
import os
import sys
import time
from typing import Any

os.environ.update(TORCHDYNAMO_DISABLE="1", TQDM_DISABLE="1", TRANSFORMERS_VERBOSITY="error")

import numpy as np
import torch
from datasets import Dataset
from llmcompressor import oneshot
from llmcompressor.modifiers.gptq import GPTQModifier
from transformers import AutoModelForCausalLM


def quantize(original: str, out: str, ids: list[list[int]]) -> None:
    # On most CPUs float32 is several times as fast as the model's own bfloat16.
    model: Any = AutoModelForCausalLM.from_pretrained(original, dtype=torch.float32)
    oneshot(
        model=model,
        dataset=Dataset.from_dict({"input_ids": ids, "attention_mask": np.ones_like(ids).tolist()}),
        recipe=GPTQModifier(targets="Linear", scheme="NVFP4A16", ignore=["lm_head"]),
        num_calibration_samples=len(ids),
        max_seq_length=len(ids[0]),
        output_dir=out,
    )


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[4]))
    start = time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):
        quantize(sys.argv[1], sys.argv[2], np.load(sys.argv[3]).tolist())
    print(json.dumps({"seconds": time.perf_counter() - start}))
