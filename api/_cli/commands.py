"""What each command does. Its docstring is its help."""

from __future__ import annotations

import io
import re
import sys
import time
from argparse import Namespace
from pathlib import Path

import numpy as np

from .. import _disk
from .._export import export_kernel
from .._mlir import compile_mlir
from ..backends.cpu import jit
from ..ir.text import to_text
from ..ir.text.jaxlib import parse_any
from ..ir.text.module import Module
from ..ir.types import Array
from ..ir.verify import verify
from ..lowering.pipeline import NAMED, input_of, run_pass
from .declared import Declared
from .targets import has_suffix, load_function, read_mlir


def show(options: Namespace) -> None:
    """Print one stage of a function's compilation."""
    lowered = Declared(options.arguments).lower(load_function(options.target))
    _write(lowered.text(options.stage, generic=options.generic), options.output)


def opt(options: Namespace) -> None:
    """Verify an MLIR module of any stage, run passes on it, and print it."""
    function = Module(parse_any(read_mlir(options.file))).read(trusted=True)
    for name, each in [(given, each) for given in options.passes for each in NAMED[given]]:
        start = time.perf_counter()
        try:
            function = run_pass(each, function, jit.host())
            seconds = time.perf_counter() - start
            verify(function)
        except (ValueError, NotImplementedError, LookupError, AssertionError) as error:
            raise ValueError(f"the pass {name} takes {input_of(name)}: {error}") from None
        except MemoryError:
            raise MemoryError(f"the module is too large for the pass {name}") from None
        if options.timing:
            print(f"{1000 * seconds:9.2f} ms  {each.name}", file=sys.stderr)
    _write(to_text(function, generic=options.generic), options.output)


def _write(text: str, file: str | None) -> None:
    if file is None or file == "-":
        print(text, end="")
    else:
        Path(file).write_text(text, encoding="utf-8")


def _array_in(file: str) -> Array:
    with open(file, "rb") as contents:
        try:
            return np.lib.format.read_array(contents)
        except MemoryError as error:
            raise MemoryError(f"the header of {file} asks for too much. {error}") from None
        except Exception as error:  # NumPy passes on whatever Python's parser makes of a header.
            raise ValueError(f"{file} is not an .npy file of numbers: {error}") from None


def run(options: Namespace) -> None:
    """Compile an MHLO or StableHLO module, and run it on arrays."""
    returned = compile_mlir(read_mlir(options.file))(*map(_array_in, options.inputs))
    results = returned if isinstance(returned, tuple) else (returned,)
    if options.output:
        np.savez(archive := io.BytesIO(), *results, allow_pickle=False)
        Path(options.output).write_bytes(archive.getvalue())
    else:
        print(*results, sep="\n")


def export(options: Namespace) -> None:
    """Write an object file and a C header, for programs that have no Python."""
    function, declared = load_function(options.target), Declared(options.arguments)
    is_module = has_suffix(options.target, ".mlir")
    own = Path(options.target).stem if is_module else options.target.rpartition(":")[2]
    name = options.name or re.sub(r"\W", "_", own, flags=re.ASCII)
    output = Path(options.output or f"{name}.o")
    if has_suffix(output.name, ".h"):
        raise ValueError(f"{output} would be both the object file and the header")
    parameters = filter(declared.is_typed, range(len(declared.arguments)))
    code, header = export_kernel(
        name, declared.lower(function), function, declared.arguments, list(parameters)
    )
    output.write_bytes(code)
    output.with_suffix(".h").write_text(header, encoding="utf-8")
    print(f"wrote {output} and {output.with_suffix('.h')}")


def cache(options: Namespace) -> None:
    """Show the disk cache, or clear it."""
    entries = _disk.entries()
    size = f"{len(entries)} files, {sum(each.stat().st_size for each in entries) / 2**20:.1f} MiB"
    if options.action == "clear":
        for each in entries:
            each.unlink(missing_ok=True)
        print(f"{_disk.folder()}: removed {size}")
    else:
        off = "" if _disk.is_enabled() else " (turned off by STRIDEWISE_CACHE=0)"
        print(f"{_disk.folder()}: {size} of at most {_disk.LARGEST_CACHE_BYTES >> 20}{off}")
