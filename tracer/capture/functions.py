"""Twins of the user's functions: the same code, over stand-ins for all that it can name."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from ..places import Place
from .kinds import Missing, is_value
from .namespaces import globals_of
from .world import Recipe, World

_DESCRIPTIONS = ("__doc__", "__module__", "__name__", "__qualname__")


def capture_function(world: World, given: FunctionType, place: Place) -> FunctionType:
    """Closures of one definition share a version, since what they hold is captured in its turn."""
    world.expect_type(place, given)
    if not place.is_fixed:
        world.expect(place.attribute("__code__"), given.__code__)
        world.expect(place.attribute("__globals__"), given.__globals__)
    cells = [
        (cell, Place.of(cell) if place.is_fixed else place.attribute("__closure__").item(k))
        for k, cell in enumerate(given.__closure__ or ())
    ]
    known = [world.recall(cell, at) for cell, at in cells]
    twins = [
        found.stand_in if found else world.remember(CellType(), *cell)
        for found, cell in zip(known, cells, strict=True)
    ]
    names = globals_of(world, given.__globals__)
    twin = FunctionType(given.__code__, names, closure=tuple(twins))
    functools.update_wrapper(twin, given, _DESCRIPTIONS, ())
    del twin.__wrapped__  # type: ignore[attr-defined]
    world.remember(twin, given, place)
    world.functions.append(given)
    # A cell may hold the function itself, so the cells are filled last.
    for found, cell_twin, (cell, at) in zip(known, twins, cells, strict=True):
        if not found:
            _fill(world, cell_twin, cell, at)
    _capture_defaults(world, twin, given, place)
    _capture_attributes(world, twin, given, place)
    for name in _names_of_class_bodies(given.__code__):
        if name in given.__globals__:
            names[name]
    return twin


def contents_of(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return Missing.NAME


def _fill(world: World, twin: CellType, cell: CellType, place: Place) -> None:
    given = contents_of(cell)
    is_empty = given is Missing.NAME
    before = world.capture(
        given, place.then(contents_of) if is_empty else place.attribute("cell_contents")
    )
    if not is_empty:
        twin.cell_contents = before

    def changes() -> list[Recipe]:
        if (now := contents_of(twin)) is before:
            return []
        if now is Missing.NAME:
            return [Recipe(delattr, (twin, "cell_contents"))]
        return [Recipe(setattr, (twin, "cell_contents", now))]

    world.watch(twin, changes)


def _capture_defaults(world: World, twin: FunctionType, given: FunctionType, place: Place) -> None:
    if defaults := given.__defaults__:
        at = place.attribute("__defaults__")
        is_steady = not at.is_in_argument and not world.history.has_changed(at, "id", id(defaults))
        if is_steady:
            world.expect(at, defaults)
            twin.__defaults__ = tuple(
                each if is_value(each) else world.capture(each, Place.of(each)) for each in defaults
            )
        else:
            world.expect_equal(at.then(len), len(defaults))
            twin.__defaults__ = tuple(
                world.capture(each, at.item(k)) for k, each in enumerate(defaults)
            )
    if keywords := given.__kwdefaults__:
        at = place.attribute("__kwdefaults__")
        twin.__kwdefaults__ = {
            name: world.capture(each, at.item(name)) for name, each in keywords.items()
        }


def _capture_attributes(
    world: World, twin: FunctionType, given: FunctionType, place: Place
) -> None:
    before = {
        name: world.capture(each, place.attribute(name))
        for name, each in vars(given).items()
        if not name.startswith("__")
    }
    vars(twin).update(before)
    world.watch(
        twin,
        lambda: [
            Recipe(setattr, (twin, name, each))
            for name, each in vars(twin).items()
            if before.get(name, Missing.NAME) is not each
        ],
    )


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def _names_of_class_bodies(code: CodeType) -> list[str]:
    """A class body looks for globals without asking `__missing__`."""
    bodies = (each for each in nested_codes(code) if not each.co_flags & inspect.CO_OPTIMIZED)
    return [name for body in bodies for name in body.co_names]
