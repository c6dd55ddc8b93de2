"""Findings blame the true cause, and the log holds the evidence for that."""
import contextlib
import json
import os
import signal
import subprocess
import sys
from functools import reduce
from operator import or_
from pathlib import Path

import pytest
from conftest import AMPLE, PATIENCE_S, PHASECTL, phasectl, read_events, wait_for
from logs import MS, Log


def findings(log):
    result = phasectl("report", "--json", "-", input=log.text())
    return {row["finding"]: row for row in json.loads(result.stdout)["programs"][0]["findings"]}


def waiting(*processes, cpus=None):
    """Each process is its number of threads and its cores. The first one's steps wait for one."""
    log = Log(cpus=cpus or reduce(or_, (mask for _, mask in processes)).bit_count())
    for pid in range(101, 100 + len(processes)):
        log.emit("process", pid=pid, state="fork")
    log.steps(30, runqueue_ns=9 * MS)
    for pid, (threads, mask) in enumerate(processes, 100):
        log.emit("summary", pid=pid, thread_count=threads, cpu_mask=[hex(mask)], cpu_ns=300 * MS)
    return log


@pytest.mark.parametrize("log, name, setting", [
    (waiting((2, 0b1)), "oversubscription", "OMP_NUM_THREADS=1"),
    (waiting((2, 0b1), (1, 0xff)), "oversubscription", "OMP_NUM_THREADS=1"),
    (waiting((1, 0b1), (1, 0b1)), "oversubscription", "taskset -c MORE_CORES"),
    (waiting((2, 0b11)), "contention", "taskset -c FREE_CORES"),
    (waiting((1, 0b1), (4, 0b10)), "contention", "taskset -c FREE_CORES")])
def test_a_wait_for_a_core_is_held_against_the_cores_of_the_busy_threads(log, name, setting):
    found = findings(log)
    assert list(found) == [name] and setting in found[name]["setting"]


@pytest.mark.parametrize("processes, named", [
    ([(2, 0b1)], True), ([(1, 0b1), (1, 0b1)], True), ([(1, 0b1), (1, 0b10)], False)])
def test_sharing_a_core_beside_idle_ones_is_a_matter_of_binding(processes, named):
    assert (next(iter(findings(waiting(*processes, cpus=64)))) == "binding") == named


@pytest.mark.parametrize("library, advised", [("/libgomp.so.1", True), ("/libc.so.6", False)])
def test_only_openmp_threads_are_told_of_its_schedule(library, advised):
    log = Log().steps(30).emit(
        "summary",
        threads=[{"tid": 1, "work_ns": 500, "spin_ns": 500}, {"tid": 2, "work_ns": 1000}],
        profile=[{"phase": 1, "share": 0.25, "functions": [{"library": library, "share": 1}]}])
    assert ("OMP_SCHEDULE" in findings(log)["thread_imbalance"]["setting"]) == advised


@pytest.mark.parametrize("huge_mib, advised", [(0, True), (64, True), (900, False), (1024, False)])
def test_huge_pages_are_advised_only_for_memory_without_them(huge_mib, advised):
    log = Log().steps(30).emit("prediction", loop=1, regions=[
        {"region": 1, "start": "0x10000000", "end": "0x50000000", "share": 1, "pattern": "random"}])
    log.emit("summary", resident_bytes=1030 << 20, huge_bytes=huge_mib << 20)
    assert ("huge_pages" in findings(log)) == advised


def test_throttling_in_an_older_log_fits_into_the_step():
    found = findings(Log().steps(30, runqueue_ns=10 * MS, throttled_ns=40 * MS))
    assert list(found) == ["throttling"]
    assert found["throttling"]["share"] == pytest.approx(0.5, abs=0.01)


def latest(log, kind, test):
    return wait_for(lambda: [e for e in read_events(log, kind) if test(e)], f"such a {kind}")[-1]


def watch(spawn, log, *command, options=()):
    """Returns the pid of the command, once it has steps."""
    spawn(PHASECTL, "run", "-q", *AMPLE, "-o", log, "--marker", "step", *options, *command)
    return latest(log, "iteration", lambda event: event["index"] > 5)["pid"]


def test_the_cores_of_a_job_are_followed(sampling, spawn, target, tmp_path):
    log, cores = tmp_path / "log", sorted(os.sched_getaffinity(0))
    pid = watch(spawn, log, "taskset", "-c", cores[0], target("scatter"), 10**6)
    for core in cores[0], cores[-1]:
        os.sched_setaffinity(pid, {core})
        mask = ["0x0"] * (core // 64) + [hex(1 << core % 64)]
        latest(log, "status", lambda event: event["cpu_mask"] == mask)


def test_huge_pages_are_counted(sampling, spawn, target, tmp_path):
    log = tmp_path / "log"
    pid = watch(spawn, log, target("scatter"), 10**6, "huge")
    kib = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("AnonHugePages:")[1].split()[0])
    if kib == 0:
        pytest.skip("this kernel gives no transparent huge pages")
    latest(log, "status", lambda event: event["huge_bytes"] >= kib << 10)


@pytest.fixture
def cgroup():
    """Moves a process into a new cgroup, and gives a function that writes to its files."""
    made = []

    def make(controller, pid):
        root = Path("/sys/fs/cgroup")
        old = (root / controller / "tasks").exists()
        path = (root / controller if old else root) / f"phased-test-{os.getpid()}"
        try:
            path.mkdir()
            made.append((path, pid))
            (path / "cgroup.procs").write_text(str(pid))
        except OSError as error:
            pytest.skip(f"no cgroup can be made here: {error}")

        def write(in_version_1, in_version_2):
            name, text = in_version_1 if old else in_version_2
            if not (path / name).exists():
                pytest.skip(f"a new cgroup has no {name} here")
            (path / name).write_text(text)

        return write

    yield make
    for path, pid in made:
        with contextlib.suppress(ProcessLookupError):
            (path.parent / "cgroup.procs").write_text(str(pid))
        path.rmdir()


def test_a_quota_that_is_set_later_is_found(sampling, spawn, cgroup, target, tmp_path):
    log = tmp_path / "log"
    write = cgroup("cpu", watch(spawn, log, target("scatter"), 10**6))
    write(("cpu.cfs_quota_us", "5000"), ("cpu.max", "5000"))
    wait_for(lambda: sum(step.get("throttled_ns", 0) > 0
                         for step in read_events(log, "iteration")) > 5, "throttled steps")
    assert all(step["throttled_ns"] <= step["runqueue_ns"] + step["blocked_ns"]
               for step in read_events(log, "iteration") if "throttled_ns" in step)


@pytest.mark.parametrize("word, options", [("stopped", ()), ("stopped", ("--no-bpf",)),
                                           ("frozen", ())])
def test_a_stopped_or_frozen_job_is_called_that(sampling, spawn, cgroup, target, tmp_path, word,
                                                options):
    log = tmp_path / "log"
    pid = watch(spawn, log, target("scatter"), 10**6, options=options)
    write = cgroup("freezer", pid) if word == "frozen" else None

    def hold(on):
        if write:
            write(("freezer.state", "FROZEN" if on else "THAWED"), ("cgroup.freeze", str(int(on))))
        else:
            os.kill(pid, signal.SIGSTOP if on else signal.SIGCONT)

    hold(True)
    latest(log, "stall", lambda event: (event["state"], event["cause"]) == ("began", word))
    latest(log, "status", lambda event: event["activity"] == word)
    hold(False)
    latest(log, "stall", lambda event: (event["state"], event["cause"]) == ("ended", word))


@pytest.mark.parametrize("options", [(), ("--no-bpf",)], ids=["default", "perf"])
def test_a_kill_for_lack_of_memory_is_called_that(sampling, spawn, cgroup, tmp_path, options):
    log = tmp_path / "log"
    job = spawn(PHASECTL, "run", *options, "-o", log, "--", sys.executable, "-c",
                "input(); b'x' * (1 << 29)", stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    write = cgroup("memory", wait_for(lambda: read_events(log, "process"), "the job")[0]["pid"])
    write(("memory.limit_in_bytes", "32M"), ("memory.max", "32M"))
    write(("memory.swappiness", "0"), ("memory.swap.max", "0"))
    summary = job.communicate(b"\n", timeout=PATIENCE_S)[1]

    end = read_events(log, "end")[0]
    assert (end["signal"], end["out_of_memory"]) == (signal.SIGKILL, True)
    assert b"lack of memory" in summary
