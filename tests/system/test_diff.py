"""What diff takes for a change of the program, and which steps diff, model and tune compare."""
import json
import random

import pytest
from conftest import phasectl
from logs import MS, Log, Nest


def solver(path, forces=1.0, rebuild=1.0, runs=1, steal=None, **usage):
    """Two phases of 10 ms, each scaled by its factor, with noise."""
    rng, text = random.Random(path.name), ""
    for run in range(runs):
        log = Log(f"{path.name}{run}", cpus=4)
        for _ in range(100):
            log.step(forces=int(10 * MS * forces * rng.gauss(1, 0.03)),
                     rebuild=int(10 * MS * rebuild * rng.gauss(1, 0.03)), **usage)
        text += log.emit("summary", main_loop=1, steal=steal).text()
    path.write_text(text)
    return path


@pytest.mark.parametrize("change, words", [
    ({"forces": 1.2, "rebuild": 1.2}, "No phase stands out"),
    ({"forces": 1.3, "rebuild": 1.15}, "No phase stands out"),
    ({"runqueue_ns": 30 * MS}, "B waited longer for a core"),
    ({"forces": 2, "rebuild": 2, "steal": 0.5}, "hypervisor")])
def test_a_changed_machine_is_no_regression(tmp_path, change, words):
    a, b = solver(tmp_path / "a"), solver(tmp_path / "b", **change)
    result = phasectl("diff", a, b)
    assert result.returncode == 0 and "Single runs cannot decide" in result.stdout
    assert words in " ".join(result.stdout.split())
    assert json.loads(phasectl("diff", "--json", b, a).stdout)["verdict"] == "undecided"


@pytest.mark.parametrize("change", [
    {"rebuild": 1.2}, {"forces": 1.1, "rebuild": 2}, {"forces": 0.95, "rebuild": 1.5},
    {"blocked_ns": 3 * MS}, {"rebuild": 1.5, "runqueue_ns": 5 * MS}, {"forces": 2, "rebuild": 2}])
def test_a_changed_program_is_one(tmp_path, change):
    a, b = solver(tmp_path / "a"), solver(tmp_path / "b", **change)
    assert phasectl("diff", a, b).returncode == 3
    assert "B is faster" in phasectl("diff", b, a).stdout


def test_repeated_runs_decide_a_change_of_all_phases(tmp_path):
    a, b = solver(tmp_path / "a", runs=3), solver(tmp_path / "b", 1.2, 1.2, runs=3)
    assert phasectl("diff", a, b).returncode == 3


def nested(path, main, ns, built=None, **keys):
    """A run whose main loop is 1 or 2. `built` tells one build of the program from another."""
    log = Nest(job=path.name, **keys)
    for loop in 1, 2:
        log.loop(loop, main=loop == main, parent=loop - 1 or None, code=hex(loop + (built or 0)))
    log.emit("phase", phase=1, label="solve", start_ns=log.now, end_ns=log.now + 20 * ns)
    functions = [{"name": "solve", "code": hex(99 + (built or 0)), "share": 1}]
    return log.rounds(main, 20, ns).emit(
        "summary", profile=[{"phase": 1, "label": "solve", "functions": functions}]).save(path)


def test_diff_refuses_steps_of_different_loops(tmp_path):
    result = phasectl("diff", nested(tmp_path / "a", 2, MS), nested(tmp_path / "b", 1, 9 * MS))
    assert (result.returncode, result.stdout) == (1, "")
    assert all(word in result.stderr for word in ("different loops", "train.py:10", "train.py:20"))


def test_diff_knows_a_loop_in_a_new_build(tmp_path):
    a = nested(tmp_path / "a", 1, MS)
    assert phasectl("diff", a, nested(tmp_path / "b", 1, 9 * MS, built=16)).returncode == 3
    assert phasectl("diff", a, nested(tmp_path / "c", 2, 9 * MS, built=16)).returncode == 1


def test_diff_knows_the_loops_of_old_logs_by_what_they_run(tmp_path):
    a = Log().steps(20).save(tmp_path / "a")
    b = Log(labels={1: "parse"}).steps(20, forces=30 * MS).save(tmp_path / "b")
    assert "different loops" in phasectl("diff", a, b).stderr


def test_model_refuses_steps_of_different_loops(tmp_path):
    logs = [nested(tmp_path / f"n{n}", 1, n * MS, params={"n": str(n)}) for n in (1, 2, 4, 8)]
    assert phasectl("model", *logs).returncode == 0
    result = phasectl("model", *logs, nested(tmp_path / "odd", 2, MS, params={"n": "16"}))
    assert result.returncode == 1 and "different loops" in result.stderr and "odd" in result.stderr


def test_tune_refuses_steps_of_different_loops(sampling, target):
    result = phasectl("tune", "--param", "WAY=a,b", target("two-ways"))
    assert (result.returncode, result.stdout) == (1, "") and "different loops" in result.stderr
