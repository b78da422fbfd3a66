"""From a call in the traced function to an `mhlo.custom_call`."""

import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from types import BuiltinMethodType, MethodType, ModuleType

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.host.targets import PythonTarget
from ...ir.layouts import permute
from ...ir.sizes import Symbol
from ...ir.types import Tensor, element_of
from ..arrays.values import Traced, TracedNumber, as_array, new_array
from ..context import current_trace
from ..draws import draw, shuffle
from ..errors import Break, library_call
from ..numpy.registry import fallback
from ..numpy.special import call_special, is_special
from ..scipy import call_native
from .expressions import GENERATORS, Expression
from .names import Method, name_of
from .results import Result
from .rules import RULES, Call, Declined

# A real bound method has a rule only if it belongs to one of these.
_OWNERS = (type(None), ModuleType, np.ufunc, *GENERATORS)
# These change nothing, if they give a result and write to no argument. A sparse matrix is left out,
# as compiled code may write to its arrays between calls that seem alike.
_PURE = r"numpy\.(?!random)|scipy\.(?!sparse\.(?!linalg\.SuperLU))|c?math\."


def host_raise(function: object, args: Sequence[object]) -> None:
    """Stage a call that makes an error, and raise that. It may keep the arguments."""
    call = Call(name_of(function), None)
    call.needs_copies = True
    _stage(Expression(function, args, {}, raises=True), call, None)


@fallback
def host_call(function: object, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
    """Stage a call, and give traced values for its result. Raises `library_call` without a rule."""
    if is_special(function) and (done := call_special(function, args, kwargs)) is not None:  # type: ignore[arg-type]
        return done
    owner = function.__self__ if isinstance(function, MethodType | BuiltinMethodType) else None
    key, given = name_of(function), args
    if type(function) is Method:
        owner, *given = args
    is_known = type(function) is Method or type(owner) in _OWNERS
    if is_known and (done := call_native(key, args, kwargs)) is not NotImplemented:
        return done
    if key not in RULES or not is_known:
        raise library_call(key)
    expression, call = Expression(function, args, kwargs, raises=False), Call(key, owner)
    parameters, infer = RULES[key]
    try:
        call.bind(parameters, given, kwargs)
        result = infer(call)
    except (Declined, Break, KeyError, TypeError, ValueError):  # Python raises what is due.
        raise library_call(expression.name) from None
    if type(result) is Result and call.written is None:
        drawn = draw(owner, call.function, call, result)
        if drawn is not None:
            return drawn
    if call.function == "shuffle" and len(call) == 1 and shuffle(owner, as_array(call["x"])):
        return None
    made, hook = _stage(expression, call, result), current_trace().after_host_call
    return hook(call, given, kwargs, made) if hook else made


def _stage(expression: Expression, call: Call, result: object) -> object:
    items, operands = result if isinstance(result, tuple) else [result], expression.operands
    parts = {k: item for k, item in enumerate(items) if type(item) is Result}
    types, new_sizes = [], list[Symbol]()
    for part in parts.values():
        shape = permute(part.shape, part.order)
        if shape and shape[0] is call.new_size:  # The op wants a symbol for each place that has it.
            new_sizes.append(call.new_size.renewed({}) if new_sizes else call.new_size)
            shape = (new_sizes[-1], *shape[1:])
        types.append(Tensor(shape, element_of(part.dtype)))
    function = expression.function(call.needs_copies, returns=bool(parts))
    is_ready = all(type(x) is Result and list(x.order) == sorted(x.order) for x in items)
    if (parts and not is_ready) or any(operand.box is np.ndarray for operand in operands):
        function = _wrapped(function, {} if is_ready else parts)
    scalar = result.kind if type(result) is Result and result.kind is not np.ndarray else None
    is_pure = bool(parts and call.written is None and re.match(_PURE, call.name))
    callee = PythonTarget(function, tuple(x.box for x in operands), scalar, is_pure=is_pure)
    updated = tuple(k for k, operand in enumerate(operands) if operand.source is call.written)
    inputs, name = tuple(operand.value for operand in operands), expression.name
    op = mhlo.CustomCall(inputs, name, tuple(types), tuple(new_sizes), updated, callee=callee)
    values = iter(current_trace().build.emit(op))
    if call.written is not None:
        call.written.transposed(operands[updated[0]].order).write(next(values))
    traced = [_traced(item, next(values)) if type(item) is Result else item for item in items]
    return tuple.__new__(type(result), traced) if isinstance(result, tuple) else traced[0]


def _traced(part: Result, value: Value) -> Traced:
    if part.kind in (bool, int, float, complex):
        return TracedNumber(part.kind, value)
    stored = current_trace().reshaped_as(value, permute(part.shape, part.order))
    array = new_array(stored, part.order)
    array.python_type = part.kind
    return array


def _wrapped(function: Callable[..., object], parts: dict[int, Result]) -> Callable[..., object]:
    """Keeps lent memory out of exceptions, and gives `parts` of the result in memory order."""

    def run(*operands: object) -> object:
        try:
            returned = function(*operands)
        except BaseException as error:
            del operands
            error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
            _clear_references(error)
            raise
        if not parts:
            return returned
        items = returned if isinstance(returned, tuple) else [returned]
        return [np.asarray(items[k]).transpose(part.order) for k, part in parts.items()]

    return run


def _clear_references(error: BaseException | None) -> None:
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        if isinstance(error, AttributeError):
            error.obj = None
        error = error.__context__
