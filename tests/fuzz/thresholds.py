"""Cost models' thresholds, lowered so that small arrays take the paths made for large ones."""

import functools
import importlib
import pkgutil
import sys
from contextlib import ExitStack, contextmanager
from unittest import mock

import stridewise.backends.cpu
import stridewise.lowering
import stridewise.lowering.derivatives

# None of these may change a result.
LOWERED = {
    "TASK_WORK": 40,
    "STRIDED_TILE": 3,
    "FEWEST_STRIDED_TILES": 1,
    "SHORTEST_STRETCH": 16,
    "LARGEST_PADDED_TILE": 8,
    "FEWEST_SPLIT_ITERATIONS": 2,
    "STRIP_LENGTH": 8,
    "SHORTEST_TRIANGLE_ROW": 1,
    "SHORTEST_JAMMED_ROW": 1,
    "JAMMED_ROWS": 2,
    "WAVEFRONT_ROWS": 3,
    "WAVEFRONT_COLUMNS": 2,
    "FEWEST_WAVEFRONT_TILES": 1,
    "FEWEST_DISTRIBUTED_ITERATIONS": 2,
    "LIGHTEST_VECTOR_TERM": 1,
    "LEAST_DISTRIBUTED_WORK": 1,
    "TERM_BYTES": 64,
    "PIVOT_BLOCK": 3,
    "FEWEST_PIVOT_BLOCKS": 1,
    "LEAST_INSPECTED_WORK": 1,
    "INSPECTION_SHARE": 0,
    "SHORTEST_STEADY_RANGE": 1,
    "TASK_POINTS": 16,
    "TASK_ROWS": 2,
    "TERMS_IN_A_BLOCK": 2,
    "CACHED_SCALARS": 16,
    "COLUMN_TILE": 64,
    "BAND_ROWS": 2,
    "MOST_JAMMED_ROWS": 2,
    "LARGEST_INLINE_PRODUCT": 64,
    "SHORTEST_TRAVERSED_SIDE": 2,
    "SMALLEST_TRAVERSAL": 4,
    "TRAVERSED_BYTES": 0,
    "ROWS_IN_A_TASK": 2,
    "FEWEST_STRIP_MINED": 2,
    "SHORTEST_SHARED_SUM": 0,
    "SPLIT_DOTS": 4,
    "SPLIT_STRIP": 5,
    "RAGGED_STRIP": 7,
    "STRIP_WORK": 0,
    "SMALLEST_TILED_SUM": 0,
    "SMALLEST_PROLOGUE": 0,
    "SHORTEST_ACCUMULATED_SIDE": 2,
    "DEPTH_BLOCK": 7,
    "NARROWEST_STREAM": 0,
    "STREAMED_BYTES": 64,
    "SMALLEST_UNROLLED_PRODUCT": 0,
    "UNPOLLED_ITERATIONS": 9,
    "LEAST_REREAD_BYTES": 1,
    "FEWEST_JAMMED_GROUPS": 1,
    "LARGEST_IOTA_CONSTANT": 4,
    "LARGEST_PREFILLED_PAD": 16,
    "LARGEST_REGISTER_ARRAY": 0,
    "LARGEST_STACK_BUFFER": 64,
    "ELEMENTS_FOR_A_PIECE": 0.125,
    "SMALLEST_VERSIONED_KERNEL": 1,
    "LONGEST_VERSIONED_AXIS": 1024,
    "LEAST_SIZE_WITH_STRUCTURE": 4,
    "LEAST_SIZE_BESIDE_PARAMETERS": 8,
    "SHORTEST_NAMED_AXIS": 2,
    "LEAST_INTERLEAVED_WORK": 0,
    "BLOCK_SHAPE": (3, 32),
    "SHORTEST_ROW_READ_TWICE": 3,
    "RUNS_IN_A_BLOCK": 3,
    "FLAG_BLOCK": 2,
    "COUNTED_BLOCK": (2, 2),
    "VECTOR_SEGMENT": 1,
    "UPDATES_FOR_AN_ENTRY": 0.01,
    "FEWEST_INTERLEAVED_VECTORS": 0,
    "STORE_COST": 1,
    "MOST_LOOPS_IN_MAIN": 0,
    "BLOCK_ELEMENTS": 4,
    "FEWEST_BLOCKS_IN_A_TASK": 1,
    "FEWEST_PADDED_LINES": 0,
    "FEWEST_REACHES": 1,
    "LEAST_STRETCH": 1,
    "LONGEST_SHORT_ROW": 8,
    "CACHED_BYTES": 0,
    "SMALLEST_DELAYED_WRITE": 4,
    "FEWEST_EXCHANGED_ELEMENTS": 2,
    "FEWEST_ROWS": 2,
    "LEAST_CACHE_FILLS": 0,
    "LEAST_TRAFFIC_RATIO": 0,
    "ROWS_FOR_EACH_MOVED": 0,
    "FEWEST_TRIMMED_ELEMENTS": 2,
    "LEAST_OVERWRITTEN_SHARE": 0,
    "FEWEST_SLABS": 0,
    "LEAST_TILED_WORK": 0,
    "TALLEST_TILE": 3,
    "MOST_BLOCK_STEPS": 4,
    "ROWS_FOR_EACH_IN_A_VALLEY": 1,
    "FEWEST_STEPPED_ELEMENTS": 2,
    "FEWEST_SHARED_ITERATIONS": 2,
    "FEWEST_VECTORIZED_ITERATIONS": 2,
    "SMALLEST_SHARED_MATRIX": 1,
    "CHUNK_ELEMENTS": 1,
    "FEWEST_CHUNK_ITEMS": 3,
    "FEWEST_LOCKSTEP_ITERATIONS": 1,
    "LEAST_LOCKSTEP_GAIN": 0,
    "LEAST_LOCKSTEP_SAVING": -(2**60),
    "LONGEST_SPECULATED_BRANCH": 0,
    "FEWEST_WIDE_ITERATIONS": 5,
    "DEEPEST_FUSED_PRODUCT": 2,
    "LARGE_TEMPORARY": 4,
    "SHORTEST_VECTOR_SCATTER": 4,
    "SMALLEST_TOTAL": 4,
    "WORK_BETWEEN_POLLS": 64,
    "SHORTEST_FUNCTION": 2,
    "FEWEST_OPS_SAVED": 2,
    "WORK_PER_RESULT": 0,
    "LEAST_WORK_IN_LOOPS": 0,
    "LONGEST_TAPE": 0,
    "SEGMENT_TAPE": 1,
    "LEAST_GAIN": 0,
    "SMALLEST_GATHERED_STENCIL": 1,
    "MOST_PADDING": 100,
    "FIRST_SCALAR_ROWS": 1,
    "FIRST_ARRAY_ROWS": 1,
    "SMALLEST_DEFERRED_MATRIX": 0,
    "LEAST_MATRIX_RATIO": 0,
    "LARGEST_MASK": 1,
    "UNDONE_SHARE": 1000,
}


@functools.cache
def _modules():
    """Passes are imported on first use, which must not be while their thresholds are lowered."""
    for package in (stridewise.lowering, stridewise.backends.cpu):
        for each in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(each.name)
    return [each for key, each in sys.modules.items() if key.startswith("stridewise.")]


@functools.cache
def holders(name):
    return [module for module in _modules() if name in vars(module)]


@contextmanager
def lowering(names):
    with ExitStack() as patches:
        for name in names:
            for module in holders(name):
                patches.enter_context(mock.patch.object(module, name, LOWERED[name]))
        yield
