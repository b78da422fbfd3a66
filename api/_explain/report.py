"""The contents of an explanation, apart from how they are shown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .._pipeline import Lowered
from .._survey import Part, Stop, Survey
from ..ir.core import Location
from .findings import Finding, certain_exits, findings
from .lines import quoted, ranges, runs
from .times import Time, Times, duration

_PLURALS = {
    "kernel": "kernels",
    "temporary": "temporaries",
    "copy": "copies",
    "host call": "host calls",
}
_RANGES_IN_A_ROW = 10


class Row(NamedTuple):
    """`notes` go beneath it, and `share` is a time with its percentage."""

    text: str
    lines: Iterable[Location] = ()
    notes: Sequence[str] = ()
    share: str = ""


class Section(NamedTuple):
    title: str
    rows: Sequence[Row]
    # How many rows the summary has room for.
    room: int = 0


class Entry(NamedTuple):
    """A finding, with its number and any time."""

    title: str
    finding: Finding
    time: Time | None

    @property
    def heading(self) -> str:
        if (time := self.time) is None:
            return self.title
        if not time.runs:
            return f"{self.title} (not run)"
        spent = duration(time.nanoseconds) if time.is_measurable else "too brief to time"
        return f"{self.title} ({spent}, {_count(time.runs, 'run')})"


class Listing(NamedTuple):
    """The details of one version. Its title is empty if it is all that there is."""

    title: str
    lowered: Lowered
    entries: Sequence[Entry]


class Report:
    """`summary` fits a screen. `overflow` has the rows that it has no room for."""

    def __init__(self, survey: Survey, times: Times | None = None) -> None:
        self.survey, self._times, self._counts = survey, times, Counter[str]()
        self._names = {
            part: "the whole function" if survey.is_whole else f"region {number}"
            for number, part in enumerate(survey.parts, 1)
        }
        self.listings = [each for part in survey.parts for each in self._listings(part)]
        self._entries = [entry for listing in self.listings for entry in listing.entries]
        self.compiled = {line for x in survey.parts if not x.is_waiting for line in x.lines}
        # A driver passes through the lines of its regions as well.
        waiting = (part.lines for part in survey.parts if part.is_waiting)
        hidden = self.compiled.difference(survey.outside, *waiting)
        self.line_times = {x: t for x, t in times.lines.items() if x not in hidden} if times else {}
        in_parts = sum(self._time_of(part).nanoseconds for part in survey.parts)
        self._total = in_parts + sum(self.line_times.values())
        self.summary, self.overflow = list[Section](), list[Section]()
        for title, rows, room in filter(lambda section: section.rows, self._sections()):
            if len(rows) > room + 1:
                self.overflow.append(Section(f"{title.partition(':')[0]}, continued", rows[room:]))
                rows = [*rows[:room], Row(f"and {len(rows) - room} more, after the details")]
            self.summary.append(Section(title, rows))

    @property
    def headline(self) -> str:
        counts = (_count(self._counts[kind], kind, many) for kind, many in _PLURALS.items())
        found = ", ".join(counts) if self.listings else "nothing is compiled"
        if not self.listings and self.survey.unreached and not self._times:
            found += " yet"
        if self.listings and not self.survey.is_whole:
            found = f"{_count(len(self.survey.parts), 'region')}, with {found}"
        return f"{self.survey.name}: {found}"

    def _listings(self, part: Part) -> Iterator[Listing]:
        for number, lowered in enumerate(part.versions, 1):
            title = f"{self._names[part].capitalize()}, {ranges(part.lines)}"
            if len(part.versions) > 1:
                title += f", version {number}"
            entries = list(map(self._entry, findings(lowered)))
            is_alone = self.survey.is_whole and len(part.versions) == 1
            yield Listing("" if is_alone else title, lowered, entries)

    def _entry(self, finding: Finding) -> Entry:
        self._counts[finding.kind] += 1
        time = self._times.ops.get(finding.op) if self._times and finding.op else None
        return Entry(f"{finding.kind.capitalize()} {self._counts[finding.kind]}", finding, time)

    def _sections(self) -> Iterator[Section]:
        survey = self.survey
        if self._times:
            overhead = duration(max(self._times.elapsed - self._total, 0))
            aside = f"without {overhead} of compiling and profiling"
            yield Section(f"Time: {duration(self._total)}, {aside}", self._time_rows(), 6)
            yield Section("Within compiled code", self._slowest(), 3)
        compiled = [self._part_row(part) for part in survey.parts if not part.is_waiting]
        yield Section("Compiled", compiled, 4)
        yield Section("Breaks", _break_rows(survey.breaks), 5)
        yield Section(
            "Exits: Python has taken over, or will if it comes here", self._exit_rows(), 4
        )
        waiting = [self._part_row(part) for part in survey.parts if part.is_waiting]
        yield Section("Waiting: in Python until more runs would pay for compiling", waiting, 2)
        yield Section("Too little work to compile", _range_rows(survey.unpaid), 1)
        title = "Not reached yet: a call traces them when it comes to them"
        yield Section(title, _range_rows(survey.unreached), 1)
        copies = [_entry_row(each) for each in self._entries if each.finding.kind == "copy"]
        yield Section("Copies", copies, 2)

    def _exit_rows(self) -> list[Row]:
        taken, versions = self.survey.exits, (x.lowered for x in self.listings)
        causes = dict(pair for each in versions for pair in certain_exits(each)) | taken.causes
        rows = []
        for line in sorted(causes, key=lambda line: -taken.counts[line]):
            times = _count(taken.counts[line], "time") if taken.counts[line] else "Not yet"
            note = f"{times}: {causes[line].rstrip('.')}."
            rows.append(Row(quoted(line), [line], [note]) if line else Row(note))
        return rows

    def _part_row(self, part: Part) -> Row:
        text = f"{ranges(part.lines)}  {self._names[part]}".strip()
        if part.function != self.survey.name:
            text += f", in `{part.function}`"
        if shared := sorted(part.lines & self.survey.outside):
            numbers = " and ".join(str(each.line) for each in shared)
            text += f" (line{'s' * (len(shared) > 1)} {numbers} in part)"
        return Row(text, part.lines)

    def _time_of(self, part: Part) -> Time:
        known = self._times.versions if self._times else {}
        times = [known[each] for each in part.versions if each in known]
        return Time(sum(x.nanoseconds for x in times), sum(x.runs for x in times))

    def _time_rows(self) -> list[Row]:
        timed = [
            (float(time), Row(f"Python    {quoted(line)}", [line]))
            for line, time in self.line_times.items()
        ]
        for part, name in self._names.items():
            if (time := self._time_of(part)).runs:
                text = f"compiled  {ranges(part.lines)}  {name}, {_count(time.runs, 'run')}"
                timed.append((time.nanoseconds, Row(text, part.lines)))
        return self._ranked(timed)

    def _slowest(self) -> list[Row]:
        """Loops are left out, since they hold the others. The details have all of them."""
        timed = [
            (time.nanoseconds, Row(f"{title}  {ranges(finding.lines)}", finding.lines))
            for title, finding, time in self._entries
            if time and time.is_measurable and finding.kind != "loop"
        ]
        return self._ranked(timed)[:3]

    def _ranked(self, timed: list[tuple[float, Row]]) -> list[Row]:
        return [
            row._replace(share=f"{duration(time):>8} {min(time / max(self._total, 1), 1):4.0%}")
            for time, row in sorted(timed, key=lambda pair: -pair[0])
        ]


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or f'{one}s'}"


def _entry_row(entry: Entry) -> Row:
    lines = entry.finding.lines
    return Row(f"{ranges(lines)}  {entry.finding.text}".strip(), lines)


def _break_rows(stops: Sequence[Stop]) -> list[Row]:
    """Those in loops come first. Lines that break for the same cause share a row."""
    alike: dict[str, list[Location]] = {}
    for found, _ in sorted(stops, key=lambda x: (not x.is_repeated, x.found.location or ())):
        why = f"{found.cause[:1].upper()}{found.cause[1:]}. {found.advice}"
        alike.setdefault(why, []).extend(filter(None, [found.location]))
    return [
        Row(ranges(lines) if lines[1:] else quoted(lines[0]), lines, [why]) if lines else Row(why)
        for why, lines in alike.items()
    ]


def _range_rows(lines: Iterable[Location]) -> list[Row]:
    groups = runs(lines)
    starts = range(0, len(groups), _RANGES_IN_A_ROW)
    rows = ([line for run in groups[k : k + _RANGES_IN_A_ROW] for line in run] for k in starts)
    return [Row(ranges(each), each) for each in rows]
