"""Compiling GLSL, beside glslang."""

from collections.abc import Iterator

from .session import Session


def report(session: Session) -> Iterator[str]:
    yield from ()
