"""Where a job's threads are, asked for or logged, and what that says of a hang."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
import pythons
from conftest import AMPLE, PATIENCE_S, PHASECTL, phasectl, read_events, wait_for
from logs import Log

pytestmark = pytest.mark.usefixtures("sampling")

SOURCE = (pythons.TARGETS / "stuck.c").read_text().splitlines()


def line_of(text):
    return next(number for number, line in enumerate(SOURCE, 1) if text in line)


def is_asleep(pid):
    return all(path.read_text().rsplit(") ", 1)[1][0] == "S"
               for path in Path(f"/proc/{pid}/task").glob("*/stat"))


def stacks(source):
    result = phasectl("stacks", "--json", source)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["stacks"]


def functions(stack):
    return [frame["function"] for frame in stack["where"]]


def findings(log):
    programs = json.loads(phasectl("report", "--json", log).stdout)["programs"]
    return {row["finding"]: row for program in programs for row in program["findings"]}


@pytest.fixture
def stuck(spawn, target):
    def start(way, *flags):
        job = spawn(target("stuck", "-g", *flags), way, 1, stdout=subprocess.PIPE)
        assert job.stdout.readline() == b"stuck\n"
        wait_for(lambda: way == "runs" or is_asleep(job.pid), "all threads to sleep")
        return job.pid

    return start


@pytest.mark.parametrize("flags", [(), ("-O0",)], ids=["optimised", "frame pointers"])
@pytest.mark.parametrize("how", ["no daemon", "not attached", "attached"])
def test_a_deadlock_shows_its_line_and_who_holds_each_lock(stuck, request, how, flags):
    pid = stuck("locks", *flags)
    if how != "no daemon":
        request.getfixturevalue("daemon")
    if how == "attached":
        assert phasectl("attach", pid).returncode == 0

    one, other, main = stacks(pid)
    for stack, holder in (one, other), (other, one):
        own = next(frame for frame in stack["where"] if frame["own"])
        assert (own["function"], own["line"]) == ("transfer", line_of("own == locks ?"))
        assert stack["waits_for"] == "lock"
        assert stack["threads"][0]["holder"] == holder["threads"][0]["tid"]
    assert "main" in functions(main)
    assert (phasectl("status", pid).returncode == 0) == (how == "attached")


def test_equal_stacks_are_merged_and_the_odd_one_is_first(stuck):
    found = stacks(stuck("crowds"))
    assert "stray" in functions(found[0]) and found[0]["waits_for"] == "signal"
    assert sorted(len(stack["threads"]) for stack in found) == [1, 1, 255]


def test_a_pipe_names_who_holds_its_other_end(stuck):
    pid = stuck("reads")
    child = int(wait_for(Path(f"/proc/{pid}/task/{pid}/children").read_text, "the child"))
    reader = wait_for(lambda: [s for s in stacks(pid) if s["waits_for"] == "pipe"], "the read")[0]
    assert "await_answer" in functions(reader) and reader["threads"][0]["holder"] == child


def test_running_threads_have_stacks_too(stuck):
    running = [stack for stack in stacks(stuck("runs")) if stack["state"] == "running"]
    assert sum(len(stack["threads"]) for stack in running) == 2
    assert any("converge" in functions(stack) for stack in running)


def test_a_stack_that_cannot_be_unwound_says_why(stuck):
    pid = stuck("serves", "-g0", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer")
    stack, = stacks(pid)
    assert "accept" in functions(stack)[0] and stack["waits_for"] == "connection"
    assert "main" in functions(stack) or stack["reason"]


def test_a_threads_name_stays_text(stuck):
    result = phasectl("stacks", stuck("locks"))
    assert "</script>" in result.stdout and not re.search("[\x00-\x09\x0b-\x1f]", result.stdout)


THREADS = """
import threading, time
gate = threading.Lock()
gate.acquire()
def enter(): gate.acquire()
def rest(): time.sleep(1000)
for work in enter, enter, enter, rest:
    threading.Thread(target=work).start()
print(flush=True)
"""


@pytest.mark.parametrize("version", pythons.ALL)
def test_blocked_python_threads_show_their_functions(spawn, version):
    job = spawn(pythons.find(version), "-c", THREADS, stdout=subprocess.PIPE)
    job.stdout.readline()
    wait_for(lambda: is_asleep(job.pid), "all threads to sleep")
    seen = {(frame["function"], frame["line"]): len(stack["threads"])
            for stack in stacks(job.pid) for frame in stack["where"]}
    enter, rest = (None, None) if version == "3.14t" else (5, 6)  # see docs/python.md
    assert (seen["enter", enter], seen["rest", rest]) == (3, 1)


@pytest.mark.parametrize("way, title, function", [("locks", "Deadlock", "transfer"),
                                                  ("diverges", "not end", "converge")])
def test_a_hang_outlives_the_job_that_is_killed(spawn, target, tmp_path, way, title, function):
    log = tmp_path / "log"
    run = spawn(PHASECTL, "run", *AMPLE, "-o", log, target("stuck", "-g"), way, 400,
                stderr=subprocess.PIPE, text=True)
    pid = wait_for(lambda: read_events(log, "process"), "the job")[0]["pid"]
    waited = phasectl("wait", "--stalled", "--for", "2s", log)
    assert waited.returncode == 0 and function in waited.stdout
    wait_for(lambda: [e for e in read_events(log, "finding") if e["finding"] == "hang"], "a hang")
    os.kill(pid, signal.SIGKILL)

    assert title in run.communicate(timeout=PATIENCE_S)[1]
    hang = findings(log)["hang"]
    assert title in hang["title"] and function in functions(hang)
    assert function in functions(stacks(log)[0])


def test_a_hang_from_before_the_attach_is_found_and_an_idle_server_is_none(daemon, stuck, spawn):
    hung, idle = stuck("locks"), stuck("serves")
    for pid in idle, hung:
        assert phasectl("attach", pid).returncode == 0
    patient = spawn(PHASECTL, "wait", "--stalled", "--for", "1s", idle)
    assert "transfer" in phasectl("wait", "--stalled", hung).stdout
    assert "transfer" in functions(findings(hung)["hang"])
    assert patient.poll() is None and not findings(idle)


def test_a_log_without_a_stall_says_what_to_do():
    result = phasectl("stacks", "-", input=Log().steps(5).text())
    assert result.returncode == 1 and "give its PID" in result.stderr
