# SPDX-License-Identifier: MIT
"""Prints a prediction for people. It has the keys that --json prints."""
from __future__ import annotations

from typing import Any, Sequence

from failure import printable

SHARE_SHOWN = 0.005  # smaller layers share a line


def duration(ns: float) -> str:
    for unit in "ns", "us", "ms", "s":
        if ns < 999.5 or unit == "s":
            break
        ns /= 1000
    return f"{ns:.{0 if ns >= 99.95 or unit == 'ns' else 1 if ns >= 9.995 else 2}f} {unit}"


def _table(rows: Sequence[tuple[str, ...]], alignments: str) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print(printable("  ".join(map("{:{}{}}".format, row, alignments, widths)).rstrip()))
    print()


def _layers(answer: dict[str, Any]) -> None:
    total, rest = answer["latency_ns"], []
    rows: list[tuple[str, ...]] = [("time", "share", "operator", "output", "layer")]
    for layer in answer["layers"]:
        ns = layer["time_ns"]
        if ns < SHARE_SHOWN * total:
            rest.append(ns)
        else:
            rows.append((duration(ns), f"{ns / total:.1%}", layer["operator"],
                         "x".join(map(str, layer["shape"])), layer["name"]))
    if rest:
        rows.append((duration(sum(rest)), f"{sum(rest) / total:.1%}", "", "",
                     f"{len(rest)} smaller"))
    _table(rows, ">><<<")


def show(answer: dict[str, Any]) -> None:
    pruning = answer.get("pruning")
    if not pruning:
        _layers(answer)
    elif pruning["groups"]:
        _table([("channels", "prune to", "in the output of")]
               + [(str(group["from"]), str(group["to"]), ", ".join(group["layers"]))
                  for group in pruning["groups"]], ">><")
    print(f"latency  {duration(answer['latency_ns'])} (90%: {duration(answer['low_ns'])} to "
          f"{duration(answer['high_ns'])}) on one thread of ONNX Runtime {answer['runtime']}")
    if pruning:
        target = duration(pruning["target_ns"])
        print(f"pruned   {duration(pruning['latency_ns'])}, for a target of {target}"
              if pruning["groups"] else f"pruned   nothing: it meets {target} as it is")
