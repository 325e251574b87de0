"""Texts that tell one tokenizer from another, for tokenizer_cases.py. All are seeded."""

import random
import unicodedata
from pathlib import Path

SENTENCES = [
    "The ferry wasn't late, and she'd said they'll wait. I'M SURE IT'S 12345.678 or 1,000,000!\n",
    "def mean(values):\n\treturn sum(values) / len(values)  # HTTPServer, camelCase\r\n\r\n    x //= 2;\n/\n",
    "Größere Straßen führen über die Brücke. L'été, où êtes-vous ? Tiếng Việt có nhiều dấu.",
    "Паром пришёл вовремя. Το πλοίο έφτασε νωρίς.",  # noqa: RUF001
    "渡船准时到达。フェリーは時間どおりに着いた。배가 제시간에 도착했다.",
    "وصلت العبّارة ١٢٣ המעבורת הגיעה नाव समय पर पहुँची १२३ เรือมาถึงตรงเวลา",
    "🙂👍🏽 👩\u200d👩\u200d👧 🇯🇵 ❤\ufe0f 1\ufe0f\u20e3 ½ Ⅷ x²",
]
# Added tokens, whole and in part.
TOKENS = ["<s>", "</s>", "<unk>", "<|end|>", "<|end|>>", "<|endoftext|>", "<|im_start|>", "<l>", "<r>", "<|", "ferry"]
SPACES = [" ", " ", " ", "  ", "     ", "\n", "\n\n", "\r\n", "\t", "▁", *"\v\f\x1c\x85\xa0\u180e\u2003\u2028\u3000"]
ODDITIES = [
    *["'s", "'S", "'\u017f", "'LL", "'Re", "-", "--", "_", "/", "7", "2024", "a", "A", "aaaaa", "<0x41>"],
    *"\0\x04\x7f\xad\u01c5\u02b0\u0295\u200b\u200d\ufeff\ufffd\U0010ffff",
    # Letters and digits of Unicode 16 and 17.
    *"\u1c89\U00010d40\U00011de0\U000323b0",
    # Marks in and out of order, one that came after Unicode 9, Hangul in parts, and more than 30 marks on one base.
    *["e\u0301", "\u0323", "\u0302", "\u1df9", "\u212b", "\u0958", "\u1100\u1161", "\u11a8", "o" + "\u0301\u0323" * 20],
]
# The first and last code points of scripts, symbols and emoji.
BLOCKS = [
    *[(0x21, 0x7E), (0xA1, 0x24F), (0x300, 0x36F), (0x370, 0x52F), (0x590, 0x6FF), (0x900, 0xDFF), (0xE00, 0x11FF)],
    *[(0x1E00, 0x2BFF), (0x3040, 0x30FF), (0x4E00, 0x9FFF), (0xAC00, 0xD7A3), (0xF900, 0xFFFF), (0x10000, 0x1EFFF)],
    (0x1F300, 0x1FAFF),
]


def jumble(rng: random.Random, parts: int) -> str:
    """Puts words, spaces, added tokens and odd characters side by side."""
    words = " ".join(SENTENCES).split()
    return "".join(rng.choice(rng.choice([words, TOKENS, SPACES, SPACES, ODDITIES])) for _ in range(parts))


def short_texts(jumbles: int) -> list[str]:
    rng = random.Random(1)
    edges = ["", " ", "  a  ", "▁a", "<s>a", "<s> a</s>", "a <l> <r> \n b", "<r> \n\n <l>", "a ferry, aferry ferry_"]
    return [*SENTENCES, *edges, *(jumble(rng, rng.randint(1, 16)) for _ in range(jumbles))]


def scripts(rng: random.Random) -> str:
    first, last = rng.choice(BLOCKS)
    return " ".join("".join(chr(rng.randint(first, last)) for _ in range(rng.randint(1, 8))) for _ in range(30))


def megabyte() -> str:
    """Mixes this project's prose and code with sentences in many languages, random scripts and emoji."""
    rng = random.Random(2)
    root = Path(__file__).parents[2]
    prose, code = (
        "".join(path.read_text(encoding="utf-8") for pattern in patterns for path in sorted(root.glob(pattern)))
        for patterns in (["docs/*.md"], ["*.go", "bench/*.py"])
    )
    text = bytearray()
    while len(text) < 1 << 20:
        excerpts = [source[(start := rng.randrange(len(source))) : start + 800] for source in (prose, code)]
        sentence = unicodedata.normalize("NFD" if rng.random() < 0.3 else "NFC", rng.choice(SENTENCES))
        text += "".join([*excerpts, sentence, scripts(rng), jumble(rng, 40)]).encode()
    return text.decode()


def every_character() -> list[str]:
    """Leaves out the surrogates, and the planes that are empty or for private use."""
    return [chr(c) for c in (*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200))]
