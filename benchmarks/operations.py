"""Single NumPy calls, which have nothing to fuse with, from tiny arrays to large ones."""

import numpy as np
from timing import Call, check, interleaved

import stridewise as sw

# Each operation takes two square matrices of one of these sides, or their elements in a row.
SIDES = (3, 32, 256, 1536)

ON_VECTORS = {
    "x + y": lambda x, y: x + y,
    "x.copy()": lambda x, y: x.copy(),
    "np.exp(x)": lambda x, y: np.exp(x),
    "np.log(x)": lambda x, y: np.log(x),
    "np.tanh(x)": lambda x, y: np.tanh(x),
    "x ** y": lambda x, y: x**y,
    "x.sum()": lambda x, y: x.sum(),
    "x.max()": lambda x, y: x.max(),
    "x.argmax()": lambda x, y: x.argmax(),
    "x @ y": lambda x, y: x @ y,
    "x.cumsum()": lambda x, y: x.cumsum(),
    "x[x > y]": lambda x, y: x[x > y],
    "np.sort(x)": lambda x, y: np.sort(x),
    "np.concatenate([x, y])": lambda x, y: np.concatenate([x, y]),
    "np.fft.rfft(x)": lambda x, y: np.fft.rfft(x),
}
ON_MATRICES = {
    "a @ b": lambda a, b: a @ b,
    "a @ b[0]": lambda a, b: a @ b[0],
    "b[0] @ a": lambda a, b: b[0] @ a,
    "a.T.copy()": lambda a, b: a.T.copy(),
    "a.sum(axis=0)": lambda a, b: a.sum(axis=0),
    "a.min(axis=1)": lambda a, b: a.min(axis=1),
    "np.linalg.solve(a, b[0])": lambda a, b: np.linalg.solve(a, b[0]),
}


def speedups():
    """For each operation and side, NumPy's time over ours."""
    return {
        name: {
            side: _speedup(name, operation, (side, side) if rank == 2 else (side**2,))
            for side in SIDES
        }
        for rank, operations in ((1, ON_VECTORS), (2, ON_MATRICES))
        for name, operation in operations.items()
    }


def _speedup(name, operation, shape):
    rng = np.random.default_rng(0)
    arguments = rng.uniform(0.5, 2, shape), rng.uniform(0.5, 2, shape)
    plain, compiled = Call(operation, arguments), Call(sw.jit(operation, fallback=False), arguments)
    check(compiled, plain, name)
    theirs, ours = interleaved({"numpy": plain.turn, "stridewise": compiled.turn}).values()
    return theirs.median / ours.median
