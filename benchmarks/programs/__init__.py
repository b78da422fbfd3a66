"""Whole programs in plain NumPy and SciPy, one to a module.

A module's `case(size)` returns a function and fresh arguments, and `TINY` is a size for tests.
Each was written before it was first compiled. None may be changed to suit the compiler.
"""

import importlib
import pkgutil

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


def load(name):
    return importlib.import_module(f"{__name__}.{name}")
