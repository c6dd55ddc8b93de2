"""The corpus keeps its shape, and its grading tells right from wrong."""
import sys

import pytest
from conftest import ROOT

sys.path.append(str(ROOT / "tests/corpus"))
from catalog import CORPUS, read_programs  # noqa: E402
from grading import grade  # noqa: E402

MS = 1000000
MARKS = list(range(1000 * MS, 7000 * MS, 60 * MS))


def told(loop, period_ms, start_ms=1005, end_ms=6950, confidence=0.95, main=True):
    starts = range(start_ms * MS, (end_ms - period_ms) * MS, period_ms * MS)
    common = {"pid": 1, "loop": loop, "time_ns": start_ms * MS}
    return [common | {"type": "loop", "state": "found", "main": main, "replaces": None,
                      "code": hex(loop), "confidence": confidence},
            *(common | {"type": "iteration", "count": 1, "start_ns": start,
                        "end_ns": start + period_ms * MS, "time_ns": start + period_ms * MS}
              for start in starts)]


def graded(events, marks=MARKS, hits=""):
    return grade([event | {"seq": seq} for seq, event in enumerate(events)], marks, hits)


@pytest.mark.parametrize("period_ms,right", [(60, True), (30, False), (50, False), (180, False)])
def test_only_the_true_period_is_right(period_ms, right):
    figures = graded(told(1, period_ms))
    assert (figures["right"], figures["in_nest"]) == (right, right)
    assert figures["claims"] == [(0.95, right)]


def test_an_early_wrong_claim_counts_though_the_run_ends_right():
    figures = graded(told(1, 10, end_ms=3000) + told(2, 60, confidence=0.6))
    assert (figures["right"], figures["found"]) == (True, 1)
    assert figures["claims"] == [(0.95, False), (0.6, True)]
    assert figures["lock_s"] == pytest.approx(0.065)


def test_a_loop_that_is_followed_for_half_the_run_is_true_but_not_enough():
    figures = graded(told(1, 60, end_ms=4000))
    assert not figures["right"] and figures["claims"] == [(0.95, True)]


def test_a_level_is_in_the_nest_by_its_recorded_hits():
    hits = "".join(f"0x2 1 0 {mark + MS}\n" for mark in MARKS)
    figures = graded(told(1, 10) + told(2, 60, main=False)[:1], hits=hits)
    assert (figures["right"], figures["in_nest"], figures["codes"]) == (False, True, ["0x2"])


def test_any_main_loop_is_wrong_where_there_is_none():
    figures = graded(told(1, 60), marks=[])
    assert not figures["right"] and figures["false_share"] == pytest.approx(1)
    assert graded(told(1, 60, main=False), marks=[])["right"]


def test_the_corpus_is_whole_and_small_and_a_third_is_held_out():
    programs = read_programs().values()
    files = set((CORPUS / "recordings").iterdir())
    held_out = [program for program in programs if program.part == "held-out"]

    assert files == {file for program in programs for file in (program.recording, program.steps)}
    assert sum(file.stat().st_size for file in files) < 25e6
    assert all(program.script.is_file() for program in programs)
    assert all(bool(program.read_marks()) == (program.kind != "none") for program in programs)
    assert 3 * len(held_out) >= len(programs) >= 36
    assert all(program.script.parent == CORPUS / "programs" for program in held_out)
