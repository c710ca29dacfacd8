"""Simulated series with the habits of water data, in random proportions, for pre-training."""

import numpy as np
from jaxtyping import Float
from scipy.signal import lfilter


def simulate_series(random: np.random.Generator, steps: int, period: float) -> Float[np.ndarray, " time"]:
    """Noise, slow drift, level shifts, storms, blooms and a cycle; then skew, rounding and gaps."""

    def between(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    def sometimes(chance: float) -> bool:
        return bool(random.random() < chance)

    def fading(time_scale: float, shocks: np.ndarray | None = None) -> np.ndarray:
        memory = np.exp(-1 / time_scale)
        shocks = random.standard_normal(steps) if shocks is None else shocks
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, zi=[memory * random.normal()])[0]

    def shocks() -> np.ndarray:
        return random.standard_t(between(2.2, 12), steps) * unrest

    unrest = np.exp(random.uniform(0, 0.7) * fading(between(3, 100)) + random.uniform(0, 0.4) * fading(between(1, 5)))
    series = sometimes(0.8) * between(0.05, 1.5) * shocks() + between(0.3, 2) * fading(between(0.7, 8), shocks())
    series += sometimes(0.8) * between(0.3, 6) * fading(between(8, 300), shocks())
    series += sometimes(0.35) * between(0.3, 15) * fading(between(1, 4), fading(between(2, 40), shocks()))
    shifts = (random.random(steps) < between(0.002, 0.04)) * random.standard_normal(steps)
    series += sometimes(0.3) * between(1, 6) * np.cumsum(shifts)
    for _ in range(random.binomial(2, 0.4)):
        storms = (random.random(steps) < between(0.005, 0.08)) * random.exponential(between(1.5, 10), steps)
        rise, direction = [1] if sometimes(0.6) else [0.4, 0.6], 1 if sometimes(0.75) else -1
        series += direction * lfilter(rise, [1, -np.exp(-1 / between(0.2, 8))], storms)
    for _ in range(sometimes(0.25) * random.poisson(steps / 150)):  # a bloom grows, lasts and fades
        ends = np.cumsum([random.uniform(-40, steps), between(4, 50), between(2, 60), between(1, 40)])
        bloom = np.interp(np.arange(steps), ends, [0, 1, between(0.5, 2), 0]) ** random.uniform(1, 2)
        series += bloom * between(0.7, 5) * series.std()
    if sometimes(0.75):
        angle = 2 * np.pi * np.arange(steps) / period + random.uniform(0, 0.4) * fading(period * between(0.3, 5))
        heights = (1, random.uniform(0, 0.5), random.uniform(0, 0.2))
        wave = sum(h * np.sin(n * angle + random.uniform(0, 2 * np.pi)) for n, h in enumerate(heights, 1))
        strength = np.exp(random.uniform(0, 0.6) * fading(period * between(0.7, 10)))
        series += wave * strength * between(0.2, 3 + np.sqrt(period))

    series = ((series - series.mean()) / series.std()).clip(-6, 6 if sometimes(0.5) else 20)
    series = np.exp(series.clip(max=6) * random.uniform(0.1, 1.1)) if sometimes(0.5) else series + between(7, 30)
    if sometimes(0.3):
        resolution = np.abs(np.diff(series)).mean() * between(0.2, 1.5)
        series = np.round(series / resolution) * resolution
    series[random.random(steps) < between(0.002, 0.1) + sometimes(0.05) * 0.5] = np.nan
    for _ in range(random.poisson(1)):
        series[random.integers(steps) :][: int(between(2, steps / 4))] = np.nan
    return series
