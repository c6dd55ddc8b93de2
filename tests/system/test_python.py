"""What is read from each version of CPython, against what its programs know of themselves."""
import pytest
import pythons
from pythons import TARGETS, Watched

pytestmark = pytest.mark.usefixtures("sampling")


@pytest.fixture(params=["system", *pythons.VERSIONS])
def python(request):
    return pythons.find(request.param)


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
