"""Arrays beside unreadable pages, so that a stray access ends the process."""

import ctypes
import mmap
import sys

import numpy as np


def _forbid(start, length):
    if sys.platform == "win32":
        no_access, former = 1, ctypes.c_uint32()
        assert ctypes.windll.kernel32.VirtualProtect(start, length, no_access, ctypes.byref(former))
    else:
        assert ctypes.CDLL(None).mprotect(start, length, 0) == 0


def fenced(values, at_end):
    """A copy that touches such a page at one of its ends."""
    room = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for start in (0, mmap.PAGESIZE + room):
        _forbid(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(mmap.PAGESIZE))
    first = mmap.PAGESIZE + at_end * (room - values.nbytes)
    array = memory[first : first + values.nbytes].view(values.dtype).reshape(values.shape)
    array[...] = values
    return array
