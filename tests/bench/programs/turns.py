"""Pure Python that takes its steps in turn with copies of itself: turns.py READ WRITE STEPS.

It prints the length of each step in nanoseconds.
"""
import contextlib
import json
import os
import random
import re
import sys
import time


def relax(field: list[float]) -> None:
    for _ in range(12):
        for i in range(1, len(field) - 1):
            field[i] = (field[i - 1] + field[i + 1]) / 2


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def tally(words: list[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts


def rank(words: list[str]) -> list[str]:
    return sorted(words)


def scan(pattern: "re.Pattern[str]", text: str) -> int:
    return len(pattern.findall(text))


def main(read: int, write: int, steps: int) -> None:
    generator, pattern, lengths = random.Random(1), re.compile(r"\d*7"), []
    field = [generator.random() for _ in range(5000)]
    words = [str(generator.randrange(5000)) for _ in range(20000)]
    text = json.dumps(words[:10000])
    for _ in range(steps):
        os.read(read, 1)
        start = time.monotonic_ns()
        relax(field)
        fibonacci(22)
        tally(words)
        rank(words)
        scan(pattern, text)
        lengths.append(time.monotonic_ns() - start)
        with contextlib.suppress(BrokenPipeError):
            os.write(write, b".")
    print(*lengths)


main(*map(int, sys.argv[1:]))
