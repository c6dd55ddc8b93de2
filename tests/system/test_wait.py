"""wait --stalled is followed by kill, so it must tell a pause from a hang."""
import json
import os
import subprocess
import time

import pytest
from conftest import AMPLE, PATIENCE_S, PHASECTL, phasectl
from service import Service

pytestmark = pytest.mark.usefixtures("sampling", "daemon")


@pytest.fixture
def pause(spawn, target):
    """Starts a job, and has it leave its loop for a pause."""
    def start(way):
        job = spawn(target("pausing"), way, 7, stdin=subprocess.PIPE)
        assert phasectl("attach", *AMPLE, job.pid).returncode == 0
        assert phasectl("wait", "--iterations", 10, job.pid).returncode == 0
        job.stdin.close()
        return job.pid

    return start


def test_a_job_that_gets_on_in_any_way_is_not_reported(pause, spawn):
    waits = {way: spawn(PHASECTL, "wait", "--stalled", "--for", "1s", pause(way))
             for way in ("writes", "sleeps", "times-out", "runs-a-child")}
    assert {way: wait.wait(PATIENCE_S) for way, wait in waits.items()} == dict.fromkeys(waits, 3)


def test_a_deadlock_is_reported_after_ten_seconds_despite_a_napping_thread(pause):
    pid = pause("deadlocks")
    began = time.monotonic()
    result = phasectl("wait", "--stalled", "--json", pid)
    assert (result.returncode, json.loads(result.stdout)["pid"]) == (0, pid)
    assert time.monotonic() - began >= 10


@pytest.mark.skipif(os.geteuid() != 0, reason="hiding a file of /proc needs root")
def test_a_wait_whose_time_limit_is_hidden_is_a_hang_only_by_the_callers_span(spawn, target,
                                                                              tmp_path):
    """As under Yama, the thread's `syscall` cannot be read."""
    job = spawn(target("pausing"), "deadlocks", 7, stdin=subprocess.PIPE)
    task = f"/proc/{job.pid}/task/{job.pid}"
    hide = f'mount --bind {task}/clear_refs {task}/syscall && exec "$@"'
    service = Service(spawn, tmp_path).start("unshare", "--mount", "sh", "-c", hide, "sh")
    wait = PHASECTL, "--socket", service.socket, "wait"
    service.attach(job.pid, budget=0.1)
    assert spawn(*wait, "--iterations", 10, job.pid).wait(PATIENCE_S) == 0
    job.stdin.close()

    doubting = spawn(*wait, "--stalled", job.pid, stderr=subprocess.PIPE, text=True)
    assert "--for TIME" in doubting.stderr.readline()
    assert spawn(*wait, "--stalled", "--for", "1s", job.pid).wait(PATIENCE_S) == 0
    assert doubting.poll() is None


def test_spinning_is_a_hang(pause):
    result = phasectl("wait", "--stalled", "--for", "1s", pause("spins"))
    assert result.returncode == 0 and "no progress for" in result.stdout


def test_a_span_goes_only_with_stalled():
    result = phasectl("wait", "--loop", "--for", "1s", "1")
    assert result.returncode == 2 and "--for" in result.stderr
