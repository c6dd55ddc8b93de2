"""Python jobs as a user sees them: however the interpreter came to be there."""
import bisect
import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
import pythons
from conftest import AMPLE, PHASECTL, phasectl, read_events, wait_for
from pythons import SYSTEM, TARGETS

pytestmark = pytest.mark.usefixtures("sampling")

SCRIPT = TARGETS / "stepping.py"
STEPS = 1_000_000


def line_of(text):
    return next(number for number, line in enumerate(SCRIPT.read_text().splitlines(), 1)
                if text in line)


class Job:
    """stepping.py, watched until its log has what a test needs."""

    def __init__(self, spawn, folder):
        self.spawn, self.log, self.times = spawn, folder / "log", folder / "times"

    def run(self, *command, options=()):
        with self.times.open("w") as times:
            self.spawn(PHASECTL, "run", "-o", self.log, *AMPLE, *options, "--", *command,
                       stdout=times)

    def attach_late(self, *command):
        with self.times.open("w") as times, self.log.open("w") as log:
            process = self.spawn(*command, stdout=times)
            wait_for(lambda: self.times.read_text().count("\n") > 20, "the first steps")
            assert phasectl("attach", *AMPLE, process.pid).returncode == 0
            self.spawn(PHASECTL, "watch", "--json", process.pid, stdout=log)

    def wait(self, kind, condition, n=1):
        def enough():
            events = list(filter(condition, read_events(self.log, kind)))
            return len(events) >= n and events
        return wait_for(enough, f"{n} fitting {kind} events")

    def check_count(self):
        loop = self.wait("loop", lambda event: event["main"] and event["total"])[-1]
        assert (loop["total"], loop.get("total_is_limit")) == (STEPS, None)
        assert loop["where"][0]["line"] == line_of("# the loop")
        steps = self.wait("iteration", lambda step: step["loop"] == loop["loop"] and step["done"],
                          10)
        times = list(map(int, self.times.read_text().split("\n")[:-1]))
        late = [abs(bisect.bisect(times, step["end_ns"]) - step["done"]) for step in steps]
        assert not any(by for by, step in zip(late, steps) if step["exact"])
        assert min(late) <= 1  # an estimated boundary may lie in another step, but not each one
        for before, step in zip(steps, steps[1:]):  # between others, the steps were estimated
            if step["index"] == before["index"] + before["count"]:
                assert step["done"] == before["done"] + step["count"]

    def python(self, condition):
        self.wait("status", lambda status: "python" in status and condition(status["python"]))
        return json.loads(phasectl("report", "--json", self.log).stdout)["programs"][0]["python"]

    def require_bpf(self):
        if self.wait("start", bool)[0]["sources"]["transport"] != "bpf":
            pytest.skip("BPF is denied here")


@pytest.fixture
def job(spawn, tmp_path):
    return Job(spawn, tmp_path)


def test_late_attach_has_the_count(job, daemon):
    job.attach_late(SYSTEM, SCRIPT)
    job.check_count()


def test_without_bpf_the_count_is_read_and_the_missing_profile_is_named(job):
    job.run(SYSTEM, SCRIPT, options=["--no-bpf"])
    job.check_count()
    python = job.python(bool)
    assert "BPF" in python["reason"] and not python["functions"]


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_stripped_interpreter(version, job, tmp_path, monkeypatch):
    python = pythons.find(version)
    subprocess.run(["strip", "-o", tmp_path / "solver", python], check=True)
    monkeypatch.setenv("PYTHONHOME", str(python.parents[1]))
    job.run(tmp_path / "solver", SCRIPT)
    job.check_count()


@pytest.mark.parametrize("version", ["system", "3.13"])
def test_embedded_interpreter(version, job, target, monkeypatch):
    python = pythons.find(version)
    folder = Path(pythons.value(python, "sysconfig.get_config_var('LIBDIR')"))
    library = next(folder.glob(pythons.value(python, "'libpython3.%d.so*' % sys.version_info[1]")),
                   None)
    if not library:
        pytest.skip(f"{folder} has no libpython")
    monkeypatch.setenv("PYTHONHOME", str(python.parents[1]))
    job.run(target("embedder"), library, SCRIPT)
    job.check_count()


def test_interpreter_that_only_a_container_has(job, daemon, tmp_path):
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("no mount namespace can be made here")
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    job.attach_late("unshare", "--mount", "--pid", "--fork", "sh", "-c",
                    'mount -t tmpfs none "$0" && cp "$1" "$0/python" && exec "$0/python" "$2"',
                    hidden, SYSTEM, SCRIPT)
    job.check_count()


@pytest.mark.parametrize("marker", ["Model.advance", f"stepping.py:{line_of('# the line')}"])
def test_marker_gives_each_step(marker, job):
    job.run(SYSTEM, SCRIPT, options=["--marker", marker])
    steps = job.wait("iteration", lambda step: step["exact"], 20)
    times = list(map(int, job.times.read_text().split("\n")[:-1]))
    for step in steps:
        assert bisect.bisect(times, step["end_ns"]) - bisect.bisect(times, step["start_ns"]) \
            == step["count"]


def test_report_has_the_hottest_functions(job):
    job.run(SYSTEM, SCRIPT, options=["--budget", "10%"])
    job.require_bpf()
    heavy, light, *_ = job.python(lambda python: python["samples"] >= 200)["functions"]
    assert heavy == {"function": "heavy", "file": str(SCRIPT), "line": line_of("def heavy"),
                     "share": pytest.approx(0.75, abs=0.2)}
    assert (light["function"], light["share"]) == ("light", pytest.approx(0.25, abs=0.2))
    assert f"stepping.py:{line_of('def heavy')}" in phasectl("report", job.log).stdout


def test_unknown_version_is_said_and_native_code_is_still_seen(job, tmp_path):
    copy = Path(shutil.copy(SYSTEM, tmp_path / "python3"))
    symbols = subprocess.check_output(["objdump", "-T", copy], text=True).splitlines()
    address = next(int(line.split()[0], 16) for line in symbols if line.endswith(" Py_Version"))
    place = subprocess.check_output(["objdump", "-sF", f"--start-address={address}",
                                     f"--stop-address={address + 4}", "-j", ".rodata", copy])
    with copy.open("r+b") as file:
        os.pwrite(file.fileno(), struct.pack("<I", 0x036300F0),
                  int(place.split(b"file offset: ")[1].split(b")")[0], 16))

    job.run(copy, SCRIPT)
    status = job.wait("status", lambda status: status["profile"])[-1]
    assert "version" in status["python"]["reason"] and not status["python"]["functions"]
    assert "CPython 3.9 to" in " ".join(phasectl("report", job.log).stdout.split())
    assert not any(loop["method"] == "marker" and "_PyEval" in loop["marker"]
                   for loop in read_events(job.log, "loop"))
