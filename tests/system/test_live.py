"""The live source and its accounting, through `phasectl run` on either transport."""
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from conftest import AMPLE, PATIENCE_S, PHASECTL, read_events

pytestmark = pytest.mark.usefixtures("sampling")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

PARTS = ("user_ns", "system_ns", "runqueue_ns", "blocked_ns")
NOBODY = 65534


def watch(log, *command, options=(), prefix=(), program=PHASECTL):
    result = subprocess.run([*map(str, (*prefix, program, "run", *AMPLE, *options, "-o", log,
                                        "--", *command))],
                            capture_output=True, text=True, timeout=PATIENCE_S)
    assert result.returncode == 0, result.stderr
    assert read_events(log)[-1]["type"] == "end"
    return read_events(log)


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def accounted_steps(events):
    steps = [step for step in of_type(events, "iteration") if "user_ns" in step]
    assert sum(step["count"] for step in steps) >= 20
    for step in steps:
        assert sum(step[part] for part in PARTS) == step["end_ns"] - step["start_ns"]
    return steps


def each(steps, key):
    return sum(step[key] for step in steps) / sum(step["count"] for step in steps)


def works(*prefix):
    return subprocess.run([*prefix, "true"], capture_output=True).returncode == 0


@pytest.fixture(scope="session")
def bpf_reason(tmp_path_factory):
    """Why BPF does not load here, or None."""
    sources = watch(tmp_path_factory.mktemp("probe") / "log", "true")[0]["sources"]
    return None if sources["accounting"] == "exact" else sources["reason"]


@pytest.fixture(params=["exact", "coarse"])
def accounting(request, bpf_reason):
    if request.param == "exact" and bpf_reason:
        pytest.skip(bpf_reason)
    return request.param


@pytest.fixture
def run(accounting, tmp_path):
    def run_watched(*command, options=(), prefix=()):
        options = (*options, "--no-bpf") if accounting == "coarse" else options
        events = watch(tmp_path / "log", *command, options=options, prefix=prefix)
        assert events[0]["sources"]["accounting"] == accounting
        return events

    return run_watched


@pytest.fixture
def open_folder():
    """A folder that another user can use, which pytest's own are not."""
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, NOBODY, NOBODY)
        yield Path(name)


def test_a_step_is_accounted_for(run, target, accounting):
    events = run(target("ledger"), 80, 10000, 5000, 100, 50000, options=("--marker", "step"))
    steps = accounted_steps(events)[2:-10]

    assert {step["accounting"] for step in steps} == {accounting}
    assert each(steps, "user_ns") + each(steps, "system_ns") == pytest.approx(10e6, rel=0.25)
    assert each(steps, "blocked_ns") == pytest.approx(5e6, rel=0.3)
    assert each(steps, "minor_faults") == pytest.approx(100, rel=0.25)
    assert each(steps, "write_bytes") == pytest.approx(50000, rel=0.25)


def test_a_shared_core_shows_as_waiting_to_run(run, target, spawn):
    pin = ("taskset", "-c", min(os.sched_getaffinity(0)))
    spawn(*pin, "sh", "-c", "while :; do :; done")
    steps = accounted_steps(run(*pin, target("ledger"), 50, 15000, 0, 0, 0,
                                options=("--marker", "step")))
    total = {part: sum(step[part] for step in steps) for part in PARTS}

    # Other load can only add to the wait.
    assert total["runqueue_ns"] > 0.3 * sum(total.values())
    assert total["blocked_ns"] < 0.05 * sum(total.values())


@pytest.mark.parametrize("command", [["true"], ["sh", "-c", "exec sh -c 'exec true'"],
                                     ["sh", "-c", "/bin/true; /bin/true | /bin/true"]])
def test_every_brief_process_ends_with_a_summary(run, command):
    events = run(*command)
    processes = of_type(events, "process")
    begun = [event["pid"] for event in processes if event["state"] != "exit"]

    assert events[0]["command"] == command
    assert (processes[0]["pid"], processes[0]["state"]) == (events[0]["pid"], "exec")
    assert sorted(event["pid"] for event in of_type(events, "summary")) == sorted(begun)
    assert sorted(e["pid"] for e in processes if e["state"] == "exit") == sorted(set(begun))


@as_root
@pytest.mark.parametrize("script", ["sleep 0.3; exec {}", "{}; true"])
def test_a_setuid_program_is_not_watched(run, target, tmp_path, script):
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    program = shutil.copy(target("ledger"), tmp_path / "secret")
    os.chown(program, NOBODY, NOBODY)
    os.chmod(program, 0o4750)
    events = run("sh", "-c", script.format(f"{program} 30 10000 0 0 0"))

    assert str(program) not in [event["command"][0] for event in of_type(events, "process")]
    assert events[-1]["samples"] < 30  # watching it would give 240


@as_root
@pytest.mark.parametrize("whose", ["ours", "the job's"])
def test_pids_are_those_of_our_namespace(run, target, whose):
    unshare = ("unshare", "--pid", "--fork", "--mount-proc")
    if not works(*unshare):
        pytest.skip("no pid namespace can be made here")
    command = ("sh", "-c", f"{target('ledger')} 100 3000 12000 0 0; true")
    events = run(*(() if whose == "ours" else unshare), *command, options=("--marker", "step"),
                 prefix=unshare if whose == "ours" else ())
    pids = {step["pid"] for step in accounted_steps(events)}

    assert len(pids) == 1
    assert pids.pop() < 20 if whose == "ours" else pids.pop() != 2


def test_a_process_is_read_after_its_main_thread_has_exited(run, target):
    program = target("ledger", "-DLEAVE")
    events = run(program, 400, 10000, 0, 0, 0, options=("--marker", "step"))

    assert accounted_steps(events)
    assert [event["command"][0] for event in of_type(events, "process")] == [str(program)] * 2


@as_root
@pytest.mark.parametrize("offset_s", [100000, -5])
def test_times_are_those_of_our_namespace(run, target, offset_s):
    unshare = ("unshare", "--time", f"--monotonic={offset_s}", "--fork")
    if not works(*unshare):
        pytest.skip("no time namespace can be made here")
    before_ns = time.monotonic_ns() + offset_s * 10**9
    events = run(target("ledger"), 100, 10000, 0, 0, 0, options=("--marker", "step"),
                 prefix=unshare)
    after_ns = time.monotonic_ns() + offset_s * 10**9

    assert all(before_ns < step["end_ns"] < after_ns for step in accounted_steps(events))
    assert all(before_ns < event["time_ns"] < after_ns for event in events)


@as_root
def test_a_proc_of_an_outer_pid_namespace_is_translated(run, target):
    unshare = ("unshare", "--pid", "--fork")
    if not works(*unshare):
        pytest.skip("no pid namespace can be made here")
    program = target("ledger", "-DLEAVE")
    events = run("sh", "-c", f"{program} 400 10000 0 0 0; true", options=("--marker", "step"),
                 prefix=unshare)
    pid, = {step["pid"] for step in accounted_steps(events)}
    process = [event for event in of_type(events, "process") if event["pid"] == pid][-1]

    assert (process["command"][0], process["ppid"]) == (str(program), events[0]["pid"])
    assert pid < 20


@as_root
def test_throttling_is_read_from_the_nearest_quota(run, target):
    """A folder stands in for the cgroup tree, and the job itself raises its count."""
    if not works("unshare", "--mount"):
        pytest.skip("no mount namespace can be made here")
    stand_in = """mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && ln -s . cpu &&
        echo 50000 100000 | tee cpu.max > cpu.cfs_quota_us &&
        echo throttled_usec 1000000 > cpu.stat && exec "$@" """
    job = f"(sleep 0.5; echo throttled_usec 1250000 1<> cpu.stat) & exec {target('ledger')}"
    events = run("sh", "-c", f"{job} 80 2000 25000 0 0", options=("--marker", "step"),
                 prefix=("unshare", "--mount", "sh", "-c", stand_in, "sh"))

    assert sum(s["throttled_ns"] for s in accounted_steps(events)) == pytest.approx(250e6, rel=0.01)


@as_root
def test_without_privileges_perf_rings_take_over_and_say_why(target, open_folder, bpf_reason):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("only root may sample here")
    if bpf_reason:
        pytest.skip(bpf_reason)
    program, job = (shutil.copy(path, open_folder) for path in (PHASECTL, target("ledger")))
    events = watch(open_folder / "log", job, 100, 3000, 12000, 0, 0, options=("--marker", "step"),
                   prefix=("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
                   program=program)

    assert events[0]["sources"]["transport"] == "perf"
    assert events[0]["sources"]["reason"].count("BPF needs CAP_BPF") == 1
    assert {step["accounting"] for step in accounted_steps(events)} == {"coarse"}
