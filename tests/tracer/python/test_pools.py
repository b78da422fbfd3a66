"""Lists of lists, dicts, objects and arrays, whose items keep their identity in compiled loops."""

import copy
import dataclasses
from collections import deque

import numpy as np
import pytest
from support import strict
from support.compare import check

X = np.random.default_rng(0).random(40)
# No loop over this many items could be unrolled.
MANY = 1100


class Particle:
    def __init__(self, x, v=0):
        self.x, self.v = x, v

    def step(self):
        self.v -= self.x / 8
        self.x += self.v / 8


@dataclasses.dataclass
class Body:
    position: np.ndarray
    velocity: np.ndarray


def particles(count=MANY):
    return [Particle(k / count) for k in range(count)]


def bodies(count=MANY):
    return [Body(np.full(2, k / count), np.ones(2)) for k in range(count)]


def ragged(count=MANY):
    return [[float(k)] * (1 + k % 3) for k in range(count)]


def table(x):
    rows, columns = int(x.sum()), int(x[0] * 10)
    cells = [[0] * columns for _ in range(rows)]
    for i in range(rows):
        row = cells[i]
        for j in range(len(row)):
            row[j] = cells[i - 1][j] + x[j]
    cells[0], cells[1] = cells[1], cells[0]
    return cells, cells[2], np.array(cells)


def repeated_row(x):
    cells = [[0.0] * 3] * int(x.sum())
    for v in x:
        cells[int(v * 9)][int(v * 3)] += v
    return cells


def adjacency(x):
    edges = [[] for _ in x]
    for k, v in enumerate(x):
        edges[int(v * 5)].append(k)
    order, queue = [], deque([0])
    while queue:
        order.append(node := queue.popleft())
        while edges[node]:
            queue.append(edges[node].pop())
    return order, edges


def filled_after_it_is_appended(x):
    runs = [run := []]
    for v in x:
        run.append(v)
        if v > 0.7:
            runs.append(run := [])
    return runs, run


def three_levels(x):
    cube = [[[v] * 2 for v in x[x > u]] for u in x[x > 0.5]]
    cube[1][0][1] = -1.0
    return cube


def copied(x):
    cells = [[v, v] for v in x[x > 0.2]]
    cells[0][0] = x[1]
    copies = copy.deepcopy(cells), cells[:], copy.copy(cells[1]), cells[2][::-1]
    for row in cells:
        row[1] = -row[1]
    return cells, copies


def filtered_and_sorted(x):
    alive = [Particle(v) for v in x[x > 0.1]]
    for _ in range(5):
        for each in alive:
            each.step()
        alive = [each for each in alive if each.x > 0.2]
    alive.remove(alive[2])
    return sorted(alive, key=lambda each: each.v), alive[0] is alive[len(alive) // 99]


def counters(x):
    bins = [{"count": 0, "total": v} for v in x[x > 0.1]]
    for v in x:
        bins[int(v * 9)]["count"] += 1
    return bins


def best_row(x):
    rows = [np.full(2, v) for v in x[x > 0.1]]
    best = rows[0]
    for row in rows:
        if row[0] > best[0]:
            best = row
    best[1] = -1
    return rows, best, np.stack(rows)


@pytest.mark.parametrize(
    "function",
    [
        *(table, repeated_row, adjacency, filled_after_it_is_appended, three_levels, copied),
        *(filtered_and_sorted, counters, best_row),
    ],
)
def test_lists_that_the_function_makes(function):
    check(function, X)


def test_the_reference_back_end():
    check(adjacency, X, backend="reference")


def test_objects_from_outside_are_updated_and_returned_as_themselves():
    def f(swarm):
        best = None
        for each in swarm:
            each.step()
            if best is None or each.v < best.v:
                best = each
        best.x = 0.0
        return best

    compiled, swarm = strict.jit(f), particles()
    check(f, swarm, compiled=compiled)
    check(f, swarm[:600] * 2, compiled=compiled)
    assert compiled(swarm) is swarm[-1]


def test_an_array_that_is_rebound_keeps_its_earlier_writes_only():
    def f(system):
        for body in system:
            body.position += body.velocity
            if body.position[0] > 1.5:
                body.position = -body.position
            body.position *= 2

    ours, theirs = bodies(), bodies()
    held = [[each.position for each in system] for system in (ours, theirs)]
    strict.jit(f)(ours), f(theirs)
    assert np.array_equal(*held)
    for mine, other, old, other_old in zip(ours, theirs, *held, strict=True):
        assert np.array_equal(mine.position, other.position)
        assert (mine.position is old) == (other.position is other_old)


def test_rows_from_outside_that_are_first_read_in_a_loop():
    def f(model, x):
        for v in x:
            row = model.x[int(v * MANY)]
            row.append(row[-1] + 1)

    check(f, Particle(ragged()), X)


def test_an_error_leaves_the_earlier_writes():
    def f(rows, out):
        for k, row in enumerate(rows):
            out[k] = row[0] = -1.0
            row[k // 500] += 1

    check(f, ragged(), np.zeros(MANY), raises=True)


def test_an_exit_hands_over_the_items_and_their_names():
    def f(x, out):
        rows = [[1, 2] for _ in x[x > 0]]
        for k in range(len(rows)):
            row, out[k] = rows[k], 1
            row[0] = rows[k - 1][0] * 4
        return rows, row

    check(f, X, np.zeros(40), exits=True)


def test_an_item_that_is_also_an_argument_is_not_pooled():
    def f(swarm, leader):
        for each in swarm:
            each.x += leader.x

    compiled, swarm = strict.jit(f), particles(33)
    check(f, swarm, Particle(1.0), compiled=compiled)
    check(f, swarm, swarm[5], compiled=compiled)


def test_an_array_that_is_also_an_argument_is_not_pooled():
    def f(rows, first, x):
        rows[int(x[0] * 3)][0] = 7
        return first[0]

    def call(function, first):
        rows = [np.zeros(2) for _ in range(MANY)]
        return function(rows, rows[1][:1] if first is None else first, X)

    compiled = strict.jit(f, fallback=True)
    assert call(strict.jit(f), np.ones(1)) == call(compiled, np.ones(1)) == 1
    assert call(compiled, None) == 7


def test_a_view_of_an_appended_array_still_writes_to_it():
    def f(x):
        system = []
        for v in x[:6]:
            position = np.ones(2)
            first = position[:1]
            system.append(Body(position, np.ones(2)))
            first[0] = v
        return system

    check(f, X)


def test_the_code_for_a_list_of_layers_does_not_grow_with_it():
    def f(layers, x):
        for layer in layers:
            for _ in range(4):
                x = np.maximum(x @ layer["weight"] + layer["bias"], 0) / (1 + x * x)
        return x

    def length(count):
        layers = [{"weight": np.eye(3), "bias": np.ones(3)} for _ in range(count)]
        return strict.jit(f).lower(layers, np.ones((2, 3))).text("mhlo").count("\n")

    assert length(16) == length(32)


def test_an_attribute_that_only_some_objects_are_given():
    def f(swarm):
        for each in swarm:
            if each.x > 0.5:
                each.count = 1
        return sum(each.count for each in swarm[-3:])

    check(f, particles())


def test_attributes_that_hold_one_of_a_few_constants():
    def f(people):
        for person in people:
            if person.v == "well" and person.x > 0.5:
                person.v = "ill" if person.x > 0.9 else None

    check(f, [Particle(k / MANY, ("well", "immune")[k % 2]) for k in range(MANY)])


def test_tuples_of_arrays_come_back_as_themselves():
    def f(layers, x):
        for _, bias in layers:
            bias += 1
        return layers[int(x[0] * 5)]

    compiled, layers = strict.jit(f), [(np.eye(2), np.zeros(2)) for _ in range(MANY)]
    check(f, layers, X, compiled=compiled)
    assert compiled(layers, X) is layers[3]


def test_objects_that_go_from_one_list_to_another():
    def f(x):
        waiting, done = deque(), []
        for v in x[x > 0.1]:
            waiting.append(Particle(v))
            if v > waiting[0].x:
                done.append(waiting.popleft())
        return list(waiting), done

    check(f, X)


def test_an_array_that_is_taken_on_some_paths_is_still_its_owners():
    def f(x):
        system, last = [Body(x[:2] * k, np.ones(2)) for k in (1, 2, 3, 4, 5)], np.zeros(2)
        for v in x:
            system[int(v * 5)].position[0] = v
            if v > 0.5:
                last = system[-1].position
        return system, last

    system, last = strict.jit(f, fallback=True)(X)
    assert last is system[-1].position
