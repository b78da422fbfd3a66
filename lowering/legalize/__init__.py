"""Replace MHLO ops by standard ones, and by the few that kernels know."""

from . import draws, host, indexed, linalg, pointwise, products, random, standard

legalize = (
    standard.rules
    + pointwise.rules
    + indexed.rules
    + products.rules
    + linalg.rules
    + random.rules
    + draws.rules
    + host.rules
)
