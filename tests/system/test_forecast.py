"""eta and model on written logs, which hold only the keys that every log has; tune for real."""
import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import AMPLE, PATIENCE_S, PHASECTL, ROOT, phasectl, read_events, wait_for
from logs import Log

MS = 1_000_000


def write_log(path, phases, steps=40, params=None, unreported=0, noise=0.0, process=None,
              profile=None, queued=0.0, **start):
    """`phases` gives each label's milliseconds in a step."""
    rng = random.Random(path.name)
    now = 1000 * MS
    events = [{"type": "start", "format": 1, "command": ["solver"], "host": "a", "cpu": "Xeon",
               "params": params or {}, "time_ns": 0, **start},
              {"type": "process", "state": "exec", **(process or {})}]
    if steps:
        events.append({"type": "loop", "loop": 1, "state": "found", "main": True})
    for index in range(-unreported, steps):
        began = now
        for number, (label, ms) in enumerate(phases.items(), 1):
            end = now + int(ms * MS * rng.gauss(1, noise))
            events.append({"type": "phase", "phase": number, "label": label, "start_ns": now,
                           "end_ns": end, "time_ns": end})
            now = end
        if index >= 0:
            events.append({"type": "iteration", "loop": 1, "index": index, "count": 1,
                           "start_ns": began, "end_ns": now, "time_ns": now})
        if queued:
            events[-1].update(accounting="exact", runqueue_ns=int((now - began) * queued),
                              user_ns=int((now - began) * (1 - queued)))
    if profile:
        events.append({"type": "summary", "profile": profile, "time_ns": now})
    common = {"job_id": path.name, "pid": 9, "time_ns": 0}
    path.write_text("".join(json.dumps({**common, "seq": seq, **event}) + "\n"
                            for seq, event in enumerate(events)))
    return path


def answer(*arguments, **options):
    result = phasectl(arguments[0], "--json", *arguments[1:], **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def refusal(*arguments):
    result = phasectl(*arguments)
    assert result.returncode != 0 and result.stdout == "" and result.stderr.count("\n") == 1
    return result.stderr


def test_eta_of_a_log_without_an_end(tmp_path):
    log = write_log(tmp_path / "log", {"solve": 100}, noise=0.02, total=1040)
    eta = answer("eta", log, "--deadline", "0:30")
    assert eta["low_ns"] < 100_000 * MS < eta["high_ns"]
    assert eta["remaining_ns"] == pytest.approx(100_000 * MS, rel=0.02)
    assert eta["steps_fit_low"] < 300 < eta["steps_fit_high"]
    assert (eta["done"], eta["slurm_time"]) == (40, "00:03:00")
    assert "will not make it" in phasectl("eta", log, "--deadline", "30s").stdout
    assert "will not make it" in phasectl("eta", log, "--deadline", "0:00").stdout
    unlimited = answer("eta", log, "--deadline", "UNLIMITED")
    assert (unlimited["remaining_ns"], unlimited["steps_fit"]) == (eta["remaining_ns"], None)


def test_eta_counts_unreported_steps(tmp_path):
    eta = answer("eta", write_log(tmp_path / "log", {"solve": 100}, unreported=20), "--total", 100)
    assert (eta["seen"], eta["done"]) == (40, 60)
    assert eta["remaining_ns"] == pytest.approx(4000 * MS, rel=0.01)


def test_eta_after_a_late_attach(tmp_path):
    log = write_log(tmp_path / "log", {"solve": 100}, process={"existing": True})
    assert "--done" in phasectl("eta", log, "--total", 1000).stderr
    eta = answer("eta", log, "--total", 1000, "--done", 900)
    assert eta["remaining_ns"] == pytest.approx(10_000 * MS, rel=0.01)


@pytest.mark.parametrize("steps, options, cause", [
    (0, ["--total", 9], "no loop"), (3, ["--total", 9], "too few steps"), (9, [], "--total"),
    (40, ["--total", 9], "more than the total"), (9, ["--deadline", "soon"], "--deadline")])
def test_eta_refuses(tmp_path, steps, options, cause):
    assert cause in refusal("eta", write_log(tmp_path / "log", {"solve": 1}, steps), *options)


def test_model_reads_numbers_as_people_write_them(tmp_path):
    def predict(spellings, at):
        logs = [write_log(tmp_path / text, {"sweep": 10 * 2**i}, params={"n": text})
                for i, text in enumerate(spellings)]
        return answer("model", "--predict", f"n={at}", *logs)["iteration_ns"]

    assert (predict(["1,000", "2_000", "4k", "0.008M", "16 K"], "32,000")
            == predict(["1000", "2000", "4000", "8000", "16000"], "32000"))


def sizes(tmp_path, values=(10, 20, 40, 80, 160)):
    return [write_log(tmp_path / f"n{n}", {"sweep": n, "factor": n * n / 400}, params={"n": str(n)})
            for n in values]


def test_model_finds_the_phase_that_will_dominate(tmp_path):
    model = answer("model", *sizes(tmp_path), "--predict", "n=800")
    assert [phase["formula"] for phase in model["phases"]] == ["1e+06 * n", "2500 * n^2"]
    assert model["iteration_ns"] == pytest.approx(2400 * MS, rel=0.001)
    assert model["low_ns"] < model["iteration_ns"] < model["high_ns"]
    assert model["dominant"] == "factor"


def test_model_knows_ranks_and_keeps_communication_apart(tmp_path):
    def profile(label):
        return [{"phase": 1, "label": label, "functions": [{"code": "0x1", "share": 1}]},
                {"phase": 2, "label": "exchange", "kind": "communication"}]

    logs = [write_log(tmp_path / f"{n}-{p}", {f"pair {n}": n / p, "exchange": p ** 0.5}, 8,
                      {"n": str(n)}, process={"rank": 0, "ranks": p}, profile=profile(f"pair {n}"))
            for n in (100, 200, 400) for p in (1, 4, 16, 64)]
    model = answer("model", *logs, "--predict", "n=800,ranks=256")
    assert [(phase["class"], phase["formula"]) for phase in model["phases"]] == [
        ("computation", "1e+06 * n * ranks^-1"), ("communication", "1e+06 * ranks^(1/2)")]
    assert "--predict ranks=" in refusal("model", *logs, "--predict", "n=800")


def test_model_leaves_out_what_neighbours_took(tmp_path):
    crowded = write_log(tmp_path / "crowded", {"sweep": 400, "factor": 200}, params={"n": "200"},
                        queued=0.5, cpus=2)
    result = phasectl("model", "--json", *sizes(tmp_path), crowded, "--predict", "n=800")
    assert json.loads(result.stdout)["iteration_ns"] == pytest.approx(2400 * MS, rel=0.001)
    assert "crowded lost 50%" in result.stderr


def test_model_falls_back_on_a_regression(tmp_path):
    logs = [write_log(tmp_path / f"{n}{name}", {"solve": n * cost}, 8, {"n": str(n), "way": name})
            for n in (1, 2, 4, 8) for name, cost in (("cg", 1), ("lu", 3))]
    model = answer("model", *logs, "--predict", "n=6", "--predict", "way=lu")
    assert model["method"] == "regression"
    assert model["iteration_ns"] == pytest.approx(18 * MS, rel=0.03)
    assert "no run had way=qr" in refusal("model", *logs, "--predict", "n=6,way=qr")


def test_model_exports_for_extrap(tmp_path):
    lines = phasectl("model", "--extrap", "-", *sizes(tmp_path)).stdout.splitlines()
    assert len(lines) == 15
    assert json.loads(lines[1]) == {"params": {"n": 10}, "callpath": "step->computation->sweep",
                                    "metric": "time", "value": pytest.approx(0.01)}


@pytest.mark.parametrize("odd, cause", [
    ({"command": ["other"]}, "different programs"), ({"cpu": "EPYC"}, "different machines"),
    ({"phases": {"train": 5}}, "different programs"), ({"params": {}}, "lacks the parameter n"),
    ({"steps": 0}, "no loop")])
def test_model_names_the_odd_log(tmp_path, odd, cause):
    log = write_log(tmp_path / "odd", **{"phases": {"sweep": 5}, "params": {"n": "5"}, **odd})
    message = refusal("model", *sizes(tmp_path), log)
    assert cause in message and str(log) in message


def test_model_refuses_what_the_data_cannot_carry(tmp_path):
    logs = sizes(tmp_path)
    assert "too few points" in refusal("model", *logs[:3])
    assert "no log has the parameter m" in refusal("model", *logs, "--predict", "m=1")
    assert "same in every run" in refusal("model", *logs, "--predict", "n=1,ranks=8")
    assert "too far" in refusal("model", *logs, "--predict", "n=1e9")
    chaos = [write_log(tmp_path / f"c{n}", {"solve": ms}, 8, {"n": str(n)})
             for n, ms in enumerate((50, 3, 90, 7, 2, 40), 1)]
    assert "do not explain" in refusal("model", *chaos)


def alive(pid_file):
    return [pid for pid in pid_file.read_text().split() if Path("/proc", pid).exists()]


def test_tune_finds_the_fastest_and_ends_only_its_own(sampling, spawn, target, tmp_path):
    bystander = spawn(target("signals"), stdout=subprocess.DEVNULL)
    script = f"setsid sleep {PATIENCE_S} & echo $! $$ >> pids; exec {target('tunable')} {{N}}"
    result = answer("tune", "--param", "N=8, 0, 1", "--param", "WORK=2", "sh", "-c", script,
                    cwd=tmp_path)
    assert result["best"] == {"N": "1", "WORK": "2"}
    assert [trial["error"] for trial in result["trials"] if trial["params"]["N"] == "0"] == [
        "exit status 9: no work"]
    assert alive(tmp_path / "pids") == [] and bystander.poll() is None


def test_tune_compares_the_time_for_each_unit(sampling, target):
    """A step costs 1 + BATCH / 8: the larger batch has the longer step, and is far the faster."""
    script = f"exec {target('tunable')} $((1 + BATCH / 8))"
    result = answer("tune", "--per", "BATCH", "--param", "BATCH=1,32", "sh", "-c", script)
    assert result["best"] == {"BATCH": "32"}
    assert result["unit_ns"] == pytest.approx(result["iteration_ns"] / 32, abs=1)

    for values in "BATCH=0,1", "BATCH=small,large", "OTHER=1,2":
        refused = phasectl("tune", "--per", "BATCH", "--param", values, "true")
        assert refused.returncode == 2 and "numbers above 0" in refused.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_tune_leaves_nothing_when_it_is_ended(sampling, spawn, tmp_path, number):
    pids = tmp_path / "pids"
    tune = spawn(PHASECTL, "tune", "--param", "N=1,2", "sh", "-c",
                 f"sleep {PATIENCE_S} & echo $! $$ > pids; wait", cwd=tmp_path)
    wait_for(lambda: pids.exists() and alive(pids), "the trial")
    os.killpg(tune.pid, number)
    assert tune.wait(PATIENCE_S) == -number
    wait_for(lambda: not alive(pids), "the trial's end")


@pytest.mark.parametrize("command, cause", [
    (["true"], "before a loop was found"), (["sleep", "9"], "--timeout"),
    (["/no/such/program"], "cannot run")])
def test_tune_without_steps(sampling, command, cause):
    result = phasectl("tune", "--timeout", "300ms" if "sleep" in command else "99", "--param",
                      "N=1,2", *command)
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr


@pytest.mark.parametrize("host, strayed, widens", [("node", 0.2, True), ("node", 0.001, False),
                                                   ("other", 0.2, False)])
def test_eta_allows_for_how_past_jobs_on_its_host_strayed(tmp_path, host, strayed, widens):
    log = Log().steps(200).save(tmp_path / "log")
    before = answer("eta", "--total", 2000, log, cwd=tmp_path)
    for job in range(1, 6):
        folder = shutil.copytree(ROOT / "tests/data/phased-7", tmp_path / f"phased-{job}")
        for path in folder.glob("*.json"):
            digest = json.loads(path.read_text())
            path.write_text(json.dumps({**digest, "host": host, "slurm_job": job,
                                        "strayed": strayed * (-1)**job}))
    after = answer("eta", "--total", 2000, log, cwd=tmp_path)
    assert after["remaining_ns"] == pytest.approx(before["remaining_ns"], rel=0.001)
    assert after["high_ns"] / after["remaining_ns"] == pytest.approx(
        1.46 if widens else before["high_ns"] / before["remaining_ns"], abs=0.02)


def test_eta_of_an_attached_job(sampling, daemon, spawn, target):
    job = spawn(target("tunable"))
    assert phasectl("attach", "--total", 10**6, job.pid).returncode == 0
    eta = json.loads(wait_for(lambda: phasectl("eta", "--json", job.pid).stdout, "a forecast"))
    assert eta["attached_late"] and eta["pid"] == job.pid
    assert 0 < eta["low_ns"] < eta["remaining_ns"] < eta["high_ns"]


def test_neighbours_on_the_core_raise_pressure(sampling, spawn, target, tmp_path):
    log = tmp_path / "log"
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), target("tunable")]

    def events(kind, **keys):
        return [event for event in read_events(log, kind) if keys.items() <= event.items()]

    spawn(PHASECTL, "run", *AMPLE, "-o", log, *pinned)
    wait_for(lambda: len(events("iteration", late=False)) > 100, "a baseline")
    for _ in range(6):
        spawn(*pinned)
    began = wait_for(lambda: events("pressure", state="began", resource="core"), "pressure")
    assert began[0]["measured"] and began[0]["ratio"] > 1.2
