import numpy as np
from numba import prange


def rotate_tensors(rotations, stresses):
    out = np.empty_like(stresses)
    for n in prange(len(out)):
        r, s = rotations[n], stresses[n]
        for i in range(3):
            x = r[i, 0] * s[0, 0] + r[i, 1] * s[1, 0] + r[i, 2] * s[2, 0]
            y = r[i, 0] * s[0, 1] + r[i, 1] * s[1, 1] + r[i, 2] * s[2, 1]
            z = r[i, 0] * s[0, 2] + r[i, 1] * s[1, 2] + r[i, 2] * s[2, 2]
            for j in range(3):
                out[n, i, j] = x * r[j, 0] + y * r[j, 1] + z * r[j, 2]
    return out
