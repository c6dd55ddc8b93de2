# SPDX-License-Identifier: MIT
"""Learns a machine's operator costs by active sampling.

Each round drafts more networks than it runs, and runs those whose layers are most in doubt for
the time that they take. A network is predicted before it is learnt, which gives the error.
"""
from __future__ import annotations

import itertools
import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

import runtime
import work
from costs import Cost
from drafts import Draft
from machine import Machine
from runtime import Layer, Network

SECONDS = 36
ROUNDS_MIN = 5  # a slow or busy machine takes longer, and gets costs that are still of use
DRAFTED, CHOSEN = 60, 40  # networks in a round

# How long a network is timed, and in how many runs. The first plans the memory, the second touches
# it, and a shared cache takes many more to settle on what it keeps.
TIMED_NS, RUNS = 50e6, (4, 30)
SAMPLES_MIN = 5  # of a kind

# Between runs, so many bytes are read in place of the rest of a larger network.
BALLAST_MIB = (0,) * 8 + (16, 32, 64, 160)

SESSION_NS = 10e6  # what a sample costs beside its runs, in the time of one run
NOTICEABLE_NS = 50e3  # doubt about a shorter layer counts for less
UNSEEN_DOUBT = 0.05


@dataclass
class Sample:
    layers: list[Layer]
    times_ns: list[float]
    ballast: int
    works: list[work.Work]


def _sample(seed: int, expected_ns: float, block: int, ballast: np.ndarray) -> Sample:
    draft = Draft(seed)
    ballast = ballast[:draft.pick(*BALLAST_MIB) * work.MIB]
    runs = RUNS[0] if ballast.size else int(np.clip(TIMED_NS / expected_ns, *RUNS))
    timed = runtime.profile(Network(draft.model), draft.feed, runs, lambda: ballast.max(initial=0))
    layers = [layer for layer, _ in timed]
    return Sample(layers, [ns for _, ns in timed], ballast.size,
                  work.count_all(layers, block, ballast.size))


def _appraise(machine: Machine, seed: int) -> tuple[float, float]:
    """What a draft would teach for the time that it takes, and the time of one run."""
    doubt = run_ns = 0.0
    for counted in work.count_all(Network(Draft(seed).model).plan(), machine.block):
        if cost := machine.costs.get(counted.kind):
            ns = cost.time_ns(counted)
            doubt += cost.doubt(counted) * ns / (ns + NOTICEABLE_NS)
            run_ns += ns
        else:
            doubt += UNSEEN_DOUBT
    return doubt / (run_ns + SESSION_NS), run_ns or SESSION_NS


def fit(samples: list[Sample]) -> dict[str, Cost]:
    works, times = defaultdict(list), defaultdict(list)
    for sample in samples:
        for counted, ns in zip(sample.works, sample.times_ns):
            if counted.counts:
                works[counted.kind].append(counted)
                times[counted.kind].append(ns)
    costs = {kind: Cost.fit(works[kind], times[kind])
             for kind in works if len(works[kind]) >= SAMPLES_MIN}

    # What no sample of a kind had fused costs as much as it does in the other kinds.
    for name in {name for c in costs.values() for name in c.prices if name.startswith(work.FUSED)}:
        usual = float(np.median([c.prices[name] for c in costs.values() if name in c.prices]))
        for kind, cost in costs.items():
            if "Conv" in kind or "Gemm" in kind or "MatMul" in kind:
                cost.prices.setdefault(name, usual)
    return costs


def _error(costs: dict[str, Cost], sample: Sample) -> float:
    predicted = sum(costs[each.kind].time_ns(each) for each in sample.works if each.kind in costs)
    return abs(sum(sample.times_ns) / max(predicted, 1) - 1)


def calibrate() -> tuple[Machine, list[Sample]]:
    runtime.keep_freed_memory()
    machine, seeds = Machine(runtime.block(), {}), itertools.count()
    ballast = np.ones(max(BALLAST_MIB) * work.MIB, np.uint8)
    samples: list[Sample] = []
    errors: list[float] = []
    overheads, start = [], time.monotonic()
    for done in itertools.count(1):
        drafts = {seed: _appraise(machine, seed) for seed in itertools.islice(seeds, DRAFTED)}
        chosen = sorted(drafts, key=drafts.__getitem__)[-CHOSEN:]
        fresh = [_sample(seed, drafts[seed][1], machine.block, ballast) for seed in chosen]
        errors += [_error(machine.costs, sample) for sample in fresh]
        samples += fresh
        machine.costs = fit(samples)
        overheads.append(runtime.overheads_ns())
        if done >= ROUNDS_MIN and (time.monotonic() - start) * (done + 1) / done > SECONDS:
            break
    machine.run_ns, machine.profiler_ns = np.median(overheads, axis=0).tolist()
    machine.error = float(np.quantile(errors[len(errors) // 2:], 0.9))
    return machine, samples
