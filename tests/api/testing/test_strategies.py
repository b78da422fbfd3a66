import subprocess
import sys

import numpy as np
import pytest
from hypothesis import find, given
from hypothesis import strategies as st

from stridewise import testing
from stridewise.testing._memory import clone
from stridewise.testing._samples import LAYOUTS, laid_out

TELLS = {
    "C": lambda x: x.flags.c_contiguous,
    "F": lambda x: x.flags.f_contiguous,
    "permuted": lambda x: x.strides == (8, 64, 16),
    "stepped": lambda x: x.strides[-1] == 16,
    "reversed": lambda x: max(x.strides) < 0,
    "padded": lambda x: x.strides[-1] == 8 and not x.flags.c_contiguous,
    "read-only": lambda x: not x.flags.writeable,
    "broadcast": lambda x: x.strides[0] == 0,
    "overlapping": lambda x: np.shares_memory(x[0], x[1]) and all(x.strides),
    "unaligned": lambda x: not x.flags.aligned,
    "byte-swapped": lambda x: not x.dtype.isnative,
}


def test_hypothesis_is_imported_at_the_first_use():
    program = """if True:
        import sys, stridewise as sw
        from stridewise import *
        assert "hypothesis" not in sys.modules
        sys.modules["hypothesis"] = None
        sw.testing"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.endswith("needs Hypothesis: pip install 'stridewise[testing]'\n")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_what_it_says_and_so_is_its_twin(layout):
    x = find(testing.arrays((2, 3, 4), layout=layout), lambda x: True)
    copy = clone(x)
    assert x.shape == (2, 3, 4)
    assert TELLS[layout](x)
    assert TELLS[layout](copy)
    assert not np.shares_memory(x, copy)
    np.testing.assert_array_equal(x, copy, strict=True)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (1,)])
def test_layouts_keep_degenerate_shapes(shape):
    for layout in LAYOUTS:
        x = clone(laid_out(np.ones(shape), layout))
        assert (type(x), x.shape) == (np.ndarray, shape), layout


@given(testing.arrays(layout=testing.layouts(writable=True), dtype=testing.dtypes("iu")))
def test_layouts_and_dtypes_can_be_narrowed(x):
    assert x.flags.writeable
    assert x.dtype.kind in "iu"


@given(testing.arrays(("m", "n")), testing.arrays(("n", 3, "m")))
def test_a_name_is_one_size_in_every_array(x, y):
    assert y.shape == (x.shape[1], 3, x.shape[0])


@given(testing.broadcast_shapes(3))
def test_shape_groups_broadcast(shapes):
    assert len(np.broadcast_shapes(*shapes)) == max(map(len, shapes))


@given(testing.overlapping_arrays(2, st.just((5, 4))))
def test_overlapping_arrays_overlap_in_their_twins_too(pair):
    x, y = clone(pair)
    assert x.shape == y.shape == (5, 4)
    assert np.may_share_memory(x, y)
    assert np.shares_memory(x, y) == np.shares_memory(*pair)
    assert y.ctypes.data - x.ctypes.data == pair[1].ctypes.data - pair[0].ctypes.data


def test_special_values_shrink_to_those_that_matter():
    x = find(testing.arrays(("n",), special=True), lambda x: len(x) > 2 and np.isnan(x).any())
    np.testing.assert_array_equal(x, [np.nan, 2, 3])


def test_bad_names_are_refused():
    with pytest.raises(ValueError, match="unknown layout 'fortran': choose from C, F"):
        testing.layouts("fortran")
    with pytest.raises(ValueError, match="letters from 'biufc', got 'float'"):
        testing.dtypes("float")
