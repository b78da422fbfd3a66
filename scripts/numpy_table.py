"""Regenerate the table of native functions in docs/numpy.md: python scripts/numpy_table.py"""

from __future__ import annotations

from pathlib import Path

import numpy as np

from stridewise.tracer.numpy.formulas import FORMULAS
from stridewise.tracer.numpy.registry import FUNCTIONS, UFUNC_METHODS

PAGE = Path(__file__).parents[1] / "docs" / "numpy.md"
MARKER = "<!-- The rest of this page is written by scripts/numpy_table.py. -->"


def _is_native(thing: object) -> bool:
    subscript = getattr(type(thing), "__getitem__", None)
    return any(callable(each) and each in {*FUNCTIONS, *FORMULAS} for each in (thing, subscript))


def _is_listed(name: str) -> bool:
    """The types that are named after C's are native or not by the platform."""
    return not name.startswith("_") and name.removeprefix("u") not in ("intc", "long", "longlong")


def table() -> str:
    modules = [np, np.linalg, np.fft, np.lib.stride_tricks]
    rows = {}
    for module in modules:
        # Other libraries add names to NumPy, though not to its `__all__`.
        names = getattr(module, "__all__", dir(module))
        public = sorted(name for name in names if _is_listed(name))
        native = [name for name in public if _is_native(getattr(module, name))]
        ufuncs = [name for name in native if isinstance(getattr(module, name), np.ufunc)]
        rows[f"`{module.__name__}` ufuncs"] = ufuncs
        rows[f"`{module.__name__}`"] = [name for name in native if name not in ufuncs]
    rows["ufunc methods"] = sorted(name for name in UFUNC_METHODS if name != "__call__")
    cells = {title: ", ".join(f"`{name}`" for name in names) for title, names in rows.items()}
    lines = [f"| {title} | {names} |" for title, names in cells.items() if names]
    return "\n".join(["| Where | Native |", "|---|---|", *lines])


def page() -> str:
    return f"{PAGE.read_text().partition(MARKER)[0]}{MARKER}\n\n{table()}\n"


if __name__ == "__main__":
    PAGE.write_text(page())
