import json
import os
import re
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import narrowfloat as nf

pytestmark = pytest.mark.filterwarnings("ignore::narrowfloat.NarrowWarning")


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def lasting(document):
    return {key: value for key, value in document.items() if key not in ("output", "seconds")}


def test_the_main_job_is_the_commands(llama, command, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    result = nf.convert_model(llama, ours, to="nvfp4", set={"*.self_attn.*": "fp8-channel"})
    want = command("convert", llama, theirs, "--to=nvfp4", "--set=*.self_attn.*=fp8-channel")
    assert files(ours) == files(theirs)
    assert lasting(result.json) == lasting(want)
    assert result.total.snr_db == want["total"]["snr_db"]
    assert result.runtimes["transformers"].status == "loads"
    assert {(t.source, t.to) for t in result.tensors if t.action == "converted"} == {
        ("bf16", "nvfp4"),
        ("bf16", "fp8-channel"),
    }
    assert "SNR dB" in repr(result) and result._repr_html_().startswith("<pre>")

    score = nf.score(ours, llama, tokens=128, by_layer=True)
    assert score.json == command("score", theirs, llama, "--tokens=128", "--by-layer")
    assert score.kl > 0 and score.layers and "KL divergence" in repr(score)
    assert nf.check(ours) and nf.check(ours).json == command("check", theirs)
    assert nf.compare(ours, theirs).identical

    with pytest.raises(FileExistsError):
        nf.convert_model(llama, ours, to="fp8-channel")
    nf.convert_model(llama, ours, recipe={"to": "fp8-channel"}, force=True)
    assert nf.open(ours).tensors["model.layers.0.mlp.up_proj.weight"].dtype == "fp8-channel"


def test_calibration_and_budgets_are_the_commands(llama, command, tmp_path):
    result = nf.convert_model(llama, tmp_path / "ours", calibrate=True, bits=6, tokens=256, seed=3)
    want = command("convert", llama, tmp_path / "theirs", "--calibrate", "--bits=6", "--tokens=256", "--seed=3")
    assert files(tmp_path / "ours") == files(tmp_path / "theirs")
    assert result.score.kl == want["score"]["kl"] <= result.score.plain.kl
    assert 4 < result.bits == want["bits"] <= 6
    nf.convert_model(llama, tmp_path / "again", recipe=result.recipe)
    assert files(tmp_path / "again") == files(tmp_path / "ours")


def test_a_sweep_is_the_commands(llama, command):
    result = nf.sweep(llama, ["mxfp4", "fp8-channel"], score=True, tokens=64)
    assert result.json == command("sweep", llama, "--to=mxfp4,fp8-channel", "--score", "--tokens=64")
    assert [t.target for t in result.targets] == ["fp8-channel", "mxfp4"]
    assert result.targets[0].kl < result.targets[1].kl


def test_options_may_be_spelled_as_elsewhere(llama):
    assert {t.target for t in nf.sweep(llama, "mxfp4,nvfp4").targets} == {"mxfp4", "nvfp4"}
    result = nf.convert_model(llama, to=np.float16, runtimes="vllm,transformers", dry_run=True)
    assert (result.target, set(result.recipe["for"])) == ("f16", {"vllm", "transformers"})


def test_a_damaged_model_has_findings(llama, tmp_path):
    shutil.copytree(llama, tmp_path / "m")
    os.truncate(tmp_path / "m/model.safetensors", 3000)
    audit = nf.check(tmp_path / "m")
    assert not audit and audit.findings[0].kind == "index"


def test_warnings_and_errors_are_pythons(llama, tmp_path):
    np.save(tmp_path / "x.npy", [1.0, 1e6])
    with pytest.warns(nf.NarrowWarning, match="e4m3fn") as caught:
        result = nf.convert_model(tmp_path / "x.npy", to="e4m3fn", dry_run=True, min_snr=-np.inf)
    assert caught[0].filename == __file__ and result.warnings[0].code == "overflow"
    with pytest.raises(nf.BadValueError):
        nf.convert_model(tmp_path / "x.npy", to="e4m3fn", overflow="error", dry_run=True)
    with pytest.raises(FileNotFoundError, match="nothing"):
        nf.open(tmp_path / "nothing.safetensors")
    for options, message in (
        ({"to": "nvpf4"}, "^unknown target.*did you mean nvfp4"),
        ({"to": "bf16", "threads": -1}, "^threads cannot be"),
        ({"to": "bf16", "only": []}, "selects no tensor"),
        ({"to": "bf16", "recipe": {}}, "cannot go with a recipe"),
        ({"recipe": {"too": "bf16"}}, '^unknown key "too"'),
    ):
        with pytest.raises(nf.NarrowError, match=message):
            nf.convert_model(llama, tmp_path / "out", **options)


def test_tensors_are_read_as_they_are_stored(llama):
    data = (llama / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    with nf.open(llama) as model:
        assert model.keys() == header.keys() and "nothing" not in model
        for name, entry in header.items():
            want = np.frombuffer(data[start:][slice(*entry["data_offsets"])], ml_dtypes.bfloat16)
            np.testing.assert_array_equal(model[name], want.reshape(entry["shape"]), strict=True)
            np.testing.assert_array_equal(model.read(name, "e3m2").ravel(), want.astype(ml_dtypes.float6_e3m2fn))
        with pytest.raises(KeyError):
            model["nothing"]
    with pytest.raises(nf.NarrowError, match="closed"):
        model[name]


def test_any_type_is_read_under_any_name(tmp_path):
    arrays = {
        "long": np.arange(700_001, dtype=np.int32),
        "fortran": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        "flag": np.array(True),
        "complex": np.array([1 + 2j], np.complex64),
        "empty": np.zeros((0, 3), np.float16),
    }
    path = tmp_path / os.fsdecode(b"caf\xe9.npz")
    np.savez(path, **arrays)
    model = nf.open(path)
    for name, want in arrays.items():
        np.testing.assert_array_equal(model[name], want, strict=True)
    with pytest.raises(nf.NarrowError, match="cannot be read as f32"):
        model.read("long", "f32")


def test_the_hub_follows_os_environ(llama, tmp_path, monkeypatch):
    nf.check(llama)  # Go's runtime starts before the variables are set
    commit, repository = "1" * 40, tmp_path / "models--acme--tiny"
    shutil.copytree(llama, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setenv("HF_ENDPOINT", "not a URL")
    with pytest.raises(nf.NarrowError, match="HF_ENDPOINT"):
        nf.open("hf://acme/tiny")
    monkeypatch.delenv("HF_ENDPOINT")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    assert nf.compare("hf://acme/tiny", llama).identical


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_examples_run(page, root, llama, tmp_path):
    shutil.copytree(root / "examples", tmp_path / "examples")
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (root / page).read_text())
    assert blocks
    subprocess.run([sys.executable, "-c", "".join(blocks)], cwd=tmp_path, check=True)
