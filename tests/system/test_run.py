"""phasectl run must be invisible to its command."""
import fcntl
import json
import os
import pty
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PATIENCE_S, PHASECTL, phasectl, read_events, wait_for
from logs import Log

pytestmark = pytest.mark.usefixtures("sampling")


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


@pytest.fixture
def listener(spawn, target):
    """phasectl run around a command that prints its signals."""
    run = spawn(PHASECTL, "run", "-q", "--", target("signals"), stdout=subprocess.PIPE, text=True)
    run.command = int(run.stdout.readline())
    return run


def test_streams_and_status_are_the_commands(tmp_path):
    log = tmp_path / "log"
    result = phasectl("run", "-o", log, "--param", "n = 3", "--total", "1e3", "--budget", "0.5 %",
                      "sh", "-c", "cat; echo err >&2; exit 42", input="in")
    assert (result.returncode, result.stdout) == (42, "in")
    assert result.stderr.startswith("err\nphasectl: ") and "no loop found" in result.stderr
    first, *_, last = read_events(log)
    assert first["command"][:2] == ["sh", "-c"] and last["type"] == "end"
    assert (first["params"], first["total"], first["budget"]) == ({"n": "3"}, 1000, 0.005)


def test_summary_as_json():
    result = phasectl("run", "--json", "true")
    assert result.stdout == "" and json.loads(result.stderr)["iterations"] == 0


def test_death_by_signal_is_passed_on():
    assert phasectl("run", "sh", "-c", "kill -USR1 $$").returncode == -signal.SIGUSR1


@pytest.mark.parametrize("command, status", [("/no/such/program", 127), ("/dev/null", 126)])
def test_a_command_that_cannot_run_leaves_the_old_log(tmp_path, command, status):
    log = tmp_path / "log"
    log.write_text("old")
    result = phasectl("run", "-o", log, command)
    assert (result.returncode, log.read_text()) == (status, "old")
    assert result.stderr.count("\n") == 1 and command in result.stderr


@pytest.mark.parametrize("options, status, cause", [
    (["-o", "/no/such/folder/log"], 125, "/no/such/folder/log"),
    (["-o", "log%x"], 125, "%x"),
    (["--budget", "0"], 2, "--budget"),
    (["--apply", "prefetch,magic"], 2, "magic"),
    (["--param", "n"], 2, "NAME=VALUE"),
    (["--param", "n=1", "--param", "n=2"], 2, "twice"),
    (["--code", "cloc"], 2, "branch, cycles, clock"),
    (["--marker", "step", "--no-markers"], 2, "exclude"),
])
def test_a_bad_option_starts_nothing(tmp_path, options, status, cause):
    result = phasectl("run", *options, "touch", "started", cwd=tmp_path)
    assert result.returncode == status and cause in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_mask_dispositions_limits_and_descriptors_are_inherited():
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_NOFILE, (500, 1000))
        os.close(0)

    for command in (["grep", "-hE", "Sig(Blk|Ign)|open files", "/proc/self/status",
                     "/proc/self/limits"], ["ls", "/proc/self/fd"]):
        bare = subprocess.run(command, preexec_fn=prepare, capture_output=True, text=True)
        assert phasectl("run", *command, preexec_fn=prepare).stdout == bare.stdout != ""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(listener, send):
    # A real-time signal queues, so a second copy would show.
    for number in (signal.SIGRTMIN, signal.SIGINT, signal.SIGUSR1, signal.SIGRTMIN + 1):
        send(listener.pid, number)
        os.kill(listener.pid, signal.SIGRTMAX)
        assert [int(listener.stdout.readline()) for _ in range(2)] == [number, signal.SIGRTMAX]
    send(listener.pid, signal.SIGTERM)
    assert (listener.stdout.read(), listener.wait(PATIENCE_S)) == ("", 7)


def test_the_terminal_interrupts_stops_and_continues(spawn, target):
    """A stand-in for a shell: it runs a foreground job, and continues it when it stops."""
    shell = """if True:
        import fcntl, os, signal, sys, termios
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        if not (job := os.fork()):
            os.setpgid(0, 0)
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            os.tcsetpgrp(0, os.getpid())
            os.execv(sys.argv[1], sys.argv[1:])
        print("stopped", os.WSTOPSIG(os.waitpid(job, os.WUNTRACED)[1]), flush=True)
        os.killpg(job, signal.SIGCONT)
        print("exited", os.WEXITSTATUS(os.waitpid(job, 0)[1]))"""
    keyboard, terminal = pty.openpty()
    output = spawn(sys.executable, "-c", shell, PHASECTL, "run", "-q", target("signals"),
                   stdin=terminal, stdout=subprocess.PIPE, text=True).stdout
    command = int(output.readline())
    try:
        os.write(keyboard, b"\x03")
        assert int(output.readline()) == signal.SIGINT
        os.write(keyboard, b"\x1a")
        assert output.readline() == f"stopped {signal.SIGTSTP:d}\n"
        assert int(output.readline()) == signal.SIGCONT
    finally:
        os.kill(command, signal.SIGTERM)
    assert output.read() == "exited 7\n"


def test_a_stopped_command_is_still_watched(listener):
    os.kill(listener.command, signal.SIGSTOP)
    wait_for(lambda: state(listener.command) == "T", "the stop")
    os.kill(listener.pid, signal.SIGCONT)
    assert int(listener.stdout.readline()) == signal.SIGCONT


def test_a_stopped_group_is_continued_through_phasectl(listener):
    os.killpg(listener.pid, signal.SIGSTOP)
    wait_for(lambda: state(listener.pid) == "T", "the stop")
    listener.terminate()
    listener.send_signal(signal.SIGCONT)
    assert listener.wait(PATIENCE_S) == 7


def test_waiting_for_a_fifo_can_be_interrupted(spawn, tmp_path):
    os.mkfifo(tmp_path / "log")
    run = spawn(PHASECTL, "run", "-o", "log", "true", cwd=tmp_path)
    wait_for(lambda: state(run.pid) == "S", "the wait")
    run.terminate()
    assert run.wait(PATIENCE_S) == -signal.SIGTERM


def test_the_command_outlives_phasectl(spawn, target, tmp_path):
    log = tmp_path / "log"
    run = spawn(PHASECTL, "run", "-o", log, target("signals"), stdout=subprocess.PIPE, text=True)
    command = int(run.stdout.readline())
    wait_for(lambda: read_events(log), "the first event")
    run.kill()
    run.wait()
    os.kill(command, signal.SIGUSR1)
    assert int(run.stdout.readline()) == signal.SIGUSR1
    os.kill(command, signal.SIGTERM)
    assert run.stdout.read() == "" and log.read_text().endswith("}\n")


def test_run_does_not_wait_for_descendants(spawn, tmp_path):
    log = tmp_path / "log"
    run = spawn(PHASECTL, "run", "-o", log, "sh", "-c", "exec 3<&0; cat <&3 &",
                stdin=subprocess.PIPE)
    assert run.wait(PATIENCE_S) == 0 and read_events(log)[-1]["type"] == "end"
    run.stdin.close()


def test_a_pipe_closes_when_the_command_closes_it(spawn):
    run = spawn(PHASECTL, "run", "sh", "-c", "exec >&-; read line", stdin=subprocess.PIPE,
                stdout=subprocess.PIPE)
    assert run.stdout.read() == b"" and run.poll() is None


def test_a_full_disk_leaves_whole_lines(tmp_path):
    log = tmp_path / "log"
    result = phasectl("run", "-o", log, "sh", "-c", "for i in $(seq 40); do env true; done; exit 5",
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)))
    assert result.returncode == 5 and result.stderr.count("cannot write the log") == 1
    assert log.read_text().endswith("}\n") and read_events(log)[0]["type"] == "start"


def test_the_log_is_named_by_host_pid_and_rank(tmp_path):
    result = phasectl("run", "-o", tmp_path / "%h-%p-%r-%%", "sh", "-c", "echo $$",
                      env={**os.environ, "OMPI_COMM_WORLD_RANK": "3"})
    assert os.listdir(tmp_path) == [f"{socket.gethostname()}-{result.stdout.strip()}-3-%"]


def test_the_old_log_is_kept_and_the_new_one_has_one_writer(spawn, tmp_path):
    log = Log().steps(5).save(tmp_path / "log")
    log.chmod(0o600)
    (tmp_path / "link").symlink_to(log)
    spawn(PHASECTL, "run", "-o", tmp_path / "link", "sleep", PATIENCE_S)
    wait_for(lambda: (tmp_path / "log.old").exists() and read_events(log), "the first event")
    second = phasectl("run", "-o", log, "true")
    assert second.returncode == 125 and "%r" in second.stderr
    assert phasectl("report", "--html", log, f"{log}.old").returncode == 2
    assert [event["command"][0] for event in read_events(log, "start")] == ["sleep"]
    assert (tmp_path / "log.old").read_text() == Log().steps(5).text()
    assert (tmp_path / "link").is_symlink() and log.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["log", "log.old"])
@pytest.mark.parametrize("head", [b"PERFILE2", b"\x28\xb5\x2f\xfd"])
def test_a_log_replaces_no_recording(tmp_path, name, head):
    Log().save(tmp_path / "log")
    (tmp_path / name).write_bytes(head + bytes(99))
    result = phasectl("run", "-o", "log", "touch", "started", cwd=tmp_path)
    assert result.returncode == 125 and "recording" in result.stderr
    assert (tmp_path / name).read_bytes() == head + bytes(99)
    assert not (tmp_path / "started").exists()


@pytest.fixture
def unread(spawn, tmp_path):
    """A run whose log has filled a FIFO, and whose command waits for a line."""
    os.mkfifo(tmp_path / "log")
    with open(os.open(tmp_path / "log", os.O_RDONLY | os.O_NONBLOCK)) as fifo:
        fcntl.fcntl(fifo, fcntl.F_SETPIPE_SZ, 4096)
        os.set_blocking(fifo.fileno(), True)
        run = spawn(PHASECTL, "run", "-o", "log", "sh", "-c",
                    "for i in $(seq 40); do sleep 0.02; done; echo; read line; exit 5",
                    cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE, text=True)
        run.stdout.readline()
        yield run, fifo


def test_a_reader_that_does_not_read_holds_nothing_up_and_loses_nothing(unread):
    run, fifo = unread
    assert "phasectl: sh: " in run.communicate("\n", PATIENCE_S)[1] and run.returncode == 5
    text = fifo.read()
    events = [json.loads(line) for line in text.splitlines()]
    assert len(text) > 4096 and events[-1]["type"] == "end"
    assert [event["seq"] for event in events] == list(range(len(events)))


def test_a_reader_that_does_not_read_stops_no_signal(unread):
    run, _ = unread
    run.terminate()
    assert run.wait(PATIENCE_S) == -signal.SIGTERM and "lacks its end" in run.stderr.read()


@pytest.fixture
def denied(target):
    """A prefix for a command under which the kernel denies perf_event_open."""
    return [target("noperf", "-lseccomp"), PHASECTL]


def test_denied_without_a_daemon(denied, tmp_path):
    result = subprocess.run([*denied, "run", "-o", "log", "touch", "started"], cwd=tmp_path,
                            capture_output=True, text=True)
    assert result.returncode == 125 and result.stderr.count("\n") == 1
    assert "daemon" in result.stderr and os.listdir(tmp_path) == []


@pytest.mark.parametrize("script", ["exit 3", "sleep 2 >&- 2>&- & exit 3"])
def test_denied_with_a_daemon(denied, daemon, tmp_path, script):
    log = tmp_path / "log"
    result = subprocess.run([*denied, "run", "-o", log, "--param", "n=1", "sh", "-c", script],
                            capture_output=True, text=True)
    first, *_, last = read_events(log)
    assert result.returncode == 3 and "no loop found" in result.stderr
    assert (first["command"], first["params"]) == (["sh", "-c", script], {"n": "1"})
    assert last["type"] == "end"
