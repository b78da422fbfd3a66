"""An explanation as plain text."""

from __future__ import annotations

from collections.abc import Iterator

from .lines import quoted
from .report import Listing, Report, Section


def text(report: Report) -> str:
    paragraphs = [
        [report.headline],
        *map(_section, report.summary),
        *map(_listing, report.listings),
        *map(_section, report.overflow),
        report.survey.history,
    ]
    return "\n\n".join(filter(None, map("\n".join, paragraphs)))


def _section(section: Section) -> Iterator[str]:
    yield section.title
    for row in section.rows:
        yield f"  {row.share}  {row.text}" if row.share else f"  {row.text}"
        yield from (f"      {note}" for note in row.notes)


def _listing(listing: Listing) -> Iterator[str]:
    if listing.entries:
        yield listing.title or "Details"
    for entry in listing.entries:
        indent = "  " * (entry.finding.depth + 1)
        yield f"{indent}{entry.heading}: {entry.finding.text}"
        yield from (f"{indent}    {quoted(line)}" for line in entry.finding.lines)
