import io
import sys

import numpy as np
import pytest
from support.processes import run

from stridewise import _disk
from stridewise._cli import main

WORK = """
import numpy as np
from neighbour import SCALE

def f(x, axis):
    return (x * SCALE).sum(axis)
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Gives the exit status, and what is printed and complained of."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "work.py").write_text(WORK)
    (tmp_path / "neighbour.py").write_text("SCALE = 2")

    def call(*arguments, input=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input)))
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def module(command, tmp_path):
    text = command("show", "work.py:f", "f32[n,128]", "1")[1]
    (tmp_path / "f.mlir").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    return text


def test_a_named_size_is_symbolic(command, module):
    assert "(%arg0: tensor<?x128xf32>" in module
    assert "-> tensor<?xf32>" in module
    assert "define" in command("show", "work.py:f", "i8[3, m]", "None", "--stage", "llvm")[1]


def test_show_writes_a_file(command, tmp_path):
    arguments = "show", "work.py:f", "f32[n,128]", "1"
    assert command(*arguments, "-o", str(file := tmp_path / "f.mlir"))[1] == ""
    assert file.read_text("utf-8") == command(*arguments)[1]


def test_passes_in_a_row_give_the_stage_that_show_prints(command, module):
    text = module
    for name in ("simplify", "fuse", "bufferize"):
        status, text, _ = command("opt", "-", "--pass", name, input=text.encode())
        assert status == 0
    assert text == command("show", "work.py:f", "f32[n,128]", "1", "--stage", "lhlo")[1]
    assert "vector.load" in command("opt", "-", "--pass", "lower-to-loops", input=text.encode())[1]
    assert command("opt", "f.mlir")[1] == module


def test_run_saves_the_results(command, module, tmp_path):
    np.save("x.npy", x := np.arange(384, dtype="f4").reshape(3, 128))
    assert command("run", "f.mlir", "x.npy", "-o", "out.npz") == (0, "", "")
    np.testing.assert_array_equal(np.load("out.npz")["arr_0"], 2 * x.sum(1), strict=True)
    saved = (tmp_path / "out.npz").read_bytes()
    assert command("run", "f.mlir", "-o", "out.npz")[0] == 1
    assert (tmp_path / "out.npz").read_bytes() == saved


def test_clearing_the_cache_leaves_other_files(command, tmp_path, monkeypatch):
    monkeypatch.setenv("STRIDEWISE_CACHE_DIR", str(tmp_path))
    _disk.write("key", b"code")
    assert "1 files" in command("cache")[1]
    assert command("cache", "clear")[0] == 0
    assert "0 files" in command("cache")[1]
    assert (tmp_path / "work.py").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "COMMAND"),
        ("show work.py", "FILE.py:FUNCTION"),
        ("show missing.py:f", "missing.py"),
        ("show work.py:g", "no function named 'g'"),
        ("show work.py:f f33[n] 0", "'f33[n]' is no type"),
        ("show work.py:f f32[n]", "axis"),
        ("show work.py:f f32[n] 0 --stage fast", "invalid choice"),
        ("opt work.py", "line 2, column 1"),
        ("opt f.mlir --pass faster", "invalid choice"),
        ("opt f.mlir --pass lower-to-loops", "takes the lhlo stage"),
        ("run f.mlir work.py", "work.py is not an .npy file"),
        ("run f.mlir", "takes 1 arguments"),
        ("export work.py:f f32[n] 0 --name int", "cannot be the name"),
        ("export work.py:f f32[n] 0 --name free", "C library"),
        ("cache fill", "invalid choice"),
    ],
)
def test_bad_input_gives_one_line(command, module, arguments, complaint):
    status, printed, error = command(*arguments.split())
    assert (status > 0, printed, error.count("\n")) == (True, "", 1)
    assert complaint in error


@pytest.mark.parametrize("name", ["show", "opt", "run", "export", "cache"])
def test_each_command_has_help(command, name):
    status, printed, _ = command(name, "--help")
    assert (status, printed.split()[:3]) == (0, ["usage:", "stridewise", name])


def test_it_runs_as_a_module():
    assert "export" in run("-m", "stridewise", "--help").stdout
