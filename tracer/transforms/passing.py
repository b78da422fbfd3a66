"""How a call in Python, in the middle of compiled code, gets the objects that stand-ins are for."""

from __future__ import annotations

import dis
import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from types import CellType, CodeType, FunctionType
from typing import NoReturn, Self, TypeAlias, cast

import numpy as np

from ...ir.core import Value
from ...ir.layouts import inverse
from ...ir.sizes import Sizes
from ...ir.types import Array
from ..arrays.values import Storage, TracedArray, TracedNumber
from ..capture import Function, Instance, Opaque, Recipe, Wrapper, handle
from ..capture.kinds import in_class, is_constant, is_installed, is_stand_in, is_value, package_of
from ..capture.namespaces import Globals, contents_of
from ..capture.world import current_world
from ..context import current_trace
from ..errors import unmodelled
from ..outputs import recipe_for
from ..places import Place
from ..python.closures import StateRecipes
from ..python.compound import Compound
from ..python.frames import Generator
from ..python.items import plain
from ..python.objects import all_attributes
from ..python.state import contents, items_in, reach
from ..syntax.source import nested_codes
from .journal import Journal, Journaling

# The owner of a call that may store what it is given where compiled code reads it.
ALL_STATE = "all state"
_STORES = ("STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "STORE_GLOBAL")


class InPython(Compound):
    """An object that a call in Python has given. Any use of it is such a call too.

    Its number in the journal is a float, so that it is active if the call's operands were. The
    `owners` are the objects whose state it may share.
    """

    python_type = object

    def __init__(self, number: object, owners: frozenset[Hashable], kind: type) -> None:
        self.number, self.owners, self.kind = number, owners, kind
        # What a progress bar goes through.
        self.source: object = None

    @property
    def form(self) -> Hashable:
        return self.owners, self.kind

    @property
    def sizes(self) -> Sizes:
        self._refuse()

    def parts(self) -> tuple[object, ...]:
        return (self.number,)

    def with_parts(self, parts: Sequence[object]) -> Self:
        return type(self)(parts[0], self.owners, self.kind)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise unmodelled("this uses an object that only Python can work with")

    attribute = special = operate = as_operand = _refuse
    __call__ = __bool__ = __len__ = __iter__ = __getitem__ = __setitem__ = __array__ = _refuse
    __float__ = __index__ = __format__ = __abs__ = __neg__ = _refuse


@recipe_for.register(InPython)
def _object_recipe(made: InPython) -> Recipe:
    return Recipe(
        Journal.object_at, (Place(current_trace().part(Journaling).term, ()), made.number)
    )


class Delivery:
    """The objects of one call. Compiled code has its own copy of each, so none may be changed."""

    def __init__(self, journal: Journal, operands: Sequence[object]) -> None:
        self.journal, self.operands = journal, operands
        self.made: dict[int, object] = {}
        self._arrays: list[tuple[int, Array]] = []
        self._holders: list[tuple[object, list[object]]] = []

    def array(self, position: int, axes: Sequence[int]) -> Array:
        copy = np.array(self.operands[position])
        self._arrays.append((position, copy))
        return copy.transpose(axes)

    def watched(self, made: object) -> object:
        self._holders.append((made, _held_by(made)))
        return made

    def has_changed(self) -> bool:
        for position, copy in self._arrays:
            if np.asarray(self.operands[position]).tobytes() != copy.tobytes():
                return True
        pairs = ((before, _held_by(made)) for made, before in self._holders)
        return any(len(a) != len(b) or not all(map(operator.is_, a, b)) for a, b in pairs)


def _held_by(made: object) -> list[object]:
    if isinstance(made, list | dict):
        return list(made.values() if isinstance(made, dict) else made)
    if isinstance(made, CellType):
        return [contents_of(made)]
    return [] if callable(made) else list(getattr(made, "__dict__", {}).values())


Maker: TypeAlias = Callable[[Delivery], object]


class Passing:
    """The operands of one call. `maker` adds those that a stand-in needs."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.boxes: list[type] = []
        self.owners: set[Hashable] = set()
        self._makers: dict[int, tuple[object, Maker | None]] = {}
        self._recipes = StateRecipes()
        self._stores = current_world().write_backs()

    def operand(self, value: Value, box: type) -> int:
        self.values.append(value)
        self.boxes.append(box)
        return len(self.values) - 1

    def maker(self, thing: object) -> Maker:
        """One stand-in gives one object, however often it is passed."""
        if (key := id(thing)) not in self._makers:
            self._makers[key] = thing, None
            make = self._maker(thing)

            def once(delivery: Delivery) -> object:
                if key not in delivery.made:
                    delivery.made[key] = make(delivery)
                return delivery.made[key]

            self._makers[key] = thing, once
        if (made := self._makers[key][1]) is None:
            raise unmodelled("an object that holds itself cannot be passed to Python")
        return made

    def original(self, stand_in: object) -> Maker:
        """The caller's own object, without what compiled code has yet to store in it."""
        address = current_trace().once(("handle", id(stand_in)), lambda: handle(stand_in))
        return self._given(address, object)

    def note_method(self, owner: object, name: str) -> None:
        """The call is of a method, which is found only when it runs."""
        method = in_class(owner.python_type, name) if type(owner) is Instance else None
        if type(owner) is Instance and isinstance(owner.names, Globals):
            method = owner.names.original.get(name)
        if type(method) is FunctionType and _may_store(method.__code__):
            self.owners.add(ALL_STATE)

    def _given(self, value: Value, box: type) -> Maker:
        position = self.operand(value, box)
        return lambda delivery: delivery.operands[position]

    def _maker(self, thing: object) -> Maker:
        if type(thing) is InPython:
            self.owners |= thing.owners
            number = self.maker(thing.number)
            return lambda delivery: delivery.journal.object_at(cast(float, number(delivery)))
        if isinstance(thing, TracedArray) and not thing.is_scalar and not thing.storage.field:
            order = thing.memory_order
            position = self.operand(thing.transposed(order).read(), np.ndarray)
            return lambda delivery: delivery.array(position, inverse(order))
        if isinstance(thing, TracedArray | TracedNumber) and thing.python_type is not np.ndarray:
            return self._given(thing.read(), thing.python_type)
        if type(thing) is Place:
            return self._given(current_world().inputs.address(thing.term), object)
        if is_constant(thing) or is_value(thing):
            return lambda _: thing
        if current_world().behind(plain(thing)) and self._is_as_it_was(thing := plain(thing)):
            return self.original(thing)
        if (recipe := self._recipe(thing)) is None:
            return lambda _: thing
        function, parts = recipe.function, list(map(self.maker, recipe.parts))
        return lambda delivery: delivery.watched(function(*[part(delivery) for part in parts]))

    def _recipe(self, thing: object) -> Recipe | None:
        if type(thing) is Generator:
            return Recipe(iter, (thing.items(),))
        if type(thing) is functools.partial:
            if package_of(thing.func) == "stridewise" and not is_stand_in(type(thing.func)):
                raise unmodelled("a derivative that is made here cannot be passed to Python")
            return Recipe(_partial, (thing.func, thing.args, thing.keywords))
        if type(thing) is Instance:
            all_attributes(thing)
        return current_trace().pooled_recipe(thing) or self._recipes(thing)

    def _is_as_it_was(self, thing: object) -> bool:
        """Whether the original can be passed. What it holds is then an operand, to be tracked."""
        within = dict[int, object]()
        reach([thing], within, lambda each: items_in(contents(each)))
        functions = [each for each in within.values() if type(each) is Function]
        names = {x for each in functions for code in nested_codes(each.code) for x in code.co_names}
        for function in functions:
            self.owners.add(ALL_STATE if _may_store(function.code) else id(function.globals))
            world = current_world()
            spaces = (x.stand_in for x in world.captured if x.original is function.globals)
            shared = [space[x] for space in spaces for x in names if x in space]
            cells = function.cells.captured
            reach([*shared, *cells], within, lambda each: items_in(contents(each)))
        for owner, *rest in (each.parts for each in self._stores):
            is_read = type(owner) is Globals and rest[0] in names
            if is_read or id(owner) in within:
                if type(thing) in (Function, Wrapper):
                    raise unmodelled("this function reads what compiled code has yet to store")
                return False
        for each in within.values():
            if type(each) is Opaque:
                self.owners.add(each.place.path)
            elif type(each) is Globals:
                self.owners.add(id(each.original))
            elif type(each) is Storage:
                self.operand(each.value, np.ndarray)
        return True


def _may_store(code: CodeType) -> bool:
    """Whether a function of the user's own assigns to anything but its variables."""
    steps = (step for each in nested_codes(code) for step in dis.get_instructions(each))
    return not is_installed(code) and any(
        step.opname in _STORES
        or (step.opname == "BINARY_OP" and step.argrepr.endswith("="))
        or (step.opname == "STORE_DEREF" and step.argval in code.co_freevars)
        for step in steps
    )


def _partial(
    function: Callable[..., object], args: Sequence[object], keywords: dict[str, object]
) -> object:
    return functools.partial(function, *args, **keywords)
