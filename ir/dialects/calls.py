"""The LHLO ops that talk to the host."""

from __future__ import annotations

from ..core import Effect, Values, op, require
from ..host.targets import Target
from ..sizes import Size, Sizes, Symbol
from ..types import BOOL, I32, I64, Element, MemRef, Tensor, Types
from .lmhlo import UfuncLoop


@op("lmhlo.custom_call")
class CustomCall(Effect):
    """`mhlo.custom_call` on buffers, which gives a new buffer for each of `types`.

    `operand_types` has what the buffers hold. A rank-0 tensor is a buffer of one element.
    """

    buffers: Values
    call_target_name: str
    operand_types: tuple[Tensor, ...]
    types: tuple[Tensor, ...]
    new_sizes: tuple[Symbol, ...] = ()
    updated: tuple[int, ...] = ()
    callee: Target | None = None

    @property
    def defined_symbols(self) -> tuple[Symbol, ...]:
        return self.new_sizes

    def infer(self) -> Types:
        require(len(self.buffers) == len(self.operand_types), "needs a type for each buffer")
        return tuple(MemRef(type.shape or (1,), type.element.stored) for type in self.types)


@op("lmhlo.release_gil")
class ReleaseGil(Effect):
    """Lets other threads run Python, until something needs it here."""

    def infer(self) -> Types:
        return ()


@op("lmhlo.ufunc_task")
class UfuncTask(UfuncLoop):
    """An inner loop on any thread. The GIL must have been released, as a loop may take it."""


@op("lmhlo.take_invalid_flag")
class TakeInvalidFlag(Effect):
    """Clears the processor's invalid-operation flag, and gives whether it was set."""

    def infer(self) -> Element:
        return BOOL


@op("lmhlo.fresh_key")
class FreshKey(Effect):
    """The next value of a counter that starts at a random number in each process."""

    def infer(self) -> Element:
        return I64


class LibraryCall(Effect):
    """Calls a C function of NumPy's or SciPy's, with no Python between."""

    @property
    def callee(self) -> str:
        raise NotImplementedError(self.name)

    def infer(self) -> Types:
        return ()


@op("lmhlo.sort_row")
class SortRow(LibraryCall):
    """Sorts `length` adjacent elements of a dtype in place, or else the indices to them.

    The buffers are the elements and any indices. The row is at one of the `starts` in each.
    """

    buffers: Values
    starts: Sizes
    length: Size
    dtype: str
    is_stable: bool

    @property
    def callee(self) -> str:
        return "numpy.argsort" if self.buffers[1:] else "numpy.sort"


@op("lmhlo.partition_rows")
class PartitionRows(LibraryCall):
    """Partitions a dense matrix's rows in place, or gives the indices for that. It takes the GIL.

    The buffers are the elements, the dense positions, and any for the indices.
    """

    buffers: Values
    rows: Size
    length: Size
    dtype: str

    @property
    def callee(self) -> str:
        return "numpy.argpartition" if self.buffers[2:] else "numpy.partition"


@op("lmhlo.lapack_call")
class LapackCall(LibraryCall):
    """Calls SciPy's LAPACK with the letters of `options` and the `arguments`, and gives `info`.

    An argument at one of the `buffer_places` is a position in the next of the buffers.
    """

    buffers: Values
    arguments: Sizes
    buffer_places: tuple[int, ...]
    routine: str
    options: str
    work: Size

    @property
    def callee(self) -> str:
        return f"scipy.linalg.lapack.{self.routine}"

    def infer(self) -> Types:
        require(len(self.buffers) == len(self.buffer_places), "needs a place for each buffer")
        return (I32,)
