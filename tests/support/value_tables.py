"""Running many elementwise ops in one compiled function, on tables of awkward values."""

import ml_dtypes
import numpy as np

import stridewise as sw
from stridewise.ir.dialects.mhlo import PRIMITIVES
from stridewise.ir.types import element_of
from support import strict
from support.strategies import DTYPES, special_values

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
EVERY_DTYPE = [*DTYPES, BFLOAT16]
PRIMITIVES_BY_NAME = {
    name + "_" * (name in ("and", "or", "not")): primitive
    for primitive in PRIMITIVES.values()
    for name in [primitive.name.partition(".")[2]]
}


def names_for(dtype):
    """The `sw.hlo` names of the primitives that take this dtype."""
    element = element_of(dtype)
    return [
        name
        for name, primitive in PRIMITIVES_BY_NAME.items()
        if element.kind in primitive.kinds and (name != "complex" or element.bits > 16)
    ]


def apply_all(names, x, y, **options):
    """Each named primitive of x, or of x and y."""

    arities = {name: PRIMITIVES_BY_NAME[name].arity for name in names}

    def function(*operands):
        return {name: getattr(sw.hlo, name)(*operands[:arity]) for name, arity in arities.items()}

    return strict.jit(function, **options)(x, y)


def spread(number, like):
    """A scalar as an operand beside an array."""
    return sw.hlo.broadcast_in_dim(sw.hlo.convert(number, like.dtype), like.shape, ())


def awkward(dtype):
    if dtype == BFLOAT16:
        return special_values(np.float32).astype(BFLOAT16)
    return special_values(dtype)


def pairs(values):
    return tuple(each.flatten() for each in np.meshgrid(values, values))


def complex_of(real, imag):
    z = real.astype(np.promote_types(real.dtype, np.complex64))
    z.imag = imag
    return z
