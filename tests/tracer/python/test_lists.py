"""Lists whose length or indices are known only at run time."""

import bisect
import collections
import copy
import heapq

import numpy as np
import pytest
from support import strict
from support.compare import check

import stridewise as sw

X = np.sin(np.arange(40.0))


def test_appending_in_a_while_loop():
    def f(x, limit):
        sizes, states, pairs = [1.0], [], []
        while sizes[-1] < limit:
            x = x * 1.25
            sizes.append(float(np.abs(x).max()))
            states.append(x[:3])
            pairs.append((len(sizes), x[1]))
        return sizes, np.array(states), pairs, np.stack(states, axis=1), np.hstack(states), states

    compiled = strict.jit(f)
    for limit in (1.1, 3.0, 1e9):
        check(f, X, limit, compiled=compiled, layout=False)


def test_comprehensions_and_reductions():
    def f(x, n):
        kept = [v * 2 for v in x if v > 0]
        table = np.array([[x[i] * j for j in range(n)] for i in range(n)])
        return (
            kept[::2],
            table,
            sum(v * i for i, v in enumerate(kept)),
            max(kept),
            sorted(range(n), key=lambda i: (x[i] > 0, i % 2), reverse=True),
            min(range(n), key=lambda i: x[i]),
            any(v > 1.9 for v in kept),
            all(v < 1.9 for v in kept),
            next((i for i in range(n) if x[i] < 0), -1),
            {name: len(name) * x[1] for name in ("a", "bc")},
        )

    compiled = strict.jit(f)
    for n in (3, 9):
        check(f, X, n, compiled=compiled)


def test_a_list_as_a_table_a_stack_and_a_queue():
    def f(coins, amount):
        ways = [1] + [0] * amount
        for coin in coins:
            for total in range(coin, amount + 1):
                ways[total] += ways[total - coin]
        stack, queue = [], [1]
        for node in queue:
            if 2 * node < amount:
                queue.extend([2 * node, 2 * node + 1])
            while stack and stack[-1] % 3 == 0:
                stack.pop()
            stack.append(node)
        return ways, stack, queue.pop(0), queue

    check(f, np.array([1, 2, 5, 10, 20]), 37)


def test_a_deque():
    def f(successor):
        queue, seen, order = collections.deque([0]), np.zeros(10, bool), []
        while queue:
            order.append(int(node := queue.popleft()))
            for other in (successor[node], (node + 3) % 10):
                if not seen[other]:
                    seen[other] = True
                    queue.append(other)
        return order

    check(f, np.array([3, 1, 4, 1, 5, 2, 6, 5, 3, 5]))


def test_two_buffers_in_a_list_take_turns():
    def f(x, steps):
        u = [x, np.zeros_like(x)]
        for t in range(steps):
            u[(t + 1) % 2][1:-1] = u[t % 2][2:] + u[t % 2][:-2]
        return u[steps % 2].copy()

    check(f, X, 7)


def test_searching_and_editing():
    def f(x):
        rest, tour, ordered = list(range(len(x))), [0], []
        del rest[0]
        while len(rest) > 30:
            nearest = min(rest, key=lambda j: abs(x[j] - x[tour[-1]]))
            rest.remove(nearest)
            tour.insert(-1, nearest)
            bisect.insort(ordered, x[nearest])
        prices = {0: 1.5, 1: 2.5}
        price = prices[tour[0] % 2] + prices.get(tour[1] % 3, 0.0)
        return tour.pop(2), tour, rest.index(rest[5]), tour.count(0), ordered, price

    check(f, X)


def test_a_list_of_unlike_values_is_edited_in_place():
    def f(x):
        found = [None if x[1] > 0 else 1.0]
        found.insert(0, x[2])
        found.reverse()
        return found

    check(f, X)


def test_copies_are_separate():
    def f(x):
        kept = [v for v in x if v > 0]
        shallow, deep = copy.copy(kept), copy.deepcopy({"kept": kept})
        kept[0] = x[5]
        shallow.append(x[6])
        return kept, shallow, deep

    check(f, X)


def test_records_as_items():
    def f(x):
        log, step = [], 0
        while x[step] >= 0:
            log.append({"step": step, "pair": (x[step], x[:2] * step)})
            step += 1
        return log, [entry["step"] for entry in log]

    check(f, X)


def test_an_item_that_is_filled_after_it_is_appended():
    def f(x, steps):
        rows = []
        for i in range(int(steps)):
            rows.append(row := [x[0], x[0]])
            row[1] = x[i]
        return rows

    check(f, X, 6)
    check(f, X, 6.0)


def test_a_heap():
    def f(x):
        heap = [(v, i) for i, v in enumerate(np.round(x))]
        heapq.heapify(heap)
        heapq.heappush(heap, (x[0], -1))
        return [heapq.heappop(heap)[1] for _ in range(len(x))]

    check(f, X)


def test_a_list_that_python_must_see_is_unrolled():
    def f(x):
        parts = [x[:k] for k in range(6)]
        rows = [[x[i], i] for i in range(6)]
        rows[2].append(5)
        return parts[4] * 2, rows, sorted([-k for k in range(7)])

    check(f, X)


def test_appending_an_array_that_changes_later_keeps_pythons_meaning():
    def f(x, steps):
        history = []
        for _ in range(int(steps)):
            x += 1
            history.append(x)
        return np.array(history)

    check(f, X, 5)
    with pytest.raises(sw.TraceError, match="Append a copy"):
        strict.jit(f)(X, 5.0)


def test_indexing_errors():
    def f(x, k):
        values = [v for v in x if v > 0]
        return values[k] + (1, 2.5, 4)[int(x[k] * 4)]

    compiled = strict.jit(f)
    for k in (0, 3, -1, 2, 30):
        check(f, X, k, compiled=compiled, raises=None, layout=False)


DIRECTION = 1


class Card:
    """It looks like a sequence to NumPy, but has an order of its own."""

    def __init__(self, name, rank):
        self.name, self.rank = name, rank

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return [self.name][index]

    def __lt__(self, other):
        return DIRECTION * self.rank < DIRECTION * other.rank


@pytest.mark.parametrize("reverse", [False, True])
def test_objects_are_sorted_by_their_own_comparison(reverse, monkeypatch):
    def f():
        global DIRECTION
        DIRECTION = -1
        cards = [Card(name, name % 3) for name in range(8)]
        return [card.name for card in sorted(cards, reverse=reverse)]

    monkeypatch.setitem(globals(), "DIRECTION", 1)
    assert strict.jit(f)() == f()


def test_sorting_a_nan_is_left_to_python():
    def f(x):
        return sorted([x[0], x[1], x[2]])

    check(f, np.array([2.0, 3.0, 1.0]))
    check(f, np.array([2.0, np.nan, 1.0]), exits=True)


@pytest.mark.parametrize("item", [lambda v: v, int, lambda v: (v, v), lambda v: np.full(3, v)])
def test_the_array_of_a_list_that_is_left_empty(item):
    def f(x):
        return np.array([item(v) for v in x if v > 5])

    check(f, X + 6)
    check(f, X, exits=np.array([item(X[0])]).shape != (1,) or item is int)
