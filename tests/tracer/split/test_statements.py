"""Statements that stay in a driver mean what they do in Python, and their bodies are compiled."""

import asyncio
import contextlib
import inspect

import numpy as np
import pytest
from support.splitting import Parts, agreed, field, opaque

import stridewise as sw

SCALE = 2.0


def test_a_generator_stays_lazy():
    def f(u, log):
        try:
            while True:
                u *= 2
                try:
                    u += yield u.sum()
                except KeyError:
                    log.append("thrown")
                    u -= 1
        finally:
            log.append("closed")

    def history(function):
        u, log = field(), []
        items = function(u, log)
        seen = [inspect.getgeneratorstate(items), u[1], next(items), u[1]]
        seen += [items.send(3.0), u[1], items.throw(KeyError()), u[1]]
        items.close()
        return seen, log

    compiled = sw.jit(f)
    assert inspect.isgeneratorfunction(compiled)
    assert [history(compiled) for _ in range(3)] == [history(f)] * 3
    assert Parts(compiled, field(), []).has("u *= 2")


def test_a_generator_delegates_and_returns():
    def halves(u):
        for _ in range(2):
            u *= 0.5
            yield u.max()
        return u.sum()

    def f(u):
        for _ in range(2):
            total = yield from halves(u)
            u += total
        return u[1]

    def history(function):
        items, seen = function(field()), []
        with pytest.raises(StopIteration) as end:
            while True:
                seen.append(next(items))
        return seen, end.value.value

    compiled = sw.jit(f)
    assert [history(compiled) for _ in range(3)] == [history(f)] * 3
    assert Parts(compiled, field()).has("u += total")


def test_coroutines_take_turns():
    async def f(u, name, log):
        for _ in range(3):
            u *= 2
            log.append((name, u[1]))
            await asyncio.sleep(0)
        return u.sum()

    async def history(function):
        u, log = field(), []
        pending = [function(u, name, log) for name in (0, 1)]
        return u[1], await asyncio.gather(*pending), log

    compiled = sw.jit(f)
    assert inspect.iscoroutinefunction(compiled)
    for _ in range(3):
        assert asyncio.run(history(compiled)) == asyncio.run(history(f))
    assert Parts(compiled, field(), 0, []).has("u *= 2")


def test_an_asynchronous_generator():
    async def f(u):
        for _ in range(3):
            u += 1
            yield u.sum()

    async def history(function):
        u = field()
        return [(total, u[0]) async for total in function(u)]

    compiled = sw.jit(f)
    for _ in range(3):
        assert asyncio.run(history(compiled)) == asyncio.run(history(f))
    assert Parts(compiled, field()).has("u += 1")


@pytest.mark.parametrize("index", [1, 10**6])
def test_handlers_see_what_came_before_an_error(index):
    def f(u, where, log):
        for _ in range(2):
            stage = opaque("start")
            try:
                u += 1
                stage = "added"
                u *= u[where[0]]
            except IndexError as error:
                log.append((stage, type(error)))
            else:
                log.append("fine")
            finally:
                u -= 2
        return stage

    parts = agreed(f, field(), np.array([index]), [])
    assert parts.has("u += 1") and parts.has("u -= 2")


@pytest.mark.parametrize("index", [1, 10**6])
def test_a_manager_is_entered_and_may_stop_an_error(index):
    @contextlib.contextmanager
    def noted(u, log):
        log.append(u[0])
        try:
            yield 3.0
        finally:
            log.append(u[0])

    def f(u, where, log):
        for _ in range(2):
            peak = None
            with noted(u, log) as step, contextlib.suppress(IndexError):
                u += step
                peak = u.max()
                peak = u[where[0]]
        return peak

    assert agreed(f, field(), np.array([index]), []).has("u += step")


def test_a_class_and_an_import():
    def f(u):
        from fractions import Fraction

        class Local:
            gain = float(Fraction(1, 2))

            def __repr__(self):
                return f"{type(self).__qualname__} {len(u)}"

        for _ in range(3):
            u *= Local.gain
        return repr(Local())

    parts = agreed(f, field())
    assert parts.has("u *= Local.gain") and parts.breaks_at("class Local")


def test_eval_and_locals_see_the_functions_variables():
    def f(u):
        for k in range(2):
            unused = (u * k).sum()
            u += 1
        return eval("unused + k"), sorted(locals()), dir(), vars()["k"]

    assert agreed(f, field()).has("u += 1")


def test_globals_are_the_real_ones(monkeypatch):
    def f(u):
        for scale in (3.0, 0.5):
            globals()["SCALE"] = scale
            u *= SCALE
        return SCALE

    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert agreed(f, field()).has("u *= SCALE")


def test_closures_share_their_variables_with_regions():
    def f(u):
        total, readers = 0.0, []

        def bump():
            nonlocal total
            total += opaque(1.0)

        for _ in range(3):
            total += (u * 2).sum()
            readers.append(lambda: total)  # noqa: B023
            bump()
        return [read() for read in readers]

    assert agreed(f, field()).has("total += (u * 2)")


def test_a_call_that_may_see_the_frame_within_a_statement():
    def f(u, unused):
        opaque(unused)
        u += 1
        for name in dir(u.dtype.type)[:20]:
            u += len(name)

    assert agreed(f, field(), 0).has("u += len(name)")
