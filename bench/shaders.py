"""Running shaders, beside lavapipe."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .session import ROOT, BenchError, Session, table_head, table_row, verdict

ELEMENTS = 16 << 20
COLUMNS = 4096
ROWS = ELEMENTS // COLUMNS
MOST_SLOWDOWN = 1
LEAST_SCALING = 1.7
LAVAPIPE_SETTINGS = {"LP_NUM_THREADS": "1", "LP_NATIVE_VECTOR_WIDTH": "256", "MESA_SHADER_CACHE_DISABLE": "true"}

METHOD = """\
Milliseconds for one dispatch over 16 Mi elements, with subgroups of 8, which is lavapipe's size. Loading and lavapipe's
compilation are not counted. The llama.cpp rows need its modules in the folder that NARROW_LLAMA_SPV names."""

type Array = NDArray[np.generic]


@dataclass(frozen=True)
class Job:
    name: str
    module: Path  # GLSL or SPIR-V
    groups: int
    buffers: Sequence[Array]
    result: int  # which of the buffers
    push: Sequence[int] = ()
    spec: Mapping[int, int] = field(default_factory=dict)


def jobs() -> Iterator[Job]:
    random = np.random.default_rng(1)
    blocks = random.integers(0, 256, (ELEMENTS // 32, 17), np.uint8)
    blocks[:, 0] = random.integers(118, 130, len(blocks))
    dequantized: list[Array] = [blocks, np.zeros(ELEMENTS, np.float16)]
    matrix = random.standard_normal(ELEMENTS, np.float32).astype(np.float16)
    vector = random.standard_normal(COLUMNS, np.float32)
    product, unused = np.zeros(ROWS, np.float32), np.zeros(1, np.float32)

    yield Job("MXFP4 to f16", ROOT / "bench/glsl/dequantize.comp", ELEMENTS // 512, dequantized, 1)
    yield Job("f16 mat-vec", ROOT / "bench/glsl/matvec.comp", ROWS, [matrix, vector, product], 2, [COLUMNS])
    if folder := os.environ.get("NARROW_LLAMA_SPV"):
        name, sizes = "dequant_mxfp4", [0, 0, 0, 0, ELEMENTS]
        yield Job(f"llama.cpp {name}", Path(folder, name + ".spv"), ELEMENTS // 4096, dequantized, 1, sizes)
        sizes = [COLUMNS, COLUMNS, COLUMNS, ROWS, ELEMENTS, COLUMNS, ROWS, 0, 0, 1, 1, 1, 1]
        for kind, weights in {"f16": matrix, "mxfp4": blocks}.items():
            name = f"mul_mat_vec_{kind}_f32_f32_subgroup"
            buffers: list[Array] = [weights, vector, product, unused, unused]
            yield Job(f"llama.cpp {name}", Path(folder, name + ".spv"), ROWS // 2, buffers, 2, sizes, {0: 32, 1: 2})


@dataclass(frozen=True)
class Lavapipe:
    host: Path
    driver: Path
    glslang: str


def find_lavapipe(session: Session) -> Lavapipe:
    """Build the host against the prefix that has glslang."""
    glslang = shutil.which("glslang")
    prefix = Path(glslang or ".").parent.parent
    driver = next(prefix.glob("share/vulkan/icd.d/lvp_icd*.json"), None)
    if not glslang or not driver:
        raise BenchError("shaders need glslang on PATH, and lavapipe and the Vulkan loader and headers in its prefix")
    host, lib = session.scratch / "lavapipe", prefix / "lib"
    flags = [f"-I{prefix / 'include'}", f"-L{lib}", "-lvulkan", f"-Wl,-rpath,{lib}"]
    subprocess.run(["cc", ROOT / "shader/testdata/lavapipe.c", "-o", host, *flags], check=True)
    return Lavapipe(host, driver, glslang)


def race(session: Session, peer: Lavapipe, job: Job) -> dict[str, float]:
    """Check that the results agree, and return the best milliseconds of each contender."""
    folder, module = session.scratch, job.module
    if module.suffix == ".comp":
        module = folder / "shader.spv"
        subprocess.run([peer.glslang, "--quiet", "--target-env", "vulkan1.3", job.module, "-o", module], check=True)
    files = [folder / f"buffer{i}.bin" for i in range(len(job.buffers))]
    for file, buffer in zip(files, job.buffers, strict=True):
        buffer.tofile(file)
    np.array(job.push, np.uint32).tofile(folder / "push.bin")
    np.array(list(job.spec.items()), np.uint32).tofile(folder / "spec.bin")

    command = [str(session.build("cmd/narrow")), "shader", "run", str(module), f"--groups={job.groups}"]
    command += ["--subgroup-size=8", "--json"]
    command += [f"--in={i}={file}" for i, file in enumerate(files)]
    command += [f"--push=u32:{word}" for word in job.push]
    command += [f"--spec={key}={value}" for key, value in job.spec.items()]

    def narrow(*flags: str) -> float:
        return float(json.loads(subprocess.check_output([*command, *flags]))["seconds"])

    def lavapipe() -> float:
        settings = LAVAPIPE_SETTINGS | {"VK_DRIVER_FILES": str(peer.driver)}
        arguments = [peer.host, module, job.groups, 1, 1, 2, folder / "push.bin", folder / "spec.bin", *files]
        return float(subprocess.check_output(list(map(str, arguments)), env=os.environ | settings))

    narrow(f"--out={job.result}={folder / 'ours.bin'}", "--force")
    lavapipe()
    dtype = job.buffers[job.result].dtype
    ours, theirs = np.fromfile(folder / "ours.bin", dtype), np.fromfile(files[job.result], dtype)
    # Sums may be made in another order, but a dequantized value is exact.
    tolerance = 0 if dtype == np.float16 else 1e-5 * float(np.abs(theirs).max())
    if not ours.any() or not np.allclose(ours, theirs, rtol=0, atol=tolerance):
        raise BenchError(f"{job.name}: narrow and lavapipe give different results")
    turns: dict[str, Callable[[], float]] = {"one": partial(narrow, "-j1"), "two": partial(narrow, "-j2")}
    turns["lavapipe"] = lavapipe
    return {name: 1000 * min(seconds) for name, seconds in session.interleave(turns).items()}


def report(session: Session) -> Iterator[str]:
    if not session.selects("shaders"):
        return
    peer = find_lavapipe(session)
    columns = ("narrow", "lavapipe", "time ratio", f"at most {MOST_SLOWDOWN}")
    yield from table_head("Shaders", METHOD, "shader", *columns, "2 threads", "gain", f"at least {LEAST_SCALING}")
    for job in jobs():
        ms = race(session, peer, job)
        ratio, gain = ms["one"] / ms["lavapipe"], ms["one"] / ms["two"]
        alone = (f"{ms['one']:.1f}", f"{ms['lavapipe']:.1f}", f"{ratio:.2f}", verdict(ratio <= MOST_SLOWDOWN))
        yield table_row(job.name, *alone, f"{ms['two']:.1f}", f"{gain:.2f}", verdict(gain >= LEAST_SCALING))
