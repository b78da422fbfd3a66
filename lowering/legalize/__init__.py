"""Stage 2, second half: replace MHLO ops by standard ones, and by the few that kernels know."""

from . import control, draws, host, indexed, linalg, pointwise, products, random, standard

legalize = (
    standard.rules
    + pointwise.rules
    + control.rules
    + indexed.rules
    + products.rules
    + linalg.rules
    + random.rules
    + draws.rules
    + host.rules
)
