"""Mixed numbers: those whose type depends on the path that a call takes.

One is an `Either` with an option for each type, so any use can branch on its tag. It also has its
value in the promoted type, which serves the uses that cannot tell the options apart. If all of its
uses are such, the tag and the options are dead code.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeAlias, TypeGuard

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.sizes import Size
from ...ir.types import I64, Element
from ..arrays.elements import Elements
from ..arrays.types import DType
from ..arrays.values import Traced, TracedNumber, compilable
from .either import Either
from .scalars import PYTHON_NUMBERS, common_type, constant, converted, is_number, number_of, type_of

# Joins a scalar of an element type, given its value on each path that has one.
ScalarJoin: TypeAlias = Callable[[Element, Mapping[int, Callable[[], Value]]], Callable[[], Value]]


_MOST_CONSTANTS = 6


class OneOf(TracedNumber):
    """An option that is one of a few constants, on which an operator can be tried while tracing."""

    def __init__(self, python_type: type, held: Value, constants: Sequence[object]) -> None:
        super().__init__(python_type, held)
        self.constants = constants


def constants_of(*options: object) -> Sequence[object]:
    """All that some options may be, or nothing if that is more than a few constants."""
    if any(isinstance(each, Traced) and type(each) is not OneOf for each in options):
        return ()
    found = (x for each in options for x in (each.constants if type(each) is OneOf else [each]))
    distinct = list({identity(each): each for each in found}.values())
    return distinct if len(distinct) <= _MOST_CONSTANTS else ()


def is_mixed(thing: object) -> TypeGuard[Either]:
    return type(thing) is Either and thing.promoted is not None


def is_any_number(thing: object) -> bool:
    return is_mixed(thing) or is_number(thing)


def promoted(thing: object) -> object:
    return thing.promoted if is_mixed(thing) else thing


def code_of(kind: type) -> int:
    """The tag of a type, which is the same in every mixed number."""
    return -1 - PYTHON_NUMBERS.index(kind) if kind in PYTHON_NUMBERS else np.dtype(kind).num


def variants(number: object) -> dict[type, object]:
    options = number.options.values() if is_mixed(number) else [number]
    return {type_of(option): option for option in options}


def tag_of(number: object) -> Value:
    return number.tag.read() if is_mixed(number) else constant(code_of(type_of(number)))


def mixed(tag: Value, options: Iterable[object], wide: object) -> Either:
    return Either(TracedNumber(int, tag), {code_of(type_of(x)): x for x in options}, wide)


def dtype_of(number: object) -> DType:
    return np.dtype(type_of(promoted(number)))


def is_constant_in(number: object, dtype: DType) -> bool:
    """Whether this is a constant that keeps its value in a dtype, or one of several."""
    if type(number) is OneOf:
        return all(is_constant_in(each, dtype) for each in number.constants)
    if not isinstance(number, int | float | complex | np.generic):
        return False
    try:
        with np.errstate(all="ignore"):
            kept = np.array(value := np.asarray(number).item(), dtype).item()
    except (OverflowError, TypeError, ValueError):
        return False
    return bool(kept == value or (kept != kept and value != value))


def _is_held(option: object, wide: DType) -> bool:
    own = dtype_of(option)
    if own == wide or constants_of(option):
        return own == wide or is_constant_in(option, wide)
    return np.can_cast(own, wide) and not (own.kind in "iu" and own.itemsize == 8)


def serves(number: object, dtype: DType | None = None, option: object = None) -> bool:
    """Whether the promoted value will do, once converted to a dtype, for one option or for all.

    With no dtype, it must be the very value.
    """
    if not is_mixed(number):
        return True
    wide = dtype_of(number)
    if dtype is not None and dtype == wide and wide.kind in "fc":
        return True
    options = number.options.values() if option is None else [option]
    return all(_is_held(each, wide) for each in options)


def by_tag(tag: Value, values: Mapping[type, Value], element: Element) -> Value:
    """For each tag, the value of that type in an element type. They may be arrays of one shape."""
    chosen, *others = (Elements(value).to(element) for value in values.values())
    for kind, value in zip(list(values)[1:], others, strict=True):
        chosen = Elements(tag).eq(code_of(kind)).select(value, chosen)
    return chosen.value


def widened(number: object, kind: type) -> Value:
    """A number's value in a type that it promotes to."""
    if not is_mixed(number) or serves(number, np.dtype(kind)):
        return converted(promoted(number), kind)
    values = {own: converted(option, kind) for own, option in variants(number).items()}
    return by_tag(number.tag.read(), values, compilable(np.dtype(kind)))


def identity(number: object) -> object:
    """Equal for numbers that are sure to be the same."""
    if isinstance(number, TracedNumber):
        return number.python_type, number.held
    return id(number) if isinstance(number, Traced | Either) else (type(number), repr(number))


class Meeting:
    """The one number that stands for those of several paths. `outline` is its form.

    An option needs no value of its own if it has the promoted dtype, or if it is the same constant
    on every path, or the same size that `can_see` allows. At the head of a loop, which may make
    ever more constants, they are not kept track of.
    """

    def __init__(
        self,
        numbers: Mapping[int, object],
        join: ScalarJoin,
        can_see: Callable[[Size], bool],
        is_loop: bool = False,
    ) -> None:
        found: dict[type, dict[int, object]] = {}
        for path, number in numbers.items():
            for kind, option in variants(number).items():
                found.setdefault(kind, {})[path] = option
        self._kinds = sorted(found, key=code_of)
        self._fixed = {kind: _common(each.values(), can_see) for kind, each in found.items()}
        if is_loop and len(found) > 1 and 0 not in found.get(float, [0]):
            self._fixed[float] = None  # As in `t = 0` and then `t += 0.1`, it is unlikely to stay.
        self._constants: dict[type, Sequence[object]] = {
            kind: constants_of(*found[kind].values())
            for kind in found
            if kind in PYTHON_NUMBERS and not is_loop and len(found) > 1
        }
        known = [x for each in found.values() for one in each.values() for x in constants_of(one)]
        self.wide = wide = common_type(self._kinds, known)
        self.outline = wide, *((kind, identity(self._fixed[kind])) for kind in self._kinds)

        def joined(kind: type, given: Mapping[int, object]) -> Callable[[], Value]:
            values = {k: functools.partial(widened, each, kind) for k, each in given.items()}
            return join(compilable(np.dtype(kind)), values)

        is_fixed = len(found) == 1 and self._fixed[wide] is not None
        self._values = {} if is_fixed else {np.dtype(wide): joined(wide, numbers)}
        self._own = {
            kind: joined(kind, found[kind])
            for kind in self._kinds
            if self._fixed[kind] is None and np.dtype(kind) not in self._values
        }
        if len(found) > 1:
            self._tag = join(I64, {k: functools.partial(tag_of, x) for k, x in numbers.items()})

    def make(self, possible: Collection[object] = ()) -> object:
        """The number, where it is known to have one of the `possible` types, if any are given."""
        options = [self._option(kind) for kind in self._kinds if kind in (possible or self._kinds)]
        if len(options) == 1:
            return options[0]
        wide = number_of(self._values[np.dtype(self.wide)](), self.wide)
        return mixed(self._tag(), options, wide)

    def _option(self, kind: type) -> object:
        if self._fixed[kind] is not None:
            return self._fixed[kind]
        value = (self._own.get(kind) or self._values[np.dtype(kind)])()
        constants = self._constants.get(kind)
        return OneOf(kind, value, constants) if constants else number_of(value, kind)


def _common(numbers: Collection[object], can_see: Callable[[Size], bool]) -> object:
    """The number that all of these are, if it needs no value passed on. Otherwise None."""
    first = next(iter(numbers))
    if len(set(map(identity, numbers))) > 1:
        return None
    if isinstance(first, TracedNumber) and not isinstance(first.held, Value):
        return first if can_see(first.held) else None
    return None if isinstance(first, Traced) else first


def selected(tests: Sequence[Callable[[], Value]], numbers: Sequence[object]) -> object:
    """The number whose test holds, with no branch. The last number has none, and is the default."""

    def join(_: Element, values: Mapping[int, Callable[[], Value]]) -> Callable[[], Value]:
        chosen = None
        for k, read in reversed(list(values.items())):
            value = Elements(read())
            is_needed = chosen is not None and not _is_same(value.value, chosen.value)
            chosen = Elements(tests[k]()).select(value, chosen) if chosen and is_needed else value
        assert chosen is not None
        return lambda: chosen.value

    return Meeting(dict(enumerate(numbers)), join, lambda _: True).make()


def _is_same(one: Value, other: Value) -> bool:
    first, second = map(mhlo.constant_value, (one, other))
    if first is None or second is None:
        return one is other
    return first.tobytes() == second.tobytes()


def as_index(key: object) -> object:
    """A key, shape or bound, with a plain integer for each mixed one."""
    if type(key) is tuple:
        return tuple(map(as_index, key))
    if type(key) is slice:
        return slice(*map(as_index, (key.start, key.stop, key.step)))
    is_integer = is_mixed(key) and dtype_of(key).kind in "iu" and serves(key)
    return promoted(key) if is_integer else key


def as_stored(number: object, dtype: DType) -> object:
    """A plain number for a mixed one, if storing either in an array of a dtype does the same."""
    if not is_mixed(number) or not serves(number, dtype):
        return number
    wide = type_of(number.promoted)
    is_real = dtype_of(number).kind != "c"
    if dtype.kind in "bc" or (is_real and dtype.kind == "f"):
        return number.promoted
    # Otherwise a store may fail, and each type has its own way to.
    is_safe = (
        is_constant_in(option, dtype) or np.can_cast(wide, dtype) or kind is wide
        for kind, option in variants(number).items()
    )
    return number.promoted if is_real and all(is_safe) else number
