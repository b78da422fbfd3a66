"""Training a perceptron on spirals, with layers as objects and momentum on minibatches."""

import io

import numpy as np
from tqdm import trange

TINY = 64


class Dense:
    def __init__(self, inputs, outputs, rng):
        self.params = {"W": rng.normal(0, inputs**-0.5, (inputs, outputs)), "b": np.zeros(outputs)}
        self.velocity = {name: np.zeros_like(value) for name, value in self.params.items()}

    def forward(self, x):
        self.x = x
        return x @ self.params["W"] + self.params["b"]

    def backward(self, upstream, rate):
        grads = {"W": self.x.T @ upstream, "b": upstream.sum(axis=0)}
        downstream = upstream @ self.params["W"].T
        for name, grad in grads.items():
            self.velocity[name] = 0.9 * self.velocity[name] - rate * grad
            self.params[name] += self.velocity[name]
        return downstream


class Tanh:
    def forward(self, x):
        self.y = np.tanh(x)
        return self.y

    def backward(self, upstream, rate):
        return upstream * (1 - self.y**2)


def cross_entropy(logits, labels):
    p = np.exp(logits - logits.max(axis=1, keepdims=True))
    p /= p.sum(axis=1, keepdims=True)
    rows = np.arange(len(labels))
    loss = -np.log(p[rows, labels]).mean()
    p[rows, labels] -= 1
    return loss, p / len(labels)


def train(X, y, epochs, batch):
    rng = np.random.default_rng(15)
    layers = [Dense(2, 32, rng), Tanh(), Dense(32, 32, rng), Tanh(), Dense(32, 3, rng)]
    losses, bar = [], trange(epochs, file=io.StringIO())
    for _ in bar:
        order, total = rng.permutation(len(X)), 0.0
        for start in range(0, len(X), batch):
            chosen = order[start : start + batch]
            out = X[chosen]
            for layer in layers:
                out = layer.forward(out)
            loss, grad = cross_entropy(out, y[chosen])
            for layer in reversed(layers):
                grad = layer.backward(grad, rate=0.01)
            total += loss * len(chosen)
        losses.append(total / len(X))
        bar.set_postfix(loss=f"{losses[-1]:.3f}")
    return losses, layers[-1].params


def case(size=2000):
    rng = np.random.default_rng(15)
    y, radius = rng.integers(3, size=size), rng.random(size)
    angle = 2 * np.pi * y / 3 + 4 * radius + rng.normal(0, 0.2, size)
    return train, (radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), y, 25, 32)
