"""Limits and faults: each costs at most one job or one client, and whoever it concerns is told."""
import os
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PATIENCE_S, PHASECTL, phasectl, wait_for
from service import MANAGER, Varlink, Watcher, assert_fails, is_gone, serving, start_obedient


@pytest.fixture
def serve(spawn, private_socket):
    yield from serving(spawn, private_socket.parent)


@pytest.fixture
def job(spawn, target, sampling):
    return start_obedient(spawn, target("obedient"))


@pytest.mark.parametrize("fault, reason", [(signal.SIGKILL, "worker_died"),
                                           (signal.SIGSTOP, "worker_hung")])
def test_a_lost_worker_costs_one_job(serve, job, spawn, fault, reason):
    service = serve()
    baseline = service.descriptors()
    bystander = service.attach(spawn("sleep", 600).pid)
    if fault == signal.SIGSTOP:
        service.config.write_text("worker_timeout = 6\n")
        service.reload("reloaded")
    worker = service.attach(job.pid)["worker_pid"]
    watcher = Watcher(service, job.pid)
    watcher.expect("start")

    os.kill(worker, fault)
    status, errors = watcher.finish()
    assert status == 1 and "attach again" in errors and watcher.events()[-1]["reason"] == reason
    assert service.jobs() == [bystander] and job.do("-") == b"-\n"
    service.call("Detach", pid=bystander["pid"])
    wait_for(lambda: is_gone(worker) and service.descriptors() == baseline, "the jobs' release")


def test_workers_die_with_the_daemon_and_watch_reconnects(serve, job):
    service = serve()
    worker = service.attach(job.pid)["worker_pid"]
    watcher = Watcher(service)
    watcher.expect("start")
    os.kill(worker, signal.SIGSTOP)
    watcher.process.send_signal(signal.SIGSTOP)  # so that its patience outlasts a slow restart
    service.process.kill()
    service.process.wait()
    wait_for(lambda: is_gone(worker), "the worker's end")

    service = serve()
    watcher.process.send_signal(signal.SIGCONT)
    again = service.attach(job.pid)
    watcher.expect("start", job_id=again["job_id"])
    service.stop()
    assert watcher.expect("end")["reason"] == "daemon_stopped" and watcher.events("summary")
    status, errors = watcher.finish()
    assert status == 1 and "reconnecting" in errors and "no daemon" in errors


ACTIVATE = """import os, sys
os.dup2(int(sys.argv[1]), 3)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS="1")
os.execv(sys.argv[2], sys.argv[2:])"""


def test_it_takes_its_socket_from_systemd_and_says_when_it_is_ready(serve, private_socket):
    with socket.socket(socket.AF_UNIX) as listener, \
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        listener.bind(str(private_socket))
        listener.listen()
        notify.bind(f"{private_socket}.notify")
        notify.settimeout(PATIENCE_S)
        service = serve("", sys.executable, "-c", ACTIVATE, listener.fileno(),
                        pass_fds=[listener.fileno()],
                        env={**os.environ, "NOTIFY_SOCKET": notify.getsockname()})
        assert notify.recv(4096) == b"READY=1"
        assert service.jobs() == [] and "that it was given" in service.log.read_text()


def test_watch_says_when_its_disk_is_full(serve, job):
    serve().attach(job.pid)
    with open("/dev/full", "w") as full:
        result = subprocess.run([PHASECTL, "watch", "--json"], stdout=full, stderr=subprocess.PIPE,
                                text=True, timeout=PATIENCE_S)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_a_bad_reload_leaves_the_old_settings(serve, job):
    service = serve("max_budget = 2%\n")
    service.config.write_text("max_budget = 9%\nbudgte = 1\n")
    service.reload("conf:2: unknown key 'budgte'")
    assert_fails(phasectl("attach", "--budget", 5, job.pid), "at most 2", "max_budget")
    service.config.write_bytes(b"\xef\xbb\xbfbudget = 0.5 %\r\n")
    service.reload("reloaded")
    service.attach(job.pid)
    assert Watcher(service, job.pid).expect("start")["budget"] == 0.005


def test_connections_are_limited(serve):
    service = serve("max_connections = 2\n")
    with Varlink(service.socket) as first, Varlink(service.socket):
        assert_fails(phasectl("list"), "2 connections", "max_connections")
        assert "error" not in first.call("List")
    wait_for(lambda: phasectl("list").returncode == 0, "a free connection")


@pytest.mark.parametrize("data, error, phrase", [
    (b" " * 40000, "LimitReached", "at most 32768 bytes"),
    (b"[" * 9 + b"]" * 9 + b"\0", "LimitReached", "nest at most 8"),
    (b"\xff\xfe\0", "InvalidRequest", "no Varlink call"),
    (b'{"method":7}\0', "InvalidRequest", "no Varlink call"),
    (b"\0", "InvalidRequest", "no Varlink call"),
], ids=["size", "depth", "bytes", "method", "empty"])
def test_what_is_no_call_ends_the_connection_with_a_reason(serve, data, error, phrase):
    service = serve()
    with Varlink(service.socket) as connection:
        connection.socket.sendall(data)
        reply = connection.receive()
        assert reply["error"] == MANAGER + error and phrase in reply["parameters"]["message"]
        assert connection.receive() is None
    assert service.jobs() == []


def test_a_client_that_never_reads_delays_no_one(serve):
    service = serve()
    with Varlink(service.socket) as flood, Varlink(service.socket) as unfinished:
        unfinished.socket.sendall(b'{"method":')
        flood.socket.settimeout(0.2)
        with pytest.raises(socket.timeout):
            while True:
                flood.send("org.varlink.service.GetInfo")
        assert service.jobs() == []


def test_a_slow_watcher_loses_no_process(serve, spawn, target, sampling):
    service = serve()
    job = start_obedient(spawn, target("obedient"), *["a-long-argument" * 8] * 30)
    with Varlink(service.socket) as slow:
        slow.call("Attach", ["more"], pid=job.pid)
        quick = Watcher(service, job.pid)
        forks = 1
        quick.expect("start")
        while quick.log.stat().st_size < 500_000:  # more than a socket holds
            for _ in range(20):
                job.do("f")
            forks += 20
            quick.expect("process", count=forks)
        job.stdin.close()
        assert quick.finish() == (0, "")
        events = list(slow.events())
    for kind in "process", "summary", "end":
        assert ([event["seq"] for event in events if event["type"] == kind]
                == [event["seq"] for event in quick.events(kind)])


def test_exhausted_descriptors_refuse_clearly_at_every_step(serve, job):
    service = serve()
    pid, baseline = service.process.pid, service.descriptors()
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    for spare in range(64):
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (baseline + spare, limits[1]))
        result = phasectl("attach", "--no-bpf", job.pid)
        if result.returncode == 0:
            break
        assert_fails(result, "open files")
        wait_for(lambda: service.descriptors() == baseline, "the descriptors' return")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert spare > 3 and len(service.jobs()) == 1


def test_a_hanging_filesystem_costs_one_job(serve, spawn, target, tmp_path, sampling):
    if os.geteuid() != 0 or not Path("/dev/fuse").exists():
        pytest.skip("needs root and /dev/fuse")
    service = serve("worker_timeout = 6\n")
    server = Path(__file__).parent / "hanging_fs.py"
    outer = spawn("unshare", "--mount", sys.executable, server, target("obedient"), tmp_path,
                  stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    if outer.stdout.readline() != b"ready\n":
        pytest.skip("FUSE cannot be mounted here")
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    outer.stdin.write(b"w")
    outer.stdout.readline()
    outer.send_signal(signal.SIGSTOP)

    with Varlink(service.socket) as connection:
        reply = connection.call("Attach", ["more"], pid=pid)
        assert "error" not in service.call("List")
        assert "stopped answering" in str(reply) or (
            list(connection.events())[-1]["reason"] == "worker_hung")
    service.expect_log("stopped answering")
    assert service.jobs() == []
    os.killpg(outer.pid, signal.SIGKILL)
    outer.wait(PATIENCE_S)
