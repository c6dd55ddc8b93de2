"""Machine files, models that price counts, and skeletons, on logs whose truth is known."""
import json
import math
import subprocess

import mpi
import pytest
from conftest import PATIENCE_S, PHASECTL, ROOT, phasectl
from logs import MS, Log

MACHINE = ROOT / "tests/data/machine-1.json"
HERE = ("--measured-on", MACHINE)
SIZES = (20, 25, 30, 35, 40)


def answer(*arguments):
    done = phasectl("--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*arguments):
    done = phasectl(*arguments)
    assert done.returncode == 1 and done.stdout == "" and done.stderr.count("\n") == 1
    return done.stderr


def changed(path, **keys):
    path.write_text(json.dumps({**json.loads(MACHINE.read_text()), **keys}))
    return path


def sends(peers, size, calls=1):
    return {"function": "MPI_Sendrecv", "pattern": "send", "steps": 9, "exact": True,
            "calls": calls * len(peers), "bytes": size * len(peers),
            "peers": [{"rank": peer, "world": True, "calls": calls, "bytes": size}
                      for peer in peers]}


def solver(folder, n, ranks=1, rank=0, block=0, functions=None, noise=1.0, spin_ns=0):
    """A cell takes 100 ns and streams 400 bytes of 100. In the last cache, those take 4 ns."""
    cells, halo = n**3 / ranks, 80 * n * n
    log = Log(job=f"{n}-{ranks}-{rank}", cpu="Xeon", params={"n": str(n)}, rank=rank)
    log.events[1]["ranks"] = ranks
    spin_ns += int(2 * (2000 + halo / 5)) if ranks > 1 else 0
    for _ in range(30):
        log.index += -log.index % 7
        log.step(forces=int(104 * cells * noise), spin_ns=spin_ns)
    log.emit("work", loop=1, samples=900, allocated_bytes=2 * block, block_bytes=block, loops=[
        {"code": "0x1", "function": "secret_sweep", "phase": 1, "share": 0.9, "rounds": cells,
         "instructions": 200 * cells, "flops": 50 * cells, "bytes": 800 * cells,
         "streamed_bytes": 400 * cells}])
    if ranks > 1:
        log.emit("messages", loop=1, complete=True,
                 functions=functions or [sends([(rank + 1) % ranks, (rank - 1) % ranks], halo)])
    log.emit("status", resident_bytes=int(100 * cells), thread_count=1)
    return log.save(folder / f"{log.job}.jsonl")


def test_counts_get_formulas_and_are_priced_beyond_the_cache(tmp_path):
    logs = [solver(tmp_path, n) for n in SIZES]
    model = answer("model", *HERE, "--predict", "n=300", *logs)
    assert model["method"] == "counts"
    assert model["counts"]["flops"]["formula"] == "50 * n^3"
    assert model["counts"]["working_set_bytes"]["formula"] == "100 * n^3"
    assert model["iteration_ns"] == pytest.approx((100 + 40) * 300**3, rel=0.01)
    assert {limit["limit"]: limit["above"] for limit in model["limits"]} == pytest.approx(
        {"l2": (2**20 / 100) ** (1 / 3), "l3": (2**25 / 100) ** (1 / 3),
         "memory": (2**37 / 100) ** (1 / 3)}, rel=0.001)
    assert "leaves the L3 cache" in phasectl("model", *HERE, *logs).stdout
    assert "would not fit" in refusal("model", *HERE, "--predict", "n=1200", *logs)


def test_noise_in_the_times_does_not_bend_the_exponent(tmp_path):
    logs = [solver(tmp_path, n, noise=1 + 0.02 * i) for i, n in enumerate(SIZES)]
    model = answer("model", *HERE, "--predict", "n=60", *logs)
    assert model["iteration_ns"] == pytest.approx(104 * 1.06 * 60**3, rel=0.02)


def test_another_machine_has_its_own_prices(tmp_path):
    logs = [solver(tmp_path, n) for n in SIZES]
    faster = changed(tmp_path / "faster", cpu="Faster", scalar_flops_per_ns=8)
    here = answer("model", *HERE, "--predict", "n=50", *logs)
    there = answer("model", *HERE, "--machine", faster, "--predict", "n=50", *logs)
    assert there["iteration_ns"] == pytest.approx((50 + 4) * 50**3, rel=0.01)
    assert there["high_ns"] / there["low_ns"] > here["high_ns"] / here["low_ns"]
    assert answer("model", "--machine", MACHINE, "--predict", "n=50", *logs) == here
    assert "--measured-on" in refusal("model", "--machine", faster, *logs)


def test_blocks_that_glibc_gives_back_cost_faults(tmp_path):
    logs = [solver(tmp_path, n, block=8 * n**3) for n in SIZES]
    below, above = (answer("model", *HERE, "--predict", f"n={n}", *logs) for n in (127, 129))
    assert below["prices"]["faults_ns"] == 0
    assert above["prices"]["faults_ns"] == pytest.approx(16 * 129**3 / 4096 * 1000, rel=0.01)


@pytest.mark.parametrize("n, ranks", [(40, 32), (100, 64)], ids=["strong", "weak"])
def test_scaling_in_ranks(tmp_path, n, ranks):
    logs = [solver(tmp_path, size, count) for size in (20, 25, 30) for count in (2, 4, 8)]
    model = answer("model", *HERE, "--predict", f"n={n},ranks={ranks}", *logs)
    assert model["counts"]["sent_bytes"]["formula"] == "160 * n^2"
    assert model["counts"]["flops"]["formula"] == "50 * n^3 * ranks^-1"
    assert model["prices"]["messages_ns"] == pytest.approx(2 * (2000 + 16 * n * n), rel=0.01)
    assert model["prices"]["arithmetic_ns"] == pytest.approx(100 * n**3 / ranks, rel=0.01)


@pytest.mark.parametrize("ranks", [1, 2])
def test_waits_that_do_not_go_with_the_work_are_priced(tmp_path, ranks):
    logs = [solver(tmp_path, n, ranks, spin_ns=2000 * n * n) for n in SIZES]
    model = answer("model", *HERE, "--predict", "n=60", *logs)
    assert model["prices"]["waiting_ns"] == pytest.approx(2000 * 60**2, rel=0.01)


def test_unread_bytes_are_not_priced_as_none(tmp_path):
    unread = {"function": "MPI_Alltoallv", "pattern": "alltoall", "steps": 9, "calls": 1,
              "bytes": None}
    logs = [solver(tmp_path, n, 2, functions=[unread], spin_ns=MS) for n in SIZES]
    assert "with their bytes" in refusal("model", *HERE, "--machine", MACHINE, *logs)
    assert answer("model", *HERE, *logs)["method"] != "counts"


def test_the_next_run_fits_into_memory(tmp_path):
    logs = [solver(tmp_path, n) for n in SIZES]
    small = changed(tmp_path / "small", memory_bytes=100 * 100**3)
    model = answer("model", "--measured-on", small, "--machine", MACHINE, "--next",
                   "--predict", "n=200", *logs)
    assert 40 < model["next"]["at"]["n"] <= 100


def test_a_damaged_kept_machine_file_is_named_and_left(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "phased").mkdir()
    (tmp_path / "phased/machine.json").write_text('{"form')
    done = phasectl("model", *[solver(tmp_path, n) for n in SIZES])
    assert done.returncode == 0 and "machine.json:1 is no machine file" in done.stderr
    assert (tmp_path / "phased/machine.json").read_text() == '{"form'


def test_the_next_run_is_nearer_and_far_cheaper(tmp_path):
    logs = [solver(tmp_path, n) for n in SIZES]
    model = answer("model", *HERE, "--next", "--predict", "n=200", *logs)
    advice = model["next"]
    assert 100 < advice["at"]["n"] < 200 and advice["iteration_ns"] <= model["iteration_ns"] / 2
    assert advice["interval_factor"] == pytest.approx(model["high_ns"] / model["low_ns"])
    assert advice["later_interval_factor"] < advice["interval_factor"]
    assert phasectl("model", "--next", *logs).returncode == 2


def test_without_a_machine_the_times_are_modelled_alone(tmp_path):
    model = answer("model", *[solver(tmp_path, n) for n in SIZES])
    assert (model["method"], model["prices"]) == ("phases", None)
    assert "--measured-on" in model["reason"] and model["loops"][0]["formula"] == "1 * n^3"


@pytest.mark.parametrize("keys, cause", [
    ({"format": 2}, "version 2"), ({"format": None}, '"format"'), ({"fault_ns": -1}, "fault_ns"),
    ({"sweeps": []}, "sweeps"), ({"cache_bytes": [1] * 9}, "cache_bytes"), ({"cpu": 1}, "cpu")])
def test_a_wrong_machine_file_is_named(tmp_path, keys, cause):
    logs = [solver(tmp_path, n) for n in SIZES]
    assert cause in refusal("model", "--machine", changed(tmp_path / "wrong", **keys), *logs)


def test_a_machine_file_as_an_editor_saves_it(tmp_path):
    logs = [solver(tmp_path, n) for n in SIZES]
    (tmp_path / "saved").write_bytes(b"\xef\xbb\xbf" + MACHINE.read_bytes().replace(b"\n", b"\r\n"))
    assert answer("model", "--machine", tmp_path / "saved", *logs) == answer("model", *HERE, *logs)
    assert "is no machine file" in refusal("model", "--machine", logs[0], *logs)
    assert "No such file" in refusal("model", "--machine", tmp_path / "none", *logs)


@pytest.mark.parametrize("kind", mpi.LAUNCHERS)
def test_calibrate_under_mpirun(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))  # so there are no devices
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    subprocess.run([*mpi.launcher(kind), PHASECTL, "calibrate", "-o", tmp_path / "machine"],
                   check=True, timeout=PATIENCE_S)
    machine = json.loads((tmp_path / "machine").read_text())
    assert machine.keys() == json.loads(MACHINE.read_text()).keys()
    answer("model", "--measured-on", tmp_path / "machine", *[solver(tmp_path, n) for n in SIZES])


def test_calibrate_keeps_what_it_did_not_measure(tmp_path):
    cpu = json.loads(phasectl("calibrate", "-o", "-").stdout)["cpu"]
    path = changed(tmp_path / "machine", cpu=cpu, cores=-1)
    assert phasectl("calibrate", "-o", path).returncode == 0
    machine = json.loads(path.read_text())
    assert machine["message_ns"] == 2000 and machine["cores"] >= 1


def test_ranks_are_grouped_by_their_messages(tmp_path):
    logs = [solver(tmp_path, 20, 4, rank, functions=[sends(peers, 1000 + rank)])
            for rank, peers in enumerate([[1], [0, 2], [1, 3], [2]])]
    groups = answer("report", *logs)["programs"][0]["messages"]
    assert [group["ranks"] for group in groups] == [[0, 3], [1, 2]]
    assert "of rank 1 and 1 like it" in phasectl("report", *logs).stdout


def test_a_skeleton_holds_nothing_of_its_job_and_runs(tmp_path):
    source = tmp_path / "skeleton.c"
    assert phasectl("skeleton", *HERE, solver(tmp_path, 30), "-o", source).returncode == 0
    assert not any(word in source.read_text() for word in ("secret", "solver", "node", "forces"))
    subprocess.run(["cc", "-O2", "-Wall", "-Wextra", "-Werror", "-o", tmp_path / "skeleton",
                    source], check=True)
    assert int(subprocess.check_output([tmp_path / "skeleton"]).splitlines()[-1]) > 0
    rounds, _, swept = map(float, source.read_text().split("[RANKS] = {\n")[1].split(",")[1:4])
    assert rounds * 16 / 4 + swept / 100 == pytest.approx(104 * 30**3, rel=0.001)


@pytest.mark.parametrize("kind", mpi.LAUNCHERS)
def test_a_skeleton_passes_its_job_s_messages(kind, tmp_path):
    collectives = [{"function": "MPI_X", "pattern": pattern, "steps": 9, "calls": 0.7, "bytes": 70}
                   for pattern in ("barrier", "broadcast", "reduce", "allreduce", "gather",
                                   "alltoall")]
    logs = [solver(tmp_path, 60, 3, rank, functions=[sends(peers, 99000, 1.3), *collectives])
            for rank, peers in enumerate([[1, 2], [1], [0]])]
    assert phasectl("skeleton", *HERE, *logs, "-o", tmp_path / "s.c").returncode == 0
    program = mpi.build(kind, tmp_path / "s.c", tmp_path / "s", "-Wall", "-Wextra", "-Werror")
    output = subprocess.check_output([*mpi.launcher(kind, 3), program], timeout=PATIENCE_S)
    assert math.isfinite(float(output.splitlines()[-1]) / MS)
    wrong = subprocess.run([program], capture_output=True, text=True, timeout=PATIENCE_S)
    assert wrong.returncode == 2 and "3 ranks" in wrong.stderr
    assert "rank 2 of 3" in refusal("skeleton", *HERE, *logs[:2])


@pytest.mark.parametrize("keys, cause", [
    ({"bytes": 3000}, "peers"), ({"calls": 1e12}, "too many"), ({"bytes": 1e10}, "too large"),
    ({"pattern": "other"}, "only sends")])
def test_a_skeleton_leaves_no_message_out(tmp_path, keys, cause):
    logs = [solver(tmp_path, 30, 2, rank, functions=[{**sends([1 - rank], 1000), **keys}])
            for rank in range(2)]
    assert cause in refusal("skeleton", *HERE, *logs)


def test_a_shrunk_skeleton_sends_whole_messages(tmp_path):
    logs = [solver(tmp_path, 200, 2, rank, functions=[sends([1 - rank], 1000)])
            for rank in range(2)]
    source = tmp_path / "s.c"
    assert phasectl("skeleton", *HERE, *logs, "-o", source).returncode == 0
    assert float(source.read_text().split("#define SHRINK ")[1].split()[0]) < 0.1
    spy = tmp_path / "spy.h"
    spy.write_text('#include <mpi.h>\n#define MPI_Isend(from, n, ...) '
                   '(printf("sent %d\\n", n), MPI_Isend(from, n, __VA_ARGS__))\n')
    program = mpi.build("openmpi", source, tmp_path / "s", "-include", spy)
    output = subprocess.check_output([*mpi.launcher("openmpi"), program], timeout=PATIENCE_S)
    assert {line for line in output.splitlines() if b"sent" in line} == {b"sent 1000"}


def test_a_skeleton_needs_the_machine_of_its_job(tmp_path):
    assert "--measured-on" in refusal("skeleton", solver(tmp_path, 30))
