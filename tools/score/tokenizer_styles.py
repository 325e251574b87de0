"""Trains a small tokenizer in the style of each family, for tokenizer_cases.py.

The families' pipelines are those that transformers builds, in its tokenization_*.py and convert_slow_tokenizer.py.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD, UPPER, LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA3 = ENDINGS + "|" + LEAD + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES
QWEN = LLAMA3.replace("{1,3}", "")
TEKKEN = f"{LEAD}{UPPER}*{LOWER}+|{LEAD}{UPPER}+{LOWER}*|" + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + SPACES
PHI4 = (
    f"{LEAD}{UPPER}*{LOWER}+{ENDINGS}?|{LEAD}{UPPER}+{LOWER}*{ENDINGS}?|"
    + r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|"
    + SPACES
)

SENTENCEPIECE = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
WHOLE_WORDS = {"ignore_merges": True}
MARK_SPACES = norm.Replace(" ", "▁")
LEGACY = norm.Sequence([norm.Prepend("▁"), MARK_SPACES])
BOS = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
BYTES_AND_BOS = processors.Sequence([processors.ByteLevel(), BOS])


@dataclass
class Style:
    normalizer: Any = None
    steps: list[Any] = field(default_factory=list)  # the pre-tokenizers
    model: dict[str, Any] = field(default_factory=dict)
    processor: Any = None
    added: list[AddedToken] = field(default_factory=list)
    spaced_merges: bool = False  # "a b", as files had them before ["a", "b"]
    fallback_bytes: int = 256


def over_bytes(pattern: str, behavior: str = "isolated", invert: bool = False) -> list[Any]:
    return [pre.Split(Regex(pattern), behavior, invert), pre.ByteLevel(add_prefix_space=False, use_regex=False)]


def raw(content: str, **flags: bool) -> AddedToken:
    return AddedToken(content, normalized=False, **flags)


def normalized(content: str, **flags: bool) -> AddedToken:
    return AddedToken(content, normalized=True, **flags)


def stripping() -> list[AddedToken]:
    return [raw("<l>", lstrip=True), raw("<r>", rstrip=True), raw("<|end|>"), raw("<|end|>>"), raw("\n\n")]


FAMILIES = {
    "gpt2": Style(None, [pre.ByteLevel(False)], added=[normalized("<|endoftext|>")], spaced_merges=True),
    "smollm2": Style(None, [pre.Digits(True), pre.ByteLevel(False)], added=[raw("<|im_start|>")]),
    # Mistral v1 and Mixtral too.
    "llama2": Style(LEGACY, [], SENTENCEPIECE, BOS, spaced_merges=True),
    "mistral3": Style(None, [pre.Metaspace("▁", "first", False)], SENTENCEPIECE, BOS, [normalized("<|end|>")]),
    "phi3": Style(LEGACY, [], SENTENCEPIECE, None, [raw("<|end|>", rstrip=True), normalized("<|im_start|>")]),
    "gemma": Style(MARK_SPACES, [pre.Split(" ", "merged_with_previous")], SENTENCEPIECE, BOS, [raw("\n"), raw("\n\n")]),
    "llama3": Style(None, over_bytes(LLAMA3), WHOLE_WORDS, BYTES_AND_BOS),
    "tekken": Style(None, over_bytes(TEKKEN), WHOLE_WORDS, BOS),
    "qwen": Style(norm.NFC(), over_bytes(QWEN), {}, processors.ByteLevel(), [raw("<|im_start|>")]),
    "phi4-mini": Style(None, over_bytes(PHI4, "removed", True), added=[raw("<|end|>", rstrip=True)]),
}
# The settings that no family has.
OTHERS = {
    "always": Style(None, [pre.Metaspace("▁", "always", True)], {"unk_token": "<unk>"}, added=stripping()),
    "never": Style(None, [pre.Digits(False), pre.Metaspace("_", "never", False)], SENTENCEPIECE, fallback_bytes=0xD0),
    "first": Style(
        norm.NFC(),
        [pre.Digits(True), pre.Metaspace("▁", "first", True)],
        processor=processors.TemplateProcessing(single="</s> <s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]),
        added=[normalized("ferry", single_word=True), normalized("e\u0301", lstrip=True, rstrip=True)],
    ),
    "spaced": Style(norm.Replace(Regex(r"[ \t]{2,}|\P{L}(?=\d)"), " "), [pre.ByteLevel(True)], added=stripping()),
    **{
        f"split-{behavior}": Style(
            None,
            [pre.Split(Regex(r"[\s-]|(?:a|\p{P})+\d?"), behavior), pre.Split(Regex(r"[^e-i\d]{1,4}"), behavior, True)],
        )
        for behavior in ("removed", "merged_with_previous", "merged_with_next", "contiguous")
    },
}


def assemble(style: Style, model: models.BPE) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = style.normalizer
    if style.steps:
        tokenizer.pre_tokenizer = pre.Sequence(style.steps) if len(style.steps) > 1 else style.steps[0]
    tokenizer.post_processor = style.processor
    return tokenizer


def train(style: Style, texts: list[str], merges: int) -> str:
    """Returns the text of a tokenizer.json."""
    is_over_bytes = any(isinstance(step, pre.ByteLevel) for step in style.steps)
    special = ["<unk>", "<s>", "</s>"]
    fallback = [f"<0x{b:02X}>" for b in range(style.fallback_bytes)] if style.model.get("byte_fallback") else []
    alphabet = 256 if is_over_bytes else merges // 3
    learner = assemble(style, models.BPE())
    trainer = trainers.BpeTrainer(
        vocab_size=len(special + fallback) + alphabet + merges,
        special_tokens=special + fallback,
        initial_alphabet=pre.ByteLevel.alphabet() if is_over_bytes else [],
        limit_alphabet=alphabet,
        max_token_length=16,
        show_progress=False,
    )
    learner.train_from_iterator(texts, trainer)
    learned = json.loads(learner.to_str())["model"]
    vocab, pairs = learned["vocab"], [tuple(pair) for pair in learned["merges"]]
    if fallback or style.model.get("ignore_merges"):
        # A tokenizer that was converted from SentencePiece or tiktoken has every way to make each token as a merge.
        cuts = ((token[:i], token[i:]) for token in map("".join, pairs) for i in range(1, len(token)))
        pairs = [(left, right) for left, right in cuts if left in vocab and right in vocab]
    if style.model.get("ignore_merges"):
        vocab.setdefault("Ġwait", len(vocab))  # no merge makes it
    tokenizer = assemble(style, models.BPE(vocab, pairs, **style.model))
    tokenizer.add_special_tokens(special)
    tokenizer.add_tokens(style.added)
    file = json.loads(tokenizer.to_str())
    if style.spaced_merges:
        file["model"]["merges"] = [" ".join(pair) for pair in pairs]
    return json.dumps(file, ensure_ascii=False, separators=(",", ":")) + "\n"
