import numpy as np
from numba import prange


def softmax(x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        top, total = x[i].max(), np.float32(0)
        for j in range(x.shape[1]):
            out[i, j] = np.exp(x[i, j] - top)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total
    return out


def layer_norm(x, gain, bias):
    out, n = np.empty_like(x), x.shape[1]
    for i in prange(len(x)):
        total = squares = np.float32(0)
        for j in range(n):
            total += x[i, j]
        mean = np.float32(total / n)
        for j in range(n):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        deviation = np.float32(np.sqrt(squares / n + 1e-5))
        for j in range(n):
            out[i, j] = gain[j] * (x[i, j] - mean) / deviation + bias[j]
    return out


def batch_norm(x):
    table = x.reshape(-1, x.shape[3])
    rows, channels = table.shape
    mean, squares = np.zeros(channels, x.dtype), np.zeros(channels, x.dtype)
    for i in range(rows):
        for c in range(channels):
            mean[c] += table[i, c]
    mean /= np.float32(rows)
    for i in range(rows):
        for c in range(channels):
            squares[c] += (table[i, c] - mean[c]) * (table[i, c] - mean[c])
    deviation = np.sqrt(squares / np.float32(rows) + np.float32(1e-5))
    out = np.empty_like(table)
    for i in prange(rows):
        for c in range(channels):
            out[i, c] = max((table[i, c] - mean[c]) / deviation[c], np.float32(0))
    return out.reshape(x.shape)
