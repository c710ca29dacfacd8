"""Simulated networks with the habits of water data in random proportions, for the prior and for property tests."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.signal import lfilter

from wqjax.data.grid import DAY, HOUR, MONTH, WEEK

YEAR = 12 * MONTH
# The main tidal constituents, M2, S2, N2, K1 and O1: hours, and the greatest height beside M2's.
TIDES = ((12.4206, 1.0), (12.0, 0.4), (12.6583, 0.3), (23.9345, 1.0), (25.8193, 1.0))

Field = Float[np.ndarray, "time station"]


def simulate_habits(
    random: np.random.Generator, steps: int, stations: int, variables: int, seconds: int
) -> Float[np.ndarray, "time station variable"]:
    """Stations share weather, storms and tides, which reach some later than others. NaN marks a gap."""
    network = _Network(random, steps, stations, seconds)
    values = np.stack([network.as_reported(network.variable()) for _ in range(variables)], axis=-1)
    values[network.station_outages] = np.nan
    if seconds == DAY and network.sometimes(0.1):  # nobody samples at the weekend
        values[np.arange(steps) % 7 >= random.integers(5, 7)] = np.nan
    return values.astype(np.float32)


class _Network:
    def __init__(self, random: np.random.Generator, steps: int, stations: int, seconds: int) -> None:
        self.random, self.shape, self.seconds = random, (steps, stations), seconds
        self.elapsed = (np.arange(steps)[:, None] + random.integers(10**5)) * float(seconds)
        # Water changes little in an hour and much in a month, so time scales are longer in finer steps.
        self.slowness = (WEEK / seconds) ** 0.3
        self.delays = random.integers(0, 2 + int(self.slowness**1.5), stations) * self.sometimes(0.5 * (seconds < WEEK))
        self.kinship = random.uniform(0, 0.9)
        self.unrest = random.uniform(0, 0.6) * self.fading(self.between(3, 100) * self.slowness, self.shared())
        self.weather = self.shared()
        self.rain = self.arrivals(self.between(0.005, 0.1) / self.slowness)
        self.sunshine = self.fading(self.between(0.3, 3) * DAY / seconds, self.shared())
        self.station_outages = self.outages()
        self.tide = self._tide() if seconds < 6 * HOUR and self.sometimes(0.35) else None

    def between(self, low: float, high: float) -> float:
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def sometimes(self, chance: float) -> bool:
        return bool(self.random.random() < chance)

    def by_station(self, spread: float = 0.5) -> Float[np.ndarray, " station"]:
        return self.random.lognormal(0, spread, self.shape[1])

    def delayed(self, source: Float[np.ndarray, " time"]) -> Field:
        return source[np.arange(len(source))[:, None] - self.delays]

    def shared(self) -> Field:
        common, own = self.delayed(self.random.standard_normal(self.shape[0])), self.random.standard_normal(self.shape)
        return np.sqrt(self.kinship) * common + np.sqrt(1 - self.kinship) * own

    def arrivals(self, rate: float) -> Field:
        """Events of random sizes, some across the network and some at one station."""
        own, common = ((self.random.random(self.shape) < rate) * self.random.exponential(size=self.shape) for _ in "ab")
        return (
            self.kinship * self.delayed(common[:, 0]) * self.random.lognormal(0, 0.5, self.shape)
            + (1 - self.kinship) * own
        )

    def fading(self, time_scale: float, shocks: Field | None = None) -> Field:
        """A first-order autoregression with the variance of its shocks."""
        memory = np.exp(-1 / time_scale)
        shocks = self.random.standard_normal(self.shape) if shocks is None else shocks
        start = memory * self.random.standard_normal((1, self.shape[1]))
        return np.asarray(lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0, zi=start)[0])

    def variable(self) -> Field:
        """A variable's true course, in no particular unit."""
        random, between, sometimes, slowness = self.random, self.between, self.sometimes, self.slowness
        unrest = self.unrest * random.uniform(0, 1.3) + random.uniform(0, 0.5) * self.fading(between(2, 100))
        unrest += random.uniform(0, 0.35) * self.fading(between(1, 5)) + sometimes(0.15) * self._shifts().clip(-2, 2)
        plain = sometimes(0.15)  # little but noise around a level
        unrest = np.exp(unrest * (0.3 if plain else 1))
        tails, weathered = between(2.2, 15), random.uniform(-0.8, 0.8)

        def shocks() -> Field:
            own = self.shared() * np.sqrt(tails / random.chisquare(tails, self.shape))
            return (weathered * self.weather + np.sqrt(1 - weathered**2) * own) * unrest

        smooth = sometimes(0.75 if self.seconds < DAY else 0.3 if self.seconds < WEEK else 0.05)
        course = between(0.3, 2) * self.by_station() * self.fading(between(0.6, 8) * slowness, shocks())
        course += sometimes(0.8) * between(0.2, 5) * self.by_station() * self.fading(between(8, 300), shocks())
        course += self._storms() + self._blooms() * course.std(axis=0)
        if smooth:
            memory = np.exp(-1 / (between(0.3, 2) * slowness))
            course = lfilter([1 - memory], [1, -memory], course - course[0], axis=0)
        course = self._with_cycles(course) * (between(0.01, 0.3) if plain else 1)
        noise = 1 if plain else between(0.005, 0.3) if smooth else between(0.05, 1.5) * (1 + (self.seconds >= WEEK))
        course += (plain or sometimes(0.9)) * noise * self.by_station() * shocks()
        course += sometimes(0.7 if plain else 0.3) * between(1, 10) * self._shifts()
        spikes = (random.random(self.shape) < between(0.002, 0.05)) * random.lognormal(0, 1, self.shape)
        return course + sometimes(0.2) * between(0.3, 3) * spikes * (1 if sometimes(0.8) else -1)

    def _shifts(self) -> Field:
        """A level that moves now and then and stays, as after a new outfall, a new method or a recalibration."""
        moves = self.random.random(self.shape) < self.between(0.002, 0.03) / self.slowness
        moves = moves * self.random.standard_normal(self.shape)
        return np.cumsum(moves + self.sometimes(0.3) * moves[:, :1], axis=0)

    def _storms(self) -> Field:
        course = np.zeros(self.shape)
        for rain in (self.rain, self.arrivals(self.between(0.004, 0.08) / self.slowness)):
            for _ in range(self.random.binomial(2, 0.25)):
                rise = np.hanning(2 + int(self.between(1, 2.5 * self.slowness + 1)))[1:-1]
                recession = np.exp(-1 / (self.between(0.3, 8) * self.slowness))
                size = self.between(1.5, 12) * self.by_station() * (1 if self.sometimes(0.7) else -1)
                course += size * lfilter(rise / rise.sum(), [1, -recession], rain, axis=0)
        return course

    def _blooms(self) -> Field:
        """Each grows, lasts and fades."""
        (steps, stations), course = self.shape, np.zeros(self.shape)
        for _ in range(self.sometimes(0.25) * self.random.poisson(stations * steps / 200)):
            stages = [self.random.uniform(-40, steps), self.between(4, 50), self.between(2, 60), self.between(1, 40)]
            bloom = np.interp(np.arange(steps), np.cumsum(stages), [0, 1, self.between(0.5, 2), 0])
            course[:, self.random.integers(stations)] += bloom ** self.random.uniform(1, 2) * self.between(0.7, 5)
        return course

    def _with_cycles(self, course: Field) -> Field:
        random, between, sometimes, seconds = self.random, self.between, self.sometimes, self.seconds
        size = course.std(axis=0)
        if sometimes(0.75):
            year = self._wave(YEAR, wander=0.25)
            course = course * np.exp(sometimes(0.4) * random.uniform(-0.7, 0.7) * year)
            course += year * size * between(0.2, 5) * self.by_station(0.4)
        if seconds < DAY and sometimes(0.8):
            strength = random.uniform(0, 0.5) * self.sunshine + random.uniform(0, 0.8) * self.fading(30 * DAY / seconds)
            day = self._wave(DAY, wander=between(0.01, 0.3)) + random.uniform(0, 1)
            course += day * np.exp(strength) * size * between(0.05, 5) * self.by_station()
        if seconds < WEEK and sometimes(0.15):
            days = (self.elapsed // DAY % 7).astype(int)
            week = (days >= 5) * random.standard_normal() + random.uniform(0, 0.5) * random.standard_normal(7)[days]
            course += week * size * between(0.3, 8) * self.by_station()
        if self.tide is not None and sometimes(0.85):
            gradient = random.standard_normal() + random.uniform(0, 1) * self.fading(between(1, 20) * DAY / seconds)
            mixing = np.tanh(between(0.3, 2) * (self.tide + random.uniform(-1, 1)))
            course += mixing * gradient * size * between(0.3, 4) * self.by_station()
        if sometimes(0.05):  # a pump, a dam or a batch process, at a period of its own
            course += self._wave(between(3, 60) * seconds, wander=0.3) * size * between(0.3, 4)
        return course

    def _wave(self, period: float, wander: float) -> Field:
        random = self.random
        angle = 2 * np.pi * self.elapsed / period + random.normal(0, 0.3, self.shape[1])
        angle = angle + random.uniform(0, wander) * self.fading(
            period / self.seconds * self.between(0.1, 3), self.shared()
        )
        heights = (1, random.uniform(0, 0.5), random.uniform(0, 0.2), random.uniform(0, 0.1))
        return np.sum([h * np.sin(n * angle + random.uniform(0, 2 * np.pi)) for n, h in enumerate(heights, 1)], axis=0)

    def _tide(self) -> Field:
        random, diurnal = self.random, self.between(0.1, 1.5)
        arrival = self.elapsed + random.uniform(0, 3 * HOUR, self.shape[1])
        tide = random.uniform(0, 0.5) * self.fading(self.between(0.3, 3) * DAY / self.seconds, self.weather)
        for number, (hours, most) in enumerate(TIDES):
            height = most * (random.uniform(0.4, 1) if number else 1) * (diurnal if hours > 20 else 1)
            tide += height * np.sin(2 * np.pi * (arrival / (hours * HOUR) + random.random()))
        return tide / tide.std()

    def as_reported(self, course: Field) -> Field:
        """With skew, a floor, rounding and gaps."""
        random, between, sometimes = self.random, self.between, self.sometimes
        outages = self.outages() | self.station_outages
        if self.seconds < WEEK and sometimes(0.4):
            course = course + self._servicing(outages) * course.std(axis=0)
        values = ((course - course.mean(axis=0)) / course.std(axis=0)).clip(-8, 7 if sometimes(0.5) else 20)
        if sometimes(0.5):
            values = np.exp(values.clip(max=6) * random.uniform(0.1, 1.2)) * self.by_station(random.uniform(0, 1))
        else:
            values = values * self.by_station(0.3) + between(8, 40) + random.standard_normal(self.shape[1])
        if sometimes(0.15):  # a detection limit, anoxia or ice
            values = np.maximum(values, np.quantile(values, random.uniform(0.02, 0.5))) - sometimes(0.3) * values.min()
        if sometimes(0.4):
            resolution = np.abs(np.diff(values, axis=0)).mean() * between(0.05, 2)
            values = np.round(values / resolution) * resolution
        values[random.random(self.shape) < between(0.001, 0.08) + sometimes(0.05) * 0.5] = np.nan
        values[outages] = np.nan
        return values

    def _servicing(self, outages: Bool[np.ndarray, "time station"]) -> Field:
        """A sensor drifts as it fouls, and has another offset after each visit or outage. Some offsets are gross."""
        random, (steps, stations) = self.random, self.shape
        visits = (outages & ~np.roll(outages, -1, axis=0)) | (random.random(self.shape) < self.between(0.002, 0.02))
        time = np.arange(steps)[:, None]
        since = np.maximum.accumulate(visits * time, axis=0)
        offset, drift = random.standard_t(2, (2, *self.shape))[:, since, np.arange(stations)].clip(-20, 20)
        return self.between(0.05, 0.7) * (offset + self.sometimes(0.5) * drift * np.tanh((time - since) / 100))

    def outages(self) -> Bool[np.ndarray, "time station"]:
        (steps, stations), out = self.shape, np.zeros(self.shape, bool)
        for _ in range(self.random.poisson(stations * (0.3 + steps / 1_000))):
            out[self.random.integers(steps) :, self.random.integers(stations)][: int(self.between(2, steps / 5))] = True
        return out
