"""Model-written everyday NumPy programs: signal and image processing."""

import math

import numpy as np


def program_filtered_spectrum():
    """Low-pass a recording with a biquad and find the peaks of its Welch spectrum."""

    def lowpass(x, cutoff, fs, q=0.707):
        w = math.tau * cutoff / fs
        alpha, c = math.sin(w) / (2 * q), math.cos(w)
        b0, b1, b2 = (v / (1 + alpha) for v in ((1 - c) / 2, 1 - c, (1 - c) / 2))
        a1, a2 = -2 * c / (1 + alpha), (1 - alpha) / (1 + alpha)
        y = np.empty_like(x)
        z1 = z2 = 0.0
        for i, sample in enumerate(x):
            y[i] = out = b0 * sample + z1
            z1, z2 = b1 * sample - a1 * out + z2, b2 * sample - a2 * out
        return y

    def analyze(x, fs, size=512):
        y = lowpass(x - np.mean(x), 1000.0, fs)
        window = np.hanning(size)
        frames = [y[i : i + size] * window for i in range(0, len(y) - size + 1, size // 2)]
        power = np.mean([np.abs(np.fft.rfft(frame)) ** 2 for frame in frames], axis=0)
        inner = power[1:-1]
        peaks = (inner > power[:-2]) & (inner > power[2:]) & (inner > 0.05 * power.max())
        return 10 * np.log10(power + 1e-6), np.fft.rfftfreq(size, 1 / fs)[1:-1][peaks]

    t = np.arange(64000) / 8000
    x = np.sin(2 * np.pi * 440 * t) + 0.5 * np.sin(2 * np.pi * 720 * t)
    return analyze, (x + np.random.default_rng(8).normal(0, 0.4, t.size), 8000)


def program_edge_detection():
    """Equalize a photograph, take its Sobel gradient and dither the edge map."""

    def correlate(image, kernel):
        rows, cols = image.shape
        padded = np.pad(image, 1, mode="edge").astype(np.int32)
        out = np.zeros((rows, cols), dtype=np.int32)
        for (i, j), weight in np.ndenumerate(kernel):
            if weight:
                out += weight * padded[i : i + rows, j : j + cols]
        return out

    def edges(rgb):
        gray = (rgb.astype(int) @ [77, 150, 29] >> 8).astype(np.uint8)
        cdf = np.bincount(gray.ravel(), minlength=256).cumsum()
        gray = (255 * cdf // cdf[-1])[gray]
        sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
        gx, gy = correlate(gray, sobel), correlate(gray, sobel.T)
        level = np.minimum(abs(gx) + abs(gy), 255)
        rows, cols = level.shape
        for y in range(rows):
            for x in range(cols):
                old = int(level[y, x])
                new = 255 if old > 127 else 0
                level[y, x] = new
                for dy, dx, share in [(0, 1, 7), (1, -1, 3), (1, 0, 5), (1, 1, 1)]:
                    if y + dy < rows and 0 <= x + dx < cols:
                        level[y + dy, x + dx] += (old - new) * share // 16
        return level.astype(np.uint8), np.hypot(gx, gy).mean()

    rgb = np.random.default_rng(9).integers(0, 20, (150, 200, 3), dtype=np.uint8)
    y, x = np.ogrid[:150, :200]
    rgb += (x + y // 4).astype(np.uint8)[..., None] // 2
    rgb[(y - 70) ** 2 + (x - 90) ** 2 < 40**2] += 100
    return edges, (rgb,)
