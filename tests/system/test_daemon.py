"""The main job through a real daemon: attach, watch, list, status, detach, and bad input."""
import errno
import json
import os
import pty
import socket
import subprocess
import threading
from pathlib import Path

import pytest
from conftest import PATIENCE_S, PHASECTL, PHASED, ROOT, WORKER, phasectl, wait_for
from service import (MANAGER, Service, Varlink, Watcher, assert_fails, is_gone, proc_status,
                     start_obedient)


@pytest.fixture
def service(spawn, private_socket):
    service = Service(spawn, private_socket.parent).start()
    yield service
    service.stop()


@pytest.fixture
def job(spawn, target, sampling):
    return start_obedient(spawn, target("obedient"), target("obedient"))


@pytest.mark.parametrize("options", [(), ("--no-bpf",)])
def test_attaching_after_the_main_thread_has_exited(service, spawn, target, sampling, options):
    command = [str(target("ledger", "-DLEAVE")), "100000", "10000", "0", "0", "0"]
    job = spawn(*command)
    wait_for(lambda: proc_status(job.pid)["State"][0] == "Z", "the main thread's exit")

    assert phasectl("attach", *options, "--marker", "step", job.pid).returncode == 0
    watcher = Watcher(service, job.pid)
    assert watcher.expect("start")["command"] == watcher.expect("process")["command"] == command
    watcher.expect("iteration", count=5)
    assert watcher.expect("status", activity="tracking")["resident_bytes"] > 0


def test_brief_children_are_counted_and_not_lost(service, spawn, sampling):
    job = spawn("sh", "-c", "read go; for i in $(seq 200); do /bin/true; done; kill -TERM $$",
                stdin=subprocess.PIPE)
    service.attach(job.pid)
    watcher = Watcher(service, job.pid)
    watcher.expect("start")
    job.stdin.close()
    end = watcher.expect("end")
    forks = watcher.events("process", state="fork")

    assert (end["reason"], end["lost"]) == ("exit", 0)
    assert len(forks) + end["brief_processes"] == 201 and len(forks) < 100
    if watcher.expect("start")["sources"]["accounting"] == "exact":
        assert (end["exit_code"], end["signal"]) == (None, 15)


def test_the_cost_includes_the_work_of_the_broker(service, job):
    def broker_ns():
        return sum(int(path.read_text().split()[0])
                   for path in Path(f"/proc/{service.process.pid}/task").glob("*/schedstat")
                   if path.parent.name != str(service.process.pid))

    watcher = Watcher(service)
    service.attach(job.pid)
    attached_ns = broker_ns()
    assert phasectl("detach", job.pid).returncode == 0
    assert watcher.expect("end")["attach_ns"] > 0.9 * attached_ns > 0


def test_the_main_job(service, job, spawn):
    assert phasectl("attach", "--budget", "5", "--param", "n=1", job.pid).returncode == 0
    early = Watcher(service)
    early.expect("start")
    plain = spawn(PHASECTL, "watch", job.pid, stdout=subprocess.PIPE, text=True)
    job.do("w")
    early.expect("iteration", count=20)
    early.expect("prediction")
    early.expect("status", activity="tracking")

    late = Watcher(service, job.pid)
    late.expect("iteration", replay=True)
    listed = json.loads(phasectl("list", "--json").stdout)["jobs"]
    described = json.loads(phasectl("--json", "status", job.pid).stdout)["jobs"]
    assert [entry["pid"] for entry in listed] == [job.pid] and listed[0]["iterations"] > 0
    assert described[0]["budget"] == 0.05 and described[0]["params"] == {"n": "1"}
    assert described[0]["processes"][0]["samples"] > 0
    assert phasectl("list").stdout.splitlines()[1].split()[0] == str(job.pid)
    assert "relax_grid" in phasectl("status").stdout

    assert phasectl("detach", job.pid).returncode == 0
    assert is_gone(listed[0]["worker_pid"]) and service.jobs() == []
    assert late.finish() == (0, "")
    assert early.expect("end")["reason"] == "detached"
    for events in early.events(), late.events():
        assert [events[i]["type"] for i in (0, -2, -1)] == ["start", "summary", "end"]
        assert all(a["seq"] < b["seq"] for a, b in zip(events, events[1:]))
    assert late.events("loop", replay=True) and late.events("process", replay=True)

    text = plain.communicate(timeout=PATIENCE_S)[0]
    assert " step " in text and "job ended: detached" in text and "\033" not in text
    assert job.do("q") == b"" and job.wait() == 7


def test_watch_keeps_a_status_line_on_a_terminal_and_names_stay_text(service, spawn, sampling):
    sleeper = spawn("\033[31mred", 600, executable="sleep")
    service.attach(sleeper.pid)
    master, slave = pty.openpty()
    watch = spawn(PHASECTL, "watch", sleeper.pid, stdout=slave, env={**os.environ, "TERM": "xterm"})
    screen = b""
    while b"\033[1A" not in screen:
        screen += os.read(master, 4096)
    assert b"?[31mred" in screen and b"\033[31m" not in screen
    assert "\033" not in phasectl("list").stdout + phasectl("status").stdout
    sleeper.kill()
    assert watch.wait(PATIENCE_S) == 0
    os.close(master)
    os.close(slave)


def test_children_exec_and_exit_end_with_summaries(service, job):
    service.attach(job.pid)
    watcher = Watcher(service, job.pid)
    watcher.expect("process")
    job.do("f")
    child = wait_for(lambda: [e for e in watcher.events("process") if e["pid"] != job.pid],
                     "the child")[0]["pid"]
    assert_fails(phasectl("attach", child), "already attached", str(job.pid))
    assert job.do("x") == b"ready\n"
    watcher.expect("summary", pid=job.pid)
    job.do("q")
    os.kill(child, 9)
    assert watcher.finish() == (0, "")
    assert sorted(e["pid"] for e in watcher.events("summary")) == sorted([job.pid] * 2 + [child])
    assert watcher.events()[-1]["reason"] == "exit"


def test_a_target_may_exit_at_any_moment_of_the_attach(service, spawn, sampling):
    for delay in 0, 0.002, 0.01, 0.03, 0.1, 0.3:
        sleeper = spawn("sleep", delay)
        with Varlink(service.socket) as connection:
            reply = connection.call("Attach", ["more"], pid=sleeper.pid)
            if "error" in reply:
                assert reply["error"] == MANAGER + "NoSuchProcess", reply
                continue
            events = list(connection.events())
        assert events[0]["type"] == "start" and events[-1]["reason"] == "exit"
        assert "summary" in [event["type"] for event in events]
        assert not any("replay" in event for event in events)


def test_the_worker_is_confined(service, job):
    worker = service.attach(job.pid)["worker_pid"]
    status = proc_status(worker)
    assert {int(status[key][0], 16) for key in ("CapPrm", "CapEff", "CapInh", "CapAmb")} == {0}
    assert (status["Seccomp"], status["NoNewPrivs"]) == (["2"], ["1"])
    assert Path(f"/proc/{worker}/status").stat().st_uid == 0  # so it is for undumpable processes


def test_bad_targets_are_named(service, job, spawn):
    unused = int(Path("/proc/sys/kernel/pid_max").read_text())
    assert_fails(phasectl("attach", unused), "no such process", "check the pid")
    for command in "detach", "watch", "status":
        assert_fails(phasectl(command, job.pid), "not attached", "phasectl list")
    for arguments in ["attach"], ["attach", "12x"], ["detach", "0"], ["list", "1"], ["watch", "-z"]:
        assert_fails(phasectl(*arguments), "--help", status=2)

    service.attach(job.pid)
    assert_fails(phasectl("attach", job.pid), "already attached", "detach it first")

    zombie = spawn("true")
    wait_for(lambda: is_gone(zombie.pid), "its exit")
    assert_fails(phasectl("attach", zombie.pid), "no such process")

    done = threading.Event()
    thread = threading.Thread(target=done.wait, daemon=True)
    thread.start()
    assert_fails(phasectl("attach", thread.native_id), "is a thread", str(os.getpid()))
    done.set()


def test_a_kernel_thread_is_refused(service):
    if not Path("/proc/2").exists() or proc_status(2)["Name"] != ["kthreadd"]:
        pytest.skip("this pid namespace shows no kernel thread")
    assert_fails(phasectl("attach", 2), "kernel thread")


@pytest.mark.parametrize("command", ["attach 1", "detach 1", "list", "status", "watch"])
def test_without_a_daemon(command):
    assert_fails(phasectl(*command.split()), "no daemon", "systemctl start phased")
    assert phasectl(command.split()[0], "--help").stdout.startswith("Usage: phasectl ")


def test_denied_sampling_is_explained(spawn, private_socket, target, job):
    service = Service(spawn, private_socket.parent).start(
        target("without", "-lseccomp"), errno.EACCES, "perf_event_open")
    assert_fails(phasectl("attach", job.pid), "perf_event_paranoid")
    assert service.jobs() == []
    service.stop()


def run_phased(*arguments):
    return subprocess.run([PHASED, *arguments], capture_output=True, text=True, timeout=PATIENCE_S)


def test_the_daemons_own_bad_input(service, tmp_path):
    config = tmp_path / "phased.conf"
    assert_fails(run_phased("--config", config, "--check-config"), "cannot read")
    config.write_text("# settings\nbudget = 1%\nmax_jbos = 3\n")
    assert_fails(run_phased("--config", config, "--socket", tmp_path / "s"), ":3:", "max_jbos")
    assert run_phased("--config", ROOT / "conf/phased.conf", "--check-config").returncode == 0
    assert_fails(run_phased("--socket", service.socket), "already listens")
    assert_fails(run_phased("--socket", config), "not a socket")
    assert_fails(run_phased("--sockets"), "--help", status=2)
    assert config.exists() and service.jobs() == []


def test_introspection(service):
    for name in service.call("org.varlink.service.GetInfo")["parameters"]["interfaces"]:
        reply = service.call("org.varlink.service.GetInterfaceDescription", interface=name)
        assert reply["parameters"]["description"] == (ROOT / f"conf/{name}.varlink").read_text()


@pytest.mark.parametrize("method, parameters, error", [
    ("Nothing", {}, "MethodNotFound"),
    ("no.such.Method", {}, "InterfaceNotFound"),
    ("Watch", {}, "ExpectedMore"),
    ("Attach", {}, "InvalidParameter"),
    ("Attach", {"pid": "1"}, "InvalidParameter"),
    ("Detach", {"pid": -1}, "InvalidParameter"),
    ("Detach", {"pid": 2**32 + 5}, "InvalidParameter"),
    ("List", {"uid": 0}, "InvalidParameter"),
])
def test_a_wrong_call_leaves_the_connection_usable(service, method, parameters, error):
    with Varlink(service.socket) as connection:
        assert connection.call(method, **parameters)["error"] == "org.varlink.service." + error
        assert connection.call("List") == {"parameters": {"jobs": []}}


def test_calls_may_be_pipelined_before_a_half_close(service):
    with Varlink(service.socket) as connection:
        connection.send("List", ["oneway"])
        connection.send("Watch", ["more"], follow=False)
        connection.send("List")
        connection.socket.shutdown(socket.SHUT_WR)
        assert list(connection.events()) == []
        assert connection.receive() == {"parameters": {"jobs": []}}
        assert connection.receive() is None


def test_the_broker_links_nothing_that_reads_a_targets_files():
    """libbpf brings libelf, for the object that is built into the broker."""
    def output(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert "libdw" in output("ldd", WORKER) and "libelf" in output("readelf", "-d", WORKER)
    assert not any(name in output("ldd", PHASED) for name in ("libdw", "Zydis"))
    assert "libelf" not in output("readelf", "-d", PHASED)


def test_the_worker_is_not_for_starting_by_hand():
    assert_fails(subprocess.run([WORKER], capture_output=True, text=True), "started by phased")
