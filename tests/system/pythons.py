"""The CPythons to test with, and a probe that watches one without the analysers."""
import collections
import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT

VERSIONS = sorted(path.stem for path in (ROOT / "lib/target/python/versions").glob("*.c"))
ALL = ["system", *VERSIONS]
FOLDER = Path(os.environ.get("PHASED_PYTHONS", ROOT / "build-tools/python"))
SYSTEM = "/usr/bin/python3"
TARGETS = Path(__file__).parent / "targets"

Frame = collections.namedtuple("Frame", "name file line interpreted code loops")
Loop = collections.namedtuple("Loop", "function line code marker epoch holds counted rounds "
                              "from_start total per_entry limit cost_ns")


def path_of(version):
    return Path(SYSTEM) if version == "system" else FOLDER / version / "bin/python3"


def find(version):
    path = path_of(version)
    if not path.exists():
        pytest.skip(f"no Python {version} in {FOLDER}: scripts/pythons gets it with micromamba")
    return path


def value(python, expression):
    code = f"import importlib.util, sys, sysconfig; print({expression})"
    return subprocess.check_output([python, "-c", code], text=True).strip()


def require(python, module):
    if value(python, f"importlib.util.find_spec({module!r})") == "None":
        pytest.skip(f"{python} has no {module}")


class Watched:
    """A program that prints a line of JSON and spins, until it is sent a line."""

    def __init__(self, spawn, *command, transport="bpf", pid_of=lambda process: process.pid):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        self.program = spawn(*command, **pipes)
        self.facts = json.loads(self.program.stdout.readline())
        self.probe = spawn(BUILD / "tests/unit/python/probe", pid_of(self.program), transport,
                           errors="replace", **pipes)
        (_, found, reason), = self.read()
        if found != transport:
            pytest.skip(reason)

    def read(self):
        rows = []
        while (line := self.probe.stdout.readline()) != "end\n":
            assert line, "the probe has died"
            rows.append(line[:-1].split("\t"))
        return rows

    def ask(self, command):
        print(command, file=self.probe.stdin)
        return self.read()

    def go_on(self):
        print(file=self.program.stdin)
        self.facts = json.loads(self.program.stdout.readline() or "null")

    def stack(self):
        """Innermost first."""
        (_, complete), *rows = self.ask("stack")
        self.complete, frames = complete == "1", []
        for kind, name, *fields in rows:
            if kind == "frame":
                frames.append(Frame(name, fields[0], *map(int, fields[1:]), []))
            else:
                frames[-1].loops.append(Loop(name, *map(int, fields)))
        return frames

    def marker(self, name):
        return next((Loop(row[1], *map(int, row[2:])) for row in self.ask(f"marker {name}")), None)

    def watch(self, loop):
        if self.ask(f"watch {loop.marker}") != [["watch", "0"]]:
            pytest.skip("no watchpoint can be set here")

    def hits(self):
        return int(self.ask("hits")[0][1])
