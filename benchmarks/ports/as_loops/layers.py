import numpy as np
from numba import prange


def convolution(images, kernels):
    batch, height, width, channels = images.shape
    features = kernels.shape[3]
    out = np.zeros((batch, height - 2, width - 2, features), np.float32)
    for n in prange(batch):
        for y in range(height - 2):
            for x in range(width - 2):
                for i in range(3):
                    for j in range(3):
                        for c in range(channels):
                            pixel = images[n, y + i, x + j, c]
                            for f in range(features):
                                out[n, y, x, f] += pixel * kernels[i, j, c, f]
                for f in range(features):
                    out[n, y, x, f] = max(out[n, y, x, f], np.float32(0))
    return out


def filter_image(image, kernel):
    height, width = image.shape[0] - 4, image.shape[1] - 4
    out = np.zeros((height, width), np.float32)
    for y in prange(height):
        for i in range(5):
            for j in range(5):
                weight = kernel[i, j]
                for x in range(width):
                    out[y, x] += weight * image[y + i, x + j]
    return out


def perceptron(x, w1, b1, w2, b2, w3, b3):
    hidden = np.tanh(x @ w1 + b1)
    hidden = np.maximum(hidden @ w2 + b2, np.float32(0))
    return hidden @ w3 + b3
