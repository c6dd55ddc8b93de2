"""run, status, list and report are views of one study, so they agree."""
import json
import signal
import subprocess
import sys

import pytest
from conftest import AMPLE, PATIENCE_S, PHASECTL, phasectl, read_events, wait_for

pytestmark = pytest.mark.usefixtures("sampling")


def ask(*arguments):
    return json.loads(phasectl("--json", *arguments).stdout)


def has_steps(events):
    return sum("relax_grid" in event.get("label", "") for event in events) >= 20 and any(
        event["type"] == "iteration" and event["index"] >= 30 for event in events)


def test_the_summary_of_run_is_the_head_of_the_report(spawn, target, tmp_path):
    log = tmp_path / "log"
    run = spawn(PHASECTL, "run", "--json", *AMPLE, "-o", log, "env", "env",
                target("uphill"), stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    wait_for(lambda: has_steps(read_events(log)), "some steps")
    summary = json.loads(run.communicate(timeout=PATIENCE_S)[1])
    report = ask("report", log)
    program = report["programs"][0]
    assert (summary["pid"], summary["iterations"], summary["period_ns"]) == (
        program["pid"], program["iterations"], program["median_ns"])
    assert summary["phases"][0] == {"label": "relax_grid", "share": program["phases"][0]["share"]}
    assert report["jobs"][0]["processes"] == 1


def test_status_and_list_say_what_report_says(daemon, spawn, target):
    job = spawn(target("uphill"), stdin=subprocess.PIPE)
    assert phasectl("attach", *AMPLE, job.pid).returncode == 0
    wait_for(lambda: any(phase["label"] == "relax_grid" and phase["iteration_ns"]
                         for process in ask("status")["jobs"][0]["processes"]
                         for phase in process["profile"][:1]), "the phases of a step")
    job.send_signal(signal.SIGSTOP)
    wait_for(lambda: ask("status")["jobs"][0]["processes"][0]["stalled"], "the last step")

    program = ask("report", job.pid)["programs"][0]
    process = ask("status")["jobs"][0]["processes"][0]
    for view in process, ask("list")["jobs"][0]:
        assert (view["iterations"], view["period_ns"]) == (
            program["iterations"], program["median_ns"])
    assert process["profile"][0]["label"] == program["phases"][0]["label"] == "relax_grid"
    text = phasectl("status").stdout
    assert f"{program['iterations']} steps of" in text
    assert [line.split()[-1] for line in text.splitlines() if "  phases" in line] == ["relax_grid"]


def test_the_main_thread_keeps_its_own_times_when_another_ends_last(tmp_path):
    script = ("import ctypes, threading, time\n"
              "def work():\n"
              "    while time.thread_time() < 1: pass\n"
              "    ctypes.CDLL(None)._exit(0)\n"
              "threading.Thread(target=work).start()\n"
              "ctypes.CDLL(None).pthread_exit(None)")
    run = phasectl("run", "-q", "-o", tmp_path / "log", "--", sys.executable, "-c", script)
    assert run.returncode == 0
    summary = read_events(tmp_path / "log", "summary")[-1]
    assert all(thread["work_ns"] < 0.8e9 for thread in summary["threads"]
               if thread["tid"] == summary["pid"])
    assert summary["threads"][0]["tid"] != summary["pid"]
