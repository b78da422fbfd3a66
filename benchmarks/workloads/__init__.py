"""The suite's programs, in ordinary NumPy. Each module is one family of them."""

import importlib
import pkgutil

from .registry import WORKLOADS

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")

__all__ = ["WORKLOADS"]
