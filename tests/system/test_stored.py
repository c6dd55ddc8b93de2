"""Logs as they are stored: thinned, compressed, and in a folder for all nodes."""
import gzip
import json
import shutil
import subprocess

import pytest
from conftest import BUILD, PHASECTL, ROOT, phasectl
from logs import MS, Log, Nest
from test_views import READERS, REAL, need

SAMPLE = ROOT / "tests/data/phased-7"


def store(log, path):
    with path.open("wb") as file:
        subprocess.run([BUILD / "tests/unit/log/store"], input=log.text().encode(), stdout=file,
                       check=True)
    return path


def output(*arguments, **options):
    result = phasectl(*arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def answer(*arguments, **options):
    return json.loads(output("--json", *arguments, **options))


def steps_of(events):
    return [event for event in events if event["type"] == "iteration"]


def long_job(step_ms=lambda index: 10):
    log = Log()
    for index in range(12_000):
        log.step(forces=int(step_ms(index) * MS), rebuild=30 * MS * (index % 20 == 0),
                 blocked_ns=400 * MS * (index == 9001), minor_faults=index % 3)
    return log


def test_thinning_keeps_every_sum_and_the_exception(tmp_path):
    log = long_job()
    stored = store(log, tmp_path / "log")
    events = [json.loads(line) for line in output("export", "-f", "events", stored).splitlines()]
    before, after = steps_of(log.events), steps_of(events)

    assert len(after) < 4400 and [event["seq"] for event in events] == list(range(len(events)))
    for key in "count", "user_ns", "blocked_ns", "minor_faults":
        assert sum(step[key] for step in after) == sum(step.get(key, 0) for step in before)
    assert all(a["end_ns"] == b["start_ns"] for a, b in zip(after, after[1:]))
    assert [step["count"] for step in after if step["index"] == 9001] == [1]

    program = answer("report", stored)["programs"][0]
    assert program["iterations"] == 12_000 and not program["findings"]
    assert "no trend" in output("report", stored) and "groups" in output("report", stored)
    assert answer("explain", stored)["steps"][0]["index"] == 9001


def test_growth_shows_through_the_thinning(tmp_path):
    stored = store(long_job(lambda index: 10 + index / 300), tmp_path / "log")
    assert "grow longer" in output("report", stored)


@pytest.mark.parametrize("packer", ["gzip", "zstd"])
def test_every_reader_takes_a_compressed_log_also_on_its_input(tmp_path, packer):
    packed = tmp_path / "log"
    packed.write_bytes(subprocess.check_output([need(packer), "-c", REAL]))
    for reader in READERS:
        assert output(*reader, packed) == output(*reader, REAL)
    piped = subprocess.run([PHASECTL, "report", "-"], input=packed.read_bytes(),
                           capture_output=True)
    assert piped.stdout.decode() == output("report", REAL)
    assert phasectl("wait", "--iterations", 5, packed).returncode == 0


def test_a_cut_archive_gives_what_it_has(tmp_path):
    whole = gzip.compress(Log().steps(3000).text().encode())
    (tmp_path / "log").write_bytes(whole[:len(whole) // 2])
    result = phasectl("report", "--json", tmp_path / "log")
    assert "cut off or damaged" in result.stderr
    assert 1000 < json.loads(result.stdout)["programs"][0]["iterations"] < 2000


def rank(number, skew_s=0, step="0", steps=200, counts=True, **keys):
    """Rank 1 lags in step 100 alone, when rank 0 waits for it."""
    log = Nest(job=f"j{step}{number}{keys}", rank=number, host=f"n{number}", counts=counts,
               boot_id=f"b{number}", slurm={"job": 7, "step": step}, **{
                   "now": (1 + number) * 10**12,
                   "realtime_ns": (1_700_000_000 + skew_s) * 10**9, **keys})
    log.loop(1, total=1000)
    for index in range(steps):
        extra = 50 * MS * (index == 100)
        log.rounds(1, 1, 10 * MS + extra)
        log.events[-1].update(accounting="exact", user_ns=10 * MS + extra,
                              spin_ns=extra * (number == 0))
    return log


@pytest.mark.parametrize("skew_s", [0, 1, -300])
def test_a_folder_is_one_job_whatever_its_clocks_say(tmp_path, skew_s):
    store(rank(0), tmp_path / "0-n0.jsonl.zst")
    rank(1, skew_s).save(tmp_path / "log.1")
    rank(2).save(tmp_path / "log.2.old")
    (tmp_path / "slurm-7.out").write_text("Step Temp\n")

    program, = answer("report", tmp_path)["programs"]
    assert [member["rank"] for member in program["ranks"]] == [0, 1]
    assert "rank 1" in output("explain", tmp_path)


def test_ranks_without_a_count_are_one_job_too(tmp_path):
    for number in 0, 1:
        rank(number, 300 * number, counts=False).save(tmp_path / f"{number}.jsonl")
    program, = answer("report", tmp_path)["programs"]
    assert len(program["ranks"]) == 2


def test_the_forecast_of_a_folder_is_that_of_the_step_that_runs(tmp_path):
    rank(0, steps=900).emit("end", reason="exit").save(tmp_path / "0.jsonl")
    rank(0, 60, step="1", steps=50, now=2 * 10**12).save(tmp_path / "1.jsonl")
    assert answer("eta", tmp_path)["done"] == 50


def test_tasks_that_share_a_core_are_a_crowd(tmp_path):
    for number in 0, 1:
        log = Log(f"j{number}", rank=number, boot_id="b", slurm={"job": 7, "step": "0"})
        log.steps(100, runqueue_ns=10 * MS).emit("summary", cpu_mask=["0x1"], cpu_ns=10**9)
        log.save(tmp_path / f"{number}.jsonl")
    assert "than cores" in output("report", tmp_path).splitlines()[0]


def test_a_rank_that_was_resumed_counts_once(tmp_path):
    rank(0).save(tmp_path / "0.jsonl")
    parts = rank(1, steps=120), rank(1, 1, steps=60, now=2 * 10**12 + 10**9)
    (tmp_path / "1.jsonl").write_text("".join(part.text() for part in parts))
    program, = answer("report", tmp_path)["programs"]
    assert [member["rank"] for member in program["ranks"]] == [0, 1]


def test_a_folder_of_format_1_is_found_by_its_slurm_id_and_opens_whole(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / SAMPLE.name)
    job, = answer("history", cwd=tmp_path)["jobs"]
    assert (job["slurm_job"], job["done"], job["script"]) == (7, 300, "melt.sh")
    for name in "7", "last", job["job_id"][:8], SAMPLE.name:
        assert "rank 1 on n2" in output("report", name, cwd=tmp_path).splitlines()[0]
    for reader in READERS:
        assert output(*reader, SAMPLE)


@pytest.mark.parametrize("command, found", [
    (["sbatch melt.sh"], True), (["sbatch", "-N2", "./melt.sh"], True),
    (["srun lmp -in in.lj -log none -screen none"], True), (["lmp -in other"], False),
    (["none"], False)])
def test_a_time_is_proposed_only_from_runs_of_that_command(command, found):
    result = phasectl("eta", "--like", *command, cwd=SAMPLE.parent)
    assert ("--time=00:01:00" in result.stdout, "no past job" in result.stderr) == (found,
                                                                                    not found)


def test_what_is_no_log_says_so(tmp_path):
    for name, words in (tmp_path, "holds no event log"), ("last", "no past job"):
        result = phasectl("report", name, cwd=tmp_path)
        assert result.returncode == 1 and words in result.stderr
