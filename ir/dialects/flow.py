"""What the loops and branches of `mhlo` and `scf` have in common."""

from __future__ import annotations

from ..core import Blocks, Op, Value, Values, op, require, types_of
from ..sizes import Size, Symbol
from ..types import MemRef, Tensor, Type, Types, sizes_of, substitute_type


def _entries(general: Type, specific: Type) -> list[tuple[Size, Size]]:
    """The sizes of two types, side by side."""
    if isinstance(general, MemRef) and isinstance(specific, MemRef) and general.layout:
        specific = MemRef(specific.shape, specific.element, (specific.strides, specific.offset))
    return list(zip(sizes_of(general), sizes_of(specific), strict=False))


def new_symbols(general: Types, specific: Types) -> tuple[Symbol, ...]:
    """The symbols that stand in the general types where the specific ones have something else."""
    pairs = (pair for types in zip(general, specific, strict=False) for pair in _entries(*types))
    return tuple(dict.fromkeys(a for a, b in pairs if a != b and isinstance(a, Symbol)))


def bindings(general: Types, symbols: tuple[Symbol, ...], specific: Types) -> dict[Symbol, Size]:
    """What each of the symbols is, when values of the specific types are passed as general ones."""
    pairs = (pair for types in zip(general, specific, strict=False) for pair in _entries(*types))
    return {a: b for a, b in pairs if isinstance(a, Symbol) and a in symbols}


def check_carried(types: Types, symbols: tuple[Symbol, ...], *sources: Values) -> None:
    """Check that each group of values fits the types, for some choice of the symbols."""
    for values in sources:
        require(len(values) == len(types), f"expected {len(types)} values, got {len(values)}")
        chosen = bindings(types, symbols, types_of(values))
        for declared, value in zip(types, values, strict=True):
            expected = substitute_type(declared, chosen)
            if isinstance(expected, MemRef) and isinstance(value.type, MemRef):
                # Buffers have no size arithmetic to prove: bufferization has matched them.
                fits = (expected.rank, expected.element) == (value.type.rank, value.element)
            else:
                fits = expected == value.type
            shapes = isinstance(expected, Tensor) and str(expected) == str(value.type)
            detail = f" (sizes {sizes_of(expected)} and {value.shape})" if shapes else ""
            require(fits, f"expected {declared}, got {value.type}{detail}")


@op()
class Branch(Op):
    """Runs one of its branches. A size that depends on which one is a new symbol in `types`."""

    selector: Value
    branches: Blocks
    types: Types

    @property
    def defined_symbols(self) -> tuple[Symbol, ...]:
        return new_symbols(self.types, types_of(self.branches[0].results))

    def infer(self) -> Types:
        require(self.branches, "needs a branch")
        require(not any(each.arguments for each in self.branches), "branches take no arguments")
        check_carried(self.types, self.defined_symbols, *(each.results for each in self.branches))
        return self.types
