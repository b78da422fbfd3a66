"""Files as people save them, and input of any size."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest

from stridewise._cli import main

WORK = "def total(x):\n    return (x * 2).sum(0)\n"
DOUBLE = """// Twice a vector.
func.func @main(%x: tensor<2xf64>) -> tensor<2xf64> {
  %y = mhlo.add %x, %x : tensor<2xf64>  // by addition
  return %y : tensor<2xf64>
}
"""
VAST = "tensor<100000000x10000000xf32>"
SPLAT = f"""func.func @main() -> {VAST} {{
  %0 = mhlo.constant dense<1.5> : {VAST}
  return %0 : {VAST}
}}
"""
TOKEN = "q" * 100_000


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("work.py").write_text(WORK)
    Path("double.mlir").write_text(DOUBLE)
    np.save("x.npy", [1.0, 2.0])


@pytest.fixture
def printed(capsys):
    def call(*arguments):
        status, (output, error) = main(arguments), capsys.readouterr()
        assert (status, error) == (0, "")
        return output

    return call


@pytest.fixture
def complaint(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit, match=r"[12]"):
            sys.exit(main(arguments))
        output, error = capsys.readouterr()
        assert (output, error[:-1].isprintable(), len(error) < 1100) == ("", True, True)
        return error

    return call


@pytest.mark.parametrize(
    ("sizes", "shown"),
    [
        ("a,b,c,d,e,f", "?x" * 6),
        ("a,b,c,d,e,f,g,h,i,j,k,l", "?x" * 12),
        ("1000000,1000000", "1000000x1000000x"),
    ],
)
def test_a_declared_array_may_be_larger_than_memory(printed, sizes, shown):
    assert f"%arg0: tensor<{shown}f64>" in printed("show", "work.py:total", f"f64[{sizes}]")


@pytest.mark.parametrize("type", [f"f64[{10**9},{10**9}]", f"u8[{10**30}]", "{[]: 1}"])
def test_an_impossible_type_is_named(complaint, type):
    assert repr(type) in complaint("show", "work.py:total", type)


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (TOKEN, "is unknown, or has no custom form"),
        (DOUBLE.replace("f64", TOKEN), "is unknown or unsupported"),
        (DOUBLE.replace("return %y", f"return %{TOKEN}"), "is not defined here"),
        (f'func.func @main() {{ "{TOKEN.replace("q", "q ")}"() : () -> ()\n return }}', ""),
        ('func.func @main() { "\x1b[2J"() : () -> ()\n return }', ""),
    ],
    ids=["op", "type", "value", "words", "escape"],
)
def test_a_long_token_is_quoted_in_part(complaint, text, ending):
    Path("bad.mlir").write_text(text)
    error = complaint("opt", "bad.mlir")
    assert "error: line " in error
    assert error.endswith(f"{ending}\n")


@pytest.mark.parametrize(
    "arguments", [[TOKEN], ["opt", TOKEN], ["show", "work.py:total", TOKEN], ["show", TOKEN]]
)
def test_a_long_argument_is_quoted_in_part(complaint, arguments):
    assert "qqq...qqq" in complaint(*arguments)


def test_a_vast_splat_is_never_expanded(printed, complaint):
    Path("splat.mlir").write_text(SPLAT)
    assert f"dense<1.5> : {VAST}" in printed("opt", "splat.mlir")
    passes = (f"--pass={name}" for name in ("simplify", "fuse", "bufferize", "lower-to-loops"))
    assert "scf.for" in printed("opt", "splat.mlir", *passes)
    assert "out of memory: unable to allocate an array" in complaint("run", "splat.mlir")
    lanes = f"vector<{10**12}xi64>"
    Path("lanes.mlir").write_text(
        SPLAT.replace(VAST, lanes).replace("mhlo", "arith").replace("1.5", "3")
    )
    assert f"dense<3> : {lanes}" in printed("opt", "lanes.mlir")


@pytest.mark.parametrize(
    ("raised", "cause"), [("MemoryError", "out of memory"), ("ValueError", "ValueError")]
)
def test_an_error_without_text_is_named(complaint, raised, cause):
    Path("fails.py").write_text(f"raise {raised}")
    assert complaint("show", "fails.py:f").endswith(f"error: {cause}\n")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"}", b" "),
        (b"'shape'", b"['hap']"),
        (b"<f8", b"<,8"),
        (b"(2,), }" + b" " * 17, b"(%d,), }" % 10**17),
        (b"(2,), }" + b" " * 30, b"(%d,), }" % 10**30),
    ],
)
def test_a_broken_header_names_its_file(complaint, old, new):
    Path("broken.npy").write_bytes(Path("x.npy").read_bytes().replace(old, new))
    assert "broken.npy" in complaint("run", "double.mlir", "broken.npy")


def test_suffixes_may_be_in_capitals(printed, complaint):
    Path("LOUD.PY").write_text(WORK)
    Path("TWICE.MLIR").write_text(DOUBLE)
    assert printed("show", "LOUD.PY:total", "f32[n]") == printed("show", "work.py:total", "f32[n]")
    assert "mhlo.add" in printed("opt", "TWICE.MLIR")
    assert "both the object file and the header" in complaint("export", "TWICE.MLIR", "-o", "A.H")


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
def test_any_line_end_ends_a_comment(printed, complaint, monkeypatch, line_end):
    saved = DOUBLE.replace("\n", line_end).encode("utf-8-sig")
    Path("saved.mlir").write_bytes(saved)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved)))
    assert printed("run", "saved.mlir", "x.npy") == printed("run", "-", "x.npy") == "[2. 4.]\n"
    Path("saved.mlir").write_bytes(saved.replace(b"%y :", b"%z :"))
    assert "line 4, column 10" in complaint("opt", "saved.mlir")


def test_another_encoding_names_its_file(complaint):
    Path("wide.mlir").write_text(DOUBLE, encoding="utf-16")
    assert "wide.mlir is not MLIR text in UTF-8" in complaint("opt", "wide.mlir")
