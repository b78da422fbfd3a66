"""A pullback that outlives the call of `vjp`. It keeps the traced ops, and copies of their inputs.

Each of its calls runs those ops again, with their effects taken from the journal.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...ir.analysis import captured_by
from ...ir.builder import Copier
from ...ir.core import Block, Op, Values
from ...ir.dialects import mhlo
from ...ir.dialects.derivatives import PullBack
from ...ir.dialects.draws import Draw
from ...ir.host.targets import PythonTarget
from ...ir.sizes import Size, Symbol, maximum, substitute_all, symbols_in
from ...ir.support.records import entity
from ...ir.types import sizes_of
from ..arrays.values import as_array, as_size, new_array, python_int
from ..capture import Recipe
from ..context import current_trace
from ..places import Place
from ..python.effects import ARMING
from .derivatives import Linearized, Options, Side
from .journal import Journal, Journaling, objects_of


@entity
class Template:
    """The `body` takes the saved arrays and then addresses, and has `symbols` for saved sizes."""

    body: Block
    symbols: tuple[Symbol, ...]
    inputs: Side
    outputs: Side
    variables: Values
    has_journal: bool


def detached_pull_back(
    options: tuple[bool, Callable[[Template], Callable[..., object]]],
    function: object,
    /,
    *primals: object,
) -> tuple[object, ...]:
    """The second option gives the function that makes a pullback of what a call has saved."""
    trace, (has_aux, maker) = current_trace(), options
    journaling = trace.part(Journaling)
    linear = Linearized(Options("vjp", tuple(range(len(primals))), has_aux), primals)
    start = len(trace.build.block.ops)
    result, *aux = linear.run(function, {})
    body = Block()
    body.ops = trace.build.block.ops[start:]
    body.results = (*linear.variables, *linear.outputs.values)
    has_journal = journaling.is_used or Draw in map(type, body.walk())
    taken = dict.fromkeys([*captured_by(body), *([journaling.address] if has_journal else ())])
    objects = {trace.body.arguments[k]: x for k, x in objects_of(trace.signature).items()}
    arrays = [value for value in taken if value not in objects]
    addresses = sorted(
        objects.keys() & taken,
        key=lambda x: (objects[x] is not journaling.term, trace.body.arguments.index(x)),
    )
    body.arguments = (*arrays, *addresses)
    symbols = _free_symbols(body, linear.inputs.values)
    template = Template(body, symbols, linear.inputs, linear.outputs, linear.variables, has_journal)
    saved = tuple(new_array(mhlo.COPY(value)) for value in arrays)
    journal = Place(journaling.term, ())
    held = Recipe(Journal.closed, (journal, *(Place(objects[x], ()) for x in addresses)))
    parts = (
        saved,
        tuple(map(python_int, symbols)),
        *((held, journal) if addresses else ((), None)),
    )
    return result, Recipe(maker(template), parts), *aux


def _free_symbols(body: Block, others: Values) -> tuple[Symbol, ...]:
    values = (*body.arguments, *others)
    used = set(symbols_in(*(size for value in values for size in sizes_of(value.type))))
    used.update(*(op.used_symbols for op in body.walk()))
    return tuple(sorted(used.difference(*(op.defined_symbols for op in body.walk())), key=hash))


class _Replaying(Copier):
    """The first run has passed the checks, and the arrays that it wrote to are now copies."""

    def copy(self, op: Op) -> Values:
        if isinstance(op, (mhlo.Check, *ARMING)):
            return ()
        if not op.writes_in_place:
            return super().copy(op)
        copy = op.rebuilt(self.value, self.sizes, self.region)
        vars(copy)["in_place"] = False
        return self.build.emit(copy)


def pulled(template: Template, saved: Sequence[Sequence[object]], cotangents: object, /) -> object:
    trace, body = current_trace(), template.body
    arrays, integers, addresses = ([group[k] for k in range(len(group))] for group in saved)
    values = [as_array(each).read() for each in (*arrays, *addresses)]
    sizes: dict[Symbol, Size] = {}
    for argument, value in zip(body.arguments, values, strict=True):
        pairs = zip(argument.shape, value.shape, strict=True)
        sizes |= {own: size for own, size in pairs if isinstance(own, Symbol)}
    for symbol, integer in zip(template.symbols, integers, strict=True):
        if symbol not in sizes:
            size, least = as_size(integer), symbol.lower
            sizes[symbol] = maximum(size, least) if isinstance(least, int) else size
    values = [
        trace.reshaped_as(value, substitute_all(argument.shape, sizes))
        for argument, value in zip(body.arguments, values, strict=True)
    ]
    if template.has_journal:
        rewind = PythonTarget(Journal.rewind, (object,))
        trace.build.emit(mhlo.CustomCall((values[len(arrays)],), "rewind", (), callee=rewind))
    results = _Replaying(trace.build, sizes).inline(body, values)
    variables = results[: len(template.variables)]
    outputs = template.outputs._replace(values=results[len(variables) :])
    seeds = outputs.seeds(cotangents, "the cotangent")
    found = trace.build.emit(PullBack(variables, outputs.inexact, seeds))
    return template.inputs._replace(values=variables).showing(found)
