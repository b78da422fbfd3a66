"""The transpose of a stencil, as a stencil."""

from __future__ import annotations

from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects.bases import View


class Term(NamedTuple):
    """A value that is to be added to a slice."""

    part: View
    value: Value


def gathered(
    build: Builder, total: Value, terms: list[Term], cleared: View | None = None
) -> Value | None:
    return None
