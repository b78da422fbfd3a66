"""Calls that have no lowering. Compiled code makes them, in program order, each time it runs."""

from . import objects  # noqa: F401  (it gives opaque objects their behaviour)
from .catalog import needs_host
from .expressions import HostObject, HostText
from .staging import host_call, host_effect
from .surprises import restartable

__all__ = ["HostObject", "HostText", "host_call", "host_effect", "needs_host", "restartable"]
