"""Phases and memory as a person reads them, and the stream as a program does."""
import json
import os
import random
import subprocess

import pytest
from conftest import AMPLE, PATIENCE_S, PHASECTL, ROOT, phasectl, read_events, wait_for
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


def tree_of(pid):
    programs = (answer("report", pid) or {}).get("programs", [])
    return {row["label"].split(" ")[0]: row for program in programs for row in program["tree"]}


def line_of(path, text):
    return path.read_text().splitlines().index(text) + 1


def test_a_step_is_a_tree_with_the_lines_of_its_calls(job):
    if os.geteuid() != 0:
        pytest.skip("Python's frames come with each sample only through BPF")
    wait_for(lambda: tree_of(job.pid).keys() >= {"sign", "verify"}, "a row for each function")
    tree = tree_of(job.pid)
    for name in ("sign", "verify"):
        assert tree[name]["depth"] == 1
        assert tree[name]["line"] == line_of(TARGETS / "stages.py", f"    {name}()")
    assert "stages.py:" in phasectl("report", job.pid).stdout.split("A step by its calls")[1]


def test_stripped_methods_are_named_by_their_class(spawn, daemon, tmp_path):
    subprocess.run(["c++", "-O2", "-s", "-o", tmp_path / "methods", TARGETS / "methods.cc"],
                   check=True)
    job = spawn(tmp_path / "methods")
    assert phasectl("attach", job.pid).returncode == 0
    wait_for(lambda: tree_of(job.pid).keys() >= {"Fluid::method3", "Solid::method3"}, "both names")


def test_an_array_is_named_by_the_line_that_first_touched_it(target, spawn, tmp_path):
    log = tmp_path / "log"
    spawn(PHASECTL, "run", *AMPLE, "-o", log, "--", target("tempered", "-g"), 100000)
    line = line_of(TARGETS / "tempered.c", "\t\tarray[i] = i;")

    def is_named():
        return any(region["name"] in (f"from make at tempered.c:{line - k}" for k in (0, 1))
                   for survey in read_events(log, "memory") for region in survey["regions"])

    wait_for(is_named, "a name from a page fault")


@pytest.mark.parametrize("method", ["pread", "mmap"])
def test_reads_are_predicted_by_path_and_offset(method, spawn, tmp_path):
    data, log, record = tmp_path / "da ta", tmp_path / "log", 64 << 10
    data.write_bytes(bytes(512 * record))
    kind = subprocess.check_output(["stat", "-fc%T", data], text=True).strip()
    if kind in ("tmpfs", "overlayfs"):
        pytest.skip("reads are seen only on a file system with a disk of its own")
    spawn(PHASECTL, "run", *AMPLE, "-o", log, "--", SYSTEM, TARGETS / "shuffled.py", data, method,
          100000)
    start, = wait_for(lambda: read_events(log, "start"), "the start")
    if start["sources"]["transport"] != "bpf":
        pytest.skip("reads are seen through BPF")

    offsets = list(range(0, 512 * record, record))
    random.Random(1).shuffle(offsets)
    batches = [set(offsets[i:i + 32]) for i in range(0, 512, 32)]

    def has_a_batch():
        return any(file["path"] == str(data) and batches.count(
            {at for part in file["ranges"] for at in range(part["offset"], part["offset"] +
                                                           part["bytes"], record)})
                   for event in read_events(log, "prediction") for file in event["files"])

    wait_for(has_a_batch, "a prediction of just one batch")


def test_idle_memory_is_cold_and_the_rest_is_not(job):
    def sure_regions():
        """An early survey leaves out what it is not sure of."""
        regions = (answer("memory", job.pid) or {}).get("regions", [])
        return sum(region["resident_bytes"] for region in regions) >= 60 << 20 and regions

    regions = wait_for(sure_regions, "a survey of most of the memory")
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
    """A stand-in for phasectl predicts the second half of a file."""
    data, half = tmp_path / "data", 1 << 20
    with data.open("w+b") as file:
        file.write(b"x" * 2 * half)
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def cached():
        return int(subprocess.check_output(["fincore", "-bno", "RES", data]))

    if cached() > 0:
        pytest.skip("this filesystem keeps its files in memory")
    event = {"pid": os.getpid(),
             "files": [{"path": str(data), "ranges": [{"offset": half, "bytes": half}]}]}
    (tmp_path / "phasectl").write_text(f"#!/bin/sh\necho '{json.dumps(event)}'\n")
    (tmp_path / "phasectl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    subprocess.run([ROOT / "examples/prefetch", "1"], check=True, timeout=PATIENCE_S)
    assert wait_for(cached, "the file's pages") <= half
