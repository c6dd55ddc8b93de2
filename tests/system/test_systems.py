"""Kernels that lack a call, users that lack a right, and the manual as it is installed."""
import errno
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import AMPLE, BUILD, PATIENCE_S, PHASECTL, phasectl, read_events
from service import Service, assert_fails

RECENT_CALLS = "pidfd_open,close_range,openat2,process_madvise"


@pytest.fixture
def without(target):
    return lambda error, calls: [str(target("without", "-lseccomp")), str(error), calls]


@pytest.mark.parametrize("error", [errno.ENOSYS, errno.EPERM])
def test_run_follows_a_job_to_its_end_without_the_calls_of_linux_5(without, target, sampling,
                                                                   tmp_path, error):
    script = f"{target('ledger')} 100 10000 0 0 0 & wait; exit 5"
    done = subprocess.run([*without(error, RECENT_CALLS), PHASECTL, "run", "--no-bpf",
                           *AMPLE, "-o", tmp_path / "log", "--", "sh", "-c", script],
                          capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 5, done.stderr
    ended = {event["pid"] for event in read_events(tmp_path / "log", "process")
             if event["state"] == "exit"}
    end = read_events(tmp_path / "log")[-1]
    assert len(ended) == 2 and (end["reason"], end["exit_code"]) == ("exit", 5)
    assert end["samples"] > 10


def test_the_daemon_refuses_clearly_without_pidfds(without, spawn, private_socket):
    service = Service(spawn, private_socket.parent).start(*without(errno.ENOSYS, RECENT_CALLS))
    assert_fails(phasectl("attach", spawn("sleep", 600).pid), "Linux 5.3", "phasectl run")
    service.stop()


def test_doctor_words_a_request_for_whoever_may_not_sample(without):
    command = [*without(errno.EACCES, "perf_event_open"), PHASECTL, "doctor"]
    report = subprocess.run([*command, "--json"], capture_output=True).stdout
    request = json.loads(report)["request"]
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    assert ("perf_event_paranoid=2" if paranoid > 2 else "CAP_PERFMON") in request
    assert os.uname().nodename in request
    assert f"\n{request}\n" in subprocess.run(command, capture_output=True, text=True).stdout


def test_the_installed_manual_has_no_dead_link(tmp_path):
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir",
                    tmp_path], check=True)
    manual, = tmp_path.glob("**/share/doc/phased")
    links = [(page, link) for page in manual.glob("**/*.md")
             for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())]
    assert len(links) > 50
    assert not [(page.name, link) for page, link in links if not (page.parent / link).exists()]
