"""Train a small network on two spirals. JAX derives the gradients, and Stridewise runs them."""

import itertools
import time

import jax
import jax.numpy as jnp
import numpy as np

import stridewise as sw

STEPS, RATE, MOMENTUM = 2000, 0.05, 0.9


def spirals(count, random):
    labels = np.arange(count) % 2
    radius = random.uniform(0.1, 1, count)
    angle = 3 * np.pi * radius + np.pi * labels + random.normal(0, 0.15, count)
    points = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    return points.astype(np.float32), labels.astype(np.int32)


def new_layers(widths, random):
    return [
        {
            "weights": random.normal(0, 2 / np.sqrt(m), (m, n)).astype(np.float32),
            "bias": np.zeros(n, np.float32),
        }
        for m, n in itertools.pairwise(widths)
    ]


def logits(layers, x):
    for layer in layers[:-1]:
        x = jnp.tanh(x @ layer["weights"] + layer["bias"])
    return x @ layers[-1]["weights"] + layers[-1]["bias"]


def loss(layers, points, labels):
    likelihoods = jax.nn.log_softmax(logits(layers, points))
    return -jnp.take_along_axis(likelihoods, labels[:, None], axis=1).mean()


@sw.from_jax
def step(layers, velocity, points, labels):
    value, gradient = jax.value_and_grad(loss)(layers, points, labels)
    velocity = jax.tree.map(lambda v, g: MOMENTUM * v - RATE * g, velocity, gradient)
    return jax.tree.map(jnp.add, layers, velocity), velocity, value


@sw.from_jax
def accuracy(layers, points, labels):
    return (logits(layers, points).argmax(axis=1) == labels).mean()


def main():
    random = np.random.default_rng(0)
    training, held_out = spirals(256, random), spirals(1000, random)
    layers = new_layers([2, 32, 32, 2], random)
    velocity = jax.tree.map(np.zeros_like, layers)
    start = time.perf_counter()
    for count in range(STEPS):
        layers, velocity, value = step(layers, velocity, *training)
        if count % 400 == 0:
            print(f"step {count:4}: loss {value:.4f}")
    seconds, score = time.perf_counter() - start, float(accuracy(layers, *held_out))
    print(f"{STEPS} steps in {seconds:.2f} s, compiling included; held-out accuracy {score:.1%}")
    return score


if __name__ == "__main__":
    main()
