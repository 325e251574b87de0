"""What `narrow score` computes, by transformers in float32, a sequence at a time. It prints JSON.

python-transformers5 tools/score/peer.py MODEL ORIGINAL IDS.npy [THREADS]
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

os.environ.update(TORCHDYNAMO_DISABLE="1", TQDM_DISABLE="1", TRANSFORMERS_VERBOSITY="error")

import numpy as np
import torch
from transformers import AutoModelForCausalLM


def load(folder: Path) -> Any:
    """Only eager attention, the slower kind, caps Gemma 2's scores, and in transformers 4 scales GPT-2's by depth."""
    config = json.loads((folder / "config.json").read_text())
    needs_eager = config.get("attn_logit_softcapping") or config.get("scale_attn_by_inverse_layer_idx")
    attention = "eager" if needs_eager else None
    if "nvfp4" not in json.dumps(config.get("quantization_config")):
        return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation=attention)
    # compressed-tensors decodes NVFP4 only to bf16, and as the model first runs.
    model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16, attn_implementation=attention)
    model(torch.zeros(1, 1, dtype=torch.long))
    return torch.nn.Module.float(model)


@torch.no_grad()
def score(model: Any, original: Any, ids: torch.Tensor) -> dict[str, float]:
    totals = torch.zeros(4, dtype=torch.float64)
    for sequence in ids.long():
        log_q, log_p = (m(sequence[None], use_cache=False).logits[0].log_softmax(-1) for m in (model, original))
        kl = torch.nn.functional.kl_div(log_q, log_p, reduction="sum", log_target=True)
        surprises = [torch.nn.functional.nll_loss(side[:-1], sequence[1:]) for side in (log_q, log_p)]
        totals += torch.stack([kl / len(sequence), (log_q.argmax(-1) == log_p.argmax(-1)).float().mean(), *surprises])
    kl, top1, ours, theirs = totals / len(ids)
    return {
        "kl": float(kl),
        "top1": float(top1),
        "perplexity": float(ours.exp()),
        "original_perplexity": float(theirs.exp()),
    }


if __name__ == "__main__":
    if len(sys.argv) > 4:
        torch.set_num_threads(int(sys.argv[4]))
    start = time.perf_counter()
    figures = score(load(Path(sys.argv[1])), load(Path(sys.argv[2])), torch.from_numpy(np.load(sys.argv[3])))
    print(json.dumps(figures | {"seconds": time.perf_counter() - start}))
