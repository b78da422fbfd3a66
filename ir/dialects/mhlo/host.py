"""Ops that call out of compiled code, and the tokens that order them."""

from __future__ import annotations

import ctypes
import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...builder import Builder
from ...core import Effect, Op, Value, Values, VerifyError, op, require, types_of
from ...host.targets import (
    ANY_SIZE,
    CTarget,
    PythonTarget,
    Target,
    find_ufunc,
    loop_position,
    next_infeed,
    outfeed_queue,
    registered_target,
)
from ...sizes import Size, Sizes, Symbol, all_static, minimum
from ...types import BOOL, Array, Element, Tensor, Types
from ..bases import Routine, check_shape
from .movement import Reshape


class Token(Tensor):
    """Effects keep their order anyway, so a token is an `i1` that means nothing."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tensor) and (other.shape, other.element) == ((), BOOL)

    __hash__ = Tensor.__hash__

    def with_shape(self, shape: Iterable[Size]) -> Tensor:
        return Tensor(sizes, BOOL) if (sizes := tuple(shape)) else self

    def __str__(self) -> str:
        return "!mhlo.token"


TOKEN = Token((), BOOL)


def _check_tokens(*values: Value) -> None:
    for value in values:
        require(value.type == TOKEN, f"expected a token, got {value.type}")


@op("mhlo.create_token")
class CreateToken(Op):
    def infer(self) -> Tensor:
        return TOKEN

    def evaluate(self, *operands: Array) -> Array:
        return np.array(False)


@op("mhlo.after_all")
class AfterAll(CreateToken):
    inputs: Values

    def infer(self) -> Tensor:
        _check_tokens(*self.inputs)
        return TOKEN


@op("mhlo.custom_call")
class CustomCall(Effect):
    """Calls `callee`, or else the function that is registered under the name.

    The results are the new values of the `updated` operands, which the callee writes to, and then
    the values that it returns, of `types`. It decides the sizes in `new_sizes`.
    """

    inputs: Values
    call_target_name: str
    types: tuple[Tensor, ...]
    new_sizes: tuple[Symbol, ...] = ()
    updated: tuple[int, ...] = ()
    backend_config: str = ""
    callee: Target | None = None

    @property
    def destinations(self) -> Values:
        return tuple(self.inputs[position] for position in self.updated)

    @property
    def defined_symbols(self) -> tuple[Symbol, ...]:
        return self.new_sizes

    @property
    def is_pure(self) -> bool:
        """Whether its only effect is that it may raise."""
        return isinstance(self.callee, PythonTarget) and self.callee.is_pure

    @property
    def expected_sizes(self) -> Sizes:
        sizes = (size for type in self.types for size in type.shape)
        return tuple(ANY_SIZE if size in self.new_sizes else size for size in sizes)

    def target(self) -> Target:
        target = self.callee or registered_target(self.call_target_name)
        if target is None:
            raise VerifyError(
                f"unknown custom-call target {self.call_target_name!r}: "
                "register it with sw.hlo.register_custom_call"
            )
        if isinstance(target, CTarget):
            require(not self.new_sizes, "a C function cannot decide the sizes of its results")
        return target

    def infer(self) -> Types:
        require(all(each.tensor for each in self.inputs), "takes tensors")
        require(all(0 <= k < len(self.inputs) for k in self.updated), "updates a missing operand")
        require(len(set(self.updated)) == len(self.updated), "updates an operand twice")
        sizes = tuple(size for type in self.types for size in type.shape)
        check_shape(sizes)
        require(all(sizes.count(each) == 1 for each in self.new_sizes), "a new size must be unique")
        return types_of(self.destinations) + self.types

    def evaluate(self, *operands: Array) -> list[Array]:
        target, arrays = self.target(), [np.array(operand, order="C") for operand in operands]
        updated = [arrays[position] for position in self.updated]
        if isinstance(target, CTarget):
            outputs = [np.zeros(all_static(each.shape), each.element.dtype) for each in self.types]
            target.call(arrays, updated + outputs)
            return updated + outputs
        for position, array in enumerate(arrays):
            array.flags.writeable = position in self.updated
        returned = target.function(*(_boxed(x, target.box(k)) for k, x in enumerate(arrays)))
        return [*updated, *target.accept(self.types, returned, *all_static(self.expected_sizes))]


def _boxed(array: Array, kind: type) -> Any:
    if kind is object:
        return ctypes.cast(int(array), ctypes.py_object).value
    return array if kind is np.ndarray else kind(array[()])


@op("mhlo.infeed")
class Infeed(Effect):
    """Waits for the next item on the queue that `infeed_config` names. A token comes last."""

    token: Value
    types: tuple[Tensor, ...]
    infeed_config: str = ""

    def infer(self) -> Types:
        _check_tokens(self.token)
        return (*self.as_call().infer(), TOKEN)

    def as_call(self) -> CustomCall:
        receive = PythonTarget(
            functools.partial(next_infeed, self.infeed_config),
            complaint=lambda fault: TypeError(f"the infeed queue {fault}"),
        )
        return CustomCall((), "infeed", self.types, callee=receive)

    def evaluate(self, *operands: Array) -> list[Array]:
        return [*self.as_call().evaluate(), *operands]


@op("mhlo.outfeed")
class Outfeed(Effect):
    """Puts copies of the inputs on the queue that `outfeed_config` names."""

    inputs: Values
    token: Value
    outfeed_config: str = ""

    def infer(self) -> Tensor:
        _check_tokens(self.token)
        return TOKEN

    def as_call(self) -> CustomCall:
        put = outfeed_queue(self.outfeed_config).put
        send = PythonTarget(lambda *arrays: put(tuple(map(np.array, arrays))))
        return CustomCall(self.inputs, "outfeed", (), callee=send)

    def evaluate(self, *operands: Array) -> Array:
        self.as_call().evaluate(*operands[:-1])
        return operands[-1]


@op("sw.ufunc")
class Ufunc(Routine):
    """The inner loop of one of NumPy's or SciPy's ufuncs, over one or more batch axes.

    Core axes come last, except that `axis` may place the core axis of those that have just one.
    With `reports_invalid`, a last result says whether the loop raised the invalid-operation flag,
    which is how NumPy's linear algebra reports a singular matrix. If the loop overwrites its input,
    it is given a copy, which is the last of `types`.
    """

    inputs: Values
    ufunc: str
    types: tuple[Tensor, ...]
    axis: int = -1
    reports_invalid: bool = False

    @property
    def function(self) -> np.ufunc:
        found = find_ufunc(self.ufunc)
        if found is None or self.ufunc == "matmul":
            raise VerifyError(f"unknown ufunc {self.ufunc!r}")
        return found

    @property
    def overwrites_input(self) -> bool:
        return self.ufunc == "linalg.qr_r_raw"

    @property
    def has_one_scale(self) -> bool:
        """Every row of an FFT takes the first one's. Only then does NumPy's loop use vectors."""
        return self.ufunc.startswith("fft.")

    @property
    def streamed(self) -> Values:
        return self.inputs if self.overwrites_input else ()

    @property
    def _tensors(self) -> list[Tensor]:
        outputs = self.types[:-1] if self.overwrites_input else self.types
        return [*(each.tensor for each in self.inputs), *outputs]

    @property
    def _core_names(self) -> list[list[str]]:
        groups = re.findall(r"\((.*?)\)", self.function.signature or "()" * self.function.nargs)
        return [re.findall(r"\w+", group) for group in groups]

    def axis_orders(self) -> list[tuple[int, ...]]:
        """For each input and output, its batch axes and then its core axes."""
        return [
            (*(k for k in range(type.rank) if k != self.axis), self.axis)
            if len(names) == 1 and self.axis >= 0
            else tuple(range(type.rank))
            for type, names in zip(self._tensors, self._core_names, strict=True)
        ]

    def batch_and_core_sizes(self) -> tuple[Sizes, Sizes]:
        batches: set[Sizes] = set()
        core: dict[str, Size] = {}
        for type, names, order in zip(
            self._tensors, self._core_names, self.axis_orders(), strict=True
        ):
            require(len(names) < type.rank == len(order), f"{type} lacks an axis")
            shape = [type.shape[axis] for axis in order]
            batches.add(tuple(shape[: type.rank - len(names)]))
            for name, size in zip(names, shape[type.rank - len(names) :], strict=True):
                require(core.setdefault(name, size) == size, f"the core size {name} must be one")
        require(len(batches) == 1, "all operands must have the same batch sizes")
        if self.ufunc.startswith("linalg."):
            for name in core.keys() & {"p", "k"}:
                require(core[name] == minimum(core["m"], core["n"]), f"{name} must be min(m, n)")
        return batches.pop(), tuple(core.values())

    def infer(self) -> Types:
        function, dtypes = self.function, [type.element.dtype for type in self._tensors]
        require(len(self.inputs) == function.nin, f"{self.ufunc} takes {function.nin} operands")
        require(loop_position(function, dtypes) is not None, f"{self.ufunc} has no such loop")
        self.batch_and_core_sizes()
        if self.overwrites_input:
            require(self.types[-1:] == types_of(self.inputs), "must give its overwritten input")
        return self.types + (Tensor((), BOOL),) * self.reports_invalid

    def evaluate(self, *operands: Array) -> list[Array]:
        outputs = [np.empty(all_static(type.shape), type.element.dtype) for type in self.types]
        given = [*operands, *outputs]
        if self.has_one_scale and given[1].size:
            given[1] = np.broadcast_to(given[1].flat[0], given[1].shape)
        if self.overwrites_input:
            outputs[-1][...] = operands[0]
            given = outputs[::-1]
        arrays = list(map(np.transpose, given, self.axis_orders()))
        # The loop's own letters, since equal dtypes may be different types of C.
        position = loop_position(self.function, [array.dtype for array in arrays])
        signature, raised = self.function.types[position or 0], list[object]()
        with np.errstate(all="ignore", invalid="call", call=lambda *flag: raised.append(flag)):
            self.function(*arrays, signature=signature)
        return outputs + [np.array(bool(raised))] * self.reports_invalid


def apply_ufunc(
    build: Builder,
    name: str,
    inputs: Sequence[Value],
    batch: Sizes,
    outputs: Sequence[tuple[Sizes, Element]],
    reports_invalid: bool = False,
) -> Values:
    """`sw.ufunc` with any number of batch axes. `outputs` has core shapes and element types."""
    added: Sizes = () if batch else (1,)
    operands = tuple(build(Reshape(x, added + x.shape)) if added else x for x in inputs)
    types = tuple(Tensor(added + batch + core, element) for core, element in outputs)
    results = build.emit(Ufunc(operands, name, types, -1, reports_invalid))
    return tuple(build(Reshape(x, x.shape[1:])) if added and x.shape else x for x in results)
