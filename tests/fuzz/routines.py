"""Programs that use more of NumPy's functions, both for values and to write."""

import string

from .expressions import kind, lengths
from .statements import Statements

# Templates that keep the shape and dtype of `x` and `y`. `lead` indexes the axes before `axis`.
VALUES = [
    "np.repeat({x}, 2, axis={axis})[{lead}1::2]",
    "np.stack(({x}, {y}), axis={axis})[{lead}shift % 2]",
    "np.append({x}, {y}, axis={axis})[{lead}::2]",
    "np.pad({x}, 1, 'wrap')[(slice(2, None),) * {rank}] + {y}",
    "np.where({mask}, np.pad({x}, (2, 1), 'reflect')[(slice(1, -2),) * {rank}], {y})",
    "np.concatenate(({y}, {x}), axis={axis})[{lead}::-1][{lead}1:][{lead}:{length}] + {y}",
    "np.repeat({x}, np.arange({length}) % 3 + 1, axis={axis})[{lead}:{length}]",
    "np.tile({x}, 2)[..., ::2]",
    "np.resize({x}[::-1], {lengths})",
    "np.select([{mask}], [{x}], {y})",
    "np.choose({mask}.astype(int), [{x}, {y}])",
    "np.take({x}, np.arange({length}) // 2, axis={axis})",
    "np.moveaxis(np.moveaxis({x}, {axis}, 0)[::-1].copy(), 0, {axis})",
    "np.concatenate(np.array_split({x}, 3, axis={axis})[::-1], axis={axis})",
    "np.broadcast_to({x}[{lead}:1], {lengths}).copy()",
    "np.asfortranarray({x}.copy())",
    "np.array({x}, order='A')",
    "np.full_like({x}, {scalar})",
    "np.roll({x}, shift)",
]
ORDERED_VALUES = [
    "np.take_along_axis({x}, np.argsort({y}, axis={axis}, kind='stable'), {axis})",
    "np.maximum.accumulate({x}, axis={axis})",
    "np.minimum.reduce([{x}, {y}])",
    "np.clip({x}, {scalar}, {y})",
    "np.searchsorted(np.sort({x}, axis=None), {y}).astype(np.{dtype})",
    "np.isin({x}, {y}[::3]).astype(np.{dtype})",
]
WRITES = [
    "np.copyto({target}, {x}.copy(), where={mask}.copy())",
    "np.putmask({target}, {mask}, {x}.copy())",
    "np.place({target}, {mask}, {scalar})",
    "np.add({x}, {y}, out={target}, where={mask})",
    "np.take({x}, np.arange({length})[::-1], axis={axis}, out={target})",
    "{target}.fill({scalar})",
    "{target}.flat[::2] = {scalar}",
    "{target}[np.nonzero({mask})] = {scalar}",
    "np.flip({target}, {axis})[...] = {x}.copy()",
]
ORDERED_WRITES = [
    "{target}.sort(axis={axis})",
    "np.maximum({target}, {x}, out={target})",
    "np.maximum.accumulate({x}, axis={axis}, out={target})",
    "np.put_along_axis({target}, np.argsort({y}, axis={axis}, kind='stable'), {x}.copy(), {axis})",
]


class Routines(Statements):
    def own_forms(self, room):
        return {Routines.define_by_routine: 5, Routines.write_by_routine: 6}

    def filled(self, template, shape, dtype, **given):
        axis = self.rng.randrange(len(shape))
        self.charge(shape)
        makers = {
            "x": lambda: self.value(shape, dtype, self.depth()),
            "y": lambda: self.value(shape, dtype, self.depth()),
            "mask": lambda: self.value(shape, "bool", 1),
            "scalar": lambda: self.value((), dtype, 0),
        }
        names = {name for _, name, *_ in string.Formatter().parse(template)}
        return template.format(
            **{name: make() for name, make in makers.items() if name in names},
            **given,
            axis=axis,
            rank=len(shape),
            dtype=dtype,
            lead=":, " * axis,
            length=f"max({shape[axis].length}, 0)",
            lengths=lengths(shape),
        )

    def define_by_routine(self, _):
        shape, dtype = self.shape(), self.dtype()
        template = self.rng.choice(VALUES + ORDERED_VALUES * (kind(dtype) != "c"))
        return self.bind("x", self.filled(template, shape, dtype), dtype, shape, is_view=True)

    def write_by_routine(self, _):
        self.favourite = array = self.array()
        if not (target := self.view(array, shape := self.region(array))):
            return None
        template = self.rng.choice(WRITES + ORDERED_WRITES * (kind(array.dtype) != "c"))
        return [self.filled(template, shape, array.dtype, target=target)]
