"""A private daemon for tests, and the means to talk to it and look at it."""
import json
import os
import select
import signal
import socket
import subprocess
from pathlib import Path

from conftest import AMPLE, PATIENCE_S, PHASECTL, PHASED, read_events, wait_for

MANAGER = "io.phased.Manager."


class Varlink:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_S)
        self.socket.connect(str(path))
        self.pending = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, method, flags=(), **parameters):
        call = {"method": method if "." in method else MANAGER + method, "parameters": parameters}
        self.socket.sendall(json.dumps({**call, **dict.fromkeys(flags, True)}).encode() + b"\0")

    def receive(self):
        """The next reply, or None once the daemon has hung up."""
        while b"\0" not in self.pending:
            try:
                data = self.socket.recv(1 << 16)
            except ConnectionResetError:
                data = b""
            if not data:
                return None
            self.pending += data
        text, self.pending = self.pending.split(b"\0", 1)
        reply = json.loads(text)
        assert set(reply) <= {"parameters", "continues", "error"}
        return reply

    def call(self, method, flags=(), **parameters):
        self.send(method, flags, **parameters)
        return self.receive()

    def events(self):
        while True:
            reply = self.receive()
            yield from reply["parameters"]["events"]
            if not reply.get("continues"):
                return


class Watcher:
    """`phasectl watch --json`, writing to a file."""

    def __init__(self, service, *arguments, command=(PHASECTL,)):
        self.log = service.folder / f"watch-{len(list(service.folder.glob('watch-*')))}"
        with self.log.open("w") as output:
            self.process = service.spawn(*command, "--socket", service.socket, "watch", "--json",
                                         *arguments, stdout=output, stderr=subprocess.PIPE,
                                         text=True)

    def events(self, kind=None, **keys):
        return [event for event in read_events(self.log, kind) if keys.items() <= event.items()]

    def expect(self, kind, count=1, **keys):
        wait_for(lambda: len(self.events(kind, **keys)) >= count, f"{kind} with {keys}")
        return self.events(kind, **keys)[count - 1]

    def finish(self):
        errors = self.process.communicate(timeout=PATIENCE_S)[1]
        return self.process.returncode, errors


class Service:
    def __init__(self, spawn, folder, settings="", state=None):
        self.spawn, self.folder = spawn, folder
        self.options = ["--state-dir", state] if state else []
        self.socket, self.config, self.log = folder / "sock", folder / "conf", folder / "log"
        self.config.write_text("worker_timeout = 80\n" * ("worker_timeout" not in settings)
                               + f"budget = {AMPLE[1]}%\n" * ("budget" not in settings) + settings)

    def start(self, *wrapper, program=PHASED, **options):
        with self.log.open("w") as log:
            self.process = self.spawn(*wrapper, program, "--socket", self.socket, "--config",
                                      self.config, *self.options, stderr=log, **options)
        self.expect_log("listens on")
        return self

    def stop(self):
        """Under the sanitizers, the status also says that nothing leaked."""
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0, self.log.read_text()
        assert "runtime error" not in self.log.read_text()
        assert "Sanitizer" not in self.log.read_text()

    def expect_log(self, text):
        wait_for(lambda: text in self.log.read_text() or self.process.poll() is not None, text)
        assert text in self.log.read_text()

    def reload(self, outcome):
        self.process.send_signal(signal.SIGHUP)
        self.expect_log(outcome)

    def call(self, method, flags=(), **parameters):
        with Varlink(self.socket) as connection:
            return connection.call(method, flags, **parameters)

    def attach(self, pid, **options):
        reply = self.call("Attach", pid=pid, options=options)
        assert "error" not in reply, reply
        return reply["parameters"]["job"]

    def jobs(self):
        return self.call("List")["parameters"]["jobs"]

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))


def serving(spawn, folder, *state):
    """Yields what starts a daemon with settings. Unless the test ends it, it must stop cleanly."""
    started = []

    def start(settings="", *wrapper, **options):
        started.append(Service(spawn, folder, settings, *state).start(*wrapper, **options))
        return started[-1]

    yield start
    for service in started:
        if service.process.returncode is None:
            service.stop()


def proc_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.split() for key, value in (line.split(":", 1) for line in lines)}


def is_gone(pid):
    try:
        return proc_status(pid)["State"][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def assert_fails(result, *phrases, status=1):
    """One line that holds the cause and the remedy."""
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1), result
    for phrase in phrases:
        assert phrase in result.stderr


def start_obedient(spawn, *command, **options):
    """Starts targets/obedient.c, perhaps under a wrapper, and gives the process a method `do`."""
    process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options)

    def do(order):
        process.stdin.write(order.encode())
        assert select.select([process.stdout], [], [], PATIENCE_S)[0]
        return process.stdout.readline()

    assert process.stdout.readline() == b"ready\n"
    process.do = do
    return process
