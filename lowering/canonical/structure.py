"""The sweep that gives canonical MHLO."""

from ..optimize.outline import inlining
from . import control
from .simplify import simplify

structure_loops = simplify + control.rules + inlining
