"""The plugin, on the two nodes of tests/slurm/cluster."""
import json
import os
import re
import select
import shutil
import subprocess

import pytest
from conftest import BUILD, PATIENCE_S, ROOT, wait_for

CLUSTER = ROOT / "tests/slurm/cluster"
RANKS = "srun --mpi=pmix ./ranks"


class Cluster:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "alice"

    def run(self, script, node="login", user="alice"):
        return subprocess.run([CLUSTER, "on", self.folder, node, user, "sh", "-c", script],
                              capture_output=True, text=True, timeout=PATIENCE_S)

    def output(self, script, *where):
        result = self.run(script, *where)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def submit(self, options, script):
        return self.output(f"sbatch --parsable {options} --wrap '{script}'").strip()

    def text(self, job):
        path = self.home / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def expect(self, job, words):
        wait_for(lambda: words in self.text(job), f"{words} in the job's output")

    def finish(self, job):
        wait_for(lambda: not self.run(f"squeue -h -j {job}").stdout, "the job's end")
        return self.text(job)

    def answer(self, command, *where):
        return json.loads(self.run(f"phasectl --json {command}", *where).stdout or "{}")

    def steps(self, job):
        programs = self.answer(f"report {job}").get("programs")
        return programs[0].get("iterations") if programs else 0


@pytest.fixture(scope="session")
def ranks(tmp_path_factory):
    if os.geteuid() != 0 or subprocess.run(["unshare", "-mnpf", "true"]).returncode != 0:
        pytest.skip("a cluster needs root and namespaces")
    if not (all(map(shutil.which, ["slurmctld", "slurmd", "munged", "mpicc"]))
            and (BUILD / "plugins/slurm/phased-spank.so").exists()):
        pytest.skip("Slurm or Open MPI is not installed: see scripts/packages")
    program = tmp_path_factory.mktemp("mpi") / "ranks"
    subprocess.run(["mpicc", "-O2", "-g", "-o", program, ROOT / "tests/slurm/ranks.c", "-lm"],
                   check=True)
    return program


@pytest.fixture
def start(ranks, spawn, tmp_path):
    def start(*arguments):
        process = spawn(CLUSTER, "serve", tmp_path, *arguments, stdout=subprocess.PIPE)
        assert select.select([process.stdout], [], [], PATIENCE_S)[0]
        assert process.stdout.readline() == b"ready\n"
        shutil.copy(ranks, tmp_path / "alice")
        return Cluster(tmp_path)

    yield start
    for path in *tmp_path.glob("*-phased.log"), *tmp_path.glob("alice/**/*.out"):
        assert not re.search("Sanitizer|runtime error", path.read_text()), path.read_text()


def test_a_job_leaves_one_report_beside_its_output_and_names_the_slow_rank(start):
    cluster = start()
    cluster.output("mkdir out")
    job = cluster.submit("-N2 --phased -o out/%j.out", f"{RANKS} 250 lags")
    cluster.finish(job)
    folder = cluster.home / f"out/phased-{job}"
    assert {path.name for path in folder.glob("*.zst")} == {
        f"{name}.jsonl.zst" for name in ("batch-n1", "0-n1", "0-n2")}
    assert {path.stat().st_uid for path in (folder, *folder.iterdir())} == {61001}

    summary = (folder.parent / f"{job}.out").read_text()
    assert f"phasectl report /run/shared/alice/out/phased-{job}" in summary
    program, = cluster.answer(f"report out/phased-{job}")["programs"]
    assert [(rank["host"], rank["lagging"]) for rank in program["ranks"]] == [("n1", False),
                                                                              ("n2", True)]
    assert program["total"] == 250 and 249 <= program["done"] <= 250

    entry, = cluster.answer("history", "n2")["jobs"]
    assert (entry["slurm_job"], entry["uid"]) == (int(job), 61001)
    assert cluster.answer(f"report {job}", "n2")["programs"]
    assert cluster.answer("history", "n2", "bob") == {"jobs": []}
    assert cluster.run(f"phasectl report {entry['job_id']}", "n2", "bob").returncode == 1


def test_a_deadlock_that_is_killed_leaves_its_stacks(start):
    cluster = start()
    job = cluster.submit("-N2 --phased", f"{RANKS} 1000000 hangs")
    wait_for(lambda: cluster.steps(job), "steps")
    cluster.output("touch hang")
    for node in "n1", "n2":
        cluster.output(f"phasectl wait --stalled phased-{job}/0-{node}.jsonl.zst")
    cluster.output(f"scancel {job}")
    cluster.finish(job)

    odd = cluster.answer(f"stacks {job}")["stacks"][0]
    assert odd["name"] == "rank 1 on n2" and "write_restart" in json.dumps(odd["where"])
    assert "write_restart" in cluster.output(f"phasectl report {job}").splitlines()[0]
    batch = cluster.answer(f"report phased-{job}/batch-n1.jsonl.zst")
    assert not batch["programs"][0]["findings"]


def test_a_job_that_will_not_make_it_is_told_and_signalled(start):
    cluster = start()
    job = cluster.submit("-N2 --time=3 --comment=mine --phased-signal=USR1@155",
                         f"{RANKS} 1000000 listens")
    cluster.expect(job, "will not finish within its time limit")
    wait_for(lambda: cluster.output(f"squeue -h -j {job} -o %k").startswith(
        "mine; phased: will not finish"), "the comment")
    text = cluster.finish(job)
    assert "rank 0 saves" in text and "rank 1 saves" in text and text.count("sent signal") == 1
    assert cluster.answer("eta --like ./ranks 1000000 listens")["whole_ns"] > 600e9


def test_a_job_goes_on_across_a_crash_of_its_daemon(start):
    cluster = start()
    job = cluster.submit("--phased", "./ranks 1000000 listens")
    wait_for(lambda: cluster.steps(job), "steps")
    cluster.output("kill -KILL $(cat /run/node/phased.pid)", "n1", "root")
    wait_for(lambda: len(cluster.answer(f"report {job}").get("jobs", [])) == 2, "a second part")
    cluster.output(f"scancel {job}")
    assert "for more: phasectl report" in cluster.finish(job)


@pytest.mark.parametrize("fault, words", [
    ("touch /run/node/down; kill $(cat /run/node/phased.pid); "
     "while [ -e $PHASED_SOCKET ]; do sleep 0.1; done", "no daemon listens"),
    ("echo max_jobs = 1 >>/run/shared/etc/phased.conf; kill -HUP $(cat /run/node/phased.pid)",
     "limit of 1 jobs"),
    ("kill -STOP $(cat /run/node/phased.pid)", ""),
], ids=["absent", "full", "stopped"])
def test_a_daemon_in_trouble_does_not_touch_the_job(start, fault, words):
    cluster = start()
    cluster.output(fault, "n1", "root")
    job = cluster.submit("-w n1 -n2 --phased", "srun sh -c \"until [ -e go ]; do sleep 0.1; done; "
                         "echo fine\"; exit 3")
    cluster.expect(job, words)
    cluster.output("touch go")
    assert cluster.finish(job).count("fine\n") == 2
    assert "ExitCode=3:0" in cluster.output(f"scontrol show job {job}")


def test_a_folder_that_is_anothers_gets_no_log(start):
    cluster = start()
    cluster.output("mkdir -m 777 /run/shared/alice/phased-1", "login", "root")
    job = cluster.submit("--phased", "until [ -e go ]; do sleep 0.1; done; echo fine")
    cluster.expect(job, "the job goes on")
    cluster.output("touch go")
    assert "fine" in cluster.finish(job) and not list((cluster.home / "phased-1").iterdir())


def test_who_decides_whether_a_job_is_followed(start):
    cluster = start("default=on")
    assert cluster.run("srun --phased=off sleep 1").stderr == ""
    assert not list(cluster.home.glob("phased-*"))
    cluster.output("srun sh -c 'until [ -s phased-2/0-n1.jsonl.zst ]; do sleep 0.1; done'")
    for option in "--phased=maybe", "--phased-signal=KILL", "--phased-signal=USR1@soon":
        result = cluster.run(f"sbatch {option} --wrap true")
        assert result.returncode != 0 and "takes" in result.stderr


def test_run_says_that_it_cannot_see_the_tasks_of_srun(start):
    result = start().run("phasectl run -- srun --phased=off sleep 1", "login", "root")
    assert result.stderr.count("srun --phased") == 1
