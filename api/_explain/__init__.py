"""What `f.explain(...)` gives."""

from __future__ import annotations

import html
import os
from collections.abc import Callable
from pathlib import Path

from .page import page
from .report import Report
from .text import text

__all__ = ["Explanation", "Report"]


class Explanation:
    """What is compiled and what stays in Python, then the kernels, copies and host calls."""

    def __init__(self, report: Callable[[], Report]) -> None:
        self._report = report

    def __str__(self) -> str:
        return text(self._report())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """In a frame, the page's styles and script cannot touch the notebook."""
        look = "width: 100%; height: 40em; border: 1px solid #ccc"
        contents = html.escape(page(self._report()))
        return f'<iframe sandbox="allow-scripts" style="{look}" srcdoc="{contents}"></iframe>'

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML file, with the source beside the stages."""
        Path(path).write_text(page(self._report()), encoding="utf-8", errors="backslashreplace")
