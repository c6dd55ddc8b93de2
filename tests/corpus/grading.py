"""Grades one program's events against its true steps. README.md defines the figures."""
import bisect
import collections
import dataclasses
import sys

from catalog import ROOT

sys.path.append(str(ROOT / "tests/bench"))
from truth import Event, Figures, boundaries, score_iterations, size  # noqa: E402

# Boundaries are those of the true steps if they are as many, or nearly as many and mostly one to a
# step. Any other loop of a nest misses both by far.
FOUND_MIN, COUNT_ERROR_MAX = 0.8, 0.05


@dataclasses.dataclass
class Claim:
    """A loop that was called the main one, with those that replaced it."""
    pid: int
    code: str
    confidence: float = 0
    iterations: list[Event] = dataclasses.field(default_factory=list)


def find_claims(events: list[Event]) -> list[Claim]:
    claims: dict[tuple[int, int], Claim] = {}
    is_main: dict[tuple[int, int], bool] = {}
    for event in events:
        key = event["pid"], event["loop"]
        if event["type"] == "iteration":
            if is_main.get(key):
                claims[key].iterations.append(event)
        elif event["state"] != "lost":
            is_main[key] = event["main"]
            if event["main"]:
                earlier = claims.get(key) or claims.get((event["pid"], event["replaces"]))
                claim = claims[key] = earlier or Claim(event["pid"], event["code"])
                claim.confidence = max(claim.confidence, event["confidence"])
    return list({id(claim): claim for claim in claims.values()}.values())


def covered(claims: list[Claim]) -> int:
    return size([(it["start_ns"], it["end_ns"]) for claim in claims for it in claim.iterations])


def main_steps(claims: list[Claim]) -> list[Event]:
    """Where an outer loop took over and told of the same time again, its steps stand."""
    steps: list[Event] = []
    for step in sorted((it for claim in claims for it in claim.iterations),
                       key=lambda it: int(it["seq"])):
        middle = bisect.bisect(steps, step["start_ns"], key=centre)
        steps[middle:bisect.bisect(steps, step["end_ns"], key=centre)] = [step]
    return steps


def centre(iteration: Event) -> int:
    return int(iteration["start_ns"] + iteration["end_ns"]) // 2


def agree(figures: Figures) -> bool:
    slack = 3 if figures["found"] >= FOUND_MIN else 1
    return bool(figures["count_error"] <= slack * COUNT_ERROR_MAX)


def within(times: list[int], others: list[int]) -> list[int]:
    return times[bisect.bisect_left(times, others[0]):bisect.bisect(times, others[-1])]


def is_true_loop(claim: Claim, marks: list[int]) -> bool:
    """Whether each of its rounds holds one mark. It need not run as long as the marks do."""
    bounds = within([claim.iterations[0]["start_ns"], *boundaries(claim.iterations)], marks)
    held = sum(len(within(marks, [it["start_ns"], it["end_ns"] - 1])) for it in claim.iterations)
    error = abs(held / sum(it["count"] for it in claim.iterations) - 1)
    return len(bounds) > 1 and agree(score_iterations(bounds, marks) | {"count_error": error})


def true_codes(hits: str, marks: list[int]) -> set[str]:
    """The levels whose recorded hits, at one depth of recursion or all, are the true steps."""
    series = collections.defaultdict(list)
    for code, tid, sp, time in map(str.split, hits.splitlines()):
        series[code, tid, sp].append(int(time))
        series[code, tid, ""].append(int(time))
    return {code for (code, _, _), times in series.items()
            if len(marks) / 5 <= len(within(times, marks)) <= 2 * len(marks)
            and score_iterations(within(times, marks), marks)["found"] >= FOUND_MIN}


def grade_without_loop(claims: list[Claim], duration_ns: int) -> Figures:
    return {"right": not claims, "false_share": covered(claims) / duration_ns,
            "claims": [(claim.confidence, False) for claim in claims]}


def grade(events: list[Event], marks: list[int], hits: str) -> Figures:
    claims = find_claims([e for e in events if e["type"] in ("loop", "iteration")])
    if not marks:
        return grade_without_loop(claims, events[-1]["time_ns"] - events[0]["time_ns"])

    # The marks say nothing of what ran before or after them, nor of helper processes.
    for claim in claims:
        claim.iterations = [it for it in claim.iterations
                            if it["end_ns"] > marks[0] and it["start_ns"] < marks[-1]]
    claims = [claim for claim in claims if claim.iterations]
    pid = max(sorted({claim.pid for claim in claims}), default=None,
              key=lambda pid: covered([claim for claim in claims if claim.pid == pid]))
    claims = [claim for claim in claims if claim.pid == pid]

    codes = true_codes(hits, marks)
    steps = main_steps(claims)
    true = [claim for claim in claims if claim.code in codes or is_true_loop(claim, marks)]
    figures = score_iterations(marks[len(marks) // 4:], boundaries(steps))
    right = agree(figures) and bool(true)
    figures |= {"right": right, "true": len(marks), "reported": len(boundaries(steps)),
                "codes": sorted(codes),
                "in_nest": right or any(e["type"] == "loop" and e["code"] in codes for e in events),
                "claims": [(claim.confidence, claim in true) for claim in claims]}
    if true:
        figures["lock_s"] = (min(c.iterations[0]["time_ns"] for c in true) - marks[0]) / 1e9
    return figures
