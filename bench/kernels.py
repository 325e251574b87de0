"""Races a library call against its peers on one core, in cache and in memory."""

import json
import math
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import IO

import numpy as np

from .data import Bytes, allocate
from .session import BenchError, Session, table_head, table_row, verdict

SIZES = {"cache": 16 << 10, "memory": 32 << 20}
TURN_SECONDS = 0.03
BATCH_SECONDS = 3e-4
SLOW_CALL_SECONDS = 0.06
SHORTEST_PREFIX = 1 << 20

METHOD = """\
One thread, in Gelem/s, on 16 Ki elements (cache) and 32 Mi (memory). All contenders get the same normally distributed
data, the same core, and preallocated buffers aligned to huge pages. A Python peer's time includes its call.
A peer marked * is slow enough to be timed on a prefix."""

type Call = Callable[[], object]
type Peer = Callable[[Bytes, Bytes, int], Call]  # from output, input and a count of elements to the call to time


@dataclass(frozen=True)
class Operation:
    name: str
    kernel: Sequence[str]  # a key of the worker's table of kernels, then its arguments
    make_input: Callable[[int], Bytes]
    output_size: Callable[[int], int]
    peers: Mapping[str, Peer]
    targets: Mapping[str, float]  # the least ratio to the best peer, for each of SIZES that has one
    agree: Callable[[Bytes, Bytes], bool] = np.array_equal
    go_peers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # at most one, given as kernel is
    limits: Mapping[str, Peer] = field(default_factory=dict)  # these only move bytes, so their output is not checked


@dataclass(frozen=True)
class Result:
    operation: Operation
    place: str
    rates: Mapping[str, float]  # of narrow and each other contender


@dataclass(frozen=True)
class Loop:
    """A call that repeats itself in native code, so that Python's time is left out as it is for narrow."""

    repeat: Callable[[int], object]

    def __call__(self) -> None:
        self.repeat(1)


def in_both_places(target: float | None) -> dict[str, float]:
    return dict.fromkeys(SIZES, target) if target else {}


@dataclass(frozen=True)
class Worker:
    """The Go side of a race. worker/main.go describes the requests."""

    requests: IO[bytes]
    replies: IO[bytes]

    def prepare(self, kernel: Sequence[str], n: int, source: Bytes, output_size: int) -> Bytes:
        """Choose the call that later turns time, and return its output."""
        self._send(Kernel=kernel, N=n, InputSize=source.size, OutputSize=output_size)
        self.requests.write(source.data)
        self.requests.flush()
        return np.frombuffer(self._receive(output_size), np.uint8)

    def rate(self, n: int) -> float:
        self._send(TurnSeconds=TURN_SECONDS, BatchSeconds=BATCH_SECONDS)
        return n / float(np.frombuffer(self._receive(8), "<f8")[0]) / 1e9

    def _send(self, **request: object) -> None:
        self.requests.write(json.dumps(request).encode() + b"\n")
        self.requests.flush()

    def _receive(self, size: int) -> bytes:
        reply = self.replies.read(size)
        if len(reply) < size:
            raise BenchError("the worker stopped")
        return reply


@contextmanager
def start_worker(session: Session, tier: str | None = None) -> Iterator[Worker]:
    program = session.build("bench/worker")
    env = os.environ | ({"NARROW_SIMD": tier} if tier else {})
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as process:
        assert process.stdin and process.stdout
        yield Worker(process.stdin, process.stdout)


@contextmanager
def worker_on_our_core(session: Session, tier: str | None = None) -> Iterator[Worker]:
    session.build("bench/worker")  # while all cores may be used
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        with start_worker(session, tier) as worker:
            yield worker
    finally:
        os.sched_setaffinity(0, cores)


def seconds_per_call(call: Call, calls: int) -> float:
    start = time.perf_counter()
    if isinstance(call, Loop):
        call.repeat(calls)
    else:
        for _ in range(calls):
            call()
    return (time.perf_counter() - start) / calls


def peer_rate(call: Call, n: int) -> float:
    """Return the Gelem/s of the quickest batch of calls in one turn, as the worker's takeTurn does."""
    call()
    best = seconds_per_call(call, 1)
    end = time.perf_counter() + TURN_SECONDS
    while time.perf_counter() < end:
        best = min(best, seconds_per_call(call, math.ceil(BATCH_SECONDS / best)))
    return n / best / 1e9


def prefix_length(peer: Peer, output: Bytes, source: Bytes, n: int) -> int:
    """Shorten the job of a peer that is bound by arithmetic, and so loses nothing by it."""
    if n <= SHORTEST_PREFIX:
        return n
    rate = peer_rate(peer(output, source, SHORTEST_PREFIX), SHORTEST_PREFIX) * 1e9
    while n > SHORTEST_PREFIX and n / rate > SLOW_CALL_SECONDS:
        n //= 2
    return n


def race(session: Session, worker: Worker, second: Worker, operation: Operation, n: int) -> dict[str, float]:
    """Check every peer's output against ours, and return the best rate of each contender."""
    values = operation.make_input(n)
    source, output = allocate(values.size), allocate(operation.output_size(n))
    source[:] = values
    ours = worker.prepare(operation.kernel, n, source, output.size)

    def check(name: str, theirs: Bytes) -> None:
        if not operation.agree(ours[: theirs.size], theirs):
            raise BenchError(f"{operation.name}: narrow and {name} give different results on {n} elements")

    turns = {"narrow": partial(worker.rate, n)}
    for name, peer in operation.peers.items():
        length = prefix_length(peer, output, source, n)
        call, size = peer(output, source, length), operation.output_size(length)
        output.fill(0)
        call()
        check(name, output[:size])
        turns[name if length == n else name + "*"] = partial(peer_rate, call, length)
    for name, kernel in operation.go_peers.items():
        check(name, second.prepare(kernel, n, source, output.size))
        turns[name] = partial(second.rate, n)
    for name, limit in operation.limits.items():
        turns[name] = partial(peer_rate, limit(output, source, n), n)
    return {name: max(rates) for name, rates in session.interleave(turns).items()}


def results(session: Session, title: str, operations: Sequence[Operation], tier: str | None = None) -> list[Result]:
    chosen = [operation for operation in operations if session.selects(title.lower(), operation.name)]
    if not chosen:
        return []
    with worker_on_our_core(session, tier) as worker, worker_on_our_core(session, tier) as second:
        return [
            Result(operation, place, race(session, worker, second, operation, n))
            for operation in chosen
            for place, n in SIZES.items()
        ]


def table(title: str, method: str, rows: Sequence[Result], leave_out: Sequence[str] = ()) -> Iterator[str]:
    left_out = "narrow", *leave_out
    if rows:
        columns = "operation", "in", "narrow", "best peer", "its rate", "ratio", "target", "met"
        yield from table_head(title, method, *columns)
    for row in rows:
        ours = row.rates["narrow"]
        theirs, peer = max((rate, name) for name, rate in row.rates.items() if name.rstrip("*") not in left_out)
        ratio, target = ours / theirs, row.operation.targets.get(row.place)
        goal = (f"{target:g}", verdict(ratio >= target)) if target else ("", "")
        yield table_row(row.operation.name, row.place, f"{ours:.3g}", peer, f"{theirs:.3g}", f"{ratio:.2f}", *goal)


def report(
    session: Session, title: str, operations: Sequence[Operation], method: str, tier: str | None = None
) -> Iterator[str]:
    return table(title, method, results(session, title, operations, tier))
