# SPDX-License-Identifier: MIT
"""What phasectl hands over: `calibrate FILE`, and `model FILE [OPTIONS]`."""
from __future__ import annotations

import argparse
import json
import re
from typing import Any

import calibration
import display
import machine
import network
import pruning
import runtime
from failure import Failure, Misuse, warn

# Of whole networks, in calibration.
ERROR_NOTED, ERROR_REFUSED = 0.15, 0.5

# The profiler counts in microseconds, so its errors for the shortest layers do not average out.
LAYER_ERROR_NS = 500


def _check(costs: machine.Machine) -> None:
    if costs.error > ERROR_NOTED:
        text = (f"calibration missed its own networks by up to {costs.error:.0%}; "
                f"{machine.REMEDY} while the machine is idle")
        if costs.error > ERROR_REFUSED:
            raise Failure(text)
        warn(text)


def _calibrate(arguments: argparse.Namespace) -> None:
    machine.read(arguments.file)
    costs, samples = calibration.calibrate()
    _check(costs)
    machine.store(arguments.file, costs)
    warn(f"learnt {len(costs.costs)} kinds of layer from {len(samples)} networks on ONNX Runtime "
         f"{runtime.VERSION}; nine in ten were predicted within {costs.error:.0%}")


def _shapes(texts: list[str]) -> dict[str, list[int]]:
    """Takes "batch=8", "image=1x3x224x224", "image=[1, 3, 224, 224]" and "batch=8,tokens=128"."""
    shapes = {}
    for item in (item for text in texts for item in re.split(r",(?=[^,=]+=)", text)):
        name, _, value = (part.strip() for part in item.rpartition("="))
        numbers = re.split(r"\s*[xX×,]\s*", value.strip("[]() "))
        if not name or not all(re.fullmatch(r"0*[1-9][0-9]{0,8}", n) for n in numbers):
            raise Misuse(f"--shape takes NAME=VALUE with whole numbers from 1, as in batch=8 or "
                         f"image=1x3x224x224, not '{item}'")
        if name in shapes:
            raise Misuse(f"--shape {name} is given twice")
        shapes[name] = list(map(int, numbers))
    return shapes


def _model(arguments: argparse.Namespace) -> None:
    try:
        net = runtime.Network(network.load(arguments.file, _shapes(arguments.shape)))
    except UnicodeDecodeError as error:
        raise Failure(f"{arguments.file} is damaged: a name in it is not UTF-8") from error
    costs = machine.load(arguments.machine or machine.default_path())
    _check(costs)
    layers = net.plan()
    times = costs.times_ns(layers)
    total = costs.run_ns + sum(times)
    spread = total * costs.error + len(layers) * LAYER_ERROR_NS
    answer: dict[str, Any] = {
        "latency_ns": round(total), "low_ns": round(max(total - spread, costs.run_ns)),
        "high_ns": round(total + spread), "runtime": runtime.VERSION,
        "layers": [{"name": layer.name, "operator": layer.op, "shape": layer.outputs[0].shape,
                    "time_ns": round(ns)} for layer, ns in zip(layers, times)]}
    if arguments.latency_ns:
        proposal = pruning.propose(costs, net, layers, arguments.latency_ns)
        answer["pruning"] = {
            "target_ns": round(proposal.target_ns), "latency_ns": round(proposal.latency_ns),
            "groups": [{"layers": group.layers, "from": group.count, "to": count}
                       for group, count in proposal.widths.items()]}
    if arguments.json:
        print(json.dumps(answer, separators=(",", ":")))
    else:
        display.show(answer)


def run() -> None:
    parser = argparse.ArgumentParser(prog="phased-onnx", description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")
    calibrate, model = commands.add_parser("calibrate"), commands.add_parser("model")
    calibrate.set_defaults(run=_calibrate)
    calibrate.add_argument("file")
    model.set_defaults(run=_model)
    model.add_argument("file")
    model.add_argument("--machine")
    model.add_argument("--latency-ns", type=float)
    model.add_argument("--shape", action="append", default=[])
    model.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    arguments.run(arguments)
