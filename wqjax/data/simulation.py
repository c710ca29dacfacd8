"""A simulated river network, for the demo and for tests. Nothing here was measured."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.data.grid import DAY, Grid, parse_step

START = pd.Timestamp("2015-01-05")
AMMONIA_LIMIT = 0.02
STATIONS_PER_RIVER = 4

Field = Float[np.ndarray, "time station"]


def simulate(stations: int = 12, steps: int = 312, step: str = "7D", seed: int = 0) -> pd.DataFrame:
    """A wide table as an agency would export it, with gaps, and with `<0.02` for ammonia not detected.

    Stations lie along rivers in fours, and a storm reaches each one a step after its upstream neighbour.
    """
    random = np.random.default_rng(seed)
    grid = Grid(parse_step(step))
    times = grid.times_at(grid.index_of([START]) + np.arange(steps))
    times = times if grid.months else times - (times[0] - START)
    measured = _water_quality(random, times, stations, grid.seconds / DAY)

    reported = _in_service(random, steps, stations).T
    names = [f"simulated-{number + 1:0{max(2, len(str(stations)))}d}" for number in range(stations)]
    station, time = np.nonzero(reported)
    table = pd.DataFrame({"station": pd.array(names, dtype="str").take(station), "time": times[time]})
    for name, (values, decimals) in measured.items():
        column = values.T[reported].astype(np.float64).round(decimals)
        column[random.random(len(column), np.float32) < 0.02] = np.nan
        table[name] = column
    codes, levels = pd.factorize(table["NH3-N"])
    spelled = [f"<{AMMONIA_LIMIT}" if level < AMMONIA_LIMIT else f"{level:g}" for level in levels]
    table["NH3-N"] = pd.array(spelled, dtype="str").take(codes, allow_fill=True)
    return table


def with_places(table: pd.DataFrame) -> pd.DataFrame:
    """A simulated table with each station's river and coordinates, which lie in the open Atlantic."""
    river, reach = np.divmod(pd.factorize(table["station"], sort=True)[0], STATIONS_PER_RIVER)
    latitude, longitude = 30 + 0.25 * river + 0.06 * np.sin(2 * reach + river), -40 + 0.3 * reach + 0.1 * river
    names = [f"Simulated River {number + 1}" for number in river]
    return table.assign(river=names, latitude=latitude.round(3), longitude=longitude.round(3))


def _water_quality(
    random: np.random.Generator, times: pd.DatetimeIndex, stations: int, days: float
) -> dict[str, tuple[Field, int]]:
    """Each variable at every time and station, with the decimals that it is reported to."""
    shape = (len(times), stations)

    def by_station(low: float, high: float) -> Float[np.ndarray, " station"]:
        return random.uniform(low, high, stations).astype(np.float32)

    def noise(size: float) -> Field:
        return size * random.standard_normal(shape, np.float32)

    def drift(size: float, memory_days: float) -> Field:
        kept = float(np.exp(-days / memory_days))
        return _lingering(noise(size * (1 - kept**2) ** 0.5), kept)

    summer = np.cos(2 * np.pi * (times.day_of_year.to_numpy(np.float32) - 205) / 365.25)[:, None]
    hours = (times.hour + times.minute / 60).to_numpy(np.float32)[:, None]
    afternoon = np.cos(2 * np.pi * (hours - 15) / 24) * (days < 1) * (1 + 0.5 * summer)

    river, reach = np.divmod(np.arange(stations), STATIONS_PER_RIVER)
    rain_shape = (len(times) + STATIONS_PER_RIVER, river[-1] + 1)
    rain = random.exponential(size=rain_shape) * (random.random(rain_shape) < min(0.3, days / 6, 0.12 + days / 300))
    runoff = _lingering(rain.astype(np.float32), float(np.exp(-days / (2 + days))))
    storm = runoff[np.arange(len(times))[:, None] + STATIONS_PER_RIVER - reach, river]

    temperature = by_station(13, 18) + by_station(7, 10) * summer + afternoon + drift(1.2, 12) - 0.5 * storm
    temperature = np.maximum(temperature, 0.1)
    organic = by_station(0.7, 1.5) + 0.12 * summer + 0.25 * np.log1p(2 * storm) + drift(0.15, 40)
    algae = 0.4 * afternoon + drift(0.35, 25)
    saturation = 468 / (31.6 + temperature)
    oxygen = saturation * by_station(0.8, 1.0) + algae - 0.25 * np.exp(organic) + 0.5
    ammonia = by_station(-3.2, -0.8) - 0.4 * summer + 0.6 * np.log1p(2 * storm) + drift(0.35, 30)
    flow = by_station(1, 2) + np.log1p(reach, dtype=np.float32) - 0.3 * summer + np.log1p(2 * storm) + drift(0.15, 40)
    return {
        "temperature": (np.maximum(temperature + noise(0.15), 0), 1),
        "pH": (by_station(7.2, 8.1) + 0.25 * algae - 0.15 * np.log1p(storm) + noise(0.04), 2),
        "DO": (np.maximum(oxygen + noise(0.12), 0), 2),
        "CODMn": (np.exp(organic + noise(0.05)), 1),
        "NH3-N": (np.exp(ammonia + noise(0.1)), 3),
        "flow": (np.exp(flow + noise(0.03)), 2),
    }


def _lingering(shocks: Field, kept: float) -> Field:
    """A first-order autoregression down the time axis, by doubling: no loop over times."""
    lag = 1
    while lag < len(shocks) and kept**lag > 1e-4:
        shocks[lag:] += kept**lag * shocks[:-lag]
        lag *= 2
    return shocks


def _in_service(random: np.random.Generator, steps: int, stations: int) -> np.ndarray:
    """Where a station reports. Each has one outage; every sixth opens late and every twelfth closes early."""
    time, number = np.arange(steps)[:, None], np.arange(1, stations + 1)
    opens = np.where(number % 6 == 5, steps * random.uniform(0.1, 0.4, stations), 0)
    closes = np.where(number % 12 == 0, steps * random.uniform(0.7, 0.85, stations), steps)
    outage = steps * random.uniform(0.1, 0.8, stations)
    broken = (time >= outage) & (time < outage + steps * random.uniform(0, 0.03, stations))
    return (time >= opens) & (time < closes) & ~broken
