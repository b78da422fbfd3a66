import numpy as np
import pytest
from support.counting import lowered

from stridewise.ir.dialects import lmhlo
from stridewise.ir.target import Target
from stridewise.ir.text import parse
from stridewise.lowering.schedule import order
from stridewise.lowering.schedule.kernels import schedule_kernels

COLUMNS = "memref<600x600xf64, strided<[1, 600]>>"
TRANSPOSE = f"""
func.func @main(%x: memref<600x600xf64>, %y: {COLUMNS}) {{
  "lmhlo.fusion"(%x, %y) <{{operandSegmentSizes = array<i32: 1, 1>}}> ({{
  ^bb0(%contents: tensor<600x600xf64>):
    %0 = mhlo.negate %contents : tensor<600x600xf64>
    mhlo.return %0 : tensor<600x600xf64>
  }}) : (memref<600x600xf64>, {COLUMNS}) -> ()
  return
}}
"""


def test_a_transposed_write_has_jammed_rows_and_no_tiles():
    schedule_kernels(function := parse(TRANSPOSE), Target("x86_64", "haswell", "+avx2"))
    (((rows, columns),),) = (kernel.nests for kernel in function.find(lmhlo.Fusion))
    assert (columns.axes, columns.tile) == ((0,), None)
    assert rows.jam == 8


def jams(function, *arguments, dynamic):
    schedule = lowered(function, *arguments, dynamic=dynamic, ulps=0, scale=0.0)._at("schedule")
    return {loop.jam for kernel in schedule.find(lmhlo.Fusion) for loop in kernel.nests[0]} - {None}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("shape", "dtype", "rows"),
    [((128, 96), "f8", 8), ((303, 77), "f4", 16), ((70, 3, 45), "i8", 8), ((150, 131), "?", 16)],
)
def test_a_short_body_transposes_in_registers(shape, dtype, rows, dynamic):
    def add(a, b):
        return b + a.T[..., ::-1] + b[..., :1]

    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, size=each).astype(dtype) for each in (shape, shape[::-1]))
    assert jams(add, a, b, dynamic=dynamic) == {rows}


@pytest.mark.parametrize("dynamic", [False, True])
def test_jammed_rows_read_their_neighbours_and_wrap_around(dynamic):
    def mix(a, b):
        return b[1:] + a.T[1:] - 2 * a.T[:-1] + np.roll(b, 3, axis=0)[1:]

    a, b = np.random.default_rng(0).random((2, 101, 101))
    assert jams(mix, a, b, dynamic=dynamic) == {8}


def test_a_band_that_unrolling_has_moved_outward_is_a_plain_loop(monkeypatch):
    def band(loops, _):
        return *loops[:-2], *(loop._replace(band=16) for loop in loops[-2:])

    monkeypatch.setattr(order, "band", band)
    a = np.arange(60.0).reshape(3, 4, 5)[::2, ::2, :2]
    (kernel,) = lowered(lambda a: a + 1, a)._at("schedule").find(lmhlo.Fusion)
    first, *others = kernel.nests[0]
    assert first.band
    assert len(others) == 2
