"""Event logs whose truth is known."""
import json
from collections import Counter

MS = 1_000_000
LABELS = {1: "forces", 2: "rebuild"}


class Log:
    """One job of one process. A `bare` log has only the keys that every writer must give."""

    def __init__(self, job="j1", command=("solver",), rank=None, bare=False, labels=LABELS,
                 now=10**12, **start):
        self.job, self.bare, self.labels, self.now = job, bare, labels, now
        self.events, self.index = [], 0
        self.emit("start", **{"format": 1, "command": command, "host": "node", "clock": "monotonic",
                              "realtime_ns": 1_700_000_000 * 10**9, **start})
        self.emit("process", state="exec", command=command, rank=rank)
        self.emit("loop", loop=1, state="found", main=True, method="marker", period_ns=10 * MS)

    def emit(self, kind, **keys):
        self.events.append({"type": kind, "job_id": self.job, "seq": len(self.events),
                            "time_ns": self.now, "pid": 100, **keys})
        return self

    def step(self, forces=10 * MS, rebuild=0, **usage):
        """Time in `usage` comes on top of the work."""
        start = self.now
        forces += self.index % 7 * 10_000
        parts = {phase: ns for phase, ns in ((1, forces), (2, rebuild)) if ns}
        for phase, ns in parts.items():
            self.emit("phase", phase=phase, start_ns=self.now, end_ns=self.now + ns,
                      label=self.labels[phase])
            self.now += ns
        self.now += sum(usage.get(f"{key}_ns", 0)
                        for key in ("system", "runqueue", "blocked", "spin"))
        more = {"accounting": "exact", "user_ns": forces + rebuild + usage.get("spin_ns", 0),
                "phases": [{"phase": p, "duration_ns": ns} for p, ns in parts.items()], **usage}
        self.emit("iteration", loop=1, index=self.index, count=1, start_ns=start, end_ns=self.now,
                  exact=True, **({} if self.bare else more))
        self.index += 1
        return self

    def steps(self, n, **keys):
        for _ in range(n):
            self.step(**keys)
        return self

    def usual(self):
        """A rebuild in every twentieth step, and step 140 preempted."""
        for index in range(200):
            self.step(rebuild=20 * MS * (index % 20 == 10), runqueue_ns=25 * MS * (index == 140))
        return self

    def text(self):
        return "".join(json.dumps(event) + "\n" for event in self.events)

    def save(self, path):
        path.write_text(self.text())
        return path


class Nest(Log):
    """Loops that were read from the code: loop N is at line 10 N. `counts` gives them `done`."""

    def __init__(self, existing=False, counts=True, **keys):
        super().__init__(**keys)
        self.events.pop()
        self.events[-1]["existing"] = existing
        self.counts, self.done, self.indexes = counts, Counter(), Counter()

    def loop(self, loop, **keys):
        return self.emit("loop", **{
            "loop": loop, "state": "changed" if self.indexes[loop] else "found", "main": True,
            "method": "marker", "period_ns": MS, "code": hex(0xc0de + loop),
            "where": [{"function": "train", "file": "/src/train.py", "line": 10 * loop}], **keys})

    def round(self, loop, start):
        self.done[loop] += 1
        self.indexes[loop] += 1
        return self.emit("iteration", loop=loop, index=self.indexes[loop] - 1, count=1,
                         start_ns=start, end_ns=self.now, exact=True,
                         done=self.done[loop] if self.counts else None)

    def rounds(self, loop, n, ns):
        for i in range(n):
            start = self.now
            self.now += ns + (i % 3 - 1) * 10_000
            self.round(loop, start)
        return self
