"""What jaxlib does for us: it reprints StableHLO's custom syntax in the generic form."""

from __future__ import annotations

import re
from typing import Any

from .parser import ForeignSyntax, Parser
from .scanner import STRING, Scanner
from .tree import MLIRError, Node, Position

_LOCATION = re.compile(rf"{STRING.pattern}|//[^\n]*|(?:#[\w$.]+\s*=\s*)?(?<![\w$.%@])(loc)(?=\()")
# MLIR takes quadratic time to read a number.
_LONG_NUMBER = re.compile(rf"{STRING.pattern}|//[^\n]*|(?<![\w$.%@])([0-9][\w.]{{2000}})")


def import_jax(feature: str) -> Any:
    try:
        import jax
    except ImportError as error:
        raise ImportError(f"{feature} needs JAX: pip install 'stridewise[jax]'") from error
    return jax


def parse_any(text: str) -> Node:
    """The module in a text, whatever its syntax. Positions are those of the text as given."""
    parser = Parser(text)
    try:
        return parser.module()
    except ForeignSyntax as error:
        for found in _LONG_NUMBER.finditer(parser.text):
            if found[1]:
                parser.advance_to(found.start())
                raise MLIRError(parser.position, "this number has too many digits") from None
        import_jax(f"{error}. Reading the custom syntax of StableHLO")
        return _reprinted(parser.text, error.position)


def _reprinted(text: str, fallback: Position) -> Node:
    from jax.interpreters.mlir import make_ir_context
    from jaxlib.mlir import ir

    with make_ir_context():
        try:
            module = ir.Module.parse(_without_locations(text.replace("\ufeff", " ")))
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            found = re.search(r":(\d+):(\d+)", str(first.location))
            position = Position(int(found[1]), int(found[2])) if found else fallback
            raise MLIRError(position, first.message) from None
        generic = module.operation.get_asm(
            print_generic_op_form=True, enable_debug_info=True, use_local_scope=True
        )
    return Parser(generic, reprinted=True).module()


def _without_locations(text: str) -> str:
    """With blanks for each `loc(...)`, so that MLIR reports where in the text an op is."""
    scanner, parts, done = Scanner(text), [], 0
    for found in _LOCATION.finditer(text):
        if found[1] and found.start() >= done:
            scanner.advance_to(found.end())
            end = found.end() + len(scanner.balanced()) + 2
            parts += [text[done : found.start()], re.sub(r"[^\n]", " ", text[found.start() : end])]
            done = end
    return "".join(parts) + text[done:]
