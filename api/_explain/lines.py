"""How source lines are named and quoted."""

from __future__ import annotations

import itertools
import linecache
import os
from collections.abc import Iterable

from ..ir.core import Location

_LONGEST_QUOTE = 90


def quoted(line: Location) -> str:
    source = linecache.getline(*line).strip()
    if len(source) > _LONGEST_QUOTE:
        source = f"{source[: _LONGEST_QUOTE - 3]}..."
    return f"{ranges([line])}  {source}".rstrip()


def runs(lines: Iterable[Location]) -> list[list[Location]]:
    """Groups of lines that have nothing but blanks and comments between them."""
    groups: list[list[Location]] = []
    for line in sorted(lines):
        if groups and _follows(groups[-1][-1], line):
            groups[-1].append(line)
        else:
            groups.append([line])
    return groups


def _follows(last: Location, line: Location) -> bool:
    between = (linecache.getline(line.file, k) for k in range(last.line + 1, line.line))
    return last.file == line.file and all(x and x.lstrip()[:1] in ("", "#") for x in between)


def ranges(lines: Iterable[Location]) -> str:
    """As in `model.py:3-5, 9; tools.py:20`."""
    return "; ".join(
        f"{os.path.basename(file)}:{', '.join(map(_range, group))}"
        for file, group in itertools.groupby(runs(lines), lambda run: run[0].file)
    )


def _range(run: list[Location]) -> str:
    return f"{run[0].line}-{run[-1].line}" if run[1:] else str(run[0].line)
