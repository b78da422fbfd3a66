"""Arrays beside unreadable pages, so that a stray access ends the process."""

import ctypes
import mmap

import numpy as np


def fenced(values, at_end):
    """A copy that touches such a page at one of its ends."""
    room = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for start in (0, mmap.PAGESIZE + room):
        page = ctypes.c_void_p(memory.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(page, mmap.PAGESIZE, 0) == 0
    first = mmap.PAGESIZE + at_end * (room - values.nbytes)
    array = memory[first : first + values.nbytes].view(values.dtype).reshape(values.shape)
    array[...] = values
    return array
