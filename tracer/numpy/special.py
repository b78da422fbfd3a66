"""The ufuncs of `scipy.special`, through their own inner loops."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence

import numpy as np

from ...ir.host.targets import find_ufunc
from .registry import UFUNC_METHODS


def is_special(function: object) -> bool:
    return (
        isinstance(function, np.ufunc)
        and function.signature is None
        and "scipy.special" in sys.modules
        and find_ufunc(f"special.{function.__name__}") is function
    )


def call_special(ufunc: np.ufunc, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
    """Trace a call of one. This gives None if it has options other than `out`."""
    inputs, out = args[: ufunc.nin], kwargs.get("out", args[ufunc.nin :])
    if set(kwargs) - {"out"} or len(inputs) < ufunc.nin:
        return None
    outs = tuple(out) if isinstance(out, tuple | list) else (out,)
    done = UFUNC_METHODS["__call__"](ufunc, *inputs, out=outs + (None,) * (ufunc.nout - len(outs)))
    return None if done is NotImplemented else done
