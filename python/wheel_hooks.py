"""Has hatchling build the C library and the command into the wheel. That needs Go and a C compiler."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


def release(root: str) -> str:
    """Return the tag of the commit, such as v1.2.3, or "" if it has none or the tree has been changed."""
    if not Path(root, ".git").exists():
        return ""
    command = ["git", "describe", "--tags", "--exact-match", "--match", "v[0-9]*", "--dirty"]
    tag = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip()
    return "" if tag.endswith("-dirty") else tag


class Version(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        number, _, rest = release(self.root).removeprefix("v").partition("-")
        # What follows a hyphen need not be a pre-release to pip, but it can always be a local label.
        metadata["version"] = (number or "0") + ("+" + re.sub(r"\W+", ".", rest) if rest else "")


class Binaries(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("narrowfloat holds compiled code, so it cannot be editable; run `pip install .`")
        if os.name != "posix" or not shutil.which("go"):
            raise RuntimeError("building narrowfloat needs Linux or macOS, a C compiler, and Go 1.26 on PATH")
        self.scratch = tempfile.TemporaryDirectory()
        folder = Path(self.scratch.name)
        self.build("./libnarrow", folder / "libnarrow.so", "-buildmode=c-shared", cgo="1")
        self.build("./cmd/narrow", folder / "narrow", cgo="0")
        subprocess.run(["tools/licences", folder / "licences"], cwd=self.root, check=True)
        build_data["force_include"][str(folder / "libnarrow.so")] = "narrowfloat/libnarrow.so"
        build_data["shared_scripts"][str(folder / "narrow")] = "narrow"
        build_data["extra_metadata"][str(folder / "licences")] = "licences"
        # ctypes calls the library, so the wheel depends on the system and on no version of Python.
        build_data["tag"] = "py3-none-" + re.sub(r"\W", "_", sysconfig.get_platform())
        build_data["pure_python"] = False

    def build(self, package: str, output: Path, *flags: str, cgo: str) -> None:
        stamp = f"-X github.com/narrowfloat/narrow/internal/base/version.release={release(self.root)}"
        command = ["go", "build", "-trimpath", *flags, "-ldflags", f"-s -w {stamp}", "-o", str(output), package]
        subprocess.run(command, cwd=self.root, env=os.environ | {"CGO_ENABLED": cgo}, check=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
