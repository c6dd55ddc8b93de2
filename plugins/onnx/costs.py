# SPDX-License-Identifier: MIT
"""Learns what the layers of one kind cost. Numbers in, numbers out.

    time = (prices . counts) * exp(g(log sizes))

The prices are not negative, so the first factor extrapolates as the work does. The Gaussian
process g mends what the counts miss, and fades to 0 away from the samples. Its variance tells
where a sample would teach most.
"""
from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from work import Work

Array = Any

RESOLUTION_NS = 3000  # of the profiler: shorter layers must not weigh as if they were exact
OUTLIER = 0.08  # relative errors beyond this count linearly, as a neighbour may have caused them
CENTRES_MAX = 256  # bounds the file and the cubic fit
LENGTHS = (0.7, 1.4, 2.8)  # of g, in standard deviations of the sizes
SIGNALS = (0.2, 0.6, 0.9)  # g's share of the residual variance


def _nonnegative(a: Array, b: Array) -> Array:
    """Minimises |a x - b| for x >= 0, by Lawson and Hanson's active sets."""
    norms = np.linalg.norm(a, axis=0).clip(1e-300)
    a = a / norms
    gram, target = a.T @ a + 1e-6 * np.eye(len(norms)), a.T @ b
    x = np.zeros(len(norms))
    for _ in range(3 * len(x)):
        gradient = np.where(x > 0, 0, target - gram @ x)
        if gradient.max() < 1e-9:
            break
        free = x > 0
        free[gradient.argmax()] = True
        while True:
            goal = np.zeros(len(x))
            goal[free] = np.linalg.solve(gram[np.ix_(free, free)], target[free])
            if goal.min() >= 0:
                break
            reach = np.where(goal < 0, x / (x - goal).clip(1e-300), np.inf)
            x += reach.min() * (goal - x)
            free[reach.argmin()] = False
        x = goal
    return x / norms


def _prices(counts: Array, ns: Array) -> Array:
    """Huber's regression on relative errors."""
    weights = 1 / (ns + RESOLUTION_NS)
    for _ in range(4):
        prices = _nonnegative(counts * weights[:, None], ns * weights)
        scale = (ns + counts @ prices) / 2 + RESOLUTION_NS
        weights = np.sqrt(OUTLIER / (abs(counts @ prices - ns) / scale).clip(OUTLIER)) / scale
    return prices


def _similarity(a: Array, b: Array) -> Array:
    return np.exp(a @ b.T - ((a * a).sum(1)[:, None] + (b * b).sum(1)) / 2)


@dataclass
class Cost:
    prices: dict[str, float]  # nanoseconds for each count
    largest: dict[str, float]  # of the sizes that were sampled
    longest_ns: float
    lengths: Array  # g(x) = sum of heights * similarity(x / lengths, centres)
    centres: Array
    heights: Array
    variance: float = 0  # of g, and the inverse covariance at its centres: neither is stored
    precision: Array = None

    @classmethod
    def fit(cls, works: list[Work], times_ns: list[float]) -> Cost:
        names = sorted({name for work in works for name in work.counts})
        counts = np.array([[work.counts.get(name, 0) for name in names] for work in works], float)
        sizes = np.array([list(work.sizes.values()) for work in works], float)
        ns = np.array(times_ns)
        prices = _prices(counts, ns)

        kept = np.linspace(0, len(ns) - 1, min(len(ns), CENTRES_MAX)).astype(int)
        ratios = (ns + RESOLUTION_NS) / (counts @ prices + RESOLUTION_NS)
        residuals, places = np.log(ratios[kept]), np.log(sizes[kept])
        variance, spread = residuals.var() + 1e-4, places.std(0) + 0.1

        def candidate(length: float, signal: float) -> tuple[float, Any]:
            centres = places / (length * spread)
            precision = np.linalg.inv(_similarity(centres, centres)
                                      + (1 / signal - 1) * np.eye(len(kept)))
            heights = precision @ residuals
            left_out = abs(heights / precision.diagonal()).mean()
            return left_out, (length * spread, centres, heights, signal * variance, precision)

        _, process = min(itertools.starmap(candidate, itertools.product(LENGTHS, SIGNALS)),
                         key=lambda pair: pair[0])
        return cls(dict(zip(names, prices.tolist())),
                   dict(zip(works[0].sizes, sizes.max(0).tolist())), float(ns.max()), *process)

    def _near(self, work: Work) -> Array:
        place = np.log([[work.sizes.get(name, 1) for name in self.largest]]) / self.lengths
        return _similarity(place, self.centres)[0]

    def time_ns(self, work: Work) -> float:
        priced = sum(self.prices.get(name, 0) * count for name, count in work.counts.items())
        return float(priced * np.exp(self._near(work) @ self.heights))

    def doubt(self, work: Work) -> float:
        """The variance of the logarithm of the time."""
        near = self._near(work)
        return float(self.variance * (1 - near @ self.precision @ near))
