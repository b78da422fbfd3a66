"""An edit is seen by the next call, whether the function is compiled whole or split."""

import pytest
from support.compare import check
from support.splitting import Parts, field, opaque

import stridewise as sw

both = pytest.mark.parametrize("pause", [abs, opaque], ids=["whole", "split"])


def assert_follows(compiled, *args):
    """It does as its plain function now does, with a new version, and then needs no other."""
    before = compiled.cache_info().compiles
    for _ in range(2):
        check(compiled.__wrapped__, *args, compiled=compiled)
    assert (after := compiled.cache_info().compiles) > before
    check(compiled.__wrapped__, *args, compiled=compiled)
    assert compiled.cache_info().compiles == after


@both
@pytest.mark.parametrize("through_decorator", [False, True])
def test_new_code(pause, through_decorator):
    def f(u):
        for _ in range(2):
            u += pause(1)

    def edited(u):
        for _ in range(2):
            u *= pause(3)

    assert_follows(compiled := sw.jit(f), field())
    (compiled if through_decorator else f).__code__ = edited.__code__
    assert_follows(compiled, field())
    assert Parts(compiled, field()).has("u *= pause", edited)


@both
def test_new_code_of_a_helper(pause):
    def helper(u):
        u += pause(1)

    def edited(u):
        u *= pause(3)

    def f(u):
        for _ in range(2):
            helper(u)

    assert_follows(compiled := sw.jit(f), field())
    helper.__code__ = edited.__code__
    assert_follows(compiled, field())


@both
def test_new_defaults(pause):
    def f(u, scale=2.0, *, doubled=False):
        for _ in range(2):
            u *= pause(scale)
            u += u if doubled else 1

    assert_follows(compiled := sw.jit(f), field())
    compiled.__defaults__, compiled.__kwdefaults__ = (3.0,), {"doubled": True}
    assert_follows(compiled, field())


@both
def test_a_method_behind_super(pause):
    class Base:
        def step(self, u):
            u += 1

    class Model(Base):
        def step(self, u):
            for _ in range(2):
                super().step(u)
                pause(0)

    def patched(self, u):
        u *= 3

    compiled = sw.jit(Model.step)
    assert_follows(compiled, Model(), field())
    Base.step = patched
    assert_follows(compiled, Model(), field())


@both
def test_an_attribute_of_the_function(pause):
    @sw.jit
    def f(u):
        f.calls += 1
        for _ in range(2):
            u *= f.gain
            pause(0)
        return u[1]

    f.calls = 0
    for f.gain in (2.0, 3.0, 5, 2.0):
        assert f(field()) == f.gain**2
    assert f.calls == 4
    assert Parts(f, field()).has("u *= f.gain")
