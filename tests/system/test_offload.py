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


def machine(folder, *devices, base=HOST, **keys):
    path = folder / "machine.json"
    path.write_text(json.dumps({**json.loads(base.read_text()),
                                **({"devices": devices} if devices else {}), **keys}))
    return "--machine", path


def job(folder, entries=1, width=10**6, written=10**6, counted=True, cpu="Xeon", **keys):
    """Of a step's 12 ms, 10 are in a nest of two loops and 2 in a walk that cannot be counted."""
    log = Log(cpu=cpu, **keys).steps(30, forces=10 * MS, rebuild=2 * MS)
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
         "access": "write", "pattern": "stream", "phases": [1]},
        {"region": 2, "start": "0x80000000", "end": "0x80100000", "share": 0.2,
         "access": "read", "pattern": "random", "phases": [1, 2]}])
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
    ({}, {"transfer_bytes_per_ns": 0.001}, "cpu"),
    ({}, {"transfer_bytes_per_ns": 0.001, "shares_memory": True}, "both"),
    ({}, {"memory_bytes": 1000}, "cpu"),
])
def test_launches_width_transfers_and_room_decide(tmp_path, shape, device, verdict):
    result = answer(*machine(tmp_path, {**GPU, **device}), job(tmp_path, **shape))
    assert result["phases"][0]["verdict"] == verdict


def test_what_the_data_cannot_carry_gets_no_verdict(tmp_path):
    options = machine(tmp_path, GPU)
    uncounted = answer(*options, job(tmp_path, counted=False))
    assert uncounted["gain"] is None and "--budget 5" in uncounted["phases"][0]["obstacle"]
    foreign = answer(*options, job(tmp_path, cpu="Graviton"))
    assert foreign["gain"] is None and "another CPU" in foreign["obstacle"]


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
