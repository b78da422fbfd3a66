"""Time tiling and the exchange of buffers, on arrays that tiny tiles and 16 threads cut finely."""

import numpy as np
import pytest
from fuzz import thresholds
from support import counting, strict
from support.compare import check
from support.signals import soon
from support.threads import use_default_threads

import stridewise as sw
from stridewise.ir.dialects import lmhlo, scf
from stridewise.lowering import pipeline  # noqa: F401  (its thresholds are lowered)

SMALL = [
    *("TASK_WORK", "FEWEST_EXCHANGED_ELEMENTS", "FEWEST_ROWS", "FEWEST_SLABS"),
    *("LEAST_TILED_WORK", "TALLEST_TILE", "MOST_BLOCK_STEPS", "ROWS_FOR_EACH_IN_A_VALLEY"),
]
SMALL_CHAINS = [*SMALL, "LEAST_CACHE_FILLS", "FEWEST_TRIMMED_ELEMENTS", "ROWS_FOR_EACH_MOVED"]


@pytest.fixture(autouse=True)
def many_threads():
    sw.set_num_threads(16)
    yield
    use_default_threads()


def schedule_of(compiled, arguments):
    blocks = compiled.lower(*arguments)._at("schedule").find(lmhlo.Uninterrupted)
    is_tiled = any(isinstance(op, scf.Parallel) for block in blocks for op in block.nested())
    return "tiled" if is_tiled else "exchanged" if blocks else "plain"


def jacobi(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        a[1:-1, 1:-1] = 0.25 * (b[:-2, 1:-1] + b[2:, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:])


def with_borders(p, source, steps):
    for _ in range(steps):
        old = p.copy()
        p[1:-1, 1:-1] = 0.3 * (old[:-2, 2:] + old[2:, :-2] + old[1:-1, 2:]) - source[1:-1, 1:-1]
        p[:, -1:] = 1.5
        p[:1] *= 0.5
        p[-1:] = 0


def insulated(p, source, steps):
    for _ in range(steps):
        p[1:-1, 1:-1] = 0.3 * (p[:-2, 1:-1] + p[2:, 2:] + p[1:-1, :-2]) - source[1:-1, 1:-1]
        p[:, -1] = p[:, -2]
        p[0] = p[1]
        p[:, 0] = p[:, 1]
        p[-1] = p[-2]


def driven_and_probed(e, h, steps):
    record, history, clock = np.zeros(steps), np.zeros((steps, *e.shape)), 0.0
    for t in range(steps):
        h[:-1] += 0.5 * (e[1:] - e[:-1])
        e[1:] += 0.5 * (h[1:] - h[:-1])
        if t % 3:
            e[1, 1] += clock
        e[0, 0] = e[1, 0]
        clock = 0.5 * clock + t
        record[t], history[t] = e[-1, 1], h
    return record, history, clock


def periodic(u, v, steps):
    for _ in range(steps):
        both = u * v
        u = 0.4 * (np.roll(u, 1, 0) + np.roll(u, -2, 0)) - 0.1 * both
        v = 0.4 * (np.roll(v, -1, 0) + np.roll(v, 1, 1)) + 0.1 * both
    return u, v


def ghost_cells(u, v, steps):
    for _ in range(steps):
        u[1:-1] += 0.1 * (u[:-2] - u[2:]) * v[1:-1]
        u[0], u[-1] = u[-2], u[1]


def coupled(u, v, steps):
    for _ in range(steps):
        old_u, old_v = u.copy(), v.copy()
        u[2:] = old_u[2:] - 0.1 * old_v[2:] * (old_u[2:] - old_u[:-2])
        v[:-1] = old_v[:-1] - 0.1 * old_u[:-1] * (old_v[1:] - old_v[:-1])


def along_columns(u, v, steps):
    """The field is a transposed part of an array, so its results are copied back."""
    field = u.T[1:]
    for _ in range(steps):
        field[1:, 1:] = 0.5 * (field[:-1, 1:] + field[1:, :-1]) * v.T[2:, 1:]


def three_levels(u, v, steps):
    before, now, after = u.copy(), v.copy(), np.zeros_like(u)
    for _ in range(steps):
        after[1:-1] = now[2:] + now[:-2] - before[1:-1]
        before, now, after = now, after, before
    return now


def normalized(u, v, steps):
    for _ in range(steps):
        u[1:-1] = u[:-2] + u[2:]
        v[0, 0] = u.max()
        u[1:] /= v[0, 0]


def until_a_time(u, v, steps):
    now, count = 0.0, 0
    while now < 0.3 * steps:
        u[1:-1] = 0.5 * (u[:-2] + u[2:]) + now
        now, count = now + 0.3, count + 1
    return now, count


def until_it_settles(u, v, steps):
    change, count = 1.0, 0
    while change > 0.02 and count < steps:
        old = u.copy()
        u[1:-1] = 0.5 * (old[:-2] + old[2:])
        u[:1] = 0
        new = 0.5 * (v[:-2] + v[2:])
        change, count = np.abs(u - old).max() + np.abs(new - v[1:-1]).max(), count + 1
        v[1:-1] = new
    return change, count


def mirrored(u, v, steps):
    for _ in range(steps):
        u[1:] += v[:-1]
        v[1:] = 0.5 * u[::-1][1:]


FOR_ANY_SIZE = with_borders, insulated, driven_and_probed, periodic, ghost_cells, coupled


@pytest.mark.parametrize(
    ("function", "expected", "dynamic"),
    [
        *((each, "tiled", dynamic) for each in FOR_ANY_SIZE for dynamic in (False, True)),
        *((each, "tiled", False) for each in (jacobi, along_columns, three_levels, until_a_time)),
        (until_it_settles, "exchanged", False),
        (normalized, "exchanged", False),
        (mirrored, "plain", False),
    ],
)
def test_steps_give_the_same_bits(function, expected, dynamic):
    rng, compiled = np.random.default_rng(0), strict.jit(function, dynamic=dynamic)
    with thresholds.lowering(SMALL + ["SMALLEST_DELAYED_WRITE"] * dynamic):
        for rows in (97, 13, 3) if dynamic else (97,):
            for threads, steps in ((16, 11), (3, 8), (1, 5), (2, 0)):
                sw.set_num_threads(threads)
                check(function, *rng.random((2, rows, 6)), steps, compiled=compiled)
        assert schedule_of(compiled, (*rng.random((2, 97, 6)), 11)) == expected


def test_members_of_an_ensemble_are_tiled_within_their_tasks():
    def ensemble(members, steps):
        for k in range(len(members)):
            for _ in range(steps):
                members[k, 1:-1] += 0.2 * (members[k, :-2] - members[k, 2:])

    arguments = np.random.default_rng(0).random((8, 9000)), 7
    stages = counting.lowered(ensemble, *arguments)
    tasks = stages._at("schedule").find(scf.Parallel)[0]
    assert any(isinstance(op, lmhlo.Uninterrupted) for op in tasks.nested())


def mixed(field, depth):
    flux, curvature = np.zeros_like(field), np.zeros_like(field)
    flux[:-1] = (field[1:] - field[:-1]) * (depth[1:] > 0.2)
    curvature[1:, 1:] = flux[1:, 1:] - flux[:-1, :-1]
    curvature[:, :1] *= 2
    curvature[0] = curvature[-1] = 0
    flux[2:-2] = curvature[4:] - curvature[:-4]
    field[1:] -= flux[1:] - flux[:-1]
    field[1:-1] += field[2:] * field[:-2]


def with_a_result(field, depth):
    slope = np.zeros_like(field)
    slope[1:] = field[1:] - field[:-1]
    slope[:-1] *= depth[1:]
    limited = np.zeros_like(field)
    limited[1:-1] = np.where(slope[2:] > 0, slope[:-2], 0)
    limited[-1:] = 1
    return limited


@pytest.mark.parametrize("function", [mixed, with_a_result])
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_chain_gives_the_same_bits(function, dynamic):
    rng, compiled = np.random.default_rng(0), strict.jit(function, dynamic=dynamic)
    with thresholds.lowering(SMALL_CHAINS):
        for rows in (211, 40, 7) if dynamic else (211,):
            for threads in (16, 3, 1):
                sw.set_num_threads(threads)
                check(function, *rng.random((2, rows, 6)), compiled=compiled)
        assert schedule_of(compiled, rng.random((2, 211, 6))) == "tiled"


def test_a_chain_holds_only_a_few_rows_of_its_temporaries():
    field, depth = np.random.default_rng(0).random((2, 4000, 256))
    assert counting.count(mixed, field, depth).peak_bytes < field.nbytes / 2


def heat(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.2 * (u[:-2] - 2 * u[1:-1] + u[2:])


def test_a_field_that_is_updated_in_place_takes_no_more_memory_than_in_numpy():
    arguments = np.random.default_rng(0).random(50_001), 301
    assert schedule_of(strict.jit(heat), arguments) == "tiled"
    peak = counting.count(heat, *arguments).peak_bytes
    assert peak <= counting.numpy_peak_bytes(heat, *arguments)


class Model:
    def __init__(self):
        self.u, self.time = np.zeros(100_000), 0.0

    def run(self, steps):
        for _ in range(steps):
            self.u[1:-1] = np.maximum(self.u[:-2], self.u[2:]) + 1
            self.time += 1


def test_an_interrupt_finds_the_state_after_a_whole_step():
    run, model = strict.jit(Model.run), Model()
    assert schedule_of(run, (model, 10**8)) == "tiled"
    run(model, 5)
    with soon(), pytest.raises(KeyboardInterrupt):
        run(model, 10**8)
    assert model.time > 5
    assert (model.u[1:-1] == model.time).all()
