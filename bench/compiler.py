"""Compiling shaders, beside glslang."""

import csv
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from string import Template

from .session import BenchError, Session, table_head, table_row, verdict

SHORT = 2000
MOST_GROWTH = 10

CORPUS_METHOD = """\
Milliseconds to compile the shaders of glslang's test suite in $NARROW_SHARED, one process for each, from its start to
its exit. The two that need a vendor extension are left out."""

GROWTH_METHOD = f"""\
Milliseconds for one process to compile a generated shader of {SHORT:,} parts, and one of ten times as many."""

HEAD = "#version 450\nlayout(binding = 0) buffer Data { float data[]; };\n"

# What each part adds before main, and within it. $i is its number, and $j the next.
PARTS = {
    "functions": (
        "float f$i(float x) { for (int k = 0; k < $i; k++) x = x > $i.5 ? sin(x) : x * data[k]; return x; }\n",
        "data[$i] = f$i(data[0]);\n",
    ),
    "statements": ("", "vec2 v$j = v$i.yx * $i.25; if (v$i.x < data[$i]) data[$i] += dot(v$i, v$j);\n"),
    "macros and types": (
        "#define M$i(x) ((x) + $i)\nstruct S$i { float a[M$i(1) % 7 + 1]; } s$i;\nconst int c$i = M$i(M$i(2));\n",
        "data[c$i] = s$i.a[0];\n",
    ),
}

type Command = Sequence[str | Path]


def generated(kind: str, count: int) -> str:
    outer, inner = ("".join(Template(text).substitute(i=i, j=i + 1) for i in range(count)) for text in PARTS[kind])
    return HEAD + outer + "void main() {\nvec2 v0 = vec2(data[0]);\n" + inner + "}\n"


def milliseconds(commands: Sequence[Command], accepted: bool) -> float:
    start = time.perf_counter()
    for command in commands:
        if (subprocess.run(command, capture_output=True, check=False).returncode == 0) != accepted:
            raise BenchError(f"this should {'succeed' if accepted else 'fail'}: {' '.join(map(str, command))}")
    return 1000 * (time.perf_counter() - start)


def best(session: Session, contenders: dict[str, list[Command]], accepted: bool = True) -> dict[str, float]:
    times = session.interleave(
        {name: partial(milliseconds, commands, accepted) for name, commands in contenders.items()}
    )
    return {name: min(turns) for name, turns in times.items()}


def report(session: Session) -> Iterator[str]:
    if not session.selects("compiler"):
        return
    glslang, shared = shutil.which("glslang"), os.environ.get("NARROW_SHARED")
    if not glslang or not shared:
        raise BenchError("the compiler section needs glslang on PATH, and NARROW_SHARED")
    corpus, out = Path(shared, "public/glslang"), session.scratch / "compiled.spv"

    def ours(source: Path) -> Command:
        return [session.build("cmd/narrow"), "shader", "compile", source, "-o", out, "--force", "--auto-bind"]

    def theirs(source: Path) -> Command:
        return [glslang, "--target-env", "vulkan1.3", "-C", "--amb", source, "-o", out]

    with (corpus / "corpus.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    yield from table_head("Compiling shaders", CORPUS_METHOD, "shaders", "narrow", "glslang", "time ratio", "at most 1")
    for outcome, label in {"accept": "valid", "reject": "with errors"}.items():
        sources = [
            corpus / row["file"] for row in rows if row["verdict"] == outcome and row["group"] != "narrow-vendor"
        ]
        ms = best(
            session, {"narrow": list(map(ours, sources)), "glslang": list(map(theirs, sources))}, outcome == "accept"
        )
        ratio = ms["narrow"] / ms["glslang"]
        yield table_row(
            f"{len(sources)} {label}",
            f"{ms['narrow']:.0f}",
            f"{ms['glslang']:.0f}",
            f"{ratio:.2f}",
            verdict(ratio <= 1),
        )

    columns = ("parts", "short", "long", "time ratio", f"at most {MOST_GROWTH}")
    yield from table_head("Compiling longer shaders", GROWTH_METHOD, *columns)
    for name in PARTS:
        short, long = session.scratch / "short.comp", session.scratch / "long.comp"
        short.write_text(generated(name, SHORT))
        long.write_text(generated(name, 10 * SHORT))
        ms = best(session, {"short": [ours(short)], "long": [ours(long)]})
        ratio = ms["long"] / ms["short"]
        yield table_row(name, f"{ms['short']:.0f}", f"{ms['long']:.0f}", f"{ratio:.1f}", verdict(ratio <= MOST_GROWTH))
