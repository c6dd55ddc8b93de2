"""A workload's own account of its steps, and how well other boundaries agree with it."""
import bisect
import cmath
import contextlib
import ctypes
import mmap
import os
import re
import statistics
import struct
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

Span = tuple[int, int]
Event = dict[str, Any]
Figures = dict[str, Any]
Lines = list[tuple[int, str]]  # each with the time of its arrival


class Failure(Exception):
    pass


def header(workload: Path, key: str) -> str:
    found = re.search(f"^# {key}: (.*)", workload.read_text(), re.MULTILINE)
    return found[1] if found else ""


def locate(library: str, symbol: str) -> tuple[str, int]:
    """The path of a library and the file offset of a function, each by the start of its name."""
    cache = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)
    if not (path := re.search(rf"\s{re.escape(library)}.* => (.*)", cache)):
        raise Failure(f"{library} is not installed")
    elf = subprocess.check_output(["readelf", "-W", "--segments", "--dyn-syms", path[1]], text=True)
    code = re.search(r"LOAD +(\w+) (\w+) .* R E", elf)
    function = re.search(rf": (\w+) +\w+ FUNC .* \d+ {re.escape(symbol)}", elf)
    if not code or not function:
        raise Failure(f"{path[1]} exports no {symbol}")
    return path[1], int(function[1], 16) - int(code[2], 16) + int(code[1], 16)


@contextlib.contextmanager
def probing(library: str, symbol: str, into: list[int]) -> Iterator[None]:
    """Collects the times at which any process on the machine enters a function."""
    path, offset = locate(library, symbol)
    name = ctypes.create_string_buffer(path.encode())
    kind = int(Path("/sys/bus/event_source/devices/uprobe/type").read_text())
    sample_time, use_clockid, record_sample, ring_bytes = 1 << 2, 1 << 25, 9, 1 << 20
    attr = struct.pack("IIQQQQQ8xQQ20xi", kind, 96, 0, 1, sample_time, 0, use_clockid,
                       ctypes.addressof(name), offset, time.CLOCK_MONOTONIC)
    perf_event_open = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
    with contextlib.ExitStack() as stack:
        rings = []
        for cpu in os.sched_getaffinity(0):
            fd = ctypes.CDLL(None, use_errno=True).syscall(perf_event_open, attr, -1, cpu, -1, 0)
            if fd < 0:
                raise Failure(f"its uprobe needs root: {os.strerror(ctypes.get_errno())}")
            stack.callback(os.close, fd)
            rings.append(stack.enter_context(mmap.mmap(fd, mmap.PAGESIZE + ring_bytes)))
        yield
        for ring in rings:
            (head,) = struct.unpack_from("Q", ring, 1024)
            for record, _, instant in struct.iter_unpack("IIQ", ring[mmap.PAGESIZE:][:head]):
                if record != record_sample:
                    raise Failure("the kernel throttled its uprobe")
                into.append(instant)
    into.sort()


def collect(stream: IO[str] | None, into: Lines) -> threading.Thread:
    def read() -> None:
        with contextlib.suppress(OSError):  # a pty ends with EIO
            for line in stream or []:
                into.append((time.monotonic_ns(), line))

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    return thread


def marks_in(output: Lines, pattern: str) -> list[int]:
    return [int(line.split("@")[1]) if line.startswith("step @") else arrived
            for arrived, line in output if re.search(pattern, line)]


def score_iterations(marks: list[int], bounds: list[int]) -> Figures:
    """Any fixed point of the loop body may serve as the boundary, so the best offset counts."""
    def found(offset: float) -> float:
        cuts = [bisect.bisect(bounds, a + offset * (b - a)) for a, b in zip(marks, marks[1:])]
        return statistics.mean(b - a == 1 for a, b in zip(cuts, cuts[1:]))

    places = []
    for bound in bounds:
        i = bisect.bisect(marks, bound)
        if 0 < i < len(marks):
            share = (bound - marks[i - 1]) / (marks[i] - marks[i - 1])
            places.append(cmath.exp(2j * cmath.pi * share))
    return {"found": max(found(k / 8) for k in range(8)),
            "in_step": abs(sum(places)) / max(len(places), 1),
            "count_error": abs(len(places) / (len(marks) - 1) - 1)}


def boundaries(iterations: list[Event]) -> list[int]:
    """An event that stands for several iterations is cut evenly."""
    return sorted(it["end_ns"] - k * (it["end_ns"] - it["start_ns"]) // it["count"]
                  for it in iterations for k in range(it["count"]))


def union(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def size(spans: list[Span]) -> int:
    return sum(end - start for start, end in union(spans))
