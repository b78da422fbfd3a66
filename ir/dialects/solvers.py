"""The LAPACK routines that `scipy.linalg` calls, and the products of `scipy.sparse`."""

from __future__ import annotations

import importlib
import re

import numpy as np

from ..core import Value, Values, op, require
from ..sizes import Size, static
from ..types import C64, C128, F32, F64, I32, I64, Array, Tensor, Types
from .bases import Routine, check_shape

_PREFIXES = {F32: "s", F64: "d", C64: "c", C128: "z"}
_OPTIONS = {"potrf": "[UL]", "potrs": "[UL]", "trtrs": "[UL][NTC][NU]", "gtsv": "", "gbsv": ""}


@op("sw.lapack")
class Lapack(Routine):
    """One of SciPy's LAPACK routines, on a matrix and any right-hand sides, each transposed.

    It gives what the routine leaves in the last of them, and its `info`. `options` has its letters.
    `gtsv` takes three diagonals as rows, the upper first. `gbsv` takes LAPACK's own banded storage,
    and the counts of lower and upper diagonals.
    """

    inputs: Values
    routine: str
    options: str = ""
    bands: tuple[int, ...] = ()

    @property
    def symbol(self) -> str:
        return _PREFIXES[self.inputs[0].element] + self.routine

    @property
    def order(self) -> Size:
        return self.inputs[-1].shape[1]

    @property
    def streamed(self) -> Values:
        """Those that are overwritten, and so are copied."""
        return self.inputs[1:] if self.routine.endswith("trs") else self.inputs

    def infer(self) -> Types:
        require(self.routine in _OPTIONS, f"unknown routine {self.routine!r}")
        require(re.fullmatch(_OPTIONS[self.routine], self.options), "has no such options")
        require(len(self.inputs) == (1 if self.routine == "potrf" else 2), "lacks its operands")
        matrix, last = self.inputs[0].tensor, self.inputs[-1].tensor
        require(matrix.element is last.element in _PREFIXES, "takes one type of LAPACK's")
        require(last.rank == 2, "takes matrices")
        require(len(self.bands) == 2 * (self.routine == "gbsv"), "only gbsv has two bands")
        check_shape(self.bands)
        height = 2 * self.bands[0] + self.bands[1] + 1 if self.bands else self.order
        shape = (3, self.order) if self.routine == "gtsv" else (self.order, height)
        require(matrix.shape == shape, f"the matrix must have the shape {list(shape)}")
        return last, Tensor((), I32)

    def evaluate(self, *operands: Array) -> list[Array]:
        run = getattr(importlib.import_module("scipy.linalg.lapack"), self.symbol)
        a, b, is_lower = operands[0].T, operands[-1].T, self.options.startswith("L")
        match self.routine:
            case "potrf":
                found = run(a, is_lower, clean=False)
            case "potrs":
                found = run(a, b, is_lower)
            case "trtrs":
                found = run(a, b, is_lower, "NTC".index(self.options[1]), self.options[2] == "U")
            case "gtsv":
                found = run(a[:-1, 2], a[:, 1], a[1:, 0], b)
            case _:
                found = run(*self.bands, a, b)
        return [found[-2].T, np.array(found[-1], np.int32)]


@op("sw.sparse_product")
class SparseProduct(Routine):
    """A matrix in compressed rows, or columns, times a dense vector or matrix.

    Each element adds its terms in the order in which they are stored. Pointers and indices are
    brought within their bounds.
    """

    pointers: Value
    indices: Value
    entries: Value
    dense: Value
    rows: Size
    by_columns: bool

    @property
    def streamed(self) -> Values:
        return (self.entries,)

    @property
    def extents(self) -> tuple[Size, Size]:
        """The sizes of the compressed axis, and of the one that the indices count along."""
        columns = self.dense.shape[0]
        return (columns, self.rows) if self.by_columns else (self.rows, columns)

    def infer(self) -> Tensor:
        dense = self.dense.tensor
        require(dense.rank in (1, 2), "the dense operand must be a vector or a matrix")
        require({self.pointers.element, self.indices.element} <= {I32, I64}, "needs signed indices")
        require(self.pointers.shape == (self.extents[0] + 1,), "needs a pointer at each boundary")
        require(self.indices.tensor.rank == 1, "the indices must be a vector")
        require(
            self.entries.type == dense.with_shape(self.indices.shape), "needs an entry for each"
        )
        require(dense.element.kind != "b", "is not defined on bools")
        check_shape((self.rows,))
        return dense.with_shape((self.rows, *dense.shape[1:]))

    def evaluate(self, *operands: Array) -> Array:
        pointers, indices, entries, dense = operands
        result = np.zeros((static(self.rows), *dense.shape[1:]), dense.dtype)
        extent = static(self.extents[1])
        bounds = np.clip(pointers, 0, len(indices) if extent else 0)
        counts = np.maximum(np.diff(bounds), 0)
        major = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(major)) + (bounds[:-1] - (np.cumsum(counts) - counts))[major]
        minor = np.where(indices < 0, extent - 1, np.minimum(indices, extent - 1))[places]
        row, column = (minor, major) if self.by_columns else (major, minor)
        np.add.at(result, row, (entries[places] * dense[column].T).T)
        return result
