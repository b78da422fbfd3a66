"""Greedy decoding with a small transformer of random weights."""

import numpy as np

TINY = 3


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


class Linear:
    def __init__(self, rng, inputs, outputs):
        self.w, self.b = rng.normal(0, inputs**-0.5, (inputs, outputs)), np.zeros(outputs)

    def __call__(self, x):
        return x @ self.w + self.b


class Block:
    def __init__(self, rng, width, heads):
        self.heads = heads
        self.qkv, self.out = Linear(rng, width, 3 * width), Linear(rng, width, width)
        self.up, self.down = Linear(rng, width, 4 * width), Linear(rng, 4 * width, width)

    def attend(self, x):
        n, width = x.shape
        parts = np.split(self.qkv(x), 3, axis=-1)
        q, k, v = (part.reshape(n, self.heads, -1).transpose(1, 0, 2) for part in parts)
        scores = q @ k.transpose(0, 2, 1) / np.sqrt(q.shape[-1]) + np.triu(np.full((n, n), -1e9), 1)
        return self.out((softmax(scores) @ v).transpose(1, 0, 2).reshape(n, width))

    def __call__(self, x):
        x = x + self.attend(layer_norm(x))
        return x + self.down(gelu(self.up(layer_norm(x))))


def generate(embedding, positions, blocks, prompt, count):
    tokens, surprise = list(prompt), 0.0
    for _ in range(count):
        x = embedding[tokens] + positions[: len(tokens)]
        for block in blocks:
            x = block(x)
        probabilities = softmax(layer_norm(x[-1]) @ embedding.T)
        tokens.append(int(np.argmax(probabilities)))
        surprise -= np.log(probabilities[tokens[-1]])
    return tokens, surprise


def case(size=60):
    rng, width = np.random.default_rng(7), 48
    embedding, positions = rng.normal(0, 0.1, (200, width)), rng.normal(0, 0.3, (size + 8, width))
    blocks = [Block(rng, width, heads=4) for _ in range(4)]
    return generate, (embedding, positions, blocks, [3, 14, 15, 92, 65, 35], size)
