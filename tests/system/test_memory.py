"""Phases and memory as a person reads them, and the stream as a program does."""
import json
import mmap
import os
import subprocess
from pathlib import Path

import pytest
from conftest import PATIENCE_S, PHASECTL, ROOT, phasectl, read_events, wait_for
from pythons import SYSTEM, TARGETS

pytestmark = pytest.mark.usefixtures("sampling")


@pytest.fixture
def job(spawn, daemon):
    process = spawn(SYSTEM, TARGETS / "stages.py")
    assert phasectl("attach", process.pid).returncode == 0
    return process


def answer(*arguments):
    done = phasectl("--json", *arguments)
    return json.loads(done.stdout) if done.returncode == 0 else None


def test_one_kernel_is_a_phase_for_each_python_function_that_calls_it(job):
    def labels():
        programs = (answer("report", job.pid) or {}).get("programs", [])
        return {phase["label"].split(" ")[0] for program in programs for phase in program["phases"]}

    if os.geteuid() != 0:
        pytest.skip("Python's frames come with each sample only through BPF")
    wait_for(lambda: labels() >= {"sign", "verify"}, "a phase for each function")


def test_idle_memory_is_cold_and_the_rest_is_not(job):
    regions = wait_for(lambda: answer("memory", job.pid), "a survey")["regions"]
    cold = [region for region in regions if region["temperature"] == "cold"]
    hot = max((region for region in regions if region["uses"]), key=lambda r: r["uses"][0]["share"])

    assert 60 << 20 <= max(region["resident_bytes"] for region in cold) <= 70 << 20
    assert hot["temperature"] == "hot" and hot["uses"][0]["access"] == "read"
    assert " cold, " in phasectl("memory", job.pid).stdout


def test_a_log_without_a_survey_is_called_that():
    done = phasectl("memory", ROOT / "tests/data/format-1.jsonl")
    assert done.returncode == 1 and "no survey" in done.stderr


def test_watch_prints_only_the_types_asked_for(job, spawn, tmp_path):
    log = tmp_path / "log"
    with log.open("w") as output:
        watch = spawn(PHASECTL, "watch", "--json", "--type", "iteration, End", "--type=start",
                      job.pid, stdout=output)
    wait_for(lambda: read_events(log, "iteration"), "a step")
    job.kill()
    assert watch.wait(PATIENCE_S) == 0
    assert {event["type"] for event in read_events(log)} == {"start", "iteration", "end"}


@pytest.mark.parametrize("options,words", [(("--json", "--type", "step"), "'step'"),
                                           (("--json", "--type", ""), "needs a type"),
                                           (("--type", "stall"), "--json")])
def test_a_wrong_type_is_refused(options, words):
    done = phasectl("watch", *options)
    assert done.returncode == 2 and words in done.stderr


def test_the_example_reads_ahead_what_is_predicted(tmp_path, monkeypatch):
    """A stand-in for phasectl predicts the second half of a file that this process has mapped."""
    data, half = tmp_path / "data", 1 << 20
    with data.open("w+b") as file:
        file.write(b"x" * 2 * half)
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        mapping = mmap.mmap(file.fileno(), 0)

    def cached():
        return int(subprocess.check_output(["fincore", "-bno", "RES", data]))

    if cached() > 0:
        pytest.skip("this filesystem keeps its files in memory")
    start = next(int(line.split("-")[0], 16)
                 for line in Path("/proc/self/maps").read_text().splitlines() if str(data) in line)
    event = {"pid": os.getpid(), "regions": [{"backing": "file", "motion": "sliding",
             "start": hex(start + half), "end": hex(start + 2 * half)}]}
    (tmp_path / "phasectl").write_text(f"#!/bin/sh\necho '{json.dumps(event)}'\n")
    (tmp_path / "phasectl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    subprocess.run([ROOT / "examples/prefetch", "1"], check=True, timeout=PATIENCE_S)
    assert wait_for(cached, "the file's pages") <= half
    mapping.close()
