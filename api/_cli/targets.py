"""The function or the module that a command names."""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import cast

from .._jit import Jitted, jit
from .._mlir import compile_mlir


def has_suffix(file: str, suffix: str) -> bool:
    return file.lower().endswith(suffix)


def read_mlir(file: str) -> str:
    contents = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    try:
        return contents.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        name = "the standard input" if file == "-" else file
        raise ValueError(f"{name} is not MLIR text in UTF-8: {error}") from None


def load_function(target: str) -> Jitted[..., object]:
    if has_suffix(target, ".mlir") or target == "-":
        return cast("Jitted[..., object]", compile_mlir(read_mlir(target)))
    file, _, name = target.rpartition(":")
    stem = Path(file).stem
    loader = SourceFileLoader(stem, str(Path(file).absolute())) if has_suffix(file, ".py") else None
    spec = importlib.util.spec_from_file_location(stem, file, loader=loader)
    if not (name and spec and spec.loader):
        raise ValueError(f"expected FILE.py:FUNCTION or FILE.mlir, got {target!r}")
    sys.path.insert(0, str(Path(file).resolve().parent))
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    function: object = module
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        raise ValueError(f"{file} has no function named {name!r}")
    return function if isinstance(function, Jitted) else jit(function)
