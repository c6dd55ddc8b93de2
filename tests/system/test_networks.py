"""model --network. Costs come from a stored file, so nothing here depends on a measured time."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, PATIENCE_S, PHASECTL, ROOT, phasectl

PYTHON = Path(os.environ.get("PHASED_ONNX", ROOT / "build-tools/onnx")) / "bin/python3"
PART = BUILD / "plugins/onnx"
STORED = ROOT / "tests/data/operators-1.json"

pytestmark = pytest.mark.skipif(not (PART / "__main__.py").exists(), reason="-Donnx=false")


def target(*arguments):
    command = [PYTHON, "-B", Path(__file__).parent / "targets/networks.py", PART, *arguments]
    return json.loads(subprocess.check_output(command, timeout=PATIENCE_S))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Networks, and the stored costs as if they were this machine's."""
    if not PYTHON.exists():
        pytest.skip(f"no {PYTHON}: scripts/test gets ONNX Runtime with micromamba")
    path = tmp_path_factory.mktemp("networks")
    machine = json.loads(STORED.read_text())
    machine["operators"].update(target("write", path))
    if found := re.search(r"(?m)^model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
        machine["cpu"] = found[1]
    (path / "phased").mkdir()
    (path / "phased/machine.json").write_text(json.dumps(machine))
    return path


@pytest.fixture
def model(folder):
    environment = os.environ | {"PATH": str(PYTHON.parent), "XDG_CACHE_HOME": str(folder)}
    return lambda name, *options: phasectl("model", "--network", f"{name}.onnx", *options,
                                           env=environment, cwd=folder)


@pytest.fixture
def machine(folder):
    return json.loads((folder / "phased/machine.json").read_text())


def answer(result):
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def assert_refused(result, status, words):
    assert (result.returncode, result.stdout) == (status, "")
    assert re.fullmatch(rf"phasectl: .*{words}.*\n", result.stderr)


def test_stored_costs_price_each_layer_under_its_own_name(model):
    whole = answer(model("convolutional", "--json"))
    times = {layer["name"]: layer["time_ns"] for layer in whole["layers"]
             if layer["operator"].endswith(("Conv", "Gemm"))}
    assert set(times) == set("stem expand depthwise gate project left right hidden classes".split())
    assert max(times, key=times.get) == "right"
    assert 8 < times["right"] / times["left"] < 14  # it does twelve times the work
    assert sum(layer["time_ns"] for layer in whole["layers"]) == pytest.approx(
        whole["latency_ns"], rel=0.01)
    assert whole["low_ns"] < whole["latency_ns"] < whole["high_ns"]
    assert answer(model("external", "--json"))["latency_ns"] == whole["latency_ns"]


def test_a_pruning_builds_and_is_predicted_to_meet_its_target(model, tmp_path):
    limit = answer(model("convolutional", "--json"))["latency_ns"] / 4
    pruning = answer(model("convolutional", "--json", "--latency", f"{limit / 1e6} ms"))["pruning"]
    assert sorted(group["layers"] for group in pruning["groups"]) == [
        ["expand", "depthwise", "gate"], ["hidden"], ["left"], ["right"], ["stem", "project"]]
    assert all(group["to"] % 16 == 0 and group["to"] < group["from"] for group in pruning["groups"])
    assert 0.65 * limit < pruning["latency_ns"] < limit / 1.15

    widths = {name: group["to"] for group in pruning["groups"] for name in group["layers"]}
    assert target("rebuild", tmp_path / "pruned.onnx", json.dumps(widths)) == [1, 100]
    assert answer(model(tmp_path / "pruned", "--json"))["latency_ns"] == pytest.approx(
        pruning["latency_ns"], rel=0.001)


def test_a_network_that_is_fast_enough_stays_as_it_is(model):
    assert "nothing: it meets 500 ms as it is" in model("convolutional", "--latency=0.5s").stdout


def test_shapes_are_set_by_dimension_or_by_input(model):
    by_name = answer(model("named", "--json", "--shape", "batch=48"))
    assert by_name["layers"][-1]["shape"] == [48, 256]
    assert answer(model("unnamed", "--json", "--shape", "input0=[48, 256]")) == by_name


def test_names_are_harmless_in_a_terminal(model):
    assert re.search(r"Gemm +64x256 +a\?\[2J\?b\n", model("hostile").stdout)


@pytest.mark.parametrize("arguments, status, words", [
    ("unknown", 1, "layer odd has the operator LRN, whose cost is unknown"),
    ("invented", 1, "cannot load the network.*Frobnicate"),
    ("mismatched", 1, "cannot load the network.*odd"),
    ("fused", 1, "layer odd is a Gemm with a fused Selu"),
    ("varying", 1, r"layer odd \(NonZero\) are known only when the network runs"),
    ("absent", 1, "cannot read absent.onnx: No such file"),
    ("named", 1, "dynamic; give it a value with --shape batch=N"),
    ("unnamed", 1, "--shape input0=Nx256"),
    ("named --shape batch=9000000", 1, "layer dense .* far outside what was sampled: rows"),
    ("named --shape bacth=1", 2, r"no dimension or input bacth \(it has batch, input0\)"),
    ("named --shape batch=0", 2, "whole numbers from 1"),
    ("named --shape input0=1x255", 2, "has the shape Nx256"),
    ("convolutional --latency 1us", 1, "no pruning reaches 1.00 us: with the fewest channels"),
    ("hostile --latency 0.001ms", 1, "no channel count is free to change"),
    ("convolutional --machine absent", 1, "cannot read absent.*calibrate --network"),
    ("convolutional --machine named.onnx", 1, "is not a machine file"),
])
def test_bad_input_is_refused_with_its_cause(model, arguments, status, words):
    assert_refused(model(*arguments.split()), status, words)


def test_a_file_that_is_no_network_is_refused(model, folder, tmp_path):
    for content in b"", b"weights\n", (folder / "named.onnx").read_bytes()[:999]:
        (tmp_path / "bad.onnx").write_bytes(content)
        assert_refused(model(tmp_path / "bad"), 1, "is not an ONNX model")
    shutil.copy(folder / "external.onnx", tmp_path)
    assert_refused(model(tmp_path / "external"), 1, "cannot read the weights")


@pytest.mark.parametrize("outer, inner, words", [
    ({"format": 2}, {}, "has format 2, and this version reads 1"),
    ({"cpu": "Z80"}, {}, r"of another machine \(Z80"),
    ({"operators": None}, {}, "holds no operator costs"),
    ({}, {"format": 2}, "operator costs .* have format 2"),
    ({}, {"runtime": "0.1"}, "are those of ONNX Runtime 0.1"),
    ({}, {"block": 3}, "other vector instructions"),
    ({}, {"kinds": {"Gemm": {"prices": 1}}}, "are damaged"),
    ({}, {"error": 0.9}, "missed its own networks by up to 90%"),
])
def test_costs_that_do_not_hold_here_are_refused(model, machine, tmp_path, outer, inner, words):
    if "cpu" in outer and "model name" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no model name")
    machine["operators"].update(inner)
    (tmp_path / "other").write_text(json.dumps(machine | outer))
    assert_refused(model("hostile", "--machine", tmp_path / "other"), 1, words)


def test_calibration_adds_costs_and_keeps_the_rest(model, machine, tmp_path):
    path, others = tmp_path / "machine.json", {"format": 1, "cpu": machine["cpu"], "x": [1.5]}
    path.write_text(json.dumps(others))
    path.chmod(0o640)
    target("calibrate", path)
    written = json.loads(path.read_text())
    assert (list(tmp_path.iterdir()), path.stat().st_mode & 0o777) == ([path], 0o640)
    assert written == others | {"operators": written["operators"]}
    assert written["operators"].keys() == machine["operators"].keys()

    written["operators"]["error"] = 0.1  # which a loaded machine would exceed
    path.write_text(json.dumps(written))
    assert answer(model("hostile", "--json", "--machine", path))["layers"][0]["operator"] == "Gemm"


def test_a_known_cost_is_learnt_and_doubted_beyond_its_samples(folder):
    learnt = target("learn")
    assert learnt["ratios"] == pytest.approx([1, 1], rel=0.04)
    assert learnt["doubts"][0] < learnt["doubts"][1] / 4


def test_work_rises_in_steps_of_a_block(machine):
    block = machine["operators"]["block"]
    assert target("steps") == [64 * block] * block + [128 * block] * block


@pytest.mark.parametrize("arguments, words", [
    ("--network a.onnx --latency soon", "--latency takes a time"),
    ("--network a.onnx --latency 0", "--latency takes a time"),
    ("--network a.onnx a.jsonl", "takes no logs"),
    ("--latency 5ms", "need --network"),
])
def test_wrong_usage_needs_no_python(arguments, words):
    assert_refused(phasectl("model", *arguments.split(), env=os.environ | {"PATH": ""}), 2, words)


def test_what_is_missing_is_named(tmp_path):
    def run():
        return phasectl("model", "--network", "a.onnx", env=os.environ | {"PATH": str(tmp_path)})

    assert_refused(run(), 1, "needs a python3 in PATH")
    (tmp_path / "python3").write_text('#!/bin/sh\nexec /usr/bin/python3 -S "$@"\n')
    (tmp_path / "python3").chmod(0o755)
    assert_refused(run(), 1, "cannot import numpy.*install onnx and onnxruntime")


def test_a_missing_part_is_named(tmp_path):
    if any(Path(prefix, "libexec/phased-onnx").exists() for prefix in ("/usr", "/usr/local")):
        pytest.skip("phased-onnx is installed")
    result = subprocess.run([shutil.copy(PHASECTL, tmp_path), "model", "--network", "a.onnx"],
                            capture_output=True, text=True, timeout=PATIENCE_S)
    assert_refused(result, 1, "needs the package phased-onnx")
