"""Importing this registers the loops of every routine."""

from . import (  # noqa: F401
    accumulations,
    orderings,
    products,
    scatters,
    searches,
    solvers,
    sorting,
    traversals,
    windows,
)
