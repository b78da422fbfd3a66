"""How many threads a process may use, and how large its caches are."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import NamedTuple

MOST_THREADS = 1024
_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")
_CACHES = Path("/sys/devices/system/cpu/cpu0/cache")


class Threads(NamedTuple):
    """A count that is a limit gives way to the cores that the process may run on."""

    number: int
    is_limit: bool = False


def default_threads() -> Threads:
    if own := os.environ.get("STRIDEWISE_NUM_THREADS"):
        if not (own.isdecimal() and 1 <= int(own) <= MOST_THREADS):
            raise ValueError(
                f"STRIDEWISE_NUM_THREADS must be from 1 to {MOST_THREADS}: got {own!r}"
            )
        return Threads(int(own))
    # The first entry is for the outermost level. OpenMP too ignores a value that makes no sense.
    shared = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    wanted = int(shared) if shared.isdecimal() else 0
    return Threads(min(wanted or MOST_THREADS, MOST_THREADS, *_quotas()), is_limit=True)


def cache_sizes() -> list[int]:
    """The bytes of data that each level holds, as far as the system tells."""
    found = (_words(*map(x.joinpath, ("level", "size", "type"))) for x in _CACHES.glob("index*"))
    levels = sorted(words for words in found if words[2:] in (["Data"], ["Unified"]))
    return [1024 * int(size.removesuffix("K")) for _, size, _ in levels[:3]]


def _words(*files: Path) -> list[str]:
    return [word for file in files if os.access(file, os.R_OK) for word in file.read_text().split()]


def _groups(controller: str) -> set[Path]:
    """The process's group and those above it. Version 2 of control groups names no controller."""
    rows = (line.split(":", 2) for line in _words(_OWN_GROUPS))
    own = [Path(row[2][1:]) for row in rows if len(row) == 3 and controller in row[1].split(",")]
    return {Path(), *own, *(parent for path in own for parent in path.parents)}


def _quotas() -> list[int]:
    """The cores' worth of time that this process's control group, and each above it, allows.

    No library does this: loky reads only the topmost group, and dask only the process's own.
    """
    limits = [_words(_GROUPS / group / "cpu.max") for group in _groups("")]
    for folder in (_GROUPS / "cpu" / group for group in _groups("cpu")):
        limits.append(_words(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"))
    pairs = (limit for limit in limits if len(limit) == 2 and limit[0].isdecimal())
    return [math.ceil(int(quota) / int(period)) for quota, period in pairs]
