"""Verdicts on written logs and machine files, and on one live job. None of this needs OpenCL."""
import json
import os

import pytest
from conftest import AMPLE, PHASECTL, ROOT, phasectl, wait_for
from logs import MS, Log

HOST = ROOT / "tests/data/machine-1.json"
TRAINED = ROOT / "tests/data/machine-trained-1.json"

# Ten times the host's core in all, across a link of 10 GB/s.
GPU = {"name": "Paper GPU", "kind": "gpu", "units": 8, "shares_memory": False,
       "memory_bytes": 2**33, "launch_ns": 10_000, "scalar_flops_per_ns": 40,
       "vector_flops_per_ns": 400, "bytes_per_ns": 100, "transfer_bytes_per_ns": 10}


def answer(*arguments):
    done = phasectl("offload", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*arguments, status=1):
    done = phasectl("offload", *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    return done.stderr


def machine(folder, *listed, base=HOST, **keys):
    path = folder / "machine.json"
    path.write_text(json.dumps({**json.loads(base.read_text()),
                                **({"devices": listed} if listed else {}), **keys}))
    return "--machine", path


def job(folder, /, entries=1, width=10**6, written=10**6, counted=True, cpu="Xeon", users=(1,),
        motion="fixed", usage={}, **keys):
    """Of a step's 12 ms, 10 are in a nest of two loops and 2 in a walk that cannot be counted."""
    log = Log(cpu=cpu, **keys).steps(30, forces=10 * MS, rebuild=2 * MS, **usage)
    rows = entries * width
    nest = {"code": "0x1", "function": "forces", "phase": 1, "flops": 0, "bytes": 0,
            "streamed_bytes": 0, "branches": 0}
    if counted:
        log.emit("work", loop=1, samples=900, loops=[
            {**nest, "share": 0.8, "rounds": 9 * rows, "entries": rows, "instructions": 90 * rows,
             "flops": 36 * rows, "bytes": 72 * rows, "branches": 5 * rows},
            {**nest, "share": 0.03, "rounds": rows, "entries": entries, "instructions": 10 * rows},
            {"code": "0x3", "function": "rebuild", "phase": 2, "share": 0.17, "rounds": None}])
    log.emit("prediction", loop=1, index=30, regions=[
        {"region": 1, "start": "0x10000000", "end": hex(0x10000000 + written), "share": 0.6,
         "access": "write", "pattern": "stream", "phases": users},
        {"region": 2, "start": "0x80000000", "end": "0x80100000", "share": 0.2,
         "access": "read", "pattern": "random", "motion": motion, "phases": [1, 2]}])
    return log.save(folder / "log")


def sweeps(folder, users, threads=1, counted=1, **usage):
    """Two phases of 10 ms go over an array of 100 MB. Only the first is in several threads."""
    log = Log(cpu="Xeon").steps(30, forces=10 * MS, rebuild=10 * MS,
                                **{"cpu_ns": (threads + 1) * 10_015_000, **usage})
    shares = {1: threads / (threads + 1), 2: 1 / (threads + 1)}
    log.emit("summary", thread_count=threads, profile=[
        {"phase": phase, "label": f"sweep{phase}", "share": shares[phase]} for phase in shares])
    log.emit("work", loop=1, samples=900, loops=[
        {"code": hex(phase), "function": f"sweep{phase}", "phase": phase, "share": counted * share,
         "rounds": 10**7, "entries": 1, "instructions": 10**8, "flops": 10**7, "bytes": 10**8,
         "streamed_bytes": 10**8, "branches": 0} for phase, share in shares.items()])
    log.emit("prediction", loop=1, index=30, regions=[
        {"region": 1, "start": "0x10000000", "end": hex(0x10000000 + 10**8), "share": 1,
         "access": "read-write", "pattern": "stream", "phases": users}])
    return log.save(folder / "log")


def test_without_a_device_there_are_traits_and_no_verdict(tmp_path):
    for options in (), machine(tmp_path):
        result = answer(*options, job(tmp_path))
        forces = result["phases"][0]
        assert "phasectl calibrate" in result["obstacle"]
        assert result["gain"] is forces["verdict"] is None
        assert {key: forces["traits"][key] for key in (
            "flops_per_byte", "width", "branch_share", "irregular_share", "transfer_bytes")} == (
            pytest.approx({"flops_per_byte": 0.5, "width": 10**6, "branch_share": 0.05,
                           "irregular_share": 0.25, "transfer_bytes": 10**6}))
    assert "no verdict: no device is calibrated" in phasectl("offload", job(tmp_path)).stdout


def test_the_gain_is_for_the_whole_step(tmp_path):
    result = answer(*machine(tmp_path, GPU), job(tmp_path))
    forces, rebuild = result["phases"]
    assert (forces["verdict"], forces["basis"]) == ("both", "prices")
    assert forces["device_share"] == pytest.approx(10 / 11.1, rel=0.01)
    assert result["gain"] == pytest.approx(12 / 3, rel=0.01)
    assert rebuild["verdict"] is None and "could be counted" in rebuild["obstacle"]


@pytest.mark.parametrize("shape, device, verdict", [
    ({}, {"scalar_flops_per_ns": 4000}, "gpu"),
    ({"entries": 2000, "width": 5000}, {}, "cpu"),
    ({"width": 2}, {}, "cpu"),
    ({"users": (1, 2)}, {"transfer_bytes_per_ns": 0.001}, "cpu"),
    ({"users": (1, 2)}, {"transfer_bytes_per_ns": 0.001, "shares_memory": True}, "both"),
    ({}, {"memory_bytes": 1000}, "cpu"),
])
def test_launches_width_transfers_and_room_decide(tmp_path, shape, device, verdict):
    result = answer(*machine(tmp_path, {**GPU, **device}), job(tmp_path, **shape))
    assert result["phases"][0]["verdict"] == verdict


def test_arrays_that_the_host_does_not_need_stay_on_the_device(tmp_path):
    def verdicts(users, **device):
        result = answer(*machine(tmp_path, {**GPU, **device}), sweeps(tmp_path, users))
        return [(phase["verdict"], phase.get("resident")) for phase in result["phases"]], result

    phases, result = verdicts([1, 2])
    assert phases == [("gpu", True)] * 2 and result["gain"] == pytest.approx(10, rel=0.03)
    assert [phase["transfer_ns"] for phase in result["phases"]] == [0, 0]
    assert verdicts([1, 2, 3])[0] == [("both", False)] * 2
    assert verdicts([1, 2], memory_bytes=9e7)[0] == [("both", False)] * 2
    assert "do not fit" in phasectl("offload", *machine(tmp_path, {**GPU, "memory_bytes": 1000}),
                                    job(tmp_path)).stdout


@pytest.mark.parametrize("shape, size", [
    ({"motion": "sliding"}, 2**20),
    ({"motion": "fresh"}, 2**20),
    ({"usage": {"read_bytes": 5000}}, 5000),
    ({"usage": {"read_bytes": 10**9}}, 2**20),
])
def test_input_that_is_new_in_each_step_is_transferred(tmp_path, shape, size):
    forces = answer(job(tmp_path, **shape))["phases"][0]
    assert forces["traits"]["transfer_bytes"] == 10**6 + size


def test_a_phase_has_no_more_threads_than_its_process(tmp_path):
    phases = answer(sweeps(tmp_path, [1, 2], threads=2, cpu_ns=500 * MS))["phases"]
    assert [phase["traits"]["threads"] for phase in phases] == [2, 1]


def test_each_phase_has_its_own_threads(tmp_path):
    phases = answer(*machine(tmp_path, GPU), sweeps(tmp_path, [1, 2], threads=32))["phases"]
    assert [(phase["traits"]["threads"], phase["obstacle"]) for phase in phases] == [
        (32, None), (1, None)]


def test_waiting_does_not_make_a_phase_look_counted(tmp_path):
    def forces(counted):
        log = sweeps(tmp_path, [1, 2], counted=counted, blocked_ns=80 * MS)
        text = phasectl("offload", *machine(tmp_path, GPU), log).stdout
        return answer(*machine(tmp_path, GPU), log)["phases"][0], " ".join(text.split())

    assert forces(0.4)[0]["verdict"] is None
    assert forces(0.6)[0]["counted_share"] == pytest.approx(0.6, rel=0.01)
    assert "40% of its time is not in counted loops" in forces(0.6)[1]
    assert "not in counted loops" not in forces(1)[1]


def test_the_ranks_of_a_host_share_its_device(tmp_path):
    def rank(number, ranks, host="node"):
        path = job(tmp_path, job=f"j{number}", rank=number, host=host, command=["solver"])
        return path.read_text().replace(f'"rank": {number}', f'"rank": {number}, "ranks": {ranks}')

    def shared(*logs):
        (tmp_path / "all").write_text("".join(logs))
        result = answer(*machine(tmp_path, GPU), tmp_path / "all")
        return result["processes"], result["phases"][0]["device_share"]

    assert shared(rank(0, 10)) == pytest.approx((10, 10 / 21), rel=0.02)
    assert shared(rank(0, 1000))[0] == 64
    assert shared(rank(0, 3), rank(1, 3), rank(2, 3, host="other"))[0] == 2


def test_the_hosts_own_cores_add_nothing_to_a_job_that_fills_them(tmp_path):
    cores = {**GPU, "kind": "cpu", "shares_memory": True}
    assert answer(*machine(tmp_path, cores, cores=1), job(tmp_path))["gain"] == 1
    assert answer(*machine(tmp_path, cores, cores=2), job(tmp_path))["gain"] == (
        pytest.approx(12 / 7, rel=0.01))


def test_what_the_data_cannot_carry_gets_no_verdict(tmp_path):
    options = machine(tmp_path, GPU)
    uncounted = answer(*options, job(tmp_path, counted=False))
    assert uncounted["gain"] is None and "--budget 5" in uncounted["phases"][0]["obstacle"]
    foreign = answer(*options, job(tmp_path, cpu="Graviton"))
    assert foreign["gain"] is None and "another CPU" in foreign["obstacle"]
    ported = answer(*options, job(tmp_path, usage={"blocked_ns": MS, "device_ns": MS}))
    assert ported["gain"] is None and "already uses a device" in ported["obstacle"]


def test_a_gpu_is_chosen_before_a_cpu_unless_told(tmp_path):
    options = machine(tmp_path, {**GPU, "name": "cores", "kind": "cpu", "bytes_per_ns": 999}, GPU)
    assert answer(*options, job(tmp_path))["device"] == "Paper GPU"
    assert "a CPU and no GPU" in phasectl("offload", *options, "--device", 0, job(tmp_path)).stdout
    assert "no device 2" in refusal(*options, "--device", 2, job(tmp_path))


def test_names_stay_text(tmp_path):
    done = phasectl("offload", *machine(tmp_path, {**GPU, "name": "a\033[2Jb"}),
                    job(tmp_path, labels={1: "c\033[2Jd", 2: "e"}))
    assert "a?[2Jb" in done.stdout and "c?[2Jd" in done.stdout and "\033" not in done.stdout


def test_a_stored_training_opens_and_decides(tmp_path):
    stored = json.loads(TRAINED.read_text())
    result = answer("--machine", TRAINED, "--tree")
    assert len(result["held_out"]["kernels"]) == len(stored["training"]["kernels"])
    assert [result["tree"][side]["verdict"] for side in ("above", "below")] == ["cpu", "both"]
    assert "if price > " in phasectl("offload", "--machine", TRAINED, "--tree").stdout
    forces = answer("--machine", TRAINED, job(tmp_path, cpu=stored["cpu"]))["phases"][0]
    assert (forces["verdict"], forces["basis"]) == ("both", "tree")
    assert "--train" in refusal(*machine(tmp_path, GPU, base=TRAINED), "--tree")


def test_bad_input(tmp_path):
    log = job(tmp_path)
    training = json.loads(TRAINED.read_text())["training"]
    training["kernels"][3]["sweep_ns"].pop()
    assert '"sweep_ns"' in refusal(*machine(tmp_path, base=TRAINED, training=training), log)
    assert '"launch_ns"' in refusal(*machine(tmp_path, {**GPU, "launch_ns": "5us"}), log)
    assert "must be a list" in refusal(*machine(tmp_path, devices=GPU), log)
    assert "cannot read" in refusal("--machine", tmp_path / "none", log)
    for wrong in (), (log, log), ("--train", log), ("--threads", 2, log), ("--timeout", "x", log):
        refusal(*wrong, status=2)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the instructions are x86's")
def test_the_traits_of_a_running_program(sampling, spawn, target, tmp_path):
    def counted():
        done = phasectl("offload", "--json", tmp_path / "log")
        return [phase["traits"] for phase in json.loads(done.stdout or "{}").get("phases", [])
                if not phase["obstacle"]]

    spawn(PHASECTL, "run", "-q", *AMPLE, "--param", "n=1", "--marker", "step", "-o",
          tmp_path / "log", "--", target("choosy", "-O1", "-fno-ipa-cp"))
    traits = wait_for(counted, "the counts")[0]
    assert (traits["width"], traits["launches"]) == pytest.approx((10**6, 4), rel=0.05)
    assert traits["flops_per_byte"] == 0 and 1 / 14 < traits["branch_share"] < 1 / 4
