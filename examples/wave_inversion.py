"""Recover a wave speed field from recorded traces: python wave_inversion.py [picture.png]"""

import sys
import time

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import minimize

import stridewise as sw

SIZE, STEPS, STEP = 48, 150, 0.5
AROUND = np.linspace(0, 2 * np.pi, 24, endpoint=False)
ROWS, COLUMNS = np.rint(SIZE / 2 + 19 * np.array([np.cos(AROUND), np.sin(AROUND)])).astype(int)
PHASE = (np.arange(STEPS) * STEP - 10) / 3
PULSE = (1 - 2 * PHASE**2) * np.exp(-(PHASE**2))


def record(speed, source):
    """What each receiver hears of a pulse from one of them. The solver works in place."""
    u, rate, traces = np.zeros_like(speed), np.zeros_like(speed), np.empty((STEPS, len(ROWS)))
    inner = rate[1:-1, 1:-1]
    for step in range(STEPS):
        bend = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        inner += STEP * speed[1:-1, 1:-1] ** 2 * bend
        rate[ROWS[source], COLUMNS[source]] += PULSE[step]
        u += STEP * rate
        traces[step] = u[ROWS, COLUMNS]
    return traces


survey = sw.vmap(record, in_axes=(None, 0))


def misfit(flat, sources, observed):
    speed = flat.reshape(SIZE, SIZE)
    roughness = np.sum(np.diff(speed, axis=0) ** 2) + np.sum(np.diff(speed, axis=1) ** 2)
    return np.sum((survey(speed, sources) - observed) ** 2) + 0.3 * roughness


def draw(true, found, misfits, picture):
    figure = Figure(figsize=(10, 3), layout="constrained")
    *maps, history = figure.subplots(1, 3)
    for axes, speed, title in zip(maps, (true, found), ("True speed", "Recovered"), strict=True):
        image = axes.imshow(speed, cmap="RdBu_r", vmin=0.88, vmax=1.12)
        axes.plot(COLUMNS, ROWS, "k.")
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(image, ax=maps)
    history.semilogy(misfits)
    history.set(title="Misfit", xlabel="Iteration")
    figure.savefig(picture)


if __name__ == "__main__":
    picture = sys.argv[1] if sys.argv[1:] else "wave_inversion.png"
    y, x = np.mgrid[:SIZE, :SIZE]
    fast, slow = (np.exp(-((x - a) ** 2 + (y - b) ** 2) / 30) for a, b in ((18, 19), (30, 28)))
    true, sources, misfits = 1 + 0.12 * fast - 0.1 * slow, np.arange(0, len(ROWS), 4), []
    start = time.perf_counter()
    fit = minimize(
        sw.value_and_grad(misfit),
        np.ones(SIZE * SIZE),
        args=(sources, survey(true, sources)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0.7, 1.3)] * SIZE**2,
        callback=lambda intermediate_result: misfits.append(intermediate_result.fun),
        options={"maxiter": 30},
    )
    seconds, found = time.perf_counter() - start, fit.x.reshape(SIZE, SIZE)
    error = np.linalg.norm(found - true) / np.linalg.norm(true - 1)
    print(f"{fit.nfev} gradients in {SIZE**2:,} speeds took {seconds:.1f} s, compiling included.")
    print(f"The anomalies are recovered to within {error:.0%}: see {picture}")
    draw(true, found, misfits, picture)
