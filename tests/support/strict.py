"""The decorator for tests of compiled behaviour, which a run in Python must not pass."""

import functools

import stridewise as sw

jit = functools.partial(sw.jit, fallback=False)
