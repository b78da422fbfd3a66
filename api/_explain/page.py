"""The HTML page of an explanation. All text in it is escaped, and its script holds no data."""

from __future__ import annotations

import linecache
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template

from ..ir.core import Location
from ..ir.text import lines_with_sources
from .report import Report, Section
from .times import duration

# Source lines that are shown on each side of one that the page speaks of.
_CONTEXT = 3
_STAGES = ("mhlo", "lhlo", "loops")


def page(report: Report) -> str:
    listings, survey = report.listings, report.survey
    stages = {
        name: [lines_with_sources(each.lowered._at(name)) for each in listings]
        for name in (_STAGES if listings else ())
    }
    used = {line for texts in stages.values() for rows in texts for _, line in rows if line}
    used.update(x for _, rows, _ in report.summary + report.overflow for r in rows for x in r.lines)
    keys = {line: str(key) for key, line in enumerate(sorted(used))}

    def row(markup: str, lines: Iterable[Location | None], look: str = "") -> str:
        own = " ".join(keys[line] for line in lines if line in keys)
        return f'<div data-from="{own}" class="{look}">{markup}</div>'

    def sections(shown: Sequence[Section]) -> Iterator[str]:
        for title, rows, _ in shown:
            yield _heading(title)
            for text, lines, notes, share in rows:
                beneath = "".join(f"<p>{escape(note)}</p>" for note in notes)
                yield row(
                    f"<code>{share and f'{share}  '}{escape(text)}</code>{beneath}",
                    lines,
                    "finding",
                )

    found = []
    for listing in listings:
        found.append(_heading(listing.title))
        for entry in listing.entries:
            finding = entry.finding
            markup = f"{'  ' * finding.depth}<b>{entry.heading}</b>: {escape(finding.text)}"
            found.append(row(markup, finding.lines, "finding"))
    found += sections(report.overflow)
    found += (row(escape(each), (), "finding") for each in survey.history)
    panels = {"summary": list(sections(report.summary)), "details": found}
    for name, texts in stages.items():
        panels[name] = []
        for listing, rows in zip(listings, texts, strict=True):
            panels[name] += [_heading(listing.title), *(row(escape(x), [at]) for x, at in rows)]
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        headline=escape(report.headline),
        source="".join(_source(report, keys)),
        tabs="".join(f'<button role="tab" data-stage="{name}">{name}</button>' for name in panels),
        panels="".join(f'<pre id="{name}">{"".join(rows)}</pre>' for name, rows in panels.items()),
    )


def _heading(title: str) -> str:
    return title and f"<h2>{escape(title)}</h2>"


def _source(report: Report, keys: Mapping[Location, str]) -> Iterator[str]:
    survey = report.survey
    looks = dict.fromkeys(survey.outside - survey.unreached, "python")
    looks |= {line: "python" for part in survey.parts for line in part.lines}
    looks |= dict.fromkeys(report.compiled, "compiled")
    looks |= {stop.found.location: "break" for stop in survey.breaks if stop.found.location}
    nearby = {
        Location(file, line + k) for file, line in keys for k in range(-_CONTEXT, _CONTEXT + 1)
    }
    previous = Location("", 0)
    for line in sorted(each for each in nearby if each in keys or linecache.getline(*each)):
        if line.file != previous.file:
            yield _heading(Path(line.file).name)
        elif line.line > previous.line + 1:
            yield '<div class="idle">…</div>'
        text = f"<i>{line.line}</i>{escape(linecache.getline(*line).rstrip())}"
        if times := report.line_times:
            text = f"<time>{duration(times[line]) if line in times else ''}</time>{text}"
        look = looks.get(line, "")
        if line in keys:
            state = f'class="{look}" title="{look}" aria-pressed="false"'
            yield f'<button data-line="{keys[line]}" {state}>{text}</button>'
        else:
            yield f'<div class="idle {look}">{text}</div>'
        previous = line
