"""Threads, signals, forks and the floating-point environment."""

import gc
import http.server
import json
import multiprocessing
import os
import platform
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import narrowfloat as nf

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # of a fork beside threads

# It ends only once another thread has set go[0].
WAIT = """#version 450
layout(binding = 0) coherent volatile buffer Flags { uint go[]; };
void main() { atomicExchange(go[1], 1u); while (atomicOr(go[0], 0u) == 0u) {} }
"""


def converts_rightly(seed):
    x = np.random.default_rng(seed).standard_normal((64, 256)).astype(np.float32)
    with pytest.raises(nf.NarrowError, match=f"wrong{seed}"):
        nf.convert(x, "f16", rounding=f"wrong{seed}")
    assert nf.compare(nf.matmul(x, x), x.astype(float) @ x.T, atol=1e-3)  # on several of Go's threads
    return nf.convert(x, "e4m3fn").tobytes() == x.astype(ml_dtypes.float8_e4m3fn).tobytes()


def test_threads_keep_their_results_and_messages():
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(converts_rightly, range(32)))


def test_other_threads_run_during_a_cast():
    x, out = np.ones(1 << 22, np.int64), np.zeros(1 << 22, np.float32)
    seen_half_done = False
    for _ in range(20):
        out[:] = 0
        thread = threading.Thread(target=nf.convert, args=(x, "f32"), kwargs={"out": out})
        thread.start()
        while thread.is_alive():
            seen_half_done |= out[:: out.size - 1].tolist() == [1, 0]
        if seen_half_done:
            break
    assert seen_half_done


def test_ctrl_c_stops_a_shader():
    flags = np.zeros(2, np.uint32)

    def interrupt():
        while not flags[1]:
            pass
        os.kill(os.getpid(), signal.SIGINT)

    shader, before = nf.Shader(WAIT), signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        shader.run(groups=1, go=flags, timeout=60)
    signal.signal(signal.SIGINT, before)
    with pytest.raises(nf.ShaderError, match="out of time"):
        shader.run(groups=1, go=flags, timeout=0.01)


def test_ctrl_c_stops_a_conversion_and_leaves_nothing(tmp_path):
    source = tmp_path / "in/x.npy"
    source.parent.mkdir()
    np.lib.format.open_memmap(source, "w+", np.float64, (1 << 30,))  # a sparse file
    seen = []

    def interrupt(*progress):
        seen.append(progress)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nf.convert_model(source, tmp_path / "y.safetensors", "e2m1", min_snr=-np.inf, progress=interrupt)
    [(activity, done, total)] = seen
    assert activity and 0 <= done < total
    assert os.listdir(tmp_path) == ["in"]


def test_ctrl_c_stops_a_read_that_the_hub_keeps_waiting(tmp_path, monkeypatch):
    want = np.arange(1 << 21, dtype=np.float32)
    np.save(tmp_path / "x.npy", want)
    data = (tmp_path / "x.npy").read_bytes()
    may_answer, is_waiting, gave_up = threading.Event(), threading.Event(), threading.Event()

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if "/resolve/" in self.path:
                if not may_answer.is_set():
                    is_waiting.set()
                    if not may_answer.wait(5):
                        gave_up.set()
                first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
                body = data[first : last + 1]
                self.send_response(206)
                self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
            else:
                listing = [{"type": "file", "path": "x.npy", "size": len(data)}]
                body = json.dumps(listing if "/tree/" in self.path else {"sha": "1" * 40}).encode()
                self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

    def interrupt(*progress):
        if is_waiting.is_set():
            raise KeyboardInterrupt

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        for name in "HF_HUB_OFFLINE", "HF_TOKEN":
            monkeypatch.delenv(name, raising=False)
        may_answer.set()
        with nf.open("hf://acme/tiny/x.npy") as model:
            may_answer.clear()
            with pytest.raises(KeyboardInterrupt):
                model.read("data", progress=interrupt)
            assert not gave_up.is_set()
            may_answer.set()
            np.testing.assert_array_equal(model["data"], want)
        server.shutdown()


def test_a_bar_shows_in_a_notebook(llama, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr("narrowfloat._jobs._QUIET_SECONDS", 0)
    monkeypatch.setattr("narrowfloat._jobs._POLL_MILLISECONDS", 0)
    nf.score(llama, llama, tokens=256)
    shown = capsys.readouterr().err
    assert "% |" in shown and shown.endswith(" \r")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.filterwarnings("error::narrowfloat.NarrowWarning")
def test_a_warning_that_is_raised_leaves_no_file_open(tmp_path):
    path = tmp_path / "x.npz"
    np.savez(path, x=[1.0], labels=["which are left out"])
    with pytest.raises(nf.NarrowWarning):
        nf.open(path)
    gc.collect()
    assert path.resolve() not in [link.resolve() for link in Path("/proc/self/fd").iterdir()]


def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_forked_children_work_while_the_parent_does(llama):
    model, name = nf.open(llama), "model.norm.weight"
    want, inherited = model[name], nf._library.library()

    def work():
        assert converts_rightly(1)
        np.testing.assert_array_equal(model[name], want)
        with pytest.raises(nf.ForkError):
            inherited.check(inherited.narrow_handle_close(0))

    def work_and_fork():
        work()
        in_child(work)
        nf.score(llama, llama, tokens=64)  # long enough to collect garbage

    done = threading.Event()

    def keep_busy():
        while not done.is_set():
            nf.check(llama)

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            for _ in range(3):
                in_child(work_and_fork)
        finally:
            done.set()
        busy.result()


def test_a_checkpoint_goes_to_a_spawned_process(llama):
    model, name = nf.open(llama), "model.norm.weight"
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(model.read, (name, "f32")), model[name].astype(np.float32))


FLUSHING = """
import ctypes, numpy as np, narrowfloat as nf
tiny = np.full((300, 300), 3, np.uint32).view(np.float32)
identity, libm, state = np.eye(300, dtype=np.float32), ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
libm.fegetenv(state)
state[7] |= 0xE040  # MXCSR: flush to zero, round toward zero, and take subnormals for zero
libm.fesetenv(state)
assert (nf.convert(tiny, "f64").view(np.uint64) == 0x36B8000000000000).all()
assert (nf.matmul(tiny, identity).view(np.uint32) == 3).all()
libm.fegetenv(state)
assert state[7] & 0xE040 == 0xE040
"""


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="it sets MXCSR")
def test_the_callers_flush_to_zero_has_no_effect():
    subprocess.run([sys.executable, "-c", FLUSHING], check=True)
