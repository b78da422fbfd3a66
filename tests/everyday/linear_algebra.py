"""Model-written everyday NumPy programs: matrix factorizations and neural networks."""

import math
from dataclasses import dataclass

import numpy as np


def program_lu_solve():
    """Solve a dense system by LU decomposition with partial pivoting."""

    def factor(a):
        n, m = a.shape
        assert n == m, "matrix must be square"
        perm = np.arange(n)
        sign = 1
        for k in range(n - 1):
            p = k + np.argmax(np.abs(a[k:, k]))
            if abs(a[p, k]) < 1e-14:
                raise ValueError(f"matrix is singular at column {k}")
            if p != k:
                a[[k, p]] = a[[p, k]]
                perm[k], perm[p] = perm[p], perm[k]
                sign = -sign
            for i in range(k + 1, n):
                a[i, k] /= a[k, k]
                a[i, k + 1 :] -= a[i, k] * a[k, k + 1 :]
        return perm, sign

    def solve(a, b):
        perm, sign = factor(a)
        x = b[perm]
        for i in range(1, len(x)):
            x[i] -= a[i, :i] @ x[:i]
        for i in reversed(range(len(x))):
            x[i] = (x[i] - np.dot(a[i, i + 1 :], x[i + 1 :])) / a[i, i]
        pivots = np.diag(a)
        return x, sign * np.prod(np.sign(pivots)), np.log(np.abs(pivots)).sum()

    rng = np.random.default_rng(1)
    return solve, (rng.normal(size=(220, 220)), rng.normal(size=220))


def program_gram_schmidt():
    """Build an orthonormal basis by modified Gram-Schmidt, skipping dependent columns."""

    def orthonormalize(vectors, tol=1e-8):
        basis, kept = [], []
        for j, column in enumerate(vectors.T):
            v = column.copy()
            for q in basis:
                v -= np.dot(q, v) * q
            norm = np.linalg.norm(v)
            if norm < tol:
                continue
            basis.append(v / norm)
            kept.append(j)
        return np.column_stack(basis), kept

    vectors = np.random.default_rng(2).normal(size=(400, 200))
    vectors[:, 50] = vectors[:, 3] - 2 * vectors[:, 17]
    vectors[:, 120] = vectors[:, :10].sum(axis=1)
    return orthonormalize, (vectors,)


def program_gaussian_process():
    """Compute a Gaussian process log-likelihood with a Cholesky factorization in loops."""

    def cholesky(a):
        low = np.zeros_like(a)
        for i in range(len(a)):
            for j in range(i + 1):
                s = a[i, j] - sum(low[i, k] * low[j, k] for k in range(j))
                if i != j:
                    low[i, j] = s / low[j, j]
                elif s <= 0:
                    return None
                else:
                    low[i, i] = math.sqrt(s)
        return low

    def log_likelihood(x, y, length, noise):
        n = x.size
        cov = np.exp(-0.5 * (np.subtract.outer(x, x) / length) ** 2)
        low = cholesky(cov + noise**2 * np.eye(n))
        if low is None:
            return -math.inf
        z = np.empty(n)
        for i in range(n):
            z[i] = (y[i] - low[i, :i].dot(z[:i])) / low[i, i]
        return -0.5 * z @ z - np.log(low.diagonal()).sum() - n / 2 * math.log(2 * math.pi)

    rng = np.random.default_rng(3)
    x = np.sort(rng.uniform(0, 10, 110))
    return log_likelihood, (x, np.sin(x) + rng.normal(0, 0.2, x.size), 1.3, 0.2)


@dataclass
class Dense:
    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, x):
        return x @ self.weights + self.bias

    def update(self, x, grad, rate):
        self.weights -= rate * x.T @ grad
        self.bias -= rate * grad.sum(axis=0)


def softmax(z):
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def program_train_classifier():
    """Train a two-layer classifier with minibatch gradient descent."""

    def train(hidden, output, x, labels, epochs, batch=32):
        history = []
        for epoch in range(epochs):
            rate = 0.2 / (1 + 0.1 * epoch)
            total = 0.0
            for start in range(0, len(x), batch):
                xb, yb = x[start : start + batch], labels[start : start + batch]
                rows = np.arange(len(yb))
                h = np.tanh(hidden(xb))
                grad = softmax(output(h))
                total -= np.log(grad[rows, yb]).sum()
                grad[rows, yb] -= 1
                grad /= len(yb)
                back = (grad @ output.weights.T) * (1 - h**2)
                output.update(h, grad, rate)
                hidden.update(xb, back, rate)
            history.append(total / len(x))
            if history[-1] < 1e-3:
                break
        return np.array(history), hidden.weights, output.weights

    rng = np.random.default_rng(4)
    labels = rng.integers(0, 4, 600)
    x = rng.normal(size=(4, 10))[labels] + rng.normal(size=(600, 10))
    hidden = Dense(rng.normal(0, 0.3, (10, 24)), np.zeros(24))
    output = Dense(rng.normal(0, 0.3, (24, 4)), np.zeros(4))
    return train, (hidden, output, x, labels, 40)


def program_attention_layer():
    """Apply layer normalization and causal multi-head self-attention in float32."""

    def attention(x, params, heads):
        batch, length, width = x.shape
        assert width % heads == 0

        def split(t):
            return t.reshape(batch, length, heads, -1).transpose(0, 2, 1, 3)

        normed = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        q, k, v = [split(normed @ params[name]) for name in ("query", "key", "value")]
        scores = q @ k.swapaxes(-1, -2) / math.sqrt(width // heads)
        future = np.triu(np.ones((length, length), dtype=bool), k=1)
        mixed = softmax(np.where(future, -np.inf, scores)) @ v
        return x + mixed.transpose(0, 2, 1, 3).reshape(x.shape) @ params["out"]

    rng = np.random.default_rng(5)
    names = ("query", "key", "value", "out")
    params = {name: rng.normal(0, 0.05, (64, 64)).astype(np.float32) for name in names}
    return attention, (rng.uniform(2, 4, (32, 160, 64)).astype(np.float32), params, 4)
