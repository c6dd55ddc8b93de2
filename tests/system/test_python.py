"""What is read from each version of CPython, against what its programs know of themselves."""
import struct
import subprocess
from pathlib import Path

import pytest
import python_images
import pythons
from conftest import ROOT
from pythons import TARGETS, Watched

pytestmark = pytest.mark.usefixtures("sampling")

POINTED_PIECES = 150  # the first of an image: they hold the frames and their code objects


@pytest.fixture(params=pythons.ALL)
def python(request):
    return pythons.find(request.param)


def test_layout_is_that_of_the_headers(python):
    header = pythons.value(python, "sysconfig.get_path('include') + '/Python.h'")
    if not Path(header).exists():
        pytest.skip(f"no {header}")
    layout = subprocess.check_output([python, ROOT / "scripts/python-layout"], text=True)
    version = layout.split("py_layout_")[1].split()[0].replace("_", ".")
    assert layout == (ROOT / f"lib/target/python/versions/{version}.c").read_text()


def test_frames_are_those_that_python_has(python, spawn):
    watched, stacks = Watched(spawn, python, TARGETS / "frames.py"), 0
    while watched.facts:
        stack = watched.stack()
        frames = [[frame.name, frame.file, frame.line] for frame in stack if frame.interpreted]
        expected = watched.facts["frames"]
        if frames[-1][0] == "<module>" != expected[-1][0]:
            continue  # the main thread, on its way to join the one that holds
        assert [name for name, _, _ in frames[:2]] == ["hold", "tell"]
        if watched.facts["own_bytecode"]:
            expected = [[name, file, 0] for name, file, _ in expected]
        assert frames[2:] == expected
        assert watched.complete and (len(frames) > 80 or not stack[-1].interpreted)
        assert not any(frame.name.startswith("_PyEval_EvalFrameDefault") for frame in stack)
        watched.go_on()
        stacks += 1
    assert stacks == 10


def test_marker_is_found_by_name_and_by_line(python, spawn):
    watched = Watched(spawn, python, TARGETS / "counted.py")
    loop_line = watched.facts["line"]
    watched.stack()
    for name in ["step", "counted.step", "targets/counted.py:" + str(loop_line + 1)]:
        assert watched.marker(name), name
    for name in ["no_such_function", "other.step", "counted.py:100000", "ounted.py:20"]:
        assert not watched.marker(name), name
    assert watched.marker("Model.advance").function.endswith("advance")
    assert watched.marker(f"counted.py:{loop_line}").rounds == watched.facts["steps"] - 1

    watched.watch(watched.marker("step"))
    before = watched.facts["steps"]
    watched.go_on()
    assert watched.hits() == watched.facts["steps"] - before


def faults_of_count(loop, facts):
    expected = {"epoch": facts["epoch"], "holds": True, "counted": facts["count"] is not None}
    if facts["count"]:
        expected.update(rounds=facts["earlier"] + facts["steps"] - 1,
                        from_start=facts["count"] == "from start")
    if facts["count"] == "from start":
        expected.update(total=facts["total"], limit=facts["limit"])
    elif facts["count"]:
        expected.update(total=0, rounds=loop.rounds)
    return {key: getattr(loop, key) for key in expected if getattr(loop, key) != expected[key]}


def check_cases(watched):
    """Returns what was wrong in each case, and the number of cases."""
    faults, cases = {}, 0
    while watched.facts:
        name, cases = watched.facts["name"], cases + 1
        for first in (True, False):
            facts = watched.facts
            loop = next((loop for frame in watched.stack() for loop in frame.loops
                         if frame.interpreted and frame.name != "hold"
                         and loop.line == facts["line"]), None)
            wrong = faults_of_count(loop, facts) if loop else {"line": None}
            if loop and first:
                watched.watch(loop)
                watched_since = facts["steps"]
            elif loop and (hits := watched.hits()) != facts["steps"] - watched_since:
                wrong["hits"] = hits
            if wrong:
                faults[name, facts["steps"]] = wrong
            watched.go_on()
    return faults, cases


def test_loops_are_marked_once_a_round_and_counted(python, spawn):
    faults, cases = check_cases(Watched(spawn, python, TARGETS / "counted.py"))
    assert not faults, "\n".join(map(str, faults.items()))
    assert cases > 40


@pytest.mark.parametrize("library", ["tqdm", "torch"])
def test_loops_are_counted_through_a_librarys_iterators(python, library, spawn):
    pythons.require(python, library)
    faults, cases = check_cases(Watched(spawn, python, TARGETS / f"counted_{library}.py"))
    assert not faults, "\n".join(map(str, faults.items()))
    assert cases >= 3


def test_generator_that_yields_during_a_reading_does_not_end_the_loop(python, spawn):
    watched = Watched(spawn, python, TARGETS / "yielding.py")
    watched.stack()
    (_, counted, away), = watched.ask(f"places yielding.py:{watched.facts['line']}")
    assert int(counted) > 0 and int(away) == 0


def test_bad_pointers_give_no_false_frame(python):
    """Each pointer in turn is made null, wild, and to lead to the piece that holds it."""
    facts, image = next(python_images.take(python, TARGETS / "frames.py"))
    true, = python_images.frames([image])
    assert true[2:] == [[name, file, str(line)] for name, file, line in facts["frames"]]

    pieces = list(python_images.pieces(image))
    starts = {address for address, _, _ in pieces[:POINTED_PIECES]}
    damaged = [image[:at] + struct.pack("<Q", pointer) + image[at + 8:]
               for address, start, end in pieces[:POINTED_PIECES] for at in range(start, end - 7, 8)
               if struct.unpack_from("<Q", image, at)[0] in starts
               for pointer in (0, 0x7F00DEAD0000, 2**64 - 8, address)]
    answers = python_images.frames(damaged)
    assert len(answers) == len(damaged) and [] in answers
    for frames in answers:
        remaining = iter(frame[:2] for frame in true)
        assert all(frame[:2] in remaining for frame in frames), frames
