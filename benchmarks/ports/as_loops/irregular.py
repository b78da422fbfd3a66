import numpy as np
from numba import prange


def sparse_product(starts, columns, values, x):
    y = np.empty(len(starts) - 1)
    for i in prange(len(y)):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * x[columns[k]]
        y[i] = total
    return y


def bilinear_lookup(grid, x, y):
    out = np.empty_like(x)
    for k in prange(len(x)):
        i, j = int(x[k]), int(y[k])
        s, t = x[k] - i, y[k] - j
        near = (1 - t) * grid[i, j] + t * grid[i, j + 1]
        far = (1 - t) * grid[i + 1, j] + t * grid[i + 1, j + 1]
        out[k] = (1 - s) * near + s * far
    return out


def deposit_charge(position, charge):
    density = np.zeros(4096)
    for k in range(len(position)):
        cell = int(position[k])
        share = position[k] - cell
        density[cell] += charge[k] * (1 - share)
        density[cell + 1] += charge[k] * share
    return density


def replace_outliers(samples):
    total, count = 0.0, 0
    for i in prange(len(samples)):
        is_tame = abs(samples[i]) <= 1.5
        total += samples[i] if is_tame else 0.0
        count += is_tame
    mean, cleaned = total / count, np.empty_like(samples)
    for i in prange(len(samples)):
        cleaned[i] = mean if abs(samples[i]) > 1.5 else samples[i]
    return cleaned


def equalize_histogram(image):
    pixels, counts = image.ravel(), np.zeros((8, 256), np.int64)
    for part in prange(8):
        for pixel in pixels[part * len(pixels) // 8 : (part + 1) * len(pixels) // 8]:
            counts[part, pixel] += 1
    levels = (255 * counts.sum(axis=0).cumsum() // image.size).astype(np.uint8)
    out = np.empty_like(pixels)
    for k in prange(len(pixels)):
        out[k] = levels[pixels[k]]
    return out.reshape(image.shape)
