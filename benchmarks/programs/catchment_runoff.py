"""Daily snow, soil and river flow in a catchment, calibrated by a random search."""

from dataclasses import dataclass

import numpy as np

TINY = 70
BOUNDS = {"melt": (1, 6), "capacity": (50, 400), "shape": (1, 5), "recession": (0.02, 0.4)}


@dataclass
class Catchment:
    melt: float
    capacity: float
    shape: float
    recession: float

    def discharge(self, weather):
        snow, soil, store, flow = 0.0, 0.5 * self.capacity, 0.0, []
        for rain, temperature in zip(weather["rain"], weather["temperature"], strict=True):
            if temperature < 0:
                snow, water = snow + rain, 0.0
            else:
                melted = min(snow, self.melt * temperature)
                snow, water = snow - melted, rain + melted
            wetness = min(soil / self.capacity, 1.0)
            recharge = water * wetness**self.shape
            soil = max(soil + water - recharge - 0.2 * max(temperature, 0) * wetness, 0.0)
            store += recharge
            flow.append(self.recession * store)
            store -= flow[-1]
        return np.convolve(flow, [0.2, 0.5, 0.3])[: len(flow)]


def efficiency(simulated, observed):
    return 1 - np.sum((simulated - observed) ** 2) / np.sum((observed - observed.mean()) ** 2)


def calibrate(weather, observed, trials):
    np.random.seed(14)
    best, best_score = None, -np.inf
    for _ in range(trials):
        model = Catchment(**{name: np.random.uniform(*span) for name, span in BOUNDS.items()})
        score = efficiency(model.discharge(weather), observed)
        if score > best_score:
            best, best_score = model, score
    flow = best.discharge(weather)
    months = weather["date"].astype("datetime64[M]")
    return best_score, [flow[months == month].sum() for month in np.unique(months)]


def case(size=1826):
    rng, day = np.random.default_rng(14), np.arange(size)
    weather = np.zeros(size, [("date", "datetime64[D]"), ("rain", float), ("temperature", float)])
    weather["date"] = np.datetime64("2001-01-01") + day
    weather["rain"] = rng.gamma(0.4, 7.0, size)
    weather["temperature"] = 6 - 11 * np.cos(2 * np.pi * day / 365) + rng.normal(0, 3, size)
    observed = Catchment(3.0, 180.0, 2.2, 0.1).discharge(weather) * rng.lognormal(0, 0.1, size)
    return calibrate, (weather, observed, 60)
