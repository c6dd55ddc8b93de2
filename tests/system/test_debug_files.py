"""A stripped program gets its names from a separate file, and only from its own."""
import os
import re
import shutil
import subprocess

import pytest

from conftest import AMPLE, phasectl, read_events

pytestmark = pytest.mark.usefixtures("sampling")


def strip(built, program, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", built, debug], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", built, program],
                   check=True)


def by_build_id(program):
    notes = subprocess.run(["readelf", "-n", program], capture_output=True, text=True).stdout
    digits = re.search(r"Build ID: (\w+)", notes)[1]
    return f"usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"


def watch(log, *arguments):
    result = phasectl("run", *AMPLE, "-o", log, *arguments)
    assert result.returncode == 0, result.stderr
    return {function["name"] for event in read_events(log) for phase in event.get("profile", [])
            for function in phase["functions"]}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("place", ["solver.debug", ".debug/solver"])
def test_a_file_beside_the_program_gives_names(target, tmp_path, place, build_id):
    strip(target("shifting", f"-Wl,--build-id={build_id}"), tmp_path / "solver", tmp_path / place)
    assert "own_kernel" in watch(tmp_path / "log", "--", tmp_path / "solver", "own")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_that_of_another_build_gives_none_and_the_report_says_so(target, tmp_path, build_id):
    option, debug = f"-Wl,--build-id={build_id}", tmp_path / "solver.debug"
    strip(target("shifting", option), tmp_path / "solver", debug)
    shutil.copy(target("shifting", option, "-DKERNEL=other_kernel", "-DFACTOR=5"), debug)
    names = watch(tmp_path / "log", "--", tmp_path / "solver", "own")
    assert any(name.startswith("solver+0x") for name in names) and "other_kernel" not in names
    assert str(debug) in phasectl("report", tmp_path / "log").stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="chroot needs root")
@pytest.mark.parametrize("through_daemon", [False, True])
@pytest.mark.parametrize("inside", [True, False])
def test_the_build_id_folder_and_its_links_are_within_the_targets_root(
        request, target, tmp_path, through_daemon, inside):
    built, root = target("shifting", "-static", "-Wl,--build-id"), tmp_path / "root"
    debug, link = tmp_path / "symbols", root / by_build_id(built)
    link.parent.mkdir(parents=True)
    link.symlink_to(debug)
    strip(built, root / "solver", root / debug.relative_to("/") if inside else debug)
    if through_daemon:
        request.getfixturevalue("daemon")
    names = watch(tmp_path / "log", "--", "chroot", root, "/solver", "own")
    assert ("own_kernel" in names) == inside
    assert any(name.startswith("solver+0x") for name in names) != inside
