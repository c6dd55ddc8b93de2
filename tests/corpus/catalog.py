"""The programs of the corpus, and the files that hold their recordings."""
import dataclasses
import itertools
import lzma
from pathlib import Path

CORPUS = Path(__file__).resolve().parent
ROOT = CORPUS.parents[1]
PARTS = ("fitted", "held-out")


@dataclasses.dataclass
class Program:
    name: str
    part: str
    kind: str
    environment: dict[str, str]

    @property
    def script(self) -> Path:
        own = CORPUS / "programs" / self.name
        return own if own.exists() else ROOT / "tests/bench/workloads" / self.name

    @property
    def recording(self) -> Path:
        return CORPUS / "recordings" / f"{self.name}.rec"

    @property
    def steps(self) -> Path:
        """The microseconds from each mark to the next, a line each. The first is from zero."""
        return CORPUS / "recordings" / f"{self.name}.steps.xz"

    def read_marks(self) -> list[int]:
        lines = lzma.decompress(self.steps.read_bytes()).split()
        return list(itertools.accumulate(1000 * int(line) for line in lines))

    def write_marks(self, marks: list[int]) -> None:
        times = [0, *(mark // 1000 for mark in marks)]
        lines = (f"{after - before}\n" for before, after in itertools.pairwise(times))
        self.steps.write_bytes(lzma.compress("".join(lines).encode()))


def read_programs() -> dict[str, Program]:
    rows = (line.split() for line in (CORPUS / "programs.txt").read_text().splitlines()
            if line and not line.startswith("#"))
    return {name: Program(name, part, kind, dict(word.split("=") for word in words))
            for name, part, kind, *words in rows}
