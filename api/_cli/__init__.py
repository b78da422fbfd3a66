"""The `stridewise` command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from .._pipeline import STAGES
from ..ir.text.messages import abridged
from ..lowering.pipeline import NAMED
from . import commands

_TARGET = "FILE.py:FUNCTION, or FILE.mlir"
_ARGUMENT = (
    "an array's type, such as 'f32[n,128]', in which a name is a symbolic size; a scalar's type, "
    "such as f64, int or float; or a constant in Python's syntax"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {abridged(message)}\n")


def _parser() -> _Parser:
    parser = _Parser(prog="stridewise", description="A JIT compiler for NumPy.")
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        added = choices.add_parser(name, help=run.__doc__, description=run.__doc__)
        added.set_defaults(run=run)
        return added

    show, opt = command("show", commands.show), command("opt", commands.opt)
    run, export = command("run", commands.run), command("export", commands.export)
    for each in (show, export):
        each.add_argument("target", help=_TARGET)
        each.add_argument("arguments", nargs="*", metavar="TYPE", help=_ARGUMENT)
    for each in (opt, run):
        each.add_argument("file", help="an MLIR module, or - for standard input")
    for each in (show, opt):
        each.add_argument("--generic", action="store_true", help="print MLIR's generic form")
        each.add_argument("-o", "--output", help="a file to write, in place of standard output")
    show.add_argument("--stage", choices=STAGES, default="mhlo", help="the default is mhlo")
    listed = f"one of {', '.join(NAMED)}; several run in order"
    opt.add_argument(
        "--pass",
        dest="passes",
        action="append",
        default=[],
        choices=NAMED,
        metavar="NAME",
        help=listed,
    )
    opt.add_argument("--timing", action="store_true", help="report the time of each pass")
    run.add_argument("inputs", nargs="*", metavar="ARRAY.npy", help="one for each argument")
    run.add_argument(
        "-o", "--output", help="an .npz file for the results, which are otherwise printed"
    )
    export.add_argument("-o", "--output", help="the object file; its header is written beside it")
    export.add_argument("--name", help="the C function's name, if not the function's own")
    cache = command("cache", commands.cache)
    cache.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        print(f"stridewise {options.command}: error: {abridged(_cause(error))}", file=sys.stderr)
        return 1
    return 0


def _cause(error: Exception) -> str:
    """The user's own code runs here, so the error may be of any kind, and have no text."""
    kind = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
    if not (text := str(error)):
        return kind
    return text if isinstance(error, ValueError | OSError) else f"{kind}: {text}"
