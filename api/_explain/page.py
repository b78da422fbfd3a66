"""The HTML page of an explanation. All text in it is escaped, and its script holds no data."""

from __future__ import annotations

import linecache
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import NamedTuple

from ..ir.core import Location

# Source lines that are shown on each side of one that made an op.
_CONTEXT = 3


class Entry(NamedTuple):
    title: str
    text: str
    lines: Sequence[Location]
    depth: int


def page(
    summary: str,
    entries: Sequence[Entry],
    history: Sequence[str],
    stages: Mapping[str, Sequence[tuple[str, Location | None]]],
) -> str:
    used = {line for rows in stages.values() for _, line in rows if line}
    keys = {line: str(key) for key, line in enumerate(sorted(used))}

    def row(markup: str, lines: Iterable[Location | None], look: str = "") -> str:
        own = " ".join(keys[line] for line in lines if line in keys)
        return f'<div data-from="{own}" class="{look}">{markup}</div>'

    found = [
        row(f"{'  ' * depth}<b>{escape(title)}</b>: {escape(text)}", lines, "finding")
        for title, text, lines, depth in entries
    ]
    found += [row(escape(each), (), "finding") for each in history]
    panels = {"findings": found} | {
        name: [row(escape(text), [line]) for text, line in rows] for name, rows in stages.items()
    }
    return Template(Path(__file__).with_name("page.html").read_text()).substitute(
        summary=escape(summary),
        source="".join(_source(keys)),
        tabs="".join(f'<button role="tab" data-stage="{name}">{name}</button>' for name in panels),
        panels="".join(f'<pre id="{name}">{"".join(rows)}</pre>' for name, rows in panels.items()),
    )


def _source(keys: Mapping[Location, str]) -> Iterator[str]:
    nearby = {
        Location(file, line + k) for file, line in keys for k in range(-_CONTEXT, _CONTEXT + 1)
    }
    previous = Location("", 0)
    for line in sorted(each for each in nearby if each in keys or linecache.getline(*each)):
        if line.file != previous.file:
            yield f"<h2>{escape(Path(line.file).name)}</h2>"
        elif line.line > previous.line + 1:
            yield '<div class="idle">…</div>'
        text = f"<i>{line.line}</i>{escape(linecache.getline(*line).rstrip())}"
        if line in keys:
            yield f'<button data-line="{keys[line]}" aria-pressed="false">{text}</button>'
        else:
            yield f'<div class="idle">{text}</div>'
        previous = line
