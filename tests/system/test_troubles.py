"""Each trouble is told from what merely looks like it, and located."""
import json
import subprocess

import pytest
import pythons
from conftest import AMPLE, PHASECTL, read_events, wait_for
from logs import MS, Log
from test_views import answer, findings, output

MIB = 1 << 20
STEPS = 600


def calls(log, helper, **whole):
    """main calls `kernel`, and `helper` at line 9. Each takes half of the time."""
    half = STEPS * 5 * MS
    own = {"own": True, "file": "/src/a.py", "cpu_ns": half, "late_ns": half // 2}
    return log.emit("calls", loop=1, steps=STEPS, samples=3000, sample_ns=2 * MS, cpu_ns=2 * half,
                    calls=[{**own, "function": "main", "line": 7, "cpu_ns": 0, "late_ns": 0},
                           {**own, "parent": 0, "function": "kernel", "line": 2, "call_line": 8},
                           {**own, "parent": 0, "function": "helper", "line": 4, "call_line": 9,
                            **helper}], **whole)


def growing(resident_mib, mapped_mib=None):
    log = Log()
    for step in range(STEPS):
        log.step(minor_faults=256)
        if step % 10 == 0:
            size = resident_mib(step) * MIB
            log.emit("footprint", resident_bytes=size, anonymous_bytes=size, limit="cgroup",
                     data_bytes=mapped_mib * MIB if mapped_mib else size,
                     headroom_bytes=2100 * MIB - size)
    return calls(log, {"fault_ns": 100 * MS})


def lengthening(step_ms, late):
    log = Log()
    for step in range(STEPS):
        log.step(forces=int(step_ms(step) * MS))
    return calls(log, {"late_ns": int(late * STEPS * 5 * MS)})


def supplied(**keys):
    return Log().steps(STEPS, blocked_ns=10 * MS).emit("supply", **{
        "looks": 20, "blocked": 10, "waiting": 10, "served": 10, "helpers": 2,
        "where": [{"function": "helper", "line": 4, "own": True},
                  {"function": "main", "line": 9, "own": True}], **keys})


def steady(helper, **whole):
    return calls(Log().steps(STEPS), helper, **whole)


def with_device(busy, waits, device_ms, loop=1):
    log = Log().steps(STEPS, blocked_ns=device_ms * MS, device_ns=device_ms * MS)
    return calls(log, {"cpu_ns": 50_000 * MS}).emit(
        "device", loop=loop, source="nvml", busy=busy, waits=waits,
        where=[{"function": "helper", "line": 4, "own": True},
               {"function": "main", "line": 9, "own": True}])


def subnormal(seen):
    return steady({}, subnormals={"call": 2, "since": 300, "earlier_ns": 500 * MS,
                                  "later_ns": 2500 * MS, "samples": 1250, "seen": seen})


TROUBLES = {
    "memory_growth": lambda: growing(lambda step: 100 + step),
    "growing_work": lambda: lengthening(lambda step: 10 + step / 100, 0.6),
    "input_wait": lambda: supplied(fetches=True),
    "garbage_collection": lambda: steady({"collector_ns": 2000 * MS}, collector_ns=2000 * MS),
    "interpreter": lambda: steady({"interpreter_ns": 3000 * MS}, numeric_ns=3000 * MS),
    "denormals": lambda: subnormal(1000),
    "device_starved": lambda: with_device(0.2, 1, 2),
    "device_sync": lambda: with_device(0.2, 300, 10),
}
HEALTHY = {
    "memory that levels off": lambda: growing(lambda step: 100 + min(step, 200)),
    "one large allocation": lambda: growing(lambda step: 100 + 500 * (step > 300)),
    "a sawtooth": lambda: growing(lambda step: 100 + step % 70 * 5),
    "an array that is being filled": lambda: growing(lambda step: 100 + step, mapped_mib=800),
    "a machine that slows down": lambda: lengthening(lambda step: 10 + step / 100, 0.5),
    "one jump in the step": lambda: lengthening(lambda step: 10 + 20 * (step > 300), 0.6),
    "a pool of workers": lambda: supplied(),
    "a sleep": lambda: supplied(waiting=0, served=0),
    "a little garbage": lambda: steady({"collector_ns": 100 * MS}, collector_ns=100 * MS),
    "a job that is all Python": lambda: steady({"interpreter_ns": 3000 * MS}),
    "a host that works beside its device": lambda: with_device(0.95, 1, 2),
    "a device whose use is unknown": lambda: with_device(None, 1, 2),
    "many long waits for a device": lambda: with_device(0.95, 30, 300),
    "small waits for a device that never idles": lambda: with_device(0.97, 300, 10),
    "a device that idled in another loop": lambda: with_device(0.2, 1, 2, loop=2),
    "a stray subnormal": lambda: subnormal(5),
}


@pytest.mark.parametrize("name", TROUBLES)
def test_a_trouble_is_named_with_its_line(name):
    log = TROUBLES[name]()
    found = findings(log)
    assert list(found) == [name] and 0 < found[name]["share"] <= 1
    assert [(frame["function"], frame["line"]) for frame in found[name]["where"]] == [
        ("helper", 4), ("main", 9)]
    assert "helper" in output(log, "report").splitlines()[0]


@pytest.mark.parametrize("name", HEALTHY)
def test_what_only_looks_like_a_trouble_is_none(name):
    assert not findings(HEALTHY[name]())


def test_a_leak_has_its_rate_and_the_step_of_its_limit():
    leak = findings(TROUBLES["memory_growth"]())["memory_growth"]
    assert leak["bytes_per_step"] == pytest.approx(MIB, rel=0.02)
    assert leak["limit_step"] == pytest.approx(2000, rel=0.02)


def test_a_passing_stall_and_a_mild_slowdown_are_left_out_of_the_summary():
    log = Log().steps(STEPS)
    for state in "began", "ended":
        log.emit("stall", state=state, loop=1, index=STEPS, duration_ns=3000 * MS, cause="starved")
    log.emit("slowdown", state="began", loop=1, duration_ns=14 * MS, usual_ns=10 * MS).steps(9)
    assert [alert["matters"] for alert in answer(log, "report")["programs"][0]["alerts"]] == [
        False] * 3
    assert "stall" not in output(log, "report")


def test_folded_stacks_add_up_to_the_steps():
    assert output(steady({"function": "a;b"}), "export", "-f", "folded").splitlines() == [
        "solver;main;kernel 3000000", "solver;main;a:b 3000000"]


COLLECTING = """
import gc
kept = [[i] for i in range(300000)]
def tidy(): gc.collect()
while True:
    sum(range(100000))
    tidy()
"""


@pytest.mark.parametrize("version", pythons.ALL)
def test_a_finding_comes_live_from_each_pythons_collector(sampling, spawn, tmp_path, version):
    log, script = tmp_path / "log", tmp_path / "collecting.py"
    script.write_text(COLLECTING)
    spawn(PHASECTL, "run", *AMPLE, "-o", log, "--", pythons.find(version), script,
          stderr=subprocess.DEVNULL)
    sources = wait_for(lambda: read_events(log, "start"), "the start")[0]["sources"]
    if sources["transport"] != "bpf":
        pytest.skip(f"no BPF here: {sources.get('reason')}")
    found = wait_for(lambda: [event for event in read_events(log, "finding")
                              if event["finding"] == "garbage_collection"], "the finding")
    assert "tidy" in json.dumps(found[0]["where"])
