"""What `f.explain(...)` gives."""

from __future__ import annotations

import html
import linecache
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._pipeline import Lowered
from .._survey import Survey
from ..ir.core import Location
from ..ir.text import lines_with_sources
from ..tracer.memory import native_copy
from .findings import Finding, findings
from .page import Entry, page

_PLURALS = {
    "kernel": "kernels",
    "temporary": "temporaries",
    "copy": "copies",
    "host call": "host calls",
}


class Explanation:
    """The kernels, temporaries, copies and host calls of one version, and why it was compiled."""

    def __init__(self, survey: Survey) -> None:
        self._survey, self._history = survey, survey.history
        self._findings = [
            finding
            for lowered in (part.lowered for part in survey.parts)
            for finding in (
                *_copied_arguments(lowered),
                *findings(lowered._lhlo, lowered._target.vector_bits),
            )
        ]

    def _summary(self) -> str:
        counts = Counter(each.kind for each in self._findings)
        parts = (f"{counts[k]} {k if counts[k] == 1 else many}" for k, many in _PLURALS.items())
        return f"{self._survey.name}: {', '.join(parts)}"

    def _entries(self) -> Iterator[Entry]:
        counts: Counter[str] = Counter()
        for kind, lines, text, depth in self._findings:
            counts[kind] += 1
            yield Entry(f"{kind.capitalize()} {counts[kind]}", text, lines, depth)

    def __str__(self) -> str:
        rows = [self._summary(), ""]
        for title, text, lines, depth in self._entries():
            rows.append(f"{'  ' * depth}{title}: {text}")
            rows += [f"{'  ' * depth}    {_quoted(line)}" for line in lines]
        return "\n".join([*rows, "", *self._history]).rstrip()

    __repr__ = __str__

    def _page(self) -> str:
        shown = ("mhlo", "lhlo", "loops")
        stages = {
            name: [
                row
                for part in self._survey.parts
                for row in lines_with_sources(getattr(part.lowered, f"_{name}"))
            ]
            for name in shown
        }
        return page(self._summary(), list(self._entries()), self._history, stages)

    def _repr_html_(self) -> str:
        """In a frame, the page's styles and script cannot touch the notebook."""
        look = "width: 100%; height: 40em; border: 1px solid #ccc"
        contents = html.escape(self._page())
        return f'<iframe sandbox="allow-scripts" style="{look}" srcdoc="{contents}"></iframe>'

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML file, with the source beside the stages."""
        Path(path).write_text(self._page(), encoding="utf-8", errors="backslashreplace")


def _quoted(line: Location) -> str:
    return f"{os.path.basename(line.file)}:{line.line}  {linecache.getline(*line).strip()}".rstrip()


def _copied_arguments(lowered: Lowered) -> Iterator[Finding]:
    for guard in lowered._signature.inputs:
        if getattr(guard.term, "function", None) is native_copy:
            why = "an array that is unaligned, byte-swapped or oddly strided is copied in each call"
            yield Finding("copy", (), why, 0)
