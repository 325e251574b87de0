"""The tests run against an installed package: pip install . pytest, and then pytest."""

import importlib.util
import json
import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def command():
    """Runs the command that came in the same wheel, and returns its JSON."""

    def run(*args, as_json=True):
        program = Path(sysconfig.get_path("scripts"), "narrow")
        done = subprocess.run([program, *args, *["--json"] * as_json], capture_output=True)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout) if as_json else None

    return run


@pytest.fixture(scope="session")
def torch():
    if not importlib.util.find_spec("torch") and not os.environ.get("NARROW_NEEDS_TORCH"):
        pytest.skip("torch is not installed")
    return importlib.import_module("torch")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def llama():
    return ROOT / "examples/tiny-llama"
