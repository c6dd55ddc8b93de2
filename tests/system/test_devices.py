"""Jobs with a device: OpenCL with PoCL, and stand-ins for CUDA and NVML."""
import json
import os
import shutil
import subprocess

import pytest
from conftest import AMPLE, PHASECTL, phasectl, read_events, wait_for
from pythons import SYSTEM, TARGETS

pytestmark = pytest.mark.usefixtures("sampling")


def program_of(log):
    programs = json.loads(phasectl("report", "--json", log).stdout or "{}").get("programs", [])
    return next((program for program in programs if program["device"]), None)


@pytest.fixture
def opencl(spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    if subprocess.run([SYSTEM, "-c", "import pyopencl; pyopencl.get_platforms()"]).returncode:
        pytest.skip("pyopencl or an OpenCL platform is missing")

    def start(mode):
        marker = "queued.py:" + str(line_of('if mode == "starved":'))
        spawn(PHASECTL, "run", "-q", *AMPLE, "--marker", marker, "-o", tmp_path / "log",
              "--", SYSTEM, TARGETS / "queued.py", mode, 10**6)
        return tmp_path / "log"

    return start


def line_of(text):
    lines = (TARGETS / "queued.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def test_a_wait_for_the_device_is_its_time_and_no_wait_for_input(opencl):
    log = opencl("healthy")

    def waited():
        program = program_of(log)
        return (program and program["device"]["where"] and program["device"]["busy"]
                and program["usage"]["device_ns"] > program["usage"]["blocked_ns"] / 2 and program)

    program = wait_for(waited, "the device's share")
    assert program["device"]["source"] == "cpu"
    assert [frame["line"] for frame in program["device"]["where"] if frame["own"]][0] in (
        line_of("enqueue_copy"), line_of("event = bend"))
    assert "input_wait" not in {finding["finding"] for finding in program["findings"]}


def test_the_waits_of_a_step_are_counted(opencl):
    log = opencl("chatty")
    wait_for(lambda: any(150 < (event["waits"] or 0) < 250 for event in read_events(log, "device")),
             "about 200 waits in a step")


def test_spinning_for_a_device_is_no_work(target, spawn, tmp_path):
    log = tmp_path / "log"
    spawn(PHASECTL, "run", "-q", *AMPLE, "-o", log, "--", target("cuda"))
    program = wait_for(lambda: len(read_events(log, "iteration")) > 150 and program_of(log),
                       "steps")
    usage = program["usage"]
    on_core_ns = usage["user_ns"] + usage["system_ns"]
    assert usage["device_ns"] / on_core_ns == pytest.approx(0.75, abs=0.2)
    assert program["device"]["busy"] is None and "does not say" in program["device"]["reason"]
    assert not {finding["finding"] for finding in program["findings"]} & {"hang", "device_starved"}


@pytest.fixture
def on_nvidia(target, tmp_path, monkeypatch):
    """The command of a job that has a file of that name open, in a /dev of its own."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("it needs a mount namespace")
    shutil.copy(target("nvml", "-shared", "-fPIC"), tmp_path / "libnvidia-ml.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("NVML_JOB", str(tmp_path / "pid"))
    return ["unshare", "-m", "sh", "-c",
            'mount -t tmpfs none /dev && : >/dev/nvidiactl && echo $$ >"$NVML_JOB" && exec "$0"',
            target("cuda")]


def test_nvml_gives_use_and_memory(on_nvidia, spawn, tmp_path):
    log = tmp_path / "log"
    spawn(PHASECTL, "run", "-q", *AMPLE, "-o", log, "--", *on_nvidia)
    device, *_ = wait_for(lambda: [event for event in read_events(log, "device") if event["busy"]],
                          "a reading")
    assert (device["source"], device["busy"], device["memory_bytes"]) == ("nvml", 0.75, 3 << 20)


@pytest.mark.parametrize("fault, words", [("fail", "NVML fails"), ("crash", "NVML fails"),
                                          ("hang", "does not answer")])
def test_a_broken_driver_costs_only_its_readings(fault, words, on_nvidia, spawn, tmp_path,
                                                 monkeypatch):
    log = tmp_path / "log"
    monkeypatch.setenv("NVML_FAULT", fault)
    spawn(PHASECTL, "run", "-q", *AMPLE, "-o", log, "--", *on_nvidia)
    wait_for(lambda: any(words in event.get("reason", "") for event in read_events(log, "device")),
             "the reason")
    assert words in " ".join(phasectl("report", log).stdout.split())


def test_the_daemon_loads_no_driver(on_nvidia, spawn, daemon):
    job = spawn(*on_nvidia)
    wait_for(lambda: os.readlink(f"/proc/{job.pid}/exe").endswith("cuda"), "the exec")
    assert phasectl("attach", job.pid).returncode == 0
    wait_for(lambda: "phasectl run" in str((program_of(job.pid) or {}).get("device")), "the reason")
    with open(f"/proc/{daemon.pid}/maps") as maps:
        assert "nvidia" not in maps.read()
