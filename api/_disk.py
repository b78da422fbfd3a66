"""The disk cache's files. Whatever goes wrong with them costs a compilation, and nothing else."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import tempfile
from pathlib import Path

LARGEST_CACHE_BYTES = 2**28
# Entries are spread over folders by their first digit, so that a write has only one to trim.
_DIGITS = "0123456789abcdef"
_SUFFIX = ".stridewise"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def is_enabled() -> bool:
    return os.environ.get("STRIDEWISE_CACHE") != "0"


def folder() -> Path:
    if chosen := os.environ.get("STRIDEWISE_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("stridewise")


def _path(key: str) -> Path:
    name = hashlib.sha256(key.encode()).hexdigest()
    return folder() / name[0] / f"{name}{_SUFFIX}"


def _checksum(path: Path, contents: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + contents).digest()


def _is_private(status: os.stat_result) -> bool:
    # Windows has no such modes. There, `mkdir(0o700)` gives the folder a list of who may enter.
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


def read(key: str) -> bytes | None:
    """An entry is code that will run, so one that another user could have written is ignored."""
    path = _path(key)
    with contextlib.suppress(OSError), path.open("rb") as file:
        status, checksum, contents = (
            os.fstat(file.fileno()),
            file.read(_CHECKSUM_BYTES),
            file.read(),
        )
        if _is_private(status) and checksum == _checksum(path, contents):
            with contextlib.suppress(OSError):
                os.utime(path)
            return contents
    return None


def write(key: str, contents: bytes) -> None:
    path = _path(key)
    with contextlib.suppress(OSError):
        for each in (path.parent.parent, path.parent):
            each.mkdir(0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(_SUFFIX, dir=path.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(_checksum(path, contents) + contents)
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)
        _trim(path.parent)


def _trim(shelf: Path) -> None:
    """Remove the entries that have gone unused for longest."""
    found = [(file.stat(), file) for file in shelf.glob(f"*{_SUFFIX}")]
    room = LARGEST_CACHE_BYTES // len(_DIGITS)
    for status, file in sorted(found, key=lambda pair: -pair[0].st_mtime_ns):
        if (room := room - status.st_size) < 0:
            file.unlink(missing_ok=True)


def entries() -> list[Path]:
    return list(folder().glob(f"[{_DIGITS}]/*{_SUFFIX}"))
