"""The runtime's count of its temporaries, which a leak or a write to a block's header upsets."""

import ctypes

from stridewise.backends.cpu import runtime


def take_unaccounted_bytes():
    """Between calls there are none. The count starts again, so that each fault is reported once."""
    if not runtime.library.cache_info().currsize:
        return 0
    count = ctypes.c_int64.from_address(runtime.library()["sw_heap_bytes"])
    found, count.value = count.value, 0
    return found
