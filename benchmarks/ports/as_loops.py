"""Ports for Numba and Pythran: explicit loops, with `prange` where iterations are independent.

A workload that is not here is compiled as written.
"""

import numpy as np
from numba import prange


def black_scholes(spot, strike, years, rate, volatility):
    def cdf(d):
        k = 1 / (1 + 0.2316419 * abs(d))
        series = -0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.3302744))
        tail = 0.3989422804 * np.exp(-0.5 * d * d) * k * (0.31938153 + k * series)
        return 1 - tail if d > 0 else tail

    call, put = np.empty_like(spot), np.empty_like(spot)
    for i in prange(len(spot)):
        spread = volatility * np.sqrt(years[i])
        d1 = (np.log(spot[i] / strike[i]) + (rate + 0.5 * volatility**2) * years[i]) / spread
        discounted = strike[i] * np.exp(-rate * years[i])
        call[i] = spot[i] * cdf(d1) - discounted * cdf(d1 - spread)
        put[i] = call[i] - spot[i] + discounted
    return call, put


def adam_step(weights, gradient, mean, square):
    single = np.float32
    for i in prange(len(weights)):
        mean[i] = single(0.9) * mean[i] + single(0.1) * gradient[i]
        square[i] = single(0.999) * square[i] + single(0.001) * gradient[i] * gradient[i]
        weights[i] -= single(0.01) * mean[i] / (np.sqrt(square[i]) + single(1e-8))
    return weights, mean, square


def luminance(image):
    out = np.empty(image.shape[:2], np.uint8)
    for i in prange(out.shape[0]):
        row = image[i].reshape(-1)
        for j in range(out.shape[1]):
            total = np.uint32(299 * row[3 * j] + 587 * row[3 * j + 1] + 114 * row[3 * j + 2])
            out[i, j] = min(max(2 * np.int32(total // np.uint32(1000)) - 128, 0), 255)
    return out


def row_cosines(a, b):
    out = np.empty(len(a))
    for i in prange(len(a)):
        ab = aa = bb = 0.0
        for j in range(a.shape[1]):
            ab += a[i, j] * b[i, j]
            aa += a[i, j] * a[i, j]
            bb += b[i, j] * b[i, j]
        out[i] = ab / np.sqrt(aa * bb)
    return out


def column_statistics(table):
    rows, columns = table.shape
    mean, spread = np.zeros(columns), np.zeros(columns)
    low, high = table[0].copy(), table[0].copy()
    for i in range(rows):
        for j in range(columns):
            mean[j] += table[i, j]
            low[j], high[j] = min(low[j], table[i, j]), max(high[j], table[i, j])
    mean /= rows
    for i in range(rows):
        for j in range(columns):
            spread[j] += (table[i, j] - mean[j]) ** 2
    return mean, np.sqrt(spread / rows), low, high


def depth_average(field, thickness):
    weights = thickness / thickness.sum()
    out = np.zeros((field.shape[0], field.shape[2]))
    for i in prange(field.shape[0]):
        for k in range(field.shape[1]):
            for j in range(field.shape[2]):
                out[i, j] += field[i, k, j] * weights[k]
    return out


def nearest_centroid(points, centroids):
    nearest = np.zeros(len(points), np.int64)
    for i in prange(len(points)):
        least = np.inf
        for c in range(len(centroids)):
            squared = 0.0
            for k in range(points.shape[1]):
                squared += (points[i, k] - centroids[c, k]) ** 2
            if squared < least:
                least, nearest[i] = squared, c
    return nearest


def softmax(x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        top, total = x[i].max(), np.float32(0)
        for j in range(x.shape[1]):
            out[i, j] = np.exp(x[i, j] - top)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total
    return out


def layer_norm(x, gain, bias):
    out, n = np.empty_like(x), x.shape[1]
    for i in prange(len(x)):
        total = squares = np.float32(0)
        for j in range(n):
            total += x[i, j]
        mean = np.float32(total / n)
        for j in range(n):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        deviation = np.float32(np.sqrt(squares / n + 1e-5))
        for j in range(n):
            out[i, j] = gain[j] * (x[i, j] - mean) / deviation + bias[j]
    return out


def batch_norm(x):
    table = x.reshape(-1, x.shape[3])
    rows, channels = table.shape
    mean, squares = np.zeros(channels, x.dtype), np.zeros(channels, x.dtype)
    for i in range(rows):
        for c in range(channels):
            mean[c] += table[i, c]
    mean /= np.float32(rows)
    for i in range(rows):
        for c in range(channels):
            squares[c] += (table[i, c] - mean[c]) * (table[i, c] - mean[c])
    deviation = np.sqrt(squares / np.float32(rows) + np.float32(1e-5))
    out = np.empty_like(table)
    for i in prange(rows):
        for c in range(channels):
            out[i, c] = max((table[i, c] - mean[c]) / deviation[c], np.float32(0))
    return out.reshape(x.shape)


def heat_1d(u, steps):
    new = u.copy()
    for _ in range(steps):
        for i in prange(len(u) - 2):
            new[i + 1] = u[i + 1] + 0.2 * (u[i] - 2 * u[i + 1] + u[i + 2])
        u, new = new, u
    return u


def poisson_2d(p, source, steps):
    rows, columns = p.shape
    new = p.copy()
    for _ in range(steps):
        for i in prange(rows - 2):
            for j in range(columns - 2):
                around = p[i, j + 1] + p[i + 2, j + 1] + p[i + 1, j] + p[i + 1, j + 2]
                new[i + 1, j + 1] = 0.25 * (around - source[i + 1, j + 1])
        for i in range(rows):
            new[i, 0] = new[i, 1]
        for j in range(columns):
            new[rows - 1, j] = 0
        p, new = new, p
    return p


def maxwell_2d(ez, hx, hy, steps):
    rows, columns = ez.shape
    for step in range(steps):
        for i in prange(rows):
            for j in range(columns - 1):
                hx[i, j] -= 0.5 * (ez[i, j + 1] - ez[i, j])
            if i < rows - 1:
                for j in range(columns):
                    hy[i, j] += 0.5 * (ez[i + 1, j] - ez[i, j])
        for i in prange(rows - 1):
            for j in range(columns - 1):
                curl = hy[i + 1, j + 1] - hy[i, j + 1] - hx[i + 1, j + 1] + hx[i + 1, j]
                ez[i + 1, j + 1] += 0.5 * curl
        ez[2, 2] = np.sin(0.1 * step)
    return ez, hx, hy


def gray_scott(first_u, first_v, steps):
    """Pythran's type inference runs out of memory if four names exchange their arrays."""
    rows, columns = first_u.shape
    us, vs = np.empty((2, rows, columns)), np.empty((2, rows, columns))
    us[0], vs[0] = first_u, first_v
    for step in range(steps):
        u, v, new_u, new_v = us[step % 2], vs[step % 2], us[1 - step % 2], vs[1 - step % 2]
        for row in prange(rows):
            i = np.int64(row)
            up, down = (i + rows - 1) % rows, (i + 1) % rows
            for j in range(columns - 2):
                a, b = u[i, j + 1], v[i, j + 1]
                spread_u = u[up, j + 1] + u[down, j + 1] + u[i, j] + u[i, j + 2] - 4 * a
                spread_v = v[up, j + 1] + v[down, j + 1] + v[i, j] + v[i, j + 2] - 4 * b
                new_u[i, j + 1] = a + 0.16 * spread_u - a * b * b + 0.035 * (1 - a)
                new_v[i, j + 1] = b + 0.08 * spread_v + a * b * b - 0.095 * b
            for k in range(0, columns, columns - 1):
                a, b, left, right = u[i, k], v[i, k], (k - 1) % columns, (k + 1) % columns
                spread_u = u[up, k] + u[down, k] + u[i, left] + u[i, right] - 4 * a
                spread_v = v[up, k] + v[down, k] + v[i, left] + v[i, right] - 4 * b
                new_u[i, k] = a + 0.16 * spread_u - a * b * b + 0.035 * (1 - a)
                new_v[i, k] = b + 0.08 * spread_v + a * b * b - 0.095 * b
    return us[steps % 2], vs[steps % 2]


def wave_3d(now, before, steps):
    for _ in range(steps):
        for plane in prange(now.shape[0] - 2):
            i = plane + 1
            for j in range(1, now.shape[1] - 1):
                for left in range(now.shape[2] - 2):
                    k = left + 1
                    around = now[plane, j, k] + now[i + 1, j, k] + now[i, j - 1, k]
                    around += now[i, j + 1, k] + now[i, j, left] + now[i, j, k + 1]
                    inner = now[i, j, k]
                    before[i, j, k] = 2 * inner - before[i, j, k] + 0.1 * (around - 6 * inner)
        now, before = before, now
    return now


def lu(a):
    n = len(a)
    for k in range(n):
        for j in range(k, n):
            total = 0.0
            for m in range(k):
                total += a[k, m] * a[m, j]
            a[k, j] -= total
        for i in prange(k + 1, n):
            total = 0.0
            for m in range(k):
                total += a[i, m] * a[m, k]
            a[i, k] = (a[i, k] - total) / a[k, k]
    return a


def cholesky(a):
    lower = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(i + 1):
            total = 0.0
            for k in range(j):
                total += lower[i, k] * lower[j, k]
            rest = a[i, j] - total
            lower[i, j] = np.sqrt(rest) if i == j else rest / lower[j, j]
    return lower


def back_substitution(upper, b):
    x = np.zeros_like(b)
    for i in range(len(b) - 1, -1, -1):
        row, known, total = upper[i, i + 1 :], x[i + 1 :], 0.0
        for j in range(len(row)):
            total += row[j] * known[j]
        x[i] = (b[i] - total) / upper[i, i]
    return x


def gram_schmidt(a):
    q = a.copy()
    rows, columns = q.shape
    for k in range(columns):
        squares = 0.0
        for i in range(rows):
            squares += q[i, k] * q[i, k]
        for i in range(rows):
            q[i, k] /= np.sqrt(squares)
        for j in prange(k + 1, columns):
            along = 0.0
            for i in range(rows):
                along += q[i, k] * q[i, j]
            for i in range(rows):
                q[i, j] -= along * q[i, k]
    return q


def tridiagonal_rows(diagonal, rhs):
    rows, n = rhs.shape
    x = np.empty_like(rhs)
    for i in prange(rows):
        pivot = np.empty(n)
        pivot[0], x[i, 0] = diagonal[i, 0], rhs[i, 0]
        for j in range(1, n):
            factor = 1 / pivot[j - 1]
            pivot[j] = diagonal[i, j] - factor
            x[i, j] = rhs[i, j] - factor * x[i, j - 1]
        x[i, n - 1] /= pivot[n - 1]
        for j in range(n - 2, -1, -1):
            x[i, j] = (x[i, j] - x[i, j + 1]) / pivot[j]
    return x


def julia_pixels(xs, ys, limit):
    counts = np.zeros((len(ys), len(xs)), np.int64)
    for i in prange(len(ys)):
        for j in range(len(xs)):
            x, y, count = xs[j], ys[i], 0
            while count < limit and x * x + y * y <= 4:
                x, y = x * x - y * y - 0.4, 2 * x * y + 0.3
                count += 1
            counts[i, j] = count
    return counts


def sparse_product(starts, columns, values, x):
    y = np.empty(len(starts) - 1)
    for i in prange(len(y)):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * x[columns[k]]
        y[i] = total
    return y


def bilinear_lookup(grid, x, y):
    out = np.empty_like(x)
    for k in prange(len(x)):
        i, j = int(x[k]), int(y[k])
        s, t = x[k] - i, y[k] - j
        near = (1 - t) * grid[i, j] + t * grid[i, j + 1]
        far = (1 - t) * grid[i + 1, j] + t * grid[i + 1, j + 1]
        out[k] = (1 - s) * near + s * far
    return out


def deposit_charge(position, charge):
    density = np.zeros(4096)
    for k in range(len(position)):
        cell = int(position[k])
        share = position[k] - cell
        density[cell] += charge[k] * (1 - share)
        density[cell + 1] += charge[k] * share
    return density


def replace_outliers(samples):
    total, count = 0.0, 0
    for i in prange(len(samples)):
        is_tame = abs(samples[i]) <= 1.5
        total += samples[i] if is_tame else 0.0
        count += is_tame
    mean, cleaned = total / count, np.empty_like(samples)
    for i in prange(len(samples)):
        cleaned[i] = mean if abs(samples[i]) > 1.5 else samples[i]
    return cleaned


def n_body(position, velocity, mass, steps):
    n = len(mass)
    for _ in range(steps):
        for i in prange(n):
            ax = ay = az = 0.0
            for j in range(n):
                dx = position[j, 0] - position[i, 0]
                dy = position[j, 1] - position[i, 1]
                dz = position[j, 2] - position[i, 2]
                squared = dx * dx + dy * dy + dz * dz + 0.01
                pull = mass[j] / (squared * np.sqrt(squared))
                ax += dx * pull
                ay += dy * pull
                az += dz * pull
            velocity[i, 0] += 0.01 * ax
            velocity[i, 1] += 0.01 * ay
            velocity[i, 2] += 0.01 * az
        position += 0.01 * velocity
    return position, velocity


def pairwise_distances(points):
    n = len(points)
    out = np.empty((n, n))
    for i in prange(n):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for j in range(n):
            dx, dy, dz = x - points[j, 0], y - points[j, 1], z - points[j, 2]
            out[i, j] = np.sqrt(dx * dx + dy * dy + dz * dz)
    return out


def mandelbrot(xs, ys, limit):
    counts = np.zeros((len(ys), len(xs)), np.int64)
    for i in prange(len(ys)):
        for j in range(len(xs)):
            c, z, count = xs[j] + 1j * ys[i], 0j, 0
            while count < limit and z.real**2 + z.imag**2 <= 4:
                z = z * z + c
                count += 1
            counts[i, j] = count
    return counts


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


def rotate_tensors(rotations, stresses):
    out = np.empty_like(stresses)
    for n in prange(len(out)):
        r, s = rotations[n], stresses[n]
        for i in range(3):
            x = r[i, 0] * s[0, 0] + r[i, 1] * s[1, 0] + r[i, 2] * s[2, 0]
            y = r[i, 0] * s[0, 1] + r[i, 1] * s[1, 1] + r[i, 2] * s[2, 1]
            z = r[i, 0] * s[0, 2] + r[i, 1] * s[1, 2] + r[i, 2] * s[2, 2]
            for j in range(3):
                out[n, i, j] = x * r[j, 0] + y * r[j, 1] + z * r[j, 2]
    return out


def strided_row_norms(x):
    out = np.empty(len(x))
    for i in prange(len(x)):
        squares = 0.0
        for j in range(x.shape[1]):
            squares += x[i, j] * x[i, j]
        out[i] = np.sqrt(squares)
    return out


def kinetic_energy(mass, velocity):
    out = np.empty(len(mass))
    for i in prange(len(mass)):
        out[i] = 0.5 * mass[i] * (velocity[i, 0] ** 2 + velocity[i, 1] ** 2 + velocity[i, 2] ** 2)
    return out
