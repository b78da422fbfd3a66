"""MLIR text, in and out.

    Function  --writer-->  tree  --printer-->  text
              <--reader--        <--parser--

`declarations` says how each op maps to the tree, and `formats` how it looks in its custom form.
"""

from __future__ import annotations

from ..core import Function
from . import declarations  # noqa: F401  (it registers the syntax of ops)
from .module import Module
from .parser import Parser
from .printer import Printer
from .tree import MLIRError
from .writer import Writer

__all__ = ["MLIRError", "parse", "to_text"]


def to_text(function: Function, *, generic: bool = False, dialect: str = "mhlo") -> str:
    return Printer(generic).node(Writer(dialect).module(function)) + "\n"


def parse(text: str) -> Function:
    """The verified `main` of a module of any stage. What `sw.*` attributes claim is believed."""
    return Module(Parser(text).module()).read(trusted=True)
