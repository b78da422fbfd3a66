"""A hidden Markov model of base composition: re-estimation, and the likeliest path."""

import numpy as np

TINY = 30
CODES = {"A": 0, "C": 1, "G": 2, "T": 3}


class HiddenMarkovModel:
    def __init__(self, states, symbols, rng):
        self.start = np.full(states, 1 / states)
        self.A = 0.8 * np.eye(states) + 0.2 * rng.dirichlet(np.ones(states), states)
        self.B = rng.dirichlet(5 * np.ones(symbols), states)

    def forward_backward(self, seen):
        T, n = len(seen), len(self.start)
        alpha, beta, scale = np.zeros((T, n)), np.ones((T, n)), np.zeros(T)
        for t in range(T):
            alpha[t] = (alpha[t - 1] @ self.A if t else self.start) * self.B[:, seen[t]]
            scale[t] = alpha[t].sum()
            alpha[t] /= scale[t]
        for t in range(T - 2, -1, -1):
            beta[t] = self.A @ (self.B[:, seen[t + 1]] * beta[t + 1]) / scale[t + 1]
        return alpha, beta, scale

    def improve(self, seen):
        alpha, beta, scale = self.forward_backward(seen)
        gamma = alpha * beta
        xi = self.A * (alpha[:-1].T @ (self.B[:, seen[1:]].T * beta[1:] / scale[1:, None]))
        self.start, self.A = gamma[0], xi / xi.sum(axis=1, keepdims=True)
        for symbol in range(self.B.shape[1]):
            self.B[:, symbol] = gamma[seen == symbol].sum(axis=0) / gamma.sum(axis=0)
        return np.log(scale).sum()

    def decode(self, seen):
        log_A, log_B = np.log(self.A + 1e-300), np.log(self.B + 1e-300)
        score, pointers = np.log(self.start + 1e-300) + log_B[:, seen[0]], []
        for symbol in seen[1:]:
            options = score[:, None] + log_A
            pointers.append(options.argmax(axis=0))
            score = options.max(axis=0) + log_B[:, symbol]
        path = [score.argmax()]
        for back in reversed(pointers):
            path.append(back[path[-1]])
        return np.array(path[::-1])


def segment(sequence, states, rounds):
    seen = np.array([CODES[base] for base in sequence])
    model = HiddenMarkovModel(states, len(CODES), np.random.default_rng(11))
    likelihoods = [model.improve(seen) for _ in range(rounds)]
    return likelihoods, model.A, model.B, model.decode(seen)


def case(size=2500):
    rng = np.random.default_rng(11)
    pools = ["AATTCG", "CCGGAT"]
    sequence = "".join(pools[i // 100 % 2][rng.integers(6)] for i in range(size))
    return segment, (sequence, 3, 10)
