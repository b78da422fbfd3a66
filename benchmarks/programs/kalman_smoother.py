"""Tracking a target in the plane: a Kalman filter with dropouts, and a backward smoother."""

import numpy as np

TINY = 20


class KalmanFilter:
    def __init__(self, dt, process_noise, sensor_noise):
        self.F = np.eye(4)
        self.F[0, 2] = self.F[1, 3] = dt
        G = np.vstack([0.5 * dt**2 * np.eye(2), dt * np.eye(2)])
        self.Q = process_noise**2 * G @ G.T
        self.H = np.eye(2, 4)
        self.R = sensor_noise**2 * np.eye(2)
        self.x, self.P = np.zeros(4), 10.0 * np.eye(4)
        self.log_likelihood = 0.0

    def predict(self):
        self.x = self.F @ self.x
        self.P = self.F @ self.P @ self.F.T + self.Q

    def update(self, z):
        y = z - self.H @ self.x
        S = self.H @ self.P @ self.H.T + self.R
        K = self.P @ self.H.T @ np.linalg.inv(S)
        self.x = self.x + K @ y
        A = np.eye(4) - K @ self.H
        self.P = A @ self.P @ A.T + K @ self.R @ K.T
        self.log_likelihood -= 0.5 * (y @ np.linalg.solve(S, y) + np.log(np.linalg.det(S)))


def smooth(F, Q, means, covariances):
    xs, Ps = np.array(means), np.array(covariances)
    for k in reversed(range(len(xs) - 1)):
        predicted = F @ Ps[k] @ F.T + Q
        gain = np.linalg.solve(predicted, F @ Ps[k]).T
        xs[k] += gain @ (xs[k + 1] - F @ xs[k])
        Ps[k] += gain @ (Ps[k + 1] - predicted) @ gain.T
    return xs, Ps


def track(measurements, dt):
    kf = KalmanFilter(dt, process_noise=0.5, sensor_noise=0.3)
    means, covariances = [], []
    for z in measurements:
        kf.predict()
        if not np.isnan(z).any():
            kf.update(z)
        means.append(kf.x.copy())
        covariances.append(kf.P.copy())
    xs, Ps = smooth(kf.F, kf.Q, means, covariances)
    return xs, np.sqrt(Ps[:, 0, 0]), kf.log_likelihood


def case(size=3000):
    rng = np.random.default_rng(0)
    t = 0.1 * np.arange(size)
    z = np.column_stack([5 * np.cos(0.2 * t), 3 * np.sin(0.3 * t)]) + rng.normal(0, 0.3, (size, 2))
    z[rng.random(size) < 0.1] = np.nan
    return track, (z, 0.1)
