"""Writes tokenizers and texts with the ids that `tokenizers` gives them, for the tests of internal/infer/tokenizer.

    python-transformers5 tools/score/tokenizer_cases.py internal/infer/tokenizer/testdata
    python-transformers5 tools/score/tokenizer_cases.py --large FOLDER

--large adds a megabyte of text and two real tokenizers; name that folder to the tests in NARROW_TOKENIZERS.
Training breaks ties at random, so each run may write other vocabularies.
"""

import argparse
import hashlib
import json
import unicodedata
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizer_styles import FAMILIES, OTHERS, train
from tokenizer_texts import SENTENCES, every_character, megabyte, short_texts
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

REAL = {"real-gpt2": "openai-community/gpt2", "real-smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}
CATEGORIES = ["L", "Lu", "Ll", "Lt", "Lm", "Lo", "M", "Mn", "N", "P", "S", "Z"]


def save(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n")


def word_lengths(tokenizer: Tokenizer, text: str) -> list[int]:
    """A small vocabulary hides most wrong splits, so the words are compared too."""
    if tokenizer.normalizer:
        text = tokenizer.normalizer.normalize_str(text)
    words = [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)] if tokenizer.pre_tokenizer else [text]
    return [len(word.encode()) for word in words if word]


def save_case(folder: Path, name: str, file: str, short: list[str], long: list[str]) -> None:
    tokenizer = Tokenizer.from_str(file)
    sample = tokenizer.encode("a")
    (folder / f"{name}.json").write_text(file, encoding="utf-8")
    expected = {
        "prefix": sample.ids[: sample.sequence_ids.index(0)] if 0 in sample.sequence_ids else [],
        "ids": [encoding.ids for encoding in tokenizer.encode_batch_fast(short + long, add_special_tokens=False)],
        "words": [word_lengths(tokenizer, text) for text in short],
    }
    save(folder / f"{name}.want", expected)


def unicode_digests() -> dict[str, str]:
    """What each part of tokenizers makes of every character. They do not all know the same version of Unicode."""
    characters = every_character()
    patterns = [r"\s", r"\d", "(?i:s|t|r|e|v|m|l|d|k|i)", *(rf"\p{{{name}}}" for name in CATEGORIES)]
    results = {p: normalizers.Replace(Regex(p), "").normalize_str("".join(characters)) for p in patterns}
    results["NFC"] = normalizers.NFC().normalize_str("".join(f"{c}\u0301 a\u0315{c}\u0323 " for c in characters))
    decomposed = "".join(unicodedata.normalize("NFD", c) for c in characters if c < "\U00010000")
    results["NFC of NFD"] = normalizers.NFC().normalize_str(decomposed)
    digits = pre_tokenizers.Digits(True).pre_tokenize_str("".join(characters))
    results["Digits"] = " ".join(word for word, _ in digits)
    words = Tokenizer(models.BPE({"|": 0}, []))
    words.add_tokens([AddedToken("<w>", single_word=True)])
    ids = words.encode("".join(f"|<w>{c}" for c in characters)).ids
    results["single_word"] = "".join(map(str, ids))
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in results.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    folder, is_large = options.folder, options.large
    folder.mkdir(parents=True, exist_ok=True)

    short = short_texts(1500 if is_large else 30)
    long = [megabyte()] if is_large else []
    save(folder / "texts.list", short + long)
    lessons = SENTENCES * 3 + short + [line for text in long for line in text[:100_000].splitlines(keepends=True)]
    for name, style in (FAMILIES | OTHERS).items():
        file = train(style, lessons, merges=3000 if is_large else 150)
        save_case(folder, name, file, short, long if name in FAMILIES else [])
    if is_large:
        for name, model in REAL.items():
            save_case(folder, name, Path(hf_hub_download(model, "tokenizer.json")).read_text("utf-8"), short, long)
    else:
        save(folder / "unicode.digests", unicode_digests())


if __name__ == "__main__":
    main()
