"""Calls that have no lowering. Compiled code makes them, in program order, each time it runs."""

from . import objects  # noqa: F401  (it gives opaque objects their behaviour)
from .callbacks import refuse_stale_reads
from .catalog import belongs_to_host, needs_host
from .expressions import HostObject, HostText
from .staging import host_call, host_effect
from .surprises import restartable

__all__ = [
    "HostObject",
    "HostText",
    "belongs_to_host",
    "host_call",
    "host_effect",
    "needs_host",
    "refuse_stale_reads",
    "restartable",
]
