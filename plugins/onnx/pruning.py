# SPDX-License-Identifier: MIT
"""Chooses the channel counts that meet a latency.

Nothing here knows what a channel is worth to the network's accuracy. The loss of a group is taken
as its old count over its new one, which spreads the pruning, and takes most where it saves most.

A move lowers one group to a count at which a step of its cost curve ends, and the next move is
the one that saves most for its loss. That order comes from repricing only the weighted layers.
How far to follow it is found by planning the pruned network anew, as the runtime may choose other
layouts for other counts.
"""
from __future__ import annotations

import bisect
import functools
import math
from dataclasses import dataclass, replace

import work
from channels import Channels, Group, Widths
from display import duration
from failure import Failure
from machine import Machine
from runtime import Layer, Network, Tensor

# A proposal leaves room for the calibration's error, and for what that cannot show: the machine's
# speed drifts afterwards, and a search favours the counts whose cost is underestimated.
ERROR_MIN, ALLOWANCE = 0.1, 0.08

# A move may pass over this many steps, so as to reach one at which the kernel is more efficient.
REACH = work.FILTER_SET


@dataclass
class Proposal:
    target_ns: float
    latency_ns: float
    widths: Widths


def _with(tensor: Tensor, axis: int, length: int) -> Tensor:
    shape = list(tensor.shape)
    shape[axis] = length
    return replace(tensor, shape=tuple(shape))


def _narrowed(layer: Layer, entering: int | None, leaving: int, block: int) -> Layer:
    data, weights, *rest = layer.inputs
    attributes = layer.attributes
    if layer.blocked:
        leaving = math.ceil(leaving / block) * block
        if entering and entering >= block:
            entering = math.ceil(entering / block) * block
    axis = 1 if layer.op.endswith("Conv") else -1
    across = 0 if axis == 1 or attributes.get("transB") else 1
    if attributes.get("group", 1) > 1:
        data, attributes = _with(data, axis, leaving), attributes | {"group": leaving}
    elif entering:
        data, weights = _with(data, axis, entering), _with(weights, 1 - across, entering)
    return replace(layer, inputs=(data, _with(weights, across, leaving), *rest),
                   outputs=(_with(layer.outputs[0], axis, leaving),), attributes=attributes)


def _moves(machine: Machine, layers: list[Layer], channels: Channels) -> list[tuple[Group, int]]:
    step, context = max(machine.block, work.GEMM_COLUMNS), work.context_of(layers)
    weighted = [layer for layer in layers
                if layer.name in channels.ends and layer.op.endswith(("Conv", "Gemm", "MatMul"))]
    groups_at = [{group.root for flow in channels.ends[layer.name] if flow
                  for group, _ in flow.parts} for layer in weighted]
    users = {group: [i for i, groups in enumerate(groups_at) if group in groups]
             for group in channels.groups}
    widths = {group: group.count for group in channels.groups}

    @functools.cache
    def price(index: int, entering: int | None, leaving: int) -> float:
        layer = _narrowed(weighted[index], entering, leaving, machine.block)
        counted = work.count(layer, context, machine.block)
        return machine.costs[counted.kind].time_ns(counted) if counted.kind in machine.costs else 0

    def curve(group: Group, count: int) -> float:
        trial = widths | {group: count}
        return sum(price(index, *(flow and flow.length(trial)
                                  for flow in channels.ends[weighted[index].name]))
                   for index in users[group])

    def best_move(group: Group) -> tuple[float, int]:
        now = widths[group]
        cost, counts = curve(group, now), range((now - 1) // step * step, 0, -step)[:REACH]
        return max(((cost - curve(group, count)) / (group.count / count - group.count / now), count)
                   for count in counts)

    moves, offers = [], {group: best_move(group) for group in widths if group.count > step}
    while offers:
        group = max(offers, key=offers.__getitem__)
        # Its neighbours may have moved since its offer, which then saves less.
        if (fresh := best_move(group)) != offers[group]:
            offers[group] = fresh
            continue
        widths[group] = offers.pop(group)[1]
        moves.append((group, widths[group]))
        if widths[group] > step:
            offers[group] = best_move(group)
    return moves


def propose(machine: Machine, network: Network, layers: list[Layer], target_ns: float) -> Proposal:
    margin = 1 + max(machine.error, ERROR_MIN) + ALLOWANCE
    if (unpruned_ns := machine.latency_ns(layers)) * margin <= target_ns:
        return Proposal(target_ns, unpruned_ns, {})
    simple = network.simplify()
    channels = Channels(simple, network.layers(simple))
    moves = _moves(machine, layers, channels)

    @functools.cache
    def latency_ns(made: int) -> float:
        pruned = network.plan(channels.pruned(dict(moves[:made]))) if made else layers
        return machine.latency_ns(pruned)

    if latency_ns(len(moves)) * margin > target_ns:
        limit = "with the fewest channels" if moves else "no channel count is free to change, and"
        raise Failure(f"no pruning reaches {duration(target_ns)}: {limit} the network takes "
                      f"{duration(latency_ns(len(moves)))}, which with a margin needs "
                      f"{duration(latency_ns(len(moves)) * margin)}; allow that, or make its input "
                      "smaller")
    made = bisect.bisect_left(range(len(moves)), True, lo=1,
                              key=lambda made: latency_ns(made) * margin <= target_ns)
    widths = dict(moves[:made])
    return Proposal(target_ns, latency_ns(made),
                    {g: widths[g] for g in channels.groups if g in widths})
