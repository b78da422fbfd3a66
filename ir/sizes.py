"""Symbolic sizes: integers, or canonical polynomials over symbols, floordiv, mod, min and max.

Sizes describe shapes, strides, offsets and loop indices alike. Two sizes that are equal as
polynomials compare equal with `==`; `is_nonnegative` proves inequalities from the symbols' ranges.

A size that is made from the one before, again and again, is exponentially large as a tree. So equal
applications are one object, and whatever looks inside them must visit each once, without recursion
to any great depth: see `inner_first`.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeAlias, TypeVar, cast
from weakref import WeakValueDictionary

TYPICAL_EXTENT = 1024
LARGEST_EXTENT = 2**60
# Applications that nest no deeper than this are cheap to walk as trees.
SHALLOW = 4
# A proof that fails takes a number of steps that is exponential in these.
_PROOF_DEPTH, _PROOF_DEPTH_IF_DEEP = 6, 3
_REMEMBERED_SUBSTITUTIONS = 4
_serials = itertools.count()
_NO_SYMBOLS: frozenset[Symbol] = frozenset()
Question = TypeVar("Question", bound=Callable[..., object])


def _remembered(question: Question) -> Question:
    """Passes ask the same things about the same sizes again and again."""
    return cast(Question, functools.lru_cache(maxsize=1024, typed=True)(question))


class Expr:
    """A size that is not a plain integer."""

    __slots__ = ("_hash", "_interval", "nesting", "symbols", "terms")
    _hash: int
    _interval: tuple[float, float]
    # How many applications lie one within another.
    nesting: int
    symbols: frozenset[Symbol]
    terms: Terms

    def __hash__(self) -> int:
        return self._hash

    def __add__(self, other: Size) -> Size:
        return self._plus(other, 1)

    def _plus(self, other: Size, sign: int) -> Size:
        if isinstance(other, int) and not other:
            return self
        total = self.terms.copy()
        for monomial, coefficient in terms_of(other).items():
            total[monomial] = total.get(monomial, 0) + sign * coefficient
        return _from_terms(total)

    def __mul__(self, other: Size) -> Size:
        if isinstance(other, int):
            if other in (0, 1):
                return self if other else 0
            return _from_terms({term: factor * other for term, factor in self.terms.items()})
        total: Terms = {}
        for (left, a), (right, b) in itertools.product(self.terms.items(), terms_of(other).items()):
            monomial = tuple(sorted(left + right, key=hash))
            total[monomial] = total.get(monomial, 0) + a * b
        return _from_terms(total)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self._plus(other, -1)

    def __rsub__(self, other: Size) -> Size:
        return -self + other


class Polynomial(Expr):
    __slots__ = ()

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        symbols, deepest = _NO_SYMBOLS, 0
        for term in terms:
            for atom in term:
                symbols = symbols | atom.symbols if symbols else atom.symbols
                deepest = atom.nesting if atom.nesting > deepest else deepest
        # Most are steps on the way to another, and are never hashed.
        self.symbols, self.nesting, self._hash = symbols, deepest, 0

    def __hash__(self) -> int:
        if not self._hash:
            # Doubled, since -1 and -2 have the same hash.
            terms = [(term, 2 * factor) for term, factor in self.terms.items()]
            self._hash = hash(frozenset(terms))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __repr__(self) -> str:
        products = (
            "*".join(map(str, term if factor == 1 and term else (factor, *term)))
            for term, factor in sorted(self.terms.items(), key=lambda item: -len(item[0]))
        )
        return " + ".join(products).replace("-1*", "-").replace("+ -", "- ")


class Atom(Expr):
    """A factor that polynomial arithmetic does not look inside."""

    __slots__ = ("form",)
    # As the hash, but blind to which symbols these are, so that a copy is proved about alike.
    form: int


class Symbol(Atom):
    """An integer known at run time, within inclusive bounds (None is no bound).

    `hint` is a typical value. It steers cost models and never decides what is computed.
    """

    __slots__ = ("hint", "lower", "name", "upper")

    def __init__(
        self,
        name: str = "n",
        lower: Size | None = 0,
        upper: Size | None = LARGEST_EXTENT,
        hint: int = TYPICAL_EXTENT,
    ) -> None:
        self._hash = next(_serials)
        self.name, self.lower, self.upper, self.hint = name, lower, upper, hint
        self.symbols, self.nesting, self.form = frozenset([self]), 0, 1
        self.terms = {(self,): 1}
        self._interval = _interval(self)

    def renewed(self, replacements: Mapping[Symbol, Size]) -> Symbol:
        """A distinct symbol with the same range."""
        lower, upper = (
            None if bound is None else substitute(bound, replacements)
            for bound in (self.lower, self.upper)
        )
        # An empty range, as of a loop that never runs, would let sizes fold to anything at all.
        is_empty = isinstance(lower, int) and isinstance(upper, int) and upper < lower
        return Symbol(self.name, lower, LARGEST_EXTENT if is_empty else upper, self.hint)

    def __repr__(self) -> str:
        return f"{self.name}{self._hash}"


class Application(Atom):
    """`floordiv`, `mod`, `minimum` or `maximum` of two sizes, where it does not simplify."""

    __slots__ = ("__weakref__", "function", "left", "right", "substituted")
    __hash__ = Expr.__hash__

    def __init__(self, function: Callable[[Size, Size], Size], left: Size, right: Size) -> None:
        self.function, self.left, self.right = function, left, right
        self._hash = hash((function, left, right, left == -1, right == -1))
        self.symbols = symbols_in(left, right)
        self.nesting = 1 + max(nesting(left), nesting(right))
        self.terms = {(self,): 1}
        self._interval = _application_interval(self)
        self.form = hash((sum(function.__name__.encode()), _form(left) + _form(right)))
        # What a deep one has lately become, by the values given to its symbols.
        self.substituted: dict[Sizes, Size] = {}

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Application)
            and self._hash == other._hash
            and self.function is other.function
            and (self.left, self.right) == (other.left, other.right)
        )

    def __repr__(self) -> str:
        inside = f"{self.left}, {self.right}" if self.nesting <= 2 * SHALLOW else "..."
        return f"{self.function.__name__}({inside})"


Size: TypeAlias = int | Expr
Sizes: TypeAlias = tuple[Size, ...]
Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = dict[Monomial, int]

_applications: WeakValueDictionary[tuple[object, Size, Size], Application] = WeakValueDictionary()


def _apply(function: Callable[[Size, Size], Size], left: Size, right: Size) -> Application:
    if (known := _applications.get(key := (function, left, right))) is None:
        known = _applications[key] = Application(*key)
    return known


def _form(size: Size) -> int:
    terms = terms_of(size).items()
    return sum(hash((2 * factor, sum([atom.form for atom in term]))) for term, factor in terms)


def nesting(size: Size) -> int:
    return 0 if isinstance(size, int) else size.nesting


def applications_in(*sizes: Size) -> list[Application]:
    """The outermost ones."""
    atoms = (atom for size in sizes for monomial in terms_of(size) for atom in monomial)
    return [atom for atom in atoms if isinstance(atom, Application)]


def inner_first(
    size: Size,
    is_skipped: Callable[[Application], bool] = lambda _: False,
    parts: Callable[..., list[Application]] = applications_in,
) -> Iterator[Application]:
    """Each application in a size once, after those within it. A skipped one is not entered."""
    seen: set[Application] = set()
    pending = [(each, False) for each in parts(size)]
    while pending:
        each, is_entered = pending.pop()
        if is_entered:
            yield each
        elif each not in seen and not is_skipped(each):
            seen.add(each)
            pending += [(each, True), *((part, False) for part in parts(each.left, each.right))]


def terms_of(size: Size) -> Terms:
    return size.terms if isinstance(size, Expr) else {(): size}


def _from_terms(terms: Terms) -> Size:
    """It may keep the dict."""
    if 0 in terms.values():
        terms = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    if len(terms) > 1:
        return Polynomial(terms)
    for monomial, coefficient in terms.items():
        if not monomial:
            return coefficient
        return monomial[0] if (len(monomial), coefficient) == (1, 1) else Polynomial(terms)
    return 0


def symbols_in(*sizes: Size) -> frozenset[Symbol]:
    found = _NO_SYMBOLS
    for size in sizes:
        if not isinstance(size, int):
            found = found | size.symbols if found else size.symbols
    return found


def product(sizes: Iterable[Size]) -> Size:
    return functools.reduce(operator.mul, sizes, 1)


def total(sizes: Iterable[Size]) -> Size:
    return functools.reduce(operator.add, sizes, 0)


def dot(index: Iterable[Size], strides: Iterable[Size]) -> Size:
    return total(i * stride for i, stride in zip(index, strides, strict=True))


def _split_multiples(dividend: Size, divisor: Size) -> tuple[Size, Size]:
    """`(q, r)` with `dividend == q * divisor + r`, taking out the terms that visibly divide."""
    if isinstance(dividend, int):
        return 0, dividend
    if len(terms_of(divisor)) > 1:
        return (1, 0) if dividend == divisor else (0, dividend)
    ((factors, scale),) = terms_of(divisor).items()
    quotient: Terms = {}
    rest: Terms = {}
    for monomial, coefficient in terms_of(dividend).items():
        if coefficient % scale == 0 and all(monomial.count(f) >= factors.count(f) for f in factors):
            remaining = list(monomial)
            for factor in factors:
                remaining.remove(factor)
            quotient[tuple(remaining)] = coefficient // scale
        else:
            rest[monomial] = coefficient
    return _from_terms(quotient), _from_terms(rest) if quotient else dividend


def _is_remainder(size: Size, divisor: Size) -> bool:
    return size == 0 or (is_nonnegative(size) and is_nonnegative(divisor - size - 1))


def floordiv(dividend: Size, divisor: Size) -> Size:
    """Python's `//`. A zero divisor gives an unspecified size, and does not trap."""
    if divisor == 0:
        return 0
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor
    whole, rest = _split_multiples(dividend, divisor)
    if isinstance(rest, int) and isinstance(divisor, int):
        return whole + rest // divisor
    return whole if _is_remainder(rest, divisor) else whole + _apply(floordiv, rest, divisor)


def ceildiv(dividend: Size, divisor: Size) -> Size:
    """`dividend / divisor` rounded up, for a positive divisor."""
    return floordiv(dividend + divisor - 1, divisor)


def mod(dividend: Size, divisor: Size) -> Size:
    """Python's `%`. A zero divisor gives an unspecified size, and does not trap."""
    if divisor == 0:
        return 0
    _, rest = _split_multiples(dividend, divisor)
    if isinstance(rest, int) and isinstance(divisor, int):
        return rest % divisor
    return rest if _is_remainder(rest, divisor) else _apply(mod, rest, divisor)


@_remembered
def minimum(left: Size, right: Size) -> Size:
    if isinstance(left, int) and isinstance(right, int):
        return min(left, right)
    return _extremum(minimum, left, right, lambda a, b: is_nonnegative(b - a))


@_remembered
def maximum(left: Size, right: Size) -> Size:
    if isinstance(left, int) and isinstance(right, int):
        return max(left, right)
    return _extremum(maximum, left, right, lambda a, b: is_nonnegative(a - b))


def _extremum(
    function: Callable[[Size, Size], Size],
    left: Size,
    right: Size,
    beats: Callable[[Size, Size], bool],
) -> Size:
    for one, other in ((left, right), (right, left)):
        if beats(one, other):
            return one
    for one, other in ((left, right), (right, left)):
        # Slices of slices nest: max(max(n - 2, 0) - 2, 0) is max(n - 4, 0).
        for atom in applications_in(one):
            if atom.function is function:
                shift = one - atom
                for kept, dropped in ((atom.left, atom.right), (atom.right, atom.left)):
                    if isinstance(shift, int) and beats(other, dropped + shift):
                        return function(kept + shift, other)
    return _apply(function, *sorted((left, right), key=hash))


def atoms_in(size: Size) -> set[Atom]:
    return {atom for monomial in terms_of(size) for atom in monomial}


def _map_atoms(size: Size, replace: Callable[[Atom], Size]) -> Size:
    terms: Terms = {}
    for monomial, coefficient in terms_of(size).items():
        for new, factor in terms_of(product(map(replace, monomial))).items():
            terms[new] = terms.get(new, 0) + coefficient * factor
    return _from_terms(terms)


def substitute(size: Size, replacements: Mapping[Symbol, Size]) -> Size:
    if isinstance(size, int) or replacements.keys().isdisjoint(size.symbols):
        return size
    if isinstance(size, Symbol):
        return replacements[size]
    if not isinstance(size, Application):
        return _map_atoms(size, lambda atom: substitute(atom, replacements))
    if size.nesting > SHALLOW:
        return _substitute_deep(size, replacements)
    return size.function(substitute(size.left, replacements), substitute(size.right, replacements))


def _substitute_deep(size: Application, replacements: Mapping[Symbol, Size]) -> Size:
    """Each size of a chain is asked about in turn, so the answers outlast this call."""
    done: dict[Atom, Size] = {}

    def values(each: Application) -> Sizes:
        return tuple([replacements.get(symbol, symbol) for symbol in each.symbols])

    def is_done(each: Application) -> bool:
        if each.nesting <= SHALLOW or not any(symbol in replacements for symbol in each.symbols):
            done[each] = substitute(each, replacements)
        elif (known := each.substituted.get(values(each))) is not None:
            done[each] = known
        return each in done

    def replaced(atom: Atom) -> Size:
        return replacements.get(atom, atom) if isinstance(atom, Symbol) else done[atom]

    for each in inner_first(size, is_done):
        done[each] = each.function(*(_map_atoms(x, replaced) for x in (each.left, each.right)))
        if len(each.substituted) >= _REMEMBERED_SUBSTITUTIONS:
            each.substituted.clear()
        each.substituted[values(each)] = done[each]
    return done[size]


def substitute_all(sizes: Iterable[Size], replacements: Mapping[Symbol, Size]) -> Sizes:
    return tuple([substitute(size, replacements) for size in sizes])


def static(size: Size) -> int:
    """The value of a size that must hold no symbols."""
    if not isinstance(size, int):
        raise TypeError(f"{size} is not a static size")
    return size


def all_static(sizes: Iterable[Size]) -> tuple[int, ...]:
    return tuple(map(static, sizes))


def is_at_most(shape: Iterable[Size], count: float) -> bool:
    """Whether a shape is static and has at most this many elements."""
    sizes = list(shape)
    return all(isinstance(size, int) for size in sizes) and static(product(sizes)) <= count


@_remembered
def estimate(size: Size) -> int:
    """A typical value, for cost models."""
    if isinstance(size, int):
        return size
    if size.nesting > SHALLOW:
        return static(substitute(size, {symbol: symbol.hint for symbol in size.symbols}))
    if isinstance(size, Symbol):
        return size.hint
    if isinstance(size, Application):
        return static(size.function(estimate(size.left), estimate(size.right)))
    return sum([factor * math.prod(map(estimate, term)) for term, factor in size.terms.items()])


@_remembered
def magnitude(size: Size) -> int:
    """As `estimate`, but no factor counts as 0 or 1, so a stride outranks those it is built on."""
    return sum(
        abs(coefficient) * math.prod(max(abs(estimate(atom)), 2) for atom in monomial)
        for monomial, coefficient in terms_of(size).items()
    )


@_remembered
def slope(size: Size, atom: Atom) -> Size | None:
    """How much `size` grows with each unit of `atom`, or None if it is not linear in it."""
    if isinstance(size, int) or not atom.symbols <= size.symbols:
        return 0
    factor, rest = _split_multiples(size, atom)
    if isinstance(atom, Symbol):
        return None if atom in symbols_in(factor, rest) else factor
    return None if atom in atoms_in(factor) else factor


def interval(size: Size) -> tuple[float, float]:
    """Numeric bounds, which may be infinite."""
    if isinstance(size, int):
        return size, size
    if not hasattr(size, "_interval"):
        size._interval = _interval(size)
    return size._interval


def _interval(size: Expr) -> tuple[float, float]:
    if isinstance(size, Symbol):
        return (
            -math.inf if size.lower is None else interval(size.lower)[0],
            math.inf if size.upper is None else interval(size.upper)[1],
        )
    lowest: float = 0
    highest: float = 0
    for monomial, coefficient in size.terms.items():
        low, high = interval(coefficient)
        for atom in monomial:
            corners = [a * b if a and b else 0 for a in (low, high) for b in interval(atom)]
            low, high = min(corners), max(corners)
        lowest, highest = lowest + low, highest + high
    return lowest, highest


def _application_interval(size: Application) -> tuple[float, float]:
    (low, high), (right_low, right_high) = interval(size.left), interval(size.right)
    if size.function is minimum:
        return min(low, right_low), min(high, right_high)
    if size.function is maximum:
        return max(low, right_low), max(high, right_high)
    if size.function is mod:
        return min(right_low + 1, 0), max(right_high - 1, 0)
    if right_low >= 0:
        return min(low, 0), max(high, 0)
    return -max(-low, high), max(-low, high)


def fits(size: Size, bits: int) -> bool:
    """Whether a size provably fits a signed integer."""
    low, high = interval(size)
    return low >= -(1 << bits - 1) and high < 1 << bits - 1


def fits_i64(size: Size) -> bool:
    return fits(size, 64)


@_remembered
def is_nonnegative(size: Size, depth: int = _PROOF_DEPTH) -> bool:
    """Whether `size >= 0` can be proved. False means only that no proof was found."""
    low, high = interval(size)
    if low >= 0 or high < 0 or not depth:
        return low >= 0
    # Eliminate the newest atom first: its bounds speak only of older ones.
    atom = max(atoms_in(size), key=_newness)
    factor = slope(size, atom)
    if factor is None:
        return False
    depth = (depth if atom.nesting <= SHALLOW else min(depth, _PROOF_DEPTH_IF_DEEP)) - 1
    rest = size - factor * atom
    rising = is_nonnegative(factor, depth)
    if not rising and not is_nonnegative(-factor, depth):
        return False

    def holds_at(bound: Size | None) -> bool:
        return bound is not None and is_nonnegative(rest + factor * bound, depth)

    if isinstance(atom, Symbol):
        return holds_at(atom.lower if rising else atom.upper)
    assert isinstance(atom, Application)
    if atom.function in (minimum, maximum):
        either = (atom.function is maximum) == rising
        return (any if either else all)(map(holds_at, (atom.left, atom.right)))
    if not is_nonnegative(atom.right - 1, depth):
        return False
    if atom.function is mod:
        return holds_at(0 if rising else atom.right - 1)
    # With q = a // b: a - b + 1 <= b * q <= a. The sum is an integer, so above -1 is enough.
    scaled = atom.left - atom.right + 1 if rising else atom.left
    return is_nonnegative((rest + 1) * atom.right + factor * scaled - 1, depth)


def _newness(atom: Atom) -> tuple[int, int, int, int]:
    return max(map(hash, atom.symbols)), atom.nesting, atom.form, hash(atom)
