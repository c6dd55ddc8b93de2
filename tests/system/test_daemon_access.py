"""The rules of docs/security.md against the real kernel, with numeric uids that own nothing."""
import errno
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import KEEPER, PATIENCE_S, PHASECTL, PHASED, WORKER, phasectl, wait_for
from service import Service, Watcher, assert_fails, proc_status, start_obedient

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users needs root")

ALICE, BOB = 61001, 61002
CONTAINER = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"]
OPEN_LOG = """import json, socket, sys
with socket.socket(socket.AF_UNIX) as daemon:
    daemon.connect(sys.argv[1])
    daemon.send(json.dumps({"method": "io.phased.Manager.OpenLog",
                            "parameters": {"job_id": sys.argv[2]}}).encode() + b"\\0")
    print(daemon.recv(4096))"""


def be(uid, *more, gid=None):
    groups = [] if any("groups" in option for option in more) else ["--clear-groups"]
    return ["setpriv", f"--reuid={uid}", f"--regid={gid or uid}", *groups, *more]


def child_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children")
    return int(wait_for(children.read_text, "a child").split()[0])


@pytest.fixture(scope="module")
def public(target):
    """Programs where every user can run them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for program in PHASECTL, PHASED, WORKER, KEEPER, target("obedient"):
            shutil.copy(program, folder)
        yield folder


@pytest.fixture
def folder(public):
    folder = Path(tempfile.mkdtemp(dir=public))
    folder.chmod(0o755)
    return folder


@pytest.fixture
def service(spawn, folder):
    service = Service(spawn, folder).start()
    service.socket.chmod(0o666)
    yield service
    service.stop()


@pytest.fixture
def ask(service, public):
    def run(caller, *arguments):
        command = [*caller, public / "phasectl", "--socket", service.socket, *arguments]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True,
                              timeout=PATIENCE_S)
    return run


@pytest.fixture
def containers():
    if subprocess.run([*be(ALICE), *CONTAINER, "true"]).returncode != 0:
        pytest.skip("users may not make namespaces here")


def test_history_is_its_owners_and_roots_alone(spawn, folder, public, monkeypatch):
    service = Service(spawn, folder, f"attach_user = {ALICE + 100}\n", folder / "state").start()
    service.socket.chmod(0o666)
    monkeypatch.setenv("PHASED_SOCKET", str(service.socket))
    owner = be(ALICE + 100)
    job = spawn(*owner, "sleep", 600)
    entry, = wait_for(service.jobs, "the rule")
    assert (entry["pid"], entry["owner_uid"]) == (job.pid, ALICE + 100)
    service.call("Detach", pid=job.pid)

    def run(caller, *arguments):
        return subprocess.run([*caller, *map(str, arguments)], capture_output=True, cwd=folder)

    for caller, sees in (owner, True), ([], True), (be(BOB), False):
        listed = json.loads(run(caller, public / "phasectl", "history", "--json").stdout)["jobs"]
        assert len(listed) == sees
        assert (b"NoSuchJob" not in run(caller, "/usr/bin/python3", "-c", OPEN_LOG, service.socket,
                                        entry["job_id"]).stdout) == sees
    assert run(be(BOB), "ls", folder / "state/history").returncode != 0
    assert "NoSuchJob" in service.call("OpenLog", job_id=f"../{ALICE + 100}/{entry['job_id']}")[
        "error"]
    service.stop()


def visible(ask, caller):
    return [job["pid"] for job in json.loads(ask(caller, "list", "--json").stdout)["jobs"]]


@pytest.mark.parametrize("caller, runner, order, refusal", [
    (be(ALICE), be(ALICE), None, None),
    (be(BOB), be(ALICE), None, "another user"),
    (be(ALICE), [], None, "another user"),
    (be(ALICE), ["setpriv", f"--ruid={BOB}", f"--euid={ALICE}"], None, "another user"),
    (be(ALICE), be(ALICE, gid=BOB), None, "another group"),
    (be(ALICE), be(ALICE), "u", "not dumpable"),
    (be(ALICE), be(ALICE, "--inh-caps=+net_raw", "--ambient-caps=+net_raw"), None, "capabilities"),
    (["setpriv", "--bounding-set=-all"], be(ALICE), None, "another user"),
    ([], be(ALICE), "u", None),
])
def test_a_caller_attaches_to_what_the_kernel_would_show_them(service, ask, spawn, public, caller,
                                                              runner, order, refusal):
    job = start_obedient(spawn, *runner, public / "obedient")
    if order:
        job.do(order)
    kernel = subprocess.run([*caller, "readlink", f"/proc/{job.pid}/exe"], capture_output=True)
    assert (kernel.returncode == 0) == (refusal is None)

    result = ask(caller, "attach", job.pid)
    if refusal:
        assert_fails(result, "permission denied", refusal, "attach as a user who")
        assert service.jobs() == []
    else:
        assert result.returncode == 0, result.stderr
        worker = service.jobs()[0]["worker_pid"]
        assert proc_status(worker)["Uid"] == [str(ALICE)] * 4
        assert subprocess.run([*be(ALICE), "readlink", f"/proc/{worker}/exe"]).returncode != 0


def test_the_sockets_mode_keeps_strangers_out(service, ask):
    service.socket.chmod(0o660)
    assert_fails(ask(be(ALICE), "list"), "no permission", "group 'phased'")


def test_another_user_sees_nothing_of_a_job(service, ask, spawn, public):
    before = start_obedient(spawn, *be(ALICE), public / "obedient")
    after = start_obedient(spawn, *be(ALICE), public / "obedient")
    own = start_obedient(spawn, *be(BOB), public / "obedient")
    service.attach(before.pid)
    service.attach(own.pid)
    bob = Watcher(service, command=[*be(BOB), public / "phasectl"])
    bob.expect("start")
    assert ask(be(ALICE), "attach", after.pid).returncode == 0

    assert visible(ask, be(ALICE)) == [before.pid, after.pid] and visible(ask, be(BOB)) == [own.pid]
    for command in "watch", "status", "detach":
        assert_fails(ask(be(BOB), command, before.pid), "not attached, or not yours")
    assert_fails(ask(be(BOB), "attach", before.pid), "another user")
    service.call("Detach", pid=own.pid)
    bob.expect("end")
    assert {event["pid"] for event in bob.events()} == {own.pid}

    before.do("u")
    assert visible(ask, be(ALICE)) == [after.pid]
    assert ask(be(ALICE), "detach", after.pid).returncode == 0


@pytest.mark.parametrize("bpf", [True, False])
@pytest.mark.parametrize("mode", [0o4755, 0o2755, 0o711])
def test_a_job_does_not_follow_an_exec_into_privilege(service, spawn, public, folder, bpf, mode):
    """Root attaches, so only the rule that a job never outgrows its first process stops it."""
    program = Path(shutil.copy(public / "obedient", folder / "guarded"))
    os.chown(program, BOB, BOB)
    program.chmod(mode)
    job = start_obedient(spawn, *be(ALICE), public / "obedient", program, "secret-argument")
    service.attach(job.pid, no_bpf=not bpf)
    watcher = Watcher(service, job.pid)
    watcher.expect("start")
    assert job.do("x") == b"ready\n"
    if Path(f"/proc/{job.pid}/status").stat().st_uid != 0:
        pytest.skip("the temporary folder is mounted nosuid")

    job.do("w")
    assert watcher.finish() == (0, "")
    assert job.poll() is None and "relax_grid" not in watcher.log.read_text()
    assert not [e for e in watcher.events("process") if e["command"][:1] == [str(program)]]


def test_a_container_gets_its_own_symbols_and_pids(service, ask, spawn, public, folder, containers):
    script = f"mount -t tmpfs none {folder}; cp {public}/obedient {folder}; exec {folder}/obedient"
    outer = start_obedient(spawn, *be(ALICE), *CONTAINER, "--mount", "sh", "-c", script)
    pid = child_of(outer.pid)
    inside = [*be(ALICE), "nsenter", f"--target={pid}", "--user", "--pid", "--preserve-credentials"]
    host_job = start_obedient(spawn, *be(ALICE), public / "obedient")
    service.attach(host_job.pid)

    assert_fails(ask(be(BOB), "attach", pid), "another user")
    assert_fails(ask(inside, "attach", pid), "your pid namespace")
    assert ask(inside, "attach", "--budget=5", 1).returncode == 0
    assert visible(ask, inside) == [pid] and visible(ask, be(ALICE)) == [host_job.pid, pid]

    watcher = Watcher(service, pid)
    outer.do("w")
    wait_for(lambda: "relax_grid" in watcher.log.read_text(), "the container's symbols")
    assert not [region for event in watcher.events("prediction") for region in event["regions"]
                if int(region["end"], 16) >> 63]
    assert ask(inside, "detach", 1).returncode == 0
    assert ask(be(ALICE), "attach", pid).returncode == 0


def test_a_job_under_apptainer_keeps_its_ids_and_has_its_own_files(service, ask, spawn, public,
                                                                   folder, containers):
    """Its user namespace maps its user to itself, and its root is an image that only it sees."""
    script = (f"mount -t tmpfs none {folder}; cd {folder}; mkdir opt; "
              "for f in /usr /lib /lib64 /proc; do mkdir .$f; mount --rbind $f .$f; done; "
              f"cp {public}/obedient opt; "
              "exec /usr/sbin/chroot . setpriv --inh-caps=-all --ambient-caps=-all /opt/obedient")
    job = start_obedient(spawn, *be(ALICE), "unshare", "--map-current-user", "--keep-caps",
                         "--mount", "sh", "-ec", script)
    assert_fails(ask(be(BOB), "attach", job.pid), "another user")
    assert ask(be(ALICE), "attach", "--budget=5", job.pid).returncode == 0
    entry, = service.jobs()
    assert entry["owner_uid"] == ALICE
    assert proc_status(entry["worker_pid"])["Uid"] == [str(ALICE)] * 4

    watcher = Watcher(service, job.pid)
    job.do("w")
    wait_for(lambda: "relax_grid" in watcher.log.read_text(), "the image's symbols")


def test_a_new_user_namespace_gains_nothing_outside(ask, spawn, public, containers):
    job = start_obedient(spawn, *be(ALICE), public / "obedient")
    assert_fails(ask([*be(ALICE), "unshare", "--map-root-user"], "attach", job.pid),
                 "user namespace")


def test_a_program_that_only_a_group_may_read_has_symbols(service, spawn, public, folder):
    program = Path(shutil.copy(public / "obedient", folder))
    os.chown(program, 0, BOB)
    program.chmod(0o750)
    job = start_obedient(spawn, *be(ALICE, f"--groups={BOB + 1},{BOB}"), program)
    worker = service.attach(job.pid)["worker_pid"]
    assert proc_status(worker)["Groups"] == [str(BOB), str(BOB + 1)]
    watcher = Watcher(service, job.pid)
    job.do("w")
    wait_for(lambda: "relax_grid" in watcher.log.read_text(), "the program's symbols")


def test_limits_count_for_each_user(service, ask, spawn, public):
    service.config.write_text("max_jobs = 1\n")
    service.reload("reloaded")
    jobs = [start_obedient(spawn, *be(uid), public / "obedient") for uid in (ALICE, ALICE, BOB)]
    assert ask(be(ALICE), "attach", jobs[0].pid).returncode == 0
    assert_fails(ask(be(ALICE), "attach", jobs[1].pid), "max_jobs")
    assert ask(be(BOB), "attach", jobs[2].pid).returncode == 0


def test_an_unprivileged_daemon_serves_its_own_user(spawn, public, folder):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("users may not sample here")
    os.chown(folder, ALICE, ALICE)
    service = Service(spawn, folder).start(*be(ALICE), program=public / "phased")
    own = start_obedient(spawn, *be(ALICE), public / "obedient")
    other = start_obedient(spawn, *be(BOB), public / "obedient")
    command = [*be(ALICE), public / "phasectl"]

    def attach(job):
        return subprocess.run([*command, "--socket", service.socket, "attach", str(job.pid)],
                              capture_output=True, text=True, timeout=PATIENCE_S)

    assert_fails(attach(other), "another user's")
    assert_fails(phasectl("--socket", service.socket, "list"), "only its own user")
    assert attach(own).returncode == 0
    watcher = Watcher(service, own.pid, command=command)
    own.do("w")
    wait_for(lambda: "relax_grid" in watcher.log.read_text(), "a phase")
    service.stop()


def test_a_worker_has_no_way_to_the_hosts_files(service, spawn, public):
    job = start_obedient(spawn, *be(ALICE), public / "obedient")
    worker = Path(f"/proc/{service.attach(job.pid)['worker_pid']}")
    watcher = Watcher(service, job.pid)
    job.do("w")
    wait_for(lambda: "relax_grid" in watcher.log.read_text(), "the program's symbols")

    assert sorted(os.listdir(worker / "root")) == ["proc", "sys"]
    assert (worker / "cwd").samefile(worker / "root")
    assert not any(os.path.isdir(descriptor) for descriptor in (worker / "fd").iterdir())
    for link in "root", "cwd", "exe", "fd/0", f"task/{job.pid}/root":
        with pytest.raises(OSError) as refusal:
            (worker / f"root/proc/{job.pid}" / link).stat()
        assert refusal.value.errno == errno.ELOOP


@pytest.mark.parametrize("mode, named", [(0o755, True), (0o700, False)])
def test_a_debug_file_is_sought_with_the_targets_rights(service, spawn, public, folder, mode,
                                                        named):
    program, debug = folder / "obedient", folder / ".debug/obedient"
    debug.parent.mkdir()
    shutil.copy(public / "obedient", debug)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", debug, program],
                   check=True)
    debug.parent.chmod(mode)
    job = start_obedient(spawn, *be(ALICE), program)
    service.attach(job.pid)
    watcher = Watcher(service, job.pid)
    job.do("w")
    wait_for(lambda: ("relax_grid" if named else "obedient+0x") in watcher.log.read_text(), "names")
    assert ("relax_grid" in watcher.log.read_text()) == named


def test_python_in_a_container_has_its_frames_and_its_count(service, spawn, folder, containers):
    program = "def train():\n for batch in range(1000000):\n  sum(range(300000))\ntrain()"
    script = (f"mount -t tmpfs none {folder}; cp /usr/bin/python3 {folder}; "
              f"exec {folder}/python3 -c '{program}'")
    pid = child_of(spawn(*be(ALICE), *CONTAINER, "--mount", "sh", "-c", script).pid)
    wait_for(lambda: Path(f"/proc/{pid}/comm").read_text() == "python3\n", "the interpreter")
    service.attach(pid)
    watcher = Watcher(service, pid)

    loop = wait_for(lambda: [loop for loop in watcher.events("loop") if loop["main"]
                             and loop["total"]], "a loop with a total")[0]
    assert (loop["total"], loop["where"][0]["function"]) == (1000000, "train")
    wait_for(lambda: any(step.get("done") for step in watcher.events("iteration")), "its count")
