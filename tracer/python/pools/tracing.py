"""What a trace as a whole does about pools: at its inputs, at its outputs, and if it breaks."""

from __future__ import annotations

from ....ir.core import Block
from ...arrays.values import python_int
from ...capture import Opaque, Recipe, World
from ...context import current_trace
from ...errors import Break
from ...places import Place
from ...pooling import give_up, is_pooled, may_pool, want_pool
from ..items import Items
from ..state import reachable, staging
from ..table_passing import stand_in_for
from .base import Pool, member_recipe, place_of
from .distinctness import guard_distinctness
from .given import capture_pooled, may_be_gathered
from .moving import forwarded

# Roughly the nanoseconds that a value takes to go to Python and come back.
_ROUND_TRIP = 300


def stand_in_or_pool(world: World, given: object, place: Place) -> object:
    if type(given) is list and is_pooled(place.path) and place.path not in world.history.opaque:
        return capture_pooled(world, given, place)
    return stand_in_for(world, given, place)


def pooled_recipe(thing: object) -> Recipe | None:
    """How a call makes an object that is in a pool."""
    if (now := forwarded(thing)) is not thing:
        return Recipe(lambda same: same, (now,))
    place = place_of(thing)
    return place and member_recipe(*place)


def pool_exit_costs() -> tuple[tuple[object, int], ...]:
    """The length of each column, and the time that each value gains at an exit, which is a loss."""
    pools = (x for x in reachable().values() if isinstance(x, Pool)) if staging().has_pools else ()
    columns = (each for pool in pools for each in pool.values() if isinstance(each, Items))
    return tuple((python_int(each.length), -_ROUND_TRIP) for each in columns)


def check_pools(world: World, body: Block) -> None:
    guard_distinctness(world)
    if moved := staging().moved_values:
        used = [*body.results]
        for op in body.walk():
            used += (*op.operands, *(value for each in op.regions for value in each.results))
        if not moved.isdisjoint(used):
            give_up("a use of an array that has been put in a list")


def final_break(world: World, found: Break) -> Break:
    """Restart a trace that has broken, if it may do better with more pools or with none.

    If it then breaks again, a break that no pool was to blame for is the one to split at.
    """
    marks = current_trace().marks
    if not may_pool():
        return next((x for x in marks if isinstance(x, Break) and x.is_certain), found)
    for each in world.captured:
        is_blamed = type(each.stand_in) is Opaque and each.stand_in.why == found.cause
        path = each.place.path
        if is_blamed and path not in world.history.opaque and may_be_gathered(each.original):
            want_pool(path)
    if not found.is_certain and staging().unpooled:
        want_pool(staging().unpooled[-1].subject)
    if staging().has_pools:
        marks.add(found)
        give_up(found.cause)
    return found
