import numpy as np

from .registry import single, workload


@workload(lambda rng, n: (single(rng, 8, n, n, 16), single(rng, 3, 3, 16, 32)), 34)
def convolution(images, kernels):
    batch, height, width, _ = images.shape
    out = np.zeros((batch, height - 2, width - 2, kernels.shape[3]), images.dtype)
    for i in range(3):
        for j in range(3):
            out += images[:, i : i + height - 2, j : j + width - 2] @ kernels[i, j]
    return np.maximum(out, 0)


@workload(lambda rng, n: (single(rng, n, n), single(rng, 5, 5)), 800)
def filter_image(image, kernel):
    height, width = image.shape[0] - 4, image.shape[1] - 4
    out = np.zeros((height, width), image.dtype)
    for i in range(5):
        for j in range(5):
            out += kernel[i, j] * image[i : i + height, j : j + width]
    return out


def network(rng, n):
    shapes = [(64, 128), (128,), (128, 128), (128,), (128, 10), (10,)]
    return single(rng, n, 64), *(single(rng, *shape) / 8 for shape in shapes)


@workload(network, 1024, large=200_000)
def perceptron(x, w1, b1, w2, b2, w3, b3):
    hidden = np.tanh(x @ w1 + b1)
    hidden = np.maximum(hidden @ w2 + b2, 0)
    return hidden @ w3 + b3
