"""Splitting a function that does not compile whole into a driver and its regions."""

from .plans import Compiler, Plan, Split
from .regions import Region

__all__ = ["Compiler", "Plan", "Region", "Split"]
