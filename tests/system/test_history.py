"""What the daemon remembers, and what it attaches to unasked."""
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import PHASED, ROOT, phasectl, wait_for
from service import Watcher, assert_fails, proc_status, serving, start_obedient

pytestmark = pytest.mark.usefixtures("sampling")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "state"


@pytest.fixture
def serve(spawn, private_socket, state):
    yield from serving(spawn, private_socket.parent, state)


@pytest.fixture
def job(spawn, target):
    return start_obedient(spawn, target("obedient"))


def history():
    return json.loads(phasectl("history", "--json").stdout)["jobs"]


def stored(name, kind):
    lines = phasectl("export", "-f", "events", name).stdout.splitlines()
    return [event for event in map(json.loads, lines) if event["type"] == kind]


def work(service, job, steps=20):
    job_id = service.attach(job.pid, budget=0.1, marker="relax_grid")["job_id"]
    watcher = Watcher(service, job.pid)
    job.do("w")
    watcher.expect("iteration", count=steps)
    return job_id, watcher


def plant(state, number, size, age_s=0):
    """A past job of ours."""
    folder = state / "history" / str(os.geteuid())
    for part in state, folder.parent, folder:
        part.mkdir(0o700, exist_ok=True)
    log = folder / f"{number:032x}.jsonl.zst"
    log.write_bytes(bytes(size))
    os.utime(log, (log.stat().st_mtime - age_s,) * 2)
    return log


def test_a_job_is_listed_and_read_after_the_daemon_has_gone_and_come(serve, job):
    service = serve()
    job_id, watcher = work(service, job)
    wait_for(lambda: [entry["running"] for entry in history()] == [True], "the running job")
    job.do("q")
    watcher.finish()
    service.stop()

    serve()
    entry, = history()
    steps = sum(event["count"] for event in watcher.events("iteration"))
    assert (entry["job_id"], entry["iterations"]) == (job_id, steps)
    assert (entry["end"], entry["running"]) == ("exit", False) and entry["verdict"]
    assert job_id[:8] in phasectl("history").stdout
    for name in job_id, job_id[:8], "last":
        report = json.loads(phasectl("report", "--json", name).stdout)
        assert report["programs"][0]["iterations"] == steps
    assert phasectl("wait", "--iterations", 5, "last").returncode == 0
    assert_fails(phasectl("report", "0" * 32), "no past job", "phasectl history")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_log_survives_its_daemon_and_the_job_resumes(serve, job, spawn, state, how):
    service = serve()
    detached, doomed = spawn("sleep", 600), spawn("sleep", 600)
    service.attach(detached.pid)
    service.attach(doomed.pid)
    service.call("Detach", pid=detached.pid)
    first, watcher = work(service, job)
    seen = watcher.events("iteration")[-1]["index"]
    watcher.process.kill()

    service.process.send_signal(how)
    service.process.wait()
    doomed.kill()
    doomed.wait()
    service = serve()
    wait_for(lambda: any(step["index"] == seen for step in stored(first, "iteration")), "the log")
    resumed = Watcher(service, job.pid).expect("start")
    assert resumed["budget"] == 0.1 and resumed["job_id"] != first
    assert [entry["pid"] for entry in service.jobs()] == [job.pid]

    job.do("q")
    wait_for(lambda: not list((state / "running").iterdir()), "an empty store")


def test_a_younger_process_with_a_stored_number_is_not_resumed(serve, job, spawn, state):
    service = serve()
    service.attach(job.pid)
    service.stop()
    entry, = (state / "running").iterdir()
    data = entry.read_bytes()
    entry.write_bytes(data[:-8] + (1).to_bytes(8, "little"))  # it ends with born_by_ns
    service = serve()
    service.expect_log("did not start")
    assert service.jobs() == []


def test_the_keeper_is_confined_and_its_death_costs_only_the_log(serve, job):
    service = serve()
    service.attach(job.pid)
    children = Path(f"/proc/{service.process.pid}/task/{service.process.pid}/children")
    keeper = wait_for(lambda: [pid for pid in map(int, children.read_text().split())
                               if proc_status(pid)["Name"] == ["phased-history"]], "the keeper")[0]
    wait_for(lambda: proc_status(keeper)["Seccomp"] == ["2"], "its filter")
    assert int(proc_status(keeper)["CapPrm"][0], 16) == 0
    os.kill(keeper, signal.SIGKILL)
    service.expect_log("ended by signal 9")
    watcher = Watcher(service, job.pid)
    job.do("w")
    watcher.expect("status", count=2)


def test_the_oldest_jobs_go_when_they_are_too_old_or_too_large(serve, state):
    logs = [plant(state, number, 40_000, age_s) for number, age_s in enumerate([10, 20, 30, 40])]
    service = serve("history_size = 100K\n")
    assert [entry["job_id"] for entry in history()] == [f"{n:032x}" for n in (1, 0)]
    os.utime(logs[1], (1, 1))
    service.reload("reloaded")
    wait_for(lambda: [log.exists() for log in logs] == [True, False, False, False], "the trim")


def test_a_log_at_its_limit_ends_in_a_gap_and_the_job_goes_on(serve, job):
    service = serve("", "prlimit", "--fsize=8000")
    job_id, watcher = work(service, job)
    service.expect_log("ends here, and the job goes on")
    assert [gap["reason"] for gap in stored(job_id, "gap")][-1] == "no_space"
    assert "no room" in phasectl("report", job_id).stdout
    watcher.expect("iteration", count=len(watcher.events("iteration")) + 5)


def test_running_jobs_share_their_users_limit(serve, spawn):
    service = serve("history_size = 64K\n")
    ids = [service.attach(spawn("sleep", 600).pid)["job_id"] for _ in range(17)]
    service.expect_log("fill their history_size")
    wait_for(lambda: stored(ids[0], "gap"), "the gap")
    assert len(service.jobs()) == 17


def test_a_history_of_format_1_opens(serve, state):
    log = plant(state, 7, 0)
    for suffix in ".jsonl.zst", ".json":
        shutil.copyfile(ROOT / f"tests/data/phased-7/0-n1{suffix}",
                        log.with_name(f"{7:032x}{suffix}"))
    serve()
    assert history()[0]["done"] == 300 and "Verlet::run" in phasectl("report", "7").stdout


def test_a_state_directory_has_one_daemon_and_no_other_writer(serve, state, tmp_path):
    def second():
        return subprocess.run([PHASED, "--socket", tmp_path / "other", "--state-dir", state],
                              capture_output=True, text=True)

    service = serve()
    assert_fails(second(), "another daemon")
    service.stop()
    (state / "running").chmod(0o777)
    assert_fails(second(), "not the daemon's alone", "700")


def test_a_daemon_without_history_says_how_to_get_one(daemon, state):
    assert_fails(phasectl("history"), "keeps no history", "--state-dir")


@pytest.fixture
def cgroup():
    top = next((path for path in map(Path, ("/sys/fs/cgroup/unified", "/sys/fs/cgroup"))
                if (path / "cgroup.controllers").exists() and os.access(path, os.W_OK)), None)
    folder = (top or pytest.skip("no cgroup can be made here")) / f"phased{os.getpid()}.service"
    (folder / "inner").mkdir(parents=True)
    yield folder
    wait_for(lambda: "populated 0" in (folder / "cgroup.events").read_text(), "an empty cgroup")
    (folder / "inner").rmdir()
    folder.rmdir()


def start_in(spawn, cgroup):
    """A shell with a child."""
    process = spawn("sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; sleep 600 & echo; wait",
                    stdout=subprocess.PIPE)
    process.stdout.readline()
    return process.pid


@needs_root
@pytest.mark.parametrize("rule", ["attach_cgroup = /other, /{}.*/", "attach_unit = {}"])
def test_a_rule_attaches_each_tree_once(cgroup, serve, spawn, rule):
    service = serve(rule.format(cgroup.stem) + "\n")
    spawn("sleep", 600)
    first = start_in(spawn, cgroup / "inner")
    wait_for(service.jobs, "the rule")
    service.call("Detach", pid=first)
    second = start_in(spawn, cgroup)
    assert [entry["pid"] for entry in wait_for(service.jobs, "the rule")] == [second]


@needs_root
def test_attach_takes_a_cgroup(cgroup, daemon, spawn):
    pids = [start_in(spawn, cgroup), start_in(spawn, cgroup / "inner")]
    result = phasectl("attach", "--json", cgroup)
    assert [json.loads(line)["pid"] for line in result.stdout.splitlines()] == sorted(pids)
    assert_fails(phasectl("attach", "/no/such"), "cannot read the cgroup")


@needs_root
def test_attach_takes_all_of_a_container(daemon, spawn):
    def child_of(process):
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        return int(wait_for(children.read_text, "a child"))

    init = child_of(spawn("unshare", "--pid", "--fork", "sleep", 600))
    entered = child_of(spawn("nsenter", "--pid", "--target", init, "sleep", 600))
    result = phasectl("attach", "--json", "--container", init)
    assert {json.loads(line)["pid"] for line in result.stdout.splitlines()} == {init, entered}
    assert_fails(phasectl("attach", "--container", os.getpid()), "no pid namespace of its own")
