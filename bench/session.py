"""What all sections share: the choice of rows, built programs, interleaving and Markdown."""

import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


class BenchError(Exception):
    """The run cannot give figures that are worth having."""


@dataclass(frozen=True)
class Session:
    words: list[str]
    rounds: int
    scratch: Path

    def selects(self, *names: str) -> bool:
        return not self.words or any(word in name for word in self.words for name in names)

    def build(self, package: str) -> Path:
        """Return the program of a Go package, built once in a run."""
        program = self.scratch / Path(package).name
        if not program.exists():
            subprocess.run(["go", "build", "-o", program], cwd=ROOT / package, check=True)
        return program

    def interleave[T](self, contenders: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
        """Give each contender one turn a round, so that a spell of other load falls on all of them."""
        results: dict[str, list[T]] = {name: [] for name in contenders}
        order = list(contenders)
        for _ in range(self.rounds):
            for name in order:
                results[name].append(contenders[name]())
            order.append(order.pop(0))
        return results


def table_head(title: str, method: str, *columns: str) -> Iterator[str]:
    yield from ("", f"## {title}", "", method, "")
    yield table_row(*columns)
    yield "|" + "---|" * len(columns)


def table_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def verdict(met: bool) -> str:
    return "yes" if met else "**no**"
