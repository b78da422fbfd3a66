"""Library calls that compiled code makes through Python, where a rule gives the result's type."""

from . import draws, linalg, signals, standard, statistics  # noqa: F401  (they register rules)
from .expressions import HostText
from .names import Method, is_library_call, name_of
from .staging import host_call, host_raise

__all__ = ["HostText", "Method", "host_call", "host_raise", "is_library_call", "name_of"]
