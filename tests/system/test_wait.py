"""wait --stalled is followed by kill, so it must tell a pause from a hang."""
import json
import os
import subprocess
import time

import pytest
from conftest import PATIENCE_S, PHASECTL, phasectl

pytestmark = pytest.mark.usefixtures("sampling", "daemon")


@pytest.fixture
def pause(spawn, target):
    """Starts a job, and has it leave its loop for a pause."""
    def start(way):
        job = spawn(target("pausing"), way, 7, stdin=subprocess.PIPE)
        assert phasectl("attach", "--budget", "10", job.pid).returncode == 0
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
def test_a_wait_whose_time_limit_is_hidden_is_a_hang_only_by_the_callers_span(pause, spawn):
    """As under Yama, the thread's `syscall` cannot be read."""
    pid = pause("deadlocks")
    hide = f'mount --bind /proc/{pid}/clear_refs /proc/{pid}/task/{pid}/syscall && exec "$@"'
    command = "unshare", "--mount", "sh", "-c", hide, "sh", PHASECTL, "wait", "--stalled"
    doubting = spawn(*command, pid, stderr=subprocess.PIPE, text=True)
    assert "--for TIME" in doubting.stderr.readline()
    assert spawn(*command, "--for", "1s", pid).wait(PATIENCE_S) == 0
    assert doubting.poll() is None


def test_spinning_is_a_hang(pause):
    result = phasectl("wait", "--stalled", "--for", "1s", pause("spins"))
    assert result.returncode == 0 and "no progress for" in result.stdout


def test_a_span_goes_only_with_stalled():
    result = phasectl("wait", "--loop", "--for", "1s", "1")
    assert result.returncode == 2 and "--for" in result.stderr
