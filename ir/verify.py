"""The verifier: values and symbols are defined before use, and every op keeps its constraints."""

from __future__ import annotations

from collections.abc import Iterable

from .core import (
    Block,
    Function,
    Location,
    Op,
    Returned,
    Value,
    VerifyError,
    Written,
    require,
    types_of,
)
from .dialects.func import callees_in
from .sizes import Symbol, symbols_in
from .types import sizes_of

Scope = set[Value | Symbol]


class Fault(VerifyError):
    """What is wrong, and the source line of the op that it is wrong with."""

    def __init__(self, location: Location | None, problem: str) -> None:
        super().__init__(location, problem)
        self.location, self.problem = location, problem

    def __str__(self) -> str:
        return f"{self.location}: {self.problem}" if self.location else self.problem


def verify(function: Function) -> None:
    body = function.body
    strides = (stride for each in function.strides for stride in each or ())
    _verify_block(body, {*_symbols_of(body.arguments), *symbols_in(*strides)})
    for callee in callees_in(body):
        verify(callee)
    require(len(function.strides) == len(body.arguments), "each argument needs its strides")
    require(all(function.strides[k] for k in function.packed), "a packed argument needs strides")
    require(len(function.roles) == len(body.results), "each result needs a role")
    for result, role in zip(body.results, function.roles, strict=True):
        if isinstance(role, Written):
            written = types_of(body.arguments[max(role.argument, 0) : role.argument + 1])
            require(
                written == (result.type,), f"argument {role.argument} cannot hold {result.type}"
            )
        elif isinstance(role, Returned) and role.order:
            is_order = sorted(role.order) == list(range(len(result.shape)))
            require(is_order, f"{list(role.order)} does not order the axes of {result.type}")


def _symbols_of(values: Iterable[Value]) -> frozenset[Symbol]:
    return symbols_in(*(size for value in values for size in sizes_of(value.type)))


def _require_defined(used: Iterable[Value | Symbol], scope: Scope) -> None:
    for each in used:
        if each not in scope:
            what = f"the size {each}" if isinstance(each, Symbol) else f"the value {each}"
            raise VerifyError(f"{what} is used where its definition does not dominate")


def _verify_block(block: Block, scope: Scope) -> None:
    _require_defined(_symbols_of(block.arguments), scope)
    added: list[Value | Symbol] = [*block.arguments]
    scope.update(added)
    for op in block.ops:
        try:
            defined = _verify_op(op, scope)
        except Fault:
            raise
        except VerifyError as error:
            raise Fault(op.location, f"'{op.name}' op: {error}") from None
        added += defined
        scope.update(defined)
    _require_defined(block.results, scope)
    scope.difference_update(added)


def _verify_op(op: Op, scope: Scope) -> list[Value | Symbol]:
    """Gives what the op defines for those that follow it."""
    _require_defined((*op.operands, *op.used_symbols), scope)
    symbols = set(op.defined_symbols)
    require(scope.isdisjoint((*symbols, *op.results)), "defines again what is already defined")
    for region in op.regions:
        entering = symbols & _symbols_of(region.arguments)
        scope |= entering
        _verify_block(region, scope)
        scope -= entering
    inferred = op.infer()
    expected, found = inferred if isinstance(inferred, tuple) else (inferred,), types_of(op.results)
    if expected != found:
        shown = (", ".join(map(str, types)) for types in (expected, found))
        raise VerifyError("the results must be ({}), not ({})".format(*shown))
    op.check_sizes()
    _require_defined(_symbols_of(op.results) - symbols, scope)
    return [*op.results, *(symbols & _symbols_of(op.results))]
