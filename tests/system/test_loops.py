"""Markers on a real kernel. Each target runs until the test has seen what it waits for."""
import subprocess

import pytest
from conftest import AMPLE, PATIENCE_S, PHASECTL, read_events, wait_for

pytestmark = pytest.mark.usefixtures("sampling")

# Until the marker is set. They take CPU time, so a loaded machine makes them no more.
MISSED_AT_START_MAX = 30


class Job:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def loop(self, **keys):
        def seen():
            reasons = [event.get("reason") for event in read_events(self.log, "status")]
            if "the kernel refuses breakpoints" in reasons:
                pytest.skip("this kernel or machine has no hardware breakpoints")
            return [event for event in read_events(self.log, "loop")
                    if event["main"] and keys.items() <= event.items()]

        return wait_for(seen, f"a loop with {keys}")[-1]

    def iterations(self, loop):
        return [event for event in read_events(self.log, "iteration")
                if event["loop"] == loop["loop"]]

    def tell(self):
        self.process.stdin.write(b".")
        self.process.stdin.flush()

    def finish(self):
        """The target's own count of steps."""
        output, _ = self.process.communicate(timeout=PATIENCE_S)
        assert self.process.returncode == 0
        return int(output)


@pytest.fixture
def start(spawn, tmp_path):
    def job(*command, options=()):
        log = tmp_path / "log"
        return Job(spawn(PHASECTL, "run", *AMPLE, *options, "-o", log, "--", *command,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE), log)

    return job


@pytest.mark.parametrize("mode,flags", [("plain", ()), ("plain", ("-s",)), ("thread", ())])
def test_a_marker_gives_exact_iterations(start, target, mode, flags):
    job = start(target("loops", *flags), mode)
    loop = job.loop(state="found", method="marker")
    wait_for(lambda: len(job.iterations(loop)) >= 4 * MISSED_AT_START_MAX, "iterations")
    steps = job.finish()

    found = job.iterations(loop)
    assert steps - MISSED_AT_START_MAX <= len(found) <= steps
    for before, after in zip(found, found[1:]):
        assert (after["index"], after["start_ns"]) == (before["index"] + 1, before["end_ns"])
        assert after["exact"] and after["end_ns"] - after["start_ns"] > 19e6


def test_the_users_marker_counts_every_step(start, target):
    job = start(target("loops"), "plain", options=("--marker", "solve"))
    loop = job.loop(state="found", marker="solve")
    wait_for(lambda: len(job.iterations(loop)) >= 4 * MISSED_AT_START_MAX, "iterations")
    steps = job.finish()
    assert steps - MISSED_AT_START_MAX <= read_events(job.log, "summary")[0]["iterations"] < steps


def test_a_missing_marker_is_named_in_the_summary(start, target):
    job = start(target("loops"), "plain", options=("--marker", "no_such_function"))
    wait_for(lambda: read_events(job.log, "status"), "a status")
    job.finish()
    assert "--marker" in read_events(job.log, "summary")[0]["reason"]


@pytest.mark.parametrize("mode,options", [("debugged", ()), ("plain", ("--no-markers",))])
def test_without_a_debug_register_the_loop_is_sampled(start, target, mode, options):
    job = start(target("loops"), mode, options=options)
    job.loop(state="found", method="sampled")
    job.finish()
    assert all(loop["method"] != "marker" for loop in read_events(job.log, "loop"))


def test_loops_are_followed_in_turn(start, target):
    job = start(target("loops"), "stages")
    first = job.loop(state="found", method="marker")
    job.tell()
    job.loop(state="lost", loop=first["loop"])
    wait_for(lambda: job.loop(state="found", method="marker")["loop"] != first["loop"], "the next")
    second = job.loop(state="found", method="marker")
    job.finish()
    assert second["period_ns"] > 49e6


@pytest.mark.parametrize("options", [(), ("--no-bpf",)])
def test_the_lead_passes_to_the_thread_that_works(start, target, options):
    job = start(target("loops"), "handover", options=options)
    first = job.loop(state="found", method="marker")
    job.tell()
    wait_for(lambda: job.loop(state="found")["loop"] != first["loop"], "the other thread's loop")
    assert job.finish() > 0


def test_a_marker_in_unloaded_code_is_dropped(start, target):
    job = start(target("loops"), "unload", target("loops", "-shared", "-fPIC"))
    loop = job.loop(state="found", marker="run")
    job.tell()
    assert job.loop(state="lost", loop=loop["loop"])["reason"] in (
        "the marker's code was unmapped", "the program has left it")
    job.finish()


def test_each_of_a_crowd_of_ranks_gets_the_same_loop(start, target):
    ranks = 10
    job = start("sh", "-c", f'exec 3<&0; for i in $(seq {ranks}); do "$0" plain <&3 & done; wait',
                target("loops"))
    job.loop()
    wait_for(lambda: len({step["pid"] for step in read_events(job.log, "iteration")}) == ranks,
             "steps of every rank")
    assert len({loop["code"] for loop in read_events(job.log, "loop") if loop["main"]}) == 1
