"""Array manipulation."""

from . import joining, shapes  # noqa: F401  (they register themselves)
