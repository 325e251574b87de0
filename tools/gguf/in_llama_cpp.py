"""Runs the GGUF files that narrow makes of directories in llama.cpp, and holds them to transformers and `tokenizers`.

    PYTHONPATH=tools/score python-transformers5 tools/gguf/in_llama_cpp.py NARROW

It tries a tiny model of each family, each with a tokenizer in the style of a family, and the real language models.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import peer
import tiny
import torch
import transformers as hf
from huggingface_hub import snapshot_download
from tokenizer_texts import SENTENCES
from tokenizers import AddedToken, Tokenizer

ROOT = Path(__file__).parents[2]
REAL = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
TEMPLATE = "{% for m in messages %}<s>{{ m.role }}: {{ m.content }}\n{% endfor %}"

YARN = tiny.rope("yarn", factor=4.0, **tiny.SHORT)["rope_scaling"]
LONG_ROPE = tiny.long_rope(8)["rope_scaling"] | tiny.SHORT
# A model of tiny.py, its tokenizer from internal/infer/tokenizer/testdata, and changes to its config.
TINY: list[tuple[str, str, dict[str, Any]]] = [
    ("llama", "llama3", {}),
    ("llama-biased", "smollm2", {}),
    ("llama", "llama2", {"rope_scaling": YARN | {"beta_fast": 4, "truncate": False}}),
    ("mistral", "tekken", {}),
    ("mistral", "mistral3", {"sliding_window": None, "head_dim": 16, "rope_scaling": LONG_ROPE}),
    ("qwen2", "qwen", {}),
    ("qwen2", "qwen", {"use_sliding_window": False, "rope_scaling": YARN | {"attention_factor": 1.5}}),
    ("qwen3", "qwen", {}),
    ("gemma2", "gemma", {}),
    ("gemma2", "gemma", {"layer_types": ["full_attention"] * 46, "num_hidden_layers": 46, "head_dim": 16}),  # as 27B
    ("gemma3", "gemma", {}),
    # llama.cpp picks LongRoPE's factors by the size of its context, which is at least 256.
    ("phi3", "phi3", {"original_max_position_embeddings": 256, "max_position_embeddings": 1024}),
    ("phi3-long", "phi4-mini", {}),
    ("mixtral", "llama2", {}),
    ("qwen3-moe", "qwen", {"mlp_only_layers": [], "norm_topk_prob": True}),
    ("qwen3-moe-stacked", "qwen", {}),
    ("gpt2", "gpt2", {}),
    ("gpt2-by-depth", "gpt2", {}),
]
# llama.cpp marks a space after every special token, where these do so only at the start of a text.
MARK_ONLY_THE_START = ["mistral3"]
# Its expressions for these split a word at a combining mark.
KEEP_MARKS_IN_WORDS = ["tekken", "phi4-mini"]
OWN_TEXTS = {"phi3": ["a<|end|> \n b<|endoftext|> c"], **{name: ["a<|endoftext|> b"] for name in (*REAL, "gpt2")}}

# The error of the logits, as a share of their spread. f16's step is 0.001, and llama.cpp may round the input of each
# product to it too.
TOLERANCE = 0.005


@dataclass
class Answer:
    start: int
    end: int
    context: int
    template: str
    logits: np.ndarray
    tokens: list[list[int]]


class Checker:
    def __init__(self, narrow: str, scratch: Path) -> None:
        self.narrow, self.scratch, self.probe = narrow, scratch, scratch / "probe"
        prefix = Path(shutil.which("llama-quantize") or sys.exit("llama.cpp is not on PATH")).resolve().parents[1]
        flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lllama"]
        subprocess.run(["gcc", Path(__file__).with_name("probe.c"), "-o", self.probe, *flags], check=True)

    def ask(self, file: Path, ids: list[int], texts: list[str]) -> Answer:
        lists: list[np.ndarray] = [np.array(ids, np.int32), *(np.frombuffer(text.encode(), np.uint8) for text in texts)]
        question = b"".join(np.int32(len(items)).tobytes() + items.tobytes() for items in lists)
        run = subprocess.run([self.probe, file], input=question, capture_output=True)
        if run.returncode != 0:
            sys.exit(f"llama.cpp does not run {file}:\n{run.stderr.decode(errors='replace')[-2000:]}")
        at = 0

        def take(dtype: type) -> np.ndarray:
            nonlocal at
            items: np.ndarray = np.frombuffer(run.stdout, dtype, np.frombuffer(run.stdout, np.int32, 1, at)[0], at + 4)
            at += 4 + items.nbytes
            return items

        start, end, context = take(np.int32).tolist()
        template, logits = take(np.uint8).tobytes().decode(), take(np.float32).reshape(len(ids), -1)
        return Answer(start, end, context, template, logits, [take(np.int32).tolist() for _ in texts])

    def json_of(self, *arguments: str | Path) -> Any:
        return json.loads(subprocess.check_output([self.narrow, *arguments, "--json"]))

    def check(self, name: str, folder: Path, ids: list[int], texts: list[str]) -> Iterator[str]:
        """Yields what disagrees."""
        with torch.no_grad():
            want = peer.load(folder)(torch.tensor([ids])).logits[0].numpy()
        file = self.scratch / "f16.gguf"
        self.json_of("convert", folder, file, "--to", "f16", "--force", "--no-sync")
        answer = self.ask(file, ids, texts)
        error = error_of(answer.logits[: answer.context], want[: answer.context])
        print(f"{name}: the logits are off by {error:.2g} of their spread", flush=True)
        if not error < TOLERANCE:
            yield f"{name}: the logits are off by {error:.2g}"
        yield from (f"{name}: {fault}" for fault in check_tokenizer(folder, answer, texts))

    def check_score(self, folder: Path, ids: list[int]) -> Iterator[str]:
        """Scores a file of llama-quantize's against the last in f16, and compares that with llama.cpp's own logits."""
        original, quantized, ids_file = (self.scratch / name for name in ("f16.gguf", "q4_0.gguf", "ids.npy"))
        subprocess.run(["llama-quantize", original, quantized, "q4_0", "2"], check=True, capture_output=True)
        np.save(ids_file, np.array([ids]))
        log_q, log_p = (torch.tensor(self.ask(f, ids, []).logits).log_softmax(-1) for f in (quantized, original))
        want = float((log_p.exp() * (log_p - log_q)).sum(-1).mean())
        for other in (original, folder):
            got = self.json_of("score", quantized, other, "--token-ids", ids_file)["kl"]
            print(f"q4_0 against {other.name}: KL {got:.4g}, and {want:.4g} in llama.cpp", flush=True)
            # Without BLAS, llama.cpp also rounds the activations to 8 bits.
            if not abs(got - want) < 0.1 * want:
                yield f"q4_0 against {other}: the KL is {got}, not {want}"


def error_of(got: np.ndarray, want: np.ndarray) -> float:
    """Leaves out what all the logits of a token have in common, which means nothing."""
    return float(np.sqrt((got - want).var(-1).mean() / want.var(-1).mean()))


def check_tokenizer(folder: Path, answer: Answer, texts: list[str]) -> Iterator[str]:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    for text, got in zip(texts, answer.tokens, strict=True):
        if got != (want := tokenizer.encode(text).ids):
            at = next((i for i, (a, b) in enumerate(zip(got, want, strict=False)) if a != b), 0)
            ours, theirs = ([tokenizer.id_to_token(i) for i in ids[at : at + 6]] for ids in (got, want))
            yield f"{text[:60]!r} has the tokens {ours} from number {at}, not {theirs}"
    whole = hf.PreTrainedTokenizerFast.from_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    ends = [
        config[key] if getattr(whole, key) is None else getattr(whole, key) for key in ("bos_token_id", "eos_token_id")
    ]
    if [answer.start, answer.end] != ends:
        yield f"a text starts and ends with {answer.start} and {answer.end}, not {ends}"
    if answer.template != (whole.chat_template or ""):
        yield f"the chat template is {answer.template!r}"


def texts_for(style: str) -> list[str]:
    """llama.cpp has no normalizer, so the texts are in NFC already."""
    prose = [(ROOT / name).read_text()[:8000] for name in ("CONTRIBUTING.md", "format.go")]
    texts = [unicodedata.normalize("NFC", text) for text in (*SENTENCES, *prose, "", "<s>")]
    if style not in MARK_ONLY_THE_START:
        texts += ["a<s>b</s> c", "  a  ", " a", *OWN_TEXTS.get(style, [])]
    if style in KEEP_MARKS_IN_WORDS:
        texts = ["".join(c for c in text if unicodedata.category(c)[0] != "M") for text in texts]
    return texts


def write_tiny(folder: Path, name: str, style: str, changes: dict[str, Any]) -> int:
    """Returns the number of tokens. The embedding has a few more rows, as real ones do."""
    model_type, keys = tiny.MODELS[name]
    tokenizer = hf.PreTrainedTokenizerFast(  # type: ignore[no-untyped-call]
        tokenizer_file=str(ROOT / f"internal/infer/tokenizer/testdata/{style}.json"),
        bos_token="<s>",
        eos_token="</s>",
        chat_template=TEMPLATE,
    )
    if style == "phi3":
        tokenizer.add_tokens(["<|endoftext|>", AddedToken("</s>", rstrip=True, normalized=False)], special_tokens=True)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    model = tiny.build(model_type, keys | changes | {"vocab_size": len(tokenizer) + 5})
    model.save_pretrained(folder, save_original_format=not name.endswith("stacked"))
    return len(tokenizer)


def check_all(checker: Checker) -> Iterator[str]:
    yield from (f"{name} is not tried" for name in tiny.MODELS.keys() - {name for name, _, _ in TINY})
    for number, (name, style, changes) in enumerate(TINY):
        folder = checker.scratch / f"{name}-{number}"
        ids = torch.randint(write_tiny(folder, name, style, changes), (tiny.LENGTH,)).tolist()
        yield from checker.check(folder.name, folder, ids, texts_for(style))
    for name in REAL:
        folder = Path(
            snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"], ignore_patterns="*/*")
        )
        ids = (
            Tokenizer.from_file(str(folder / "tokenizer.json")).encode((ROOT / "CONTRIBUTING.md").read_text()).ids[:128]
        )
        yield from checker.check(name, folder, ids, texts_for(name))
    yield from checker.check_score(folder, ids)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if faults := list(check_all(Checker(sys.argv[1], Path(scratch)))):
            sys.exit("These disagree:\n" + "\n".join(faults))
