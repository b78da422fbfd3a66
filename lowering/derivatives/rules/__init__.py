"""The rules of single ops, which register themselves.

Each is made of ops that have rules, so higher orders follow. Ties, kinks and complex values go by
JAX's conventions: a transpose does not conjugate.
"""

from . import (  # noqa: F401
    decompositions,
    draws,
    elementwise,
    expanded,
    fourier,
    indexed,
    movement,
    orderings,
    products,
    reductions,
    solvers,
    special,
)
