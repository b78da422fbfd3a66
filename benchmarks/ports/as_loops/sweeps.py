import numpy as np
from numba import prange


def recursive_blur(image, a, b):
    (height, width), c = image.shape, 1 - a - b
    y = np.empty_like(image)
    for i in prange(height):
        row = y[i]
        row[0], row[1] = a * image[i, 0], a * image[i, 1]
        for j in range(2, width):
            row[j] = a * image[i, j] + c * row[j - 2] + b * row[j - 1]
        for j in range(width - 3, -1, -1):
            row[j] = a * row[j] + c * row[j + 2] + b * row[j + 1]
    for part in prange(2):
        first, stop = part * width // 2, (part + 1) * width // 2
        for i in range(2, height):
            new, last, older = y[i, first:stop], y[i - 1, first:stop], y[i - 2, first:stop]
            for j in range(len(new)):
                new[j] = a * new[j] + b * last[j] + c * older[j]
        for i in range(height - 3, -1, -1):
            new, last, older = y[i, first:stop], y[i + 1, first:stop], y[i + 2, first:stop]
            for j in range(len(new)):
                new[j] = a * new[j] + b * last[j] + c * older[j]
    return y


def vertical_diffusion(heat, mixing):
    rows, columns, levels = heat.shape
    new = np.empty_like(heat)
    for i in prange(rows):
        upper = np.empty(levels)
        for j in range(columns):
            above = ratio = value = 0.0
            for k in range(levels):
                below = mixing[i, j, k]
                scale = 1 / (1 + above + below - above * ratio)
                ratio, value = below * scale, (heat[i, j, k] + above * value) * scale
                upper[k], new[i, j, k], above = ratio, value, below
            for k in range(levels - 2, -1, -1):
                value = new[i, j, k] + upper[k] * value
                new[i, j, k] = value
    return new


def shortest_paths(lengths):
    paths = lengths.copy()
    for k in range(len(paths)):
        onward = paths[k].copy()
        for i in prange(len(paths)):
            row, there = paths[i], paths[i, k]
            for j in range(len(row)):
                row[j] = min(row[j], np.int32(there + onward[j]))
    return paths


def resolvent_sum(matrix, energies):
    total = np.zeros_like(matrix)
    for i in range(len(energies)):
        total += energies[i] * np.linalg.inv(energies[i] * np.eye(4) - matrix)
    return total
