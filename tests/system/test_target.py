"""Samples get the right names and addresses, wherever the code comes from."""
import platform
import shutil
import subprocess

import pytest

from conftest import AMPLE, phasectl, read_events

pytestmark = pytest.mark.usefixtures("sampling")
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the x86-64 decoder")


@pytest.fixture
def watch(tmp_path):
    def run(*command, options=()):
        result = phasectl("run", *AMPLE, *options, "-o", tmp_path / "log", "--", *command)
        assert result.returncode == 0, result.stderr
        return read_events(tmp_path / "log")

    return run


def labels(events, pid=None):
    """Of phases and their functions: kernels that take turns in one loop may share a phase."""
    own = [event for event in events if pid in (None, event["pid"])]
    return " ".join([event["label"] for event in own if event["type"] == "phase"]
                    + [function["name"] for event in own for phase in event.get("profile", [])
                       for function in phase["functions"]])


@pytest.mark.parametrize("options", [(), ("--no-bpf",)], ids=["default", "perf"])
def test_a_library_that_replaces_another_gets_its_own_name(watch, target, tmp_path, options):
    libraries = [shutil.copy(target("shifting", "-shared", "-fPIC", f"-DKERNEL={name}",
                                    f"-DFACTOR={factor}"), tmp_path / f"{name}.so")
                 for name, factor in (("early", 5), ("later", 9))]
    seen = labels(watch(target("shifting"), *libraries, options=options))
    assert "early" in seen and "later" in seen


@x86_only
def test_jit_code_gives_addresses_in_a_named_variable(watch, target):
    events = watch(target("shifting"), "own", "jit", "jit", options=("--marker", "clock"))
    assert "jit" in labels(events)
    last = [event for event in events if event["type"] == "prediction"][-1]
    assert last["coverage"] > 0.5
    assert "shared_words" in [region["name"] for region in last["regions"]]


def test_no_source_of_addresses_gives_no_regions(watch, target):
    events = watch(target("shifting"), "own", "own",
                   options=("--marker", "clock", "--memory", "none"))
    predictions = [event for event in events if event["type"] == "prediction"]
    assert predictions and not any(event["regions"] for event in predictions)


def test_a_stripped_program_goes_by_its_file(watch, target):
    seen = labels(watch(target("shifting", "-s"), "own"))
    assert "shifting" in seen and "own_kernel" not in seen


def test_a_deleted_program_keeps_its_symbols(watch, target, tmp_path):
    program = shutil.copy(target("shifting"), tmp_path / "doomed")
    assert "own_kernel" in labels(watch(program, "delete", "own"))


def test_a_static_program_has_symbols(watch, target):
    assert "own_kernel" in labels(watch(target("shifting", "-static"), "own"))


def test_a_child_has_its_parents_code_and_rank(watch, target):
    program = target("shifting")
    events = watch("sh", "-c", f"PMI_RANK=3 PMI_SIZE=4 exec {program} fork own")
    child = [event for event in events
             if event["type"] == "process" and event["state"] == "fork"][-1]
    assert "own_kernel" in labels(events, child["pid"])
    assert (child["command"], child["rank"]) == ([str(program), "fork", "own"], 3)


def test_another_mount_namespace_gives_its_own_file(watch, target, tmp_path):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("cannot make a mount namespace here")
    outside = shutil.copy(target("shifting"), tmp_path / "program")
    inside = target("shifting", "-DKERNEL=inside_kernel")
    seen = labels(watch("unshare", "--mount", "sh", "-c",
                        f"mount --bind {inside} {outside} && exec {outside} own"))
    assert "inside_kernel" in seen and "own_kernel" not in seen
