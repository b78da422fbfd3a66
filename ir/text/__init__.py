"""MLIR text, in and out.

    Function  --writer-->  tree  --printer-->  text
              <--reader--        <--parser--

`declarations` says how each op maps to the tree, and `formats` how it looks in its custom form.
"""

from __future__ import annotations

from ..core import Function, Location
from . import declarations  # noqa: F401  (it registers the syntax of ops)
from .module import Module
from .parser import Parser
from .printer import Printer
from .tree import MLIRError, Node
from .writer import Writer

__all__ = ["MLIRError", "lines_with_sources", "parse", "to_text"]


def to_text(function: Function, *, generic: bool = False, dialect: str = "mhlo") -> str:
    return Printer(generic).node(Writer(dialect).module(function)) + "\n"


def lines_with_sources(function: Function) -> list[tuple[str, Location | None]]:
    """Each line of the text, and the user's line that its op came from."""
    sources: list[Location | None] = []

    class Marking(Printer):
        def node(self, node: Node) -> str:
            sources.append(node.source)
            return f"\0{len(sources) - 1}\0{super().node(node)}"

    lines = (
        line.split("\0")
        for line in Marking(False).node(Writer("mhlo").module(function)).split("\n")
    )
    return [("".join(parts[::2]), sources[int(parts[1])] if parts[1:] else None) for parts in lines]


def parse(text: str) -> Function:
    """The verified `main` of a module of any stage. What `sw.*` attributes claim is believed."""
    return Module(Parser(text).module()).read(trusted=True)
