"""--apply on real programs: it acts, says so, and changes no result."""
import json
import os
import platform
import re
import statistics
import subprocess
from pathlib import Path

import pytest

from conftest import AMPLE, PHASECTL, phasectl, read_events, wait_for

pytestmark = [
    pytest.mark.usefixtures("sampling"),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="needs addresses from decoding"),
]


def actions(log, state):
    return [event for event in read_events(log, "action") if event["state"] == state]


def skip_if_impossible(log):
    for event in actions(log, "unavailable"):
        pytest.skip(event["reason"])
    if any(re.search("short of memory|no huge page", event["reason"])
           for event in actions(log, "skipped")):
        pytest.skip("this machine is short of memory")


def applied(log, action, *command):
    result = phasectl("run", *AMPLE, "--apply", action, "--marker", "think", "-o", log, "--",
                      *command)
    assert result.returncode == 0, result.stderr
    skip_if_impossible(log)

    bare = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    assert result.stdout.split()[-1] == bare.stdout.split()[-1]
    return actions(log, "applied")


def test_a_hot_table_is_collapsed_once(target, tmp_path):
    events = applied(tmp_path / "log", "hugepages", target("advisable"), "table", 64, 100)
    assert {event["action"] for event in events} == {"hugepages"}
    assert 32 << 20 <= sum(event["bytes"] for event in events) <= 64 << 20


@pytest.fixture
def data(tmp_path):
    with open(tmp_path / "data", "wb") as file:
        file.truncate(512 << 20)
    return file.name


def test_prefetching_keeps_the_result(target, data, tmp_path):
    events = applied(tmp_path / "log", "prefetch", target("advisable"), "file", data, 300)
    assert {event["action"] for event in events} == {"prefetch"}


def test_a_sliding_window_is_prefetched(spawn, target, data, tmp_path):
    """By its addresses. With BPF, its offsets in the file may be learnt first."""
    log = tmp_path / "log"
    spawn(PHASECTL, "run", *AMPLE, "--no-bpf", "--apply", "prefetch", "--marker", "think", "-o",
          log, "--", target("advisable"), "file", data, 100000)
    wait_for(lambda: skip_if_impossible(log)
             or len({event["start"] for event in actions(log, "applied")}) > 3, "four windows")
    assert statistics.median(event["bytes"] for event in actions(log, "applied")) < 64 << 20


def test_the_daemons_worker_can_ask_for_advice(daemon, spawn, target, data):
    job = spawn(target("advisable"), "file", data, "100000")
    wait_for(lambda: data in Path(f"/proc/{job.pid}/maps").read_text(), "the mapping")
    assert phasectl("attach", "--apply", "prefetch", "--marker", "think", job.pid).returncode == 0
    watch = spawn(PHASECTL, "watch", "--json", "--type", "action", str(job.pid),
                  stdout=subprocess.PIPE)
    event = json.loads(watch.stdout.readline())
    assert event["state"] != "unavailable", event["reason"]


def test_without_the_capability_it_says_so(target, tmp_path):
    capabilities = int(re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1], 16)
    drop = ["setpriv", "--bounding-set=-sys_nice", "--inh-caps=-sys_nice"]
    if os.geteuid() == 0 and not capabilities >> 8 & 1:
        pytest.skip("dropping a capability needs CAP_SETPCAP")
    subprocess.run([*(drop if os.geteuid() == 0 else []), PHASECTL, "run", "--apply", "hugepages",
                    "--marker", "think", "-o", tmp_path / "log", "--", target("advisable"),
                    "table", "16", "100"], capture_output=True, check=True)
    [event] = read_events(tmp_path / "log", "action")
    assert event["state"] == "unavailable" and "CAP_SYS_NICE" in event["reason"]


def test_demote_without_a_slower_tier_says_so(target, tmp_path):
    nodes = Path("/sys/devices/system/node")
    if len(Path("/proc/swaps").read_text().splitlines()) > 1 or (nodes / "node1").exists():
        pytest.skip("this machine may have a slower tier; tests/guest/demote tries both kinds")
    result = phasectl("run", "--apply", "demote", "--marker", "think", "--",
                      target("advisable"), "table", "16", "100")
    assert "apply   demote unavailable: this machine has neither swap" in result.stderr
