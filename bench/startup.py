"""The section on how long the command takes to start."""

import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .session import ROOT, BenchError, Session, table_head, table_row, verdict

TITLE = "Start-up"
RUNS = 50
MOST = 3
METHOD = f"""\
Milliseconds from a process's start to its exit, in the quickest of {RUNS} runs a round. Where there is a C compiler,
`go build` links the C library, because the command imports `net`. The release archives do not."""


def milliseconds(program: Path) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(program, ["narrow", "version"], os.environ, file_actions=quiet), 0)
        times.append(time.perf_counter() - start)
        if status:
            raise BenchError(f"{program} failed")
    return 1000 * min(times)


def report(session: Session) -> Iterator[str]:
    if not session.selects(TITLE.lower()):
        return
    source, empty = session.scratch / "empty.go", session.scratch / "empty"
    source.write_text("package main\n\nfunc main() {}\n")
    subprocess.run(["go", "build", "-o", empty, source], check=True)
    static, without_cgo = session.scratch / "static", os.environ | {"CGO_ENABLED": "0"}
    subprocess.run(["go", "build", "-o", static, "./cmd/narrow"], cwd=ROOT, env=without_cgo, check=True)
    programs = {"`go build`": session.build("cmd/narrow"), "`CGO_ENABLED=0`": static, "empty": empty}
    turns = session.interleave({name: partial(milliseconds, program) for name, program in programs.items()})
    least = min(turns.pop("empty"))
    columns = "build", "`narrow version`", "an empty Go program", "time ratio", f"under {MOST}"
    yield from table_head(TITLE, METHOD, *columns)
    for build, times in turns.items():
        ours = min(times)
        yield table_row(build, f"{ours:.2f}", f"{least:.2f}", f"{ours / least:.2f}", verdict(ours / least < MOST))
