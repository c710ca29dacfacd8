"""Which series lead which, and by how long: the same variable at another station, or another at the same one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from wqjax.data.grid import DAY, HOUR
from wqjax.features import gappy
from wqjax.features.threads import serial_blas

MOST_LEADERS, LONGEST_DELAY = 3, 12
# The search is quadratic, so a station is compared with those near it in the file's order, over the latest steps.
NEAR_STATIONS, MOST_STEPS = 256, 4_096
# Standard errors of the correlation. Chance passes this for about one series in a hundred.
EVIDENCE = 4.5


class Link(NamedTuple):
    """Positions of a series and of its leader. `delay` is in steps; `evidence` in standard errors."""

    station: int
    variable: int
    leading_station: int
    leading_variable: int
    delay: int
    evidence: float


def leader_stride(step_seconds: int) -> int:
    """Leaders are read hourly at the finest, so that their window spans a river's travel time."""
    return max(1, HOUR // step_seconds)


def find_links(series: Float[np.ndarray, "time station series"], tasks: int, step_seconds: int) -> list[Link]:
    """For each target's series, the few others whose surprises come before its own, strongest first."""
    stride, links = leader_stride(step_seconds), []
    steps_a_day = DAY // (step_seconds * stride)
    for first in range(0, series.shape[1], NEAR_STATIONS):
        near = series[::-stride, first : first + NEAR_STATIONS][:MOST_STEPS][::-1]
        if len(near) > 2 * LONGEST_DELAY:
            with serial_blas():
                found = list(_links(_surprises(near, steps_a_day), tasks))
            for link in found:
                places = {"station": first + link.station, "leading_station": first + link.leading_station}
                links.append(link._replace(**places, delay=link.delay * stride))
    return links


def given_link(series: Float[np.ndarray, "time station series"], link: Link, step_seconds: int) -> Link:
    """A link that the user states, with the delay and the evidence that the data shows."""
    stride = leader_stride(step_seconds)
    pair = series[::-stride, [link.station, link.leading_station], link.variable][:MOST_STEPS][::-1]
    if len(pair) <= 2 * LONGEST_DELAY:
        return link
    evidence, delay = _evidence(*_surprises(pair[..., None], DAY // (step_seconds * stride)))
    return link._replace(delay=delay.item() * stride, evidence=evidence.item())


def _links(surprises: Float[np.ndarray, "station series time"], tasks: int) -> Iterator[Link]:
    stations = len(surprises)
    within = _evidence(surprises[:, :tasks], surprises)
    for task in range(tasks):
        across = _evidence(surprises[:, task], surprises[:, task])
        evidence, delay = (np.concatenate([a, b[:, task]], axis=1) for a, b in zip(across, within, strict=True))
        evidence[np.arange(stations), np.arange(stations)] = evidence[:, stations + task] = 0
        best = np.argsort(-evidence, axis=1, kind="stable")[:, :MOST_LEADERS]
        for station, rank in zip(*np.nonzero(np.take_along_axis(evidence, best, 1) > EVIDENCE), strict=True):
            found = int(best[station, rank])
            leader = (found, task) if found < stations else (int(station), found - stations)
            yield Link(int(station), task, *leader, int(delay[station, found]), float(evidence[station, found]))


def _evidence(
    followers: Float[np.ndarray, "*group follower time"], leaders: Float[np.ndarray, "*group leader time"]
) -> tuple[Float[np.ndarray, "*group follower leader"], Float[np.ndarray, "*group follower leader"]]:
    """The lagged correlations that stand out, in standard errors and summed in quadrature, and the strongest's lag."""
    earlier = leaders.swapaxes(-1, -2)
    # Each pair's own variance, since series that are restless together correlate by chance more often.
    variance = (followers[..., 1:] ** 2) @ (earlier[..., :-1, :] ** 2) + 10
    lags = range(1, LONGEST_DELAY + 1)
    squares = np.stack([(followers[..., lag:] @ earlier[..., :-lag, :]) ** 2 for lag in lags]) / variance
    return np.sqrt(np.maximum(squares - 4, 0).sum(axis=0) + 4), squares.argmax(axis=0) + 1


def _surprises(
    series: Float[np.ndarray, "time station series"], steps_a_day: int
) -> Float[np.ndarray, "station series time"]:
    """The part of each change that the series' own earlier changes do not explain, at unit variance; 0 at gaps."""
    changes = np.diff(series, axis=0).transpose(1, 2, 0)
    present, changes = changes == changes, gappy.filled(changes)
    sizes = np.abs(changes)
    unit = gappy.decayed(sizes, 0.97) / (gappy.decayed(present, 0.97) + 1e-6) + 0.1 * sizes.mean(-1, keepdims=True)
    changes = np.arcsinh(changes / (unit + 1e-30))
    lags = [1, 2, 3, *([steps_a_day - 1, steps_a_day, steps_a_day + 1, 2 * steps_a_day] * (steps_a_day > 4))]
    own = np.stack([np.pad(changes, ((0, 0), (0, 0), (lag, 0)))[..., :-lag] for lag in lags], axis=2)
    gram = own @ own.swapaxes(2, 3) + 10 * np.eye(len(lags), dtype=np.float32)
    explained = np.linalg.solve(gram, own @ changes[..., None]).swapaxes(2, 3) @ own
    surprises = (changes - explained[:, :, 0]) * present
    variance = (surprises**2).sum(-1, keepdims=True) / present.sum(-1, keepdims=True).clip(1)
    return (surprises / np.sqrt(variance + 1e-9)).astype(np.float32)
