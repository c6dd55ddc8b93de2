# SPDX-License-Identifier: MIT
"""The operator costs of a machine, and their place in its machine file."""
from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import runtime
import work
from costs import Cost
from failure import Failure
from runtime import Layer

FILE_FORMAT = 1
FORMAT = 1  # of "operators". It changes with the meaning of any count in work.py.
REMEDY = "run 'phasectl calibrate --network'"

# How far beyond the samples a layer may lie: in any size, and in time.
SIZE_REACH = 16
TIME_REACH = 64


@dataclass
class Machine:
    block: int  # channels, in the runtime's blocked layout
    costs: dict[str, Cost]
    run_ns: float = 0  # what a run takes beside its layers
    profiler_ns: float = 0  # what the profiler added to each sample
    error: float = 0  # exceeded by a tenth of the sampled networks, before they were learnt

    def _cost(self, layer: Layer, counted: work.Work) -> Cost:
        cost, name = self.costs.get(counted.kind), f"layer {layer.name or layer.key}"
        unknown = [f" with a {key}" for key in counted.counts
                   if cost and key.startswith(work.FUSED) and key not in cost.prices]
        if layer.op not in work.COUNTERS:
            raise Failure(f"{name} has the operator {layer.op}, whose cost is unknown; replace it, "
                          "or cut it off with onnx.utils.extract_model")
        if not cost or unknown:
            raise Failure(f"{name} is a {counted.kind}{''.join(unknown)}, of which calibration "
                          "took too few samples or none; time this network by running it")
        for size, largest in cost.largest.items():
            if counted.sizes.get(size, 0) > SIZE_REACH * largest:
                raise Failure(f"{name} ({counted.kind}) is far outside what was sampled: {size} "
                              f"{counted.sizes[size]:,.0f}, against {largest:,.0f} at most; ask "
                              "for a smaller shape, or time it by running it")
        return cost

    def times_ns(self, layers: list[Layer]) -> list[float]:
        """Refuses what the samples cannot carry."""
        times = []
        for layer, counted in zip(layers, work.count_all(layers, self.block)):
            cost = self._cost(layer, counted)
            ns = cost.time_ns(counted)
            if ns > TIME_REACH * cost.longest_ns:
                raise Failure(f"layer {layer.name or layer.key} ({counted.kind}) is far outside "
                              f"what was sampled: {ns / cost.longest_ns:,.0f} times the most work; "
                              "ask for a smaller shape, or time it by running it")
            times.append(max(ns - self.profiler_ns, 0))
        return times

    def latency_ns(self, layers: list[Layer]) -> float:
        return self.run_ns + sum(self.times_ns(layers))


def _this_cpu() -> str | None:
    found = re.search(r"(?m)^model name\s*: *(.*)", Path("/proc/cpuinfo").read_text("utf-8"))
    return found[1].strip() if found else None


def default_path() -> str:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return f"{cache}/phased/machine.json"


def read(path: str) -> dict[str, Any]:
    """Only this machine's file serves, as the runtime chooses its kernels by the CPU it finds."""
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise Failure(f"cannot read {path}: {error.strerror}; {REMEDY}") from error
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or not {"format", "cpu"} <= set(document):
        raise Failure(f"{path} is not a machine file; {REMEDY}")
    if document["format"] != FILE_FORMAT:
        raise Failure(f"{path} has format {document['format']}, and this version reads "
                      f"{FILE_FORMAT}; {REMEDY}")
    if (cpu := _this_cpu()) and str(document["cpu"]).strip() != cpu:
        raise Failure(f"{path} is of another machine ({document['cpu']}, and this is {cpu}); "
                      f"predict there, or {REMEDY} here")
    return document


def _numbers(values: Any) -> Any:
    array = np.array(values, float)
    if not np.isfinite(array).all():
        raise ValueError
    return array


def _decode(stored: dict[str, Any]) -> Cost:
    prices, largest = ({name: float(_numbers(value)) for name, value in stored[key].items()}
                       for key in ("prices", "largest"))
    heights = _numbers(stored["heights"]).reshape(-1)
    return Cost(prices, largest, float(_numbers(stored["longest_ns"])),
                _numbers(stored["lengths"]).reshape(len(largest)),
                _numbers(stored["centres"]).reshape(len(heights), len(largest)), heights)


def _encode(cost: Cost) -> dict[str, Any]:
    prices = {name: float(f"{price:.5g}") for name, price in cost.prices.items()
              if price or name.startswith(work.FUSED)}
    return {"prices": prices, "largest": cost.largest, "longest_ns": cost.longest_ns,
            "lengths": cost.lengths.tolist(), "centres": cost.centres.round(4).tolist(),
            "heights": cost.heights.round(5).tolist()}


def load(path: str) -> Machine:
    stored = read(path).get("operators")
    if stored is None:
        raise Failure(f"{path} holds no operator costs; {REMEDY}")
    try:
        if stored["format"] != FORMAT:
            raise Failure(f"the operator costs in {path} have format {stored['format']}, and this "
                          f"version reads {FORMAT}; {REMEDY}")
        if stored["runtime"] != runtime.VERSION:
            raise Failure(f"the operator costs in {path} are those of ONNX Runtime "
                          f"{stored['runtime']}, and python3 has {runtime.VERSION}; {REMEDY}")
        if stored["block"] != runtime.block():
            raise Failure(f"{path} is of another machine, with other vector instructions; {REMEDY}")
        costs = {kind: _decode(cost) for kind, cost in stored["kinds"].items()}
        numbers = (float(_numbers(stored[key])) for key in ("run_ns", "profiler_ns", "error"))
        return Machine(runtime.block(), costs, *numbers)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise Failure(f"the operator costs in {path} are damaged; {REMEDY}") from error


def store(path: str, machine: Machine) -> None:
    """Keeps the file's other keys, and replaces it in one step."""
    document, target = read(path), Path(path).resolve()
    document["operators"] = {
        "format": FORMAT, "runtime": runtime.VERSION, "block": machine.block,
        "run_ns": machine.run_ns, "profiler_ns": machine.profiler_ns, "error": machine.error,
        "kinds": {kind: _encode(cost) for kind, cost in sorted(machine.costs.items())}}
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            draft.write_text(json.dumps(document, allow_nan=False) + "\n", "utf-8")
            shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}") from error
