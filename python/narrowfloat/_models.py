"""Whole models and files. A path may be hf://ORG/NAME, and a keyword is the command's flag of that name.

Only the command has --part, --compress, --report and --inputs, and only open() takes a raw file's format and shape.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from ._arrays import Format, format_name
from ._convert import Rounding
from ._errors import NarrowError
from ._jobs import Path, Progress, as_list, as_path, as_selection, as_words, run
from ._results import Audit, Conversion, Score, Sweep, result_of


def convert_model(
    src: Path,
    dst: Path | None = None,
    to: Format | None = None,
    *,
    set: Mapping[str, str] | None = None,
    only: str | Iterable[str] | None = None,
    skip: str | Iterable[str] | None = None,
    runtimes: str | Iterable[str] | None = None,
    layout: str | None = None,
    scale_rule: str | None = None,
    rounding: Rounding | None = None,
    seed: int | None = None,
    overflow: Literal["auto", "saturate", "nonfinite", "error"] | None = None,
    min_snr: float | None = None,
    calibrate: bool = False,
    activations: Literal["static", "dynamic"] | None = None,
    bits: float | None = None,
    size: int | None = None,
    text: Path | None = None,
    token_ids: Path | None = None,
    tokens: int | None = None,
    recipe: Path | Mapping[str, Any] | None = None,
    dry_run: bool = False,
    force: bool = False,
    resume: bool = False,
    sync: bool = True,
    stats: bool = True,
    threads: int = 0,
    progress: Progress = True,
) -> Conversion:
    """Convert or quantize a file or a model, as `narrow convert` does, and return what was lost.

    `set` maps patterns to targets of their own, `runtimes` is --for, and `size` is in bytes. `recipe` is a recipe's
    file or its JSON, in place of the keywords before it. dst appears only once it is complete; a dry run needs none.
    Here as in the other long calls, `progress` is True for a bar in a terminal or a notebook, False for none, or a
    function of the activity, the work done and the total. The result keeps the whole of --json in `json`.
    """
    if dst is None and not dry_run:
        raise NarrowError("there is no dst, which only a dry run can do without")
    keys = {
        "to": to if to is None or isinstance(to, str) else format_name(to),
        "set": [{"match": pattern, "to": target} for pattern, target in (set or {}).items()],
        "only": as_selection(only),
        "skip": as_list(skip),
        "for": as_words(runtimes),
        "layout": layout,
        "scale_rule": scale_rule,
        "rounding": rounding,
        "seed": seed,
        "overflow": overflow,
        "min_snr": min_snr if min_snr is None or math.isfinite(min_snr) else str(min_snr),
        "calibrate": calibrate or None,
        "activations": activations,
        "bits": bits,
        "size": size,
        "text": text,
        "token_ids": token_ids,
        "tokens": tokens,
    }
    keys = {key: value for key, value in keys.items() if value is not None and value != []}
    if recipe is not None and keys:
        raise NarrowError(f"{next(iter(keys))} cannot go with a recipe, which holds the whole decision")
    request: dict[str, object] = {
        "input": as_path(src),
        "output": as_path(dst),
        "dry_run": dry_run,
        "force": force,
        "resume": resume,
        "no_sync": not sync,
        "no_stats": not stats,
        "threads": threads,
    }
    if recipe is None or isinstance(recipe, Mapping):
        request["recipe"] = dict(recipe or keys)
    else:
        request["recipe_file"] = as_path(recipe)
    return result_of(Conversion, run("convert", request, progress=progress))


def _text(text: Path | None, token_ids: Path | None, tokens: int | None, seed: int) -> dict[str, object]:
    return {"text": as_path(text), "token_ids": as_path(token_ids), "tokens": tokens, "seed": seed}


def score(
    model: Path,
    original: Path,
    *,
    text: Path | None = None,
    token_ids: Path | None = None,
    tokens: int | None = None,
    seed: int = 0,
    by_layer: bool = False,
    threads: int = 0,
    progress: Progress = True,
) -> Score:
    """Run a language model beside its original, as `narrow score` does, and return how far its predictions are.

    `text` is a text file, and `token_ids` a .npy of [sequences, length]. With neither, the original writes the text.
    """
    request = {"model": as_path(model), "original": as_path(original), "by_layer": by_layer, "threads": threads}
    return result_of(Score, run("score", request | _text(text, token_ids, tokens, seed), progress=progress))


def check(
    path: Path,
    *,
    fits: Format | None = None,
    runtimes: str | Iterable[str] | None = None,
    threads: int = 0,
    progress: Progress = True,
) -> Audit:
    """Audit a checkpoint, as `narrow check` does. The result is true if nothing is wrong.

    `fits` also demands that the values lie in a format's range, and `runtimes` that these load it.
    """
    request = {
        "input": as_path(path),
        "fits": None if fits is None else format_name(fits),
        "for": as_words(runtimes),
        "threads": threads,
    }
    return result_of(Audit, run("check", request, progress=progress))


def sweep(
    path: Path,
    to: str | Iterable[str] | None = None,
    *,
    only: str | Iterable[str] | None = None,
    skip: str | Iterable[str] | None = None,
    layout: str | None = None,
    score: bool = False,
    text: Path | None = None,
    token_ids: Path | None = None,
    tokens: int | None = None,
    seed: int = 0,
    threads: int = 0,
    progress: Progress = True,
) -> Sweep:
    """Measure the size and the error of some targets, or of the usual ones, as `narrow sweep` does.

    With `score`, each result is also run on a text, as in score(), and the targets are ranked by KL.
    """
    request = {
        "input": as_path(path),
        "to": as_words(to),
        "only": as_selection(only),
        "skip": as_list(skip),
        "layout": layout,
        "score": score,
        "threads": threads,
    }
    reply = run("sweep", request | _text(text, token_ids, tokens, seed), progress=progress)
    return result_of(Sweep, reply, {"targets": reply.json})
