"""What a step does, counted in running programs."""
import json
import signal

import mpi
import pytest
from conftest import AMPLE, PATIENCE_S, PHASECTL, phasectl, read_events, wait_for
from pythons import TARGETS

pytestmark = pytest.mark.usefixtures("sampling")
LENGTH, CELLS = 1 << 20, 1 << 21


@pytest.fixture
def follow(spawn, tmp_path):
    """mpirun ends its ranks only if it is asked to end."""
    runs = []

    def start(marker, *command, options=()):
        runs.append(spawn(PHASECTL, "run", "-q", *AMPLE, "--marker", marker, "--param", "n=1",
                          "-o", tmp_path / "log", *options, "--", *command))
        return tmp_path / "log"

    def stop():
        for run in runs:
            run.send_signal(signal.SIGTERM)
            run.wait(PATIENCE_S)

    start.stop = stop
    yield start
    stop()


def work_of(event, key):
    """By function."""
    sums = {}
    for loop in event["loops"]:
        sums[loop["function"]] = sums.get(loop["function"], 0) + (loop.get(key) or 0)
    return sums


def has_the_work(event):
    flops = work_of(event, "flops")
    return ([flops.get("triad"), flops.get("product")]
            == pytest.approx([3 * 2 * LENGTH, 3 * 2 * CELLS], rel=0.01))


@pytest.mark.parametrize("level", ["-O0 -mno-red-zone", "-O2", "-O3"])
def test_arithmetic_is_counted_however_it_was_compiled(level, target, follow):
    log = follow("step", target("weighed", *level.split()))
    event, *_ = wait_for(lambda: [event for event in read_events(log, "work")
                                  if has_the_work(event) and "block_bytes" in event], "the counts")
    assert event["block_bytes"] == 8 * LENGTH
    assert event["allocated_bytes"] == pytest.approx(8 * LENGTH, rel=0.1)
    if "-O0" not in level:
        assert work_of(event, "bytes")["triad"] == pytest.approx(3 * 24 * LENGTH, rel=0.01)
        assert work_of(event, "streamed_bytes")["triad"] == work_of(event, "bytes")["triad"]


def test_a_loop_that_only_some_rounds_enter(target, follow):
    log = follow("step", target("weighed", "-DEVERY=4"))
    event, *_ = wait_for(lambda: [event for event in read_events(log, "work")
                                  if work_of(event, "flops").get("product", 0) > CELLS / 4],
                         "the counts")
    assert work_of(event, "flops")["product"] == pytest.approx(3 * 2 * CELLS / 4, rel=0.01)


def test_a_counter_below_the_stack_pointer_gives_no_count(target, follow):
    log = follow("step", target("weighed", "-O0"))
    event, *_ = wait_for(lambda: read_events(log, "work"), "the hot loops")
    assert {loop["rounds"] for loop in event["loops"]} == {None}


def test_a_recording_gives_the_same_counts(target, follow, tmp_path):
    log = follow("step", target("weighed"), options=("--record", tmp_path / "tape"))
    wait_for(lambda: any(map(has_the_work, read_events(log, "work"))), "the counts")
    follow.stop()
    assert phasectl("analyze", "-o", tmp_path / "again", tmp_path / "tape").returncode == 0
    assert read_events(tmp_path / "again", "work") == read_events(log, "work")
    assert "Work in a step" in phasectl("report", log).stdout


def wait_for_calls(log, truth):
    """Until one group holds both ranks, with those calls and bytes, and calls them exact."""
    def found():
        programs = json.loads(phasectl("report", "--json", log).stdout or "{}").get("programs", [])
        for group in (group for program in programs for group in program["messages"]):
            functions = {function.pop("function"): function for function in group["functions"]}
            if group["ranks"] == [0, 1] and truth == {
                    name: each["exact"] and (each["calls"], each["bytes"])
                    for name, each in functions.items()}:
                return group["reason"], functions
        return None

    return wait_for(found, "every function's calls")


@pytest.mark.parametrize("kind, source, arguments", [
    ("openmpi", "ring.c", ["derived"]), ("openmpi", "ring.f90", []),
    ("mpich", "ring.c", []), ("mpich", "ring.f90", [])])
def test_messages_are_counted_with_their_bytes_and_peers(kind, source, arguments, follow, tmp_path):
    program = mpi.build(kind, TARGETS / source, tmp_path / "ring", "-fno-inline", "-fno-ipa-cp")
    log = follow("advance", *mpi.launcher(kind), program, *arguments)
    reason, functions = wait_for_calls(log, {
        "MPI_Send": (3, 16000), "MPI_Irecv": (2, 16000), "MPI_Wait": (2, 0),
        "MPI_Sendrecv": (0.25, 30), "MPI_Allreduce": (1, 24)})
    assert reason is None
    assert functions["MPI_Send"]["peers"] == [
        {"rank": 1, "world": True, "calls": 2, "bytes": 16000}]
    assert functions["MPI_Sendrecv"]["peers"][0]["world"]


@pytest.mark.parametrize("kind, send", [("openmpi", "MPI_Sendrecv"), ("mpich", "MPI_Sendrecv_c")])
def test_rarer_calls_and_buffers_in_place(kind, send, follow, tmp_path):
    program = mpi.build(kind, TARGETS / "gather.c", tmp_path / "gather")
    log = follow("advance", *mpi.launcher(kind), program)
    wait_for_calls(log, {"MPI_Igather": (1, 800), "MPI_Wait": (1, 0), "MPI_Allgatherv": (1, None),
                         send: (1, 80)})


def test_bytes_that_cannot_be_read_are_not_guessed(follow, tmp_path):
    program = mpi.build("mpich", TARGETS / "ring.c", tmp_path / "ring", "-fno-inline")
    log = follow("advance", *mpi.launcher("mpich"), program, "derived")
    reason, _ = wait_for_calls(log, {
        "MPI_Send": (3, None), "MPI_Irecv": (2, 16000), "MPI_Wait": (2, 0),
        "MPI_Sendrecv": (0.25, 30), "MPI_Allreduce": (1, 24)})
    assert "derived datatypes" in reason
    assert "derived datatypes" in phasectl("skeleton", log).stderr


def test_ranks_without_an_mpi_library_are_told_so(target, follow, monkeypatch):
    monkeypatch.setenv("PMI_RANK", "0")
    monkeypatch.setenv("PMI_SIZE", "2")
    log = follow("step", target("weighed"))
    event, *_ = wait_for(lambda: read_events(log, "messages"), "a word on messages")
    assert "statically" in event["reason"] and not event["complete"]
