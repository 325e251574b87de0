"""Compiling shaders, beside glslang."""

import csv
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from .session import BenchError, Session, table_head, table_row, verdict

UNITS = 2000
MOST_GROWTH = 10

CORPUS_METHOD = """\
Milliseconds to compile the shaders of glslang's test suite in $NARROW_SHARED, one process for each, from its start to its
exit. The two that need a vendor extension are left out."""

GROWTH_METHOD = f"""\
Milliseconds for one process to compile a generated shader of {UNITS:,} parts, and one of ten times as many."""

HEAD = "#version 450\nlayout(binding = 0) buffer Data { float data[]; };\n"

type Command = Sequence[str | Path]


def functions(n: int) -> str:
    parts = (f"float f{i}(float x) {{ for (int k = 0; k < {i}; k++) x = x > {i}.5 ? sin(x) : x * data[k]; return x; }}\n" for i in range(n))
    return HEAD + "".join(parts) + "void main() {\n" + "".join(f"data[{i}] = f{i}(data[0]);\n" for i in range(n)) + "}\n"


def statements(n: int) -> str:
    parts = (f"vec2 v{i + 1} = v{i}.yx * {i}.25; if (v{i}.x < data[{i}]) data[{i}] += dot(v{i}, v{i + 1});\n" for i in range(n))
    return HEAD + "void main() {\nvec2 v0 = vec2(data[0]);\n" + "".join(parts) + "}\n"


def declarations(n: int) -> str:
    parts = (f"#define M{i}(x) ((x) + {i})\nstruct S{i} {{ float a[M{i}(1) % 7 + 1]; }};\nconst int c{i} = M{i}(M{i}(2));\nS{i} s{i};\n" for i in range(n))
    return HEAD + "".join(parts) + "void main() {\n" + "".join(f"data[c{i}] = s{i}.a[0];\n" for i in range(n)) + "}\n"


SHAPES: dict[str, Callable[[int], str]] = {"functions": functions, "one function": statements, "macros and types": declarations}


def milliseconds(commands: Sequence[Command], accepted: bool) -> float:
    start = time.perf_counter()
    for command in commands:
        if (subprocess.run(command, capture_output=True, check=False).returncode == 0) != accepted:
            raise BenchError(f"this should {'succeed' if accepted else 'fail'}: {' '.join(map(str, command))}")
    return 1000 * (time.perf_counter() - start)


def best(session: Session, contenders: dict[str, list[Command]], accepted: bool = True) -> dict[str, float]:
    times = session.interleave({name: partial(milliseconds, commands, accepted) for name, commands in contenders.items()})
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
        rows = [row for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE) if row["group"] != "narrow-vendor"]
    yield from table_head("Compiling shaders", CORPUS_METHOD, "shaders", "narrow", "glslang", "time ratio", "at most 1")
    for outcome, label in {"accept": "valid", "reject": "with errors"}.items():
        sources = [corpus / row["file"] for row in rows if row["verdict"] == outcome]
        ms = best(session, {"narrow": list(map(ours, sources)), "glslang": list(map(theirs, sources))}, outcome == "accept")
        ratio = ms["narrow"] / ms["glslang"]
        yield table_row(f"{len(sources)} {label}", f"{ms['narrow']:.0f}", f"{ms['glslang']:.0f}", f"{ratio:.2f}", verdict(ratio <= 1))

    yield from table_head("Compiling longer shaders", GROWTH_METHOD, "parts", "short", "long", "time ratio", f"at most {MOST_GROWTH}")
    for name, write in SHAPES.items():
        short, long = session.scratch / "short.comp", session.scratch / "long.comp"
        short.write_text(write(UNITS))
        long.write_text(write(10 * UNITS))
        ms = best(session, {"short": [ours(short)], "long": [ours(long)]})
        ratio = ms["long"] / ms["short"]
        yield table_row(name, f"{ms['short']:.0f}", f"{ms['long']:.0f}", f"{ratio:.1f}", verdict(ratio <= MOST_GROWTH))
