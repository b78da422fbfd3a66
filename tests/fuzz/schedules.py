"""Random legal schedules in place of the cost models' choices. None may change a result."""

import random
from contextlib import contextmanager
from unittest import mock

from stridewise.lowering.schedule import order, planning


@contextmanager
def at_random(seed):
    rng = random.Random(seed)

    def interchange(loops, statement):
        # A reduction may be one whose terms must stay in order.
        return loops if statement.totals else tuple(rng.sample(loops, len(loops)))

    def vectorize(loops, statement, target):
        chosen, lanes = rng.choice([*loops, None]), rng.choice([2, 4, 8, 16])
        choices = {"lanes": lanes, "is_masked": rng.random() < 0.3}
        return tuple(
            loop._replace(**choices, is_cut=bool(statement.cuts(loop)) and rng.random() < 0.7)
            if loop is chosen
            else loop
            for loop in loops
        )

    def band(loops, statement):
        if len(loops) < 2 or not loops[-1].lanes or statement.totals or rng.random() < 0.5:
            return loops
        if rng.random() < 0.4:
            return (*loops[:-2], loops[-2]._replace(jam=rng.choice([2, 3, 4])), loops[-1])
        last = loops[-1]._replace(band=rng.choice([None, 16]))
        return (*loops[:-2], loops[-2]._replace(band=rng.choice([2, 3, 8])), last)

    with (
        mock.patch.multiple(order, interchange=interchange, band=band),
        mock.patch.object(planning, "vectorize", vectorize),
    ):
        yield
