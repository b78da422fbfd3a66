"""What a release has saved still opens. Each folder here was written by that version's compiler."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import stridewise as sw
from stridewise._cli import main
from stridewise.ir.text import parse, to_text

VERSIONS = sorted(Path(__file__).parent.glob("version_*"))
SAVED = [file for folder in VERSIONS for file in sorted(folder.glob("*.mlir"))]
NEXT_PASS = {"lhlo": "lower-to-loops", "loops": "expand-memrefs", "mhlo": "simplify"}


@pytest.mark.parametrize("file", SAVED, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_saved_text_opens_whole(file, capsys):
    text, stage = file.read_text(), file.suffixes[0][1:]
    assert to_text(parse(text), dialect="stablehlo" if stage == "stablehlo" else "mhlo") == text
    if stage in NEXT_PASS:
        assert main(["opt", str(file), "--pass", NEXT_PASS[stage]]) == 0
        assert "func.func @main" in capsys.readouterr().out


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_saved_module_runs(folder):
    x, rows = np.arange(12.0).reshape(4, 3) - 4, np.array([3, 0, 3])
    results = sw.compile_mlir((folder / "step.mhlo.mlir").read_text())(x.copy(), rows, 0.5)
    expected = runpy.run_path(folder / "work.py")["step"](x, rows, 0.5)
    np.testing.assert_equal(results, (*expected, x))


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_an_export_has_the_same_c_interface(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["export", f"{folder / 'work.py'}:step", "f64[n,3]", "i64[m]", "float"]) == 0
    new, old = ((each / "step.h").read_text().splitlines() for each in (tmp_path, folder))
    # Checks that have been merged no longer need a status each. No status is new, or has changed.
    assert new == [line for line in old if line in new or not line.lstrip().startswith("case ")]
    assert {x.partition("return")[2] for x in new} == {x.partition("return")[2] for x in old}
