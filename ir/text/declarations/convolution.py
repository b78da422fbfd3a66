"""The syntax of a convolution, whose dimension numbers have a notation of their own."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from ...core import require
from ...dialects import mhlo
from .. import codecs
from ..attributes import expect, member
from ..fields import Coded
from ..syntax import declare
from ..tree import Attribute, Opaque

if TYPE_CHECKING:
    from ..reader import Reader
    from ..writer import Writer

_SPATIAL_ONES = codecs.integer_list(1, skip=2)
# The letters of the two axes that are not spatial, in the input, the kernel and the output.
_CONVOLUTION_AXES = ("bf", "io", "bf")


def _convolution_layout(numbers: Any, writer: Writer) -> Opaque:
    def layout(k: int) -> str:
        axes = (*numbers[3 * k : 3 * k + 2], *numbers[3 * k + 2])
        labels = [*_CONVOLUTION_AXES[k], *map(str, range(len(axes) - 2))]
        return f"[{', '.join(label for _, label in sorted(zip(axes, labels, strict=True)))}]"

    return Opaque(f"{writer.dialect}.conv", f"{layout(0)}x{layout(1)}->{layout(2)}")


def _convolution_numbers(attribute: Attribute, reader: Reader) -> mhlo.ConvDimensionNumbers:
    body = expect(attribute, Opaque).body
    entries: list[Any] = []
    if body.lstrip().startswith("raw"):
        for key in mhlo.ConvDimensionNumbers._fields:
            found = member(body, key)
            entries.append(found if key.endswith("s") else (*found, 0)[0])
        return mhlo.ConvDimensionNumbers(*entries)
    layouts = [re.findall(r"\w+", each) for each in re.findall(r"\[(.*?)\]", body)]
    require(len(layouts) == 3, "expected the layouts of the input, the kernel and the output")
    for layout, letters in zip(layouts, _CONVOLUTION_AXES, strict=True):
        labels = [*letters, *map(str, range(len(layout) - 2))]
        require(sorted(labels) == sorted(layout), f"a layout must hold {', '.join(labels)}")
        first, second, *spatial = map(layout.index, labels)
        entries += [first, second, tuple(spatial)]
    return mhlo.ConvDimensionNumbers(*entries)


declare(
    mhlo.Convolution,
    window_strides=_SPATIAL_ONES,
    padding=codecs.padding(skip=2),
    lhs_dilation=_SPATIAL_ONES,
    rhs_dilation=_SPATIAL_ONES,
    window_reversal=codecs.FLAGS,
    dimension_numbers=Coded(_convolution_layout, _convolution_numbers),
)
declare(
    mhlo.Convolution,
    "sw.dynamic.mhlo.convolution",
    dimension_numbers=Coded(_convolution_layout, _convolution_numbers),
)
