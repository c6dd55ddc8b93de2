"""Fixtures for tests against the real kernel. PHASED_BUILD names the build under test."""
import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PHASED_BUILD", ROOT / "build")).resolve()
PHASED = str(BUILD / "daemon/phased")
WORKER = str(BUILD / "daemon/phased-worker")
KEEPER = str(BUILD / "daemon/phased-history")
PHASECTL = str(BUILD / "cli/phasectl")
# A guard against hangs, never a measurement.
PATIENCE_S = int(os.environ.get("PHASED_PATIENCE", 120))
# With sanitizers on a loaded machine, phased's own time would use up the default budget.
AMPLE = ("--budget", "10")


def wait_for(condition, what):
    """Polls until the condition gives a true value, and returns that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def read_events(path, kind=None):
    """The whole lines of a log that may still be growing."""
    lines = Path(path).read_text().split("\n")[:-1] if Path(path).exists() else []
    return [event for event in map(json.loads, lines) if kind in (None, event["type"])]


def phasectl(*arguments, **options):
    return subprocess.run([PHASECTL, *map(str, arguments)], capture_output=True, text=True,
                          timeout=PATIENCE_S, **options)


@pytest.fixture(autouse=True)
def private_socket(tmp_path_factory, monkeypatch):
    """No test reaches a daemon but its own, nor the user's machine file."""
    path = tmp_path_factory.mktemp("run") / "sock"
    monkeypatch.setenv("PHASED_SOCKET", str(path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(path.with_name("cache")))
    return path


@pytest.fixture
def spawn():
    """Starts a process in a group of its own, and ends the group with the test."""
    started = []

    def start(*command, **options):
        started.append(subprocess.Popen(list(map(str, command)), start_new_session=True, **options))
        return started[-1]

    yield start
    for process in reversed(started):
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture(scope="session")
def target(tmp_path_factory):
    """Compiles targets/NAME.c, once for each set of flags."""
    built = {}

    def build(name, *flags):
        if (name, flags) not in built:
            program = tmp_path_factory.mktemp("target") / name
            subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", program,
                            Path(__file__).parent / "targets" / f"{name}.c", *flags, "-lm"],
                           check=True)
            built[name, flags] = program
        return built[name, flags]

    return build


@pytest.fixture
def sampling():
    """Skips a test where the kernel lets this user sample nothing."""
    setting = Path("/proc/sys/kernel/perf_event_paranoid")
    if not setting.exists() or (os.geteuid() != 0 and int(setting.read_text()) > 2):
        pytest.skip("perf_event_open is denied here: run the tests as root")


@pytest.fixture
def daemon(spawn, private_socket):
    config = private_socket.with_name("phased.conf")
    config.write_text(f"budget = {AMPLE[1]}%\n")

    def listening():
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(private_socket)) == 0

    process = spawn(PHASED, "--socket", private_socket, "--config", config)
    wait_for(listening, "the daemon's socket")
    return process
