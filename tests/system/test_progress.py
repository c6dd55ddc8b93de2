"""Which step a job is on and when it will end, in every view; and the nest of its loops."""
import csv
import io
import json
import os
import pty
import select
import subprocess
import time

import pytest
from conftest import PATIENCE_S, PHASECTL, phasectl, wait_for
from logs import MS, Log, Nest

S = 1000 * MS


def answer(command, *arguments, **options):
    result = phasectl(command, "--json", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def counted(done=400, total=1000, steps=12, **loop):
    """A late attach to a program with steps of 100 ms, which keeps count."""
    log = Nest(existing=True).loop(1, total=total, **loop)
    log.done[1] = done
    return log.rounds(1, steps, 100 * MS)


def training(epochs, then=0, totals=True):
    """10 epochs of 20 training steps of 100 ms, and 10 validation steps of 50 ms."""
    log = Nest(counts=totals)

    def announce(loop, main):
        log.loop(loop, main=main, parent=1 if loop > 1 else None,
                 total=(10, 200, 100)[loop - 1] if totals else None,
                 verdict=("it only repeats the job", "alike", "it takes turns")[loop - 1])

    announce(1, False)
    for epoch in range(epochs + 1):
        began, steps = log.now, 30 if epoch < epochs else then
        for loop, n, ns in (2, min(steps, 20), 100 * MS), (3, steps - 20, 50 * MS):
            if n > 0:
                announce(loop, True)
                log.rounds(loop, n, ns)
                if steps > 20 and (loop == 2 or epoch < epochs):
                    announce(loop, False)
        if epoch < epochs:
            log.round(1, began)
    return log.loop(4, main=False, parent=2, rounds=700, verdict="it runs within each step")


def on_terminal(*arguments, until=None):
    master, slave = pty.openpty()
    child = subprocess.Popen([PHASECTL, *map(str, arguments)], stdin=subprocess.DEVNULL,
                             stdout=slave, env={**os.environ, "TERM": "xterm", "LC_ALL": "C"})
    text, deadline = "", time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline and not (until and until in text):
        ended = child.poll() is not None
        if select.select([master], [], [], 0.05)[0]:
            text += os.read(master, 4096).decode()
        elif ended:
            break
    child.kill()
    child.wait()
    os.close(master)
    os.close(slave)
    return text


def test_every_view_has_the_step_and_the_time_left(tmp_path):
    log = counted().save(tmp_path / "log")
    for view in (answer("eta", log), answer("top", log)["jobs"][0],
                 answer("report", log)["programs"][0],
                 answer("explain", "--loops", log)["loops"][0]):
        assert (view["done"], view["total"], view["total_is_limit"]) == (412, 1000, False)
        assert view["remaining_ns"] == pytest.approx(58.8 * S, rel=0.01)
    for command in "eta", "top", "report":
        result = phasectl(command, log)
        assert "step 412 of 1,000; 58." in result.stdout and result.stderr == ""
        assert "[#" not in result.stdout and "[####" in on_terminal(command, log)

    lines = phasectl("export", "-f", "prometheus", log).stdout.splitlines()
    metrics = {line.split("{")[0]: float(line.split()[-1]) for line in lines if "{" in line}
    assert metrics["phased_remaining_seconds"] == pytest.approx(58.8, rel=0.01)
    assert [metrics[f"phased_{name}"] for name in (
        "iterations_total", "iterations_done", "iterations_planned", "progress_ratio",
        "remaining_is_bound")] == [12, 412, 1000, 0.412, 0]


def test_the_user_overrides_the_program(tmp_path):
    eta = answer("eta", counted(total_is_limit=True).save(tmp_path / "log"), "--total", 600,
                 "--done", 500)
    assert (eta["done"], eta["total"], eta["at_most"]) == (500, 600, False)
    assert eta["remaining_ns"] == pytest.approx(10 * S, rel=0.01)


def test_a_finished_job_has_done_its_last_step_and_has_no_time_left(tmp_path):
    log = counted(done=987).emit("process", state="exit").save(tmp_path / "log")
    assert "step 1,000 of 1,000\n" in phasectl("report", log).stdout
    assert "remaining_seconds" not in phasectl("export", "-f", "prometheus", log).stdout


@pytest.mark.parametrize("log, total, words", [
    (counted(total_is_limit=True), [], "step 412 of at most 1,000; at most 58."),
    (Nest(existing=True, counts=False).loop(1).rounds(1, 12, 100 * MS), ["--total", 1000],
     "step 12 or later of 1,000; at most 98.")])
def test_an_upper_bound_is_called_so_and_condemns_no_job(tmp_path, log, total, words):
    log = log.save(tmp_path / "log")
    assert words in phasectl("eta", log, *total).stdout
    assert answer("eta", log, *total, "--deadline", "10s")["verdict"] == "unknown"
    assert answer("eta", log, *total, "--deadline", "1h")["verdict"] == "in_time"


def test_the_deadline_is_slurms(tmp_path):
    log = counted()
    log.emit("process", limit_realtime_ns=1_700_000_031 * S + 200 * MS).save(tmp_path / "log")
    eta = answer("eta", tmp_path / "log")
    assert eta["deadline_ns"] == pytest.approx(30 * S, rel=0.001) and eta["verdict"] == "too_late"
    assert answer("eta", tmp_path / "log", "--deadline", "1h")["verdict"] == "in_time"

    own = {**os.environ, "SLURM_JOB_END_TIME": str(int(time.time()) + 86400)}
    assert answer("eta", counted().save(tmp_path / "other"), env=own)["verdict"] == "in_time"


@pytest.mark.parametrize("epochs, then, left_s", [
    (3, 5, 17.0), (3, 20, 15.5), (3, 24, 15.3), (1, 5, 22.0), (0, 24, 22.8)])
def test_loops_that_take_turns_are_forecast_together(tmp_path, epochs, then, left_s):
    log = training(epochs, then).save(tmp_path / "log")
    eta = answer("eta", log)
    assert (eta["loop"], eta["done"], eta["total"]) == (2, 20 * epochs + min(then, 20), 200)
    assert eta["remaining_ns"] == pytest.approx(left_s * S, rel=0.01)
    assert answer("top", log)["jobs"][0]["done"] == eta["done"]


def test_pauses_are_counted_without_the_programs_totals(tmp_path):
    eta = answer("eta", training(3, 5, totals=False).save(tmp_path / "log"), "--total", 200)
    assert (eta["done"], eta["pause_every"]) == (65, 20)
    assert eta["remaining_ns"] == pytest.approx(17 * S, rel=0.01)


def test_before_the_first_pause_the_forecast_is_a_lower_bound(tmp_path):
    log = training(0, 9).save(tmp_path / "log")
    assert "; at least 19.1 s left" in phasectl("eta", log).stdout
    assert answer("eta", log, "--deadline", "23s")["verdict"] == "unknown"


@pytest.mark.parametrize("usage", [{"stopped_ns": 60 * S}, {}])
def test_one_suspension_does_not_recur(tmp_path, usage):
    log = Log().steps(100).step(blocked_ns=60 * S, **usage).steps(99).save(tmp_path / "log")
    eta = answer("eta", log, "--total", 1200)
    assert eta["remaining_ns"] == pytest.approx(10 * S, rel=0.02)
    assert (eta["high_ns"] < 20 * S) == bool(usage)


def test_checkpoints_recur(tmp_path):
    log = Log()
    for _ in range(4):
        log.steps(49).step(blocked_ns=S, write_bytes=10**9)
    eta = answer("eta", log.save(tmp_path / "log"), "--total", 1200)
    assert eta["remaining_ns"] == pytest.approx(30 * S, rel=0.05)


@pytest.mark.parametrize("cause", ["stopped", "frozen"])
def test_a_held_job_is_called_that(tmp_path, cause):
    log = counted()
    log.now += 5 * S
    log.emit("stall", state="began", loop=1, cause=cause).save(tmp_path / "log")
    assert answer("eta", tmp_path / "log")["state"] == cause
    assert f"the job is {cause}" in phasectl("eta", tmp_path / "log").stdout


def test_a_loop_that_is_over_gives_no_forecast(tmp_path):
    log = counted(total_is_limit=True).emit("loop", loop=1, state="lost").save(tmp_path / "log")
    assert "has left its loop" in phasectl("eta", log).stderr
    assert answer("top", log)["jobs"][0]["remaining_ns"] is None


def test_idle_time_and_other_code_are_no_unreported_steps(tmp_path):
    log = Log(labels={1: "forces", 2: "rebuild", 3: "read_input", 4: "blocked"})
    for phase, ns in (3, 2 * S), (1, 100 * MS), (4, 5 * S), (1, 0):
        log.emit("phase", phase=phase, start_ns=log.now, end_ns=log.now + ns,
                 label=log.labels[phase])
        log.now += ns
    assert answer("eta", log.steps(50).save(tmp_path / "log"), "--total", 1000)["done"] <= 60


def test_an_earlier_loop_is_not_counted(tmp_path):
    log = Nest(counts=False).loop(1).rounds(1, 300, 10 * MS).emit("loop", loop=1, state="lost")
    eta = answer("eta", log.loop(2).rounds(2, 20, 10 * MS).save(tmp_path / "log"), "--total", 500)
    assert (eta["loop"], eta["done"]) == (2, 20)


def test_a_launchers_loop_ends_with_its_exec(tmp_path):
    log = Log().steps(100, forces=100 * MS).emit("summary", main_loop=1)
    log.emit("process", state="exec", command=["real"]).save(tmp_path / "log")
    assert "real has no steps yet" in phasectl("eta", tmp_path / "log", "--total", 999).stderr
    log.index = 0
    eta = answer("eta", log.steps(20).save(tmp_path / "log"), "--total", 999)
    assert eta["done"] == 20 and eta["iteration_ns"] == pytest.approx(10 * MS, rel=0.01)


def test_explain_shows_the_nest(tmp_path):
    log = training(5).save(tmp_path / "log")
    loops = answer("explain", "--loops", log)["loops"]
    assert [(level["loop"], level["parent"], level["main"], level["rounds"])
            for level in loops] == [
        (1, None, False, 5), (2, 1, True, 100), (4, 2, False, 700), (3, 1, False, 50)]
    text = phasectl("explain", "--loops", log).stdout
    assert "    train at train.py:40\n" in text and "not main: it runs within each step" in text


def test_a_cycle_of_parents_is_shown_flat():
    log = Nest().loop(1, parent=2).loop(2, parent=1).loop(3, parent=2).loop(4, parent=9)
    loops = answer("explain", "--loops", "-", input=log.text())["loops"]
    assert [level["depth"] for level in loops] == [0, 0, 1, 0]


def test_a_level_can_be_chosen(tmp_path):
    log = training(5).save(tmp_path / "log")
    assert answer("report", log)["programs"][0]["loop"] == 2
    for view in (answer("report", "--loop", 3, log)["programs"][0],
                 answer("explain", "--loop", 3, log)):
        assert view["loop"] == 3 and view["median_ns"] == pytest.approx(50 * MS, rel=0.01)
    assert answer("diff", "--loop", 3, log, log)["b"]["loop"] == 3
    assert answer("eta", "--loop", 1, log)["remaining_ns"] == pytest.approx(12.5 * S, rel=0.01)
    assert "} 50\n" in phasectl("export", "-f", "prometheus", "--loop", 3, log).stdout


def test_export_follows_a_loop_through_its_ids():
    log = Nest().loop(1).loop(2, main=False, parent=1).rounds(1, 3, MS).rounds(2, 5, MS)
    log.loop(3, replaces=1).rounds(3, 4, MS)
    text = phasectl("export", "-f", "csv", "--loop", 3, "-", input=log.text()).stdout
    assert [row["loop"] for row in csv.DictReader(io.StringIO(text))] == list("1113333")


@pytest.mark.parametrize("command", [["eta"], ["report"], ["explain"], ["export", "-f", "csv"],
                                     ["diff", "-"]])
@pytest.mark.parametrize("loop, cause", [
    (4, "it runs within each step; 700 rounds"), (9, "has no loop 9")])
def test_a_level_without_steps_is_refused(tmp_path, command, loop, cause):
    log = training(2)
    result = phasectl(*command, log.save(tmp_path / "log"), "--loop", loop, input=log.text())
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr


def test_the_live_views_of_a_job_in_slurm(sampling, daemon, spawn, target):
    end_s = int(time.time()) + 3600
    job = spawn(target("tunable"), env={**os.environ, "SLURM_JOB_END_TIME": str(end_s)})
    assert phasectl("attach", "--total", 10**9, job.pid).returncode == 0
    eta = json.loads(wait_for(lambda: phasectl("eta", "--json", job.pid).stdout, "a forecast"))
    assert (3600 - 2 * PATIENCE_S) * S < eta["deadline_ns"] <= 3600 * S

    wait_for(lambda: " left" in phasectl("status", job.pid).stdout, "the time left")
    assert answer("status", job.pid)["jobs"][0]["processes"][0]["total"] == 10**9
    text = on_terminal("watch", job.pid, until=" of 1,000,000,000;")
    assert "[----------] step " in text and " of 1,000,000,000;" in text
