"""Compiles and runs programs with the plugin of a build, as a user would."""
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

SPELLINGS = Path(__file__).parent / "spellings"
REORDER = ["-mllvm", "-phased-reorder-sums"]
LOG_PREFIX = "phased-patterns: "


def run(*command: object, **environment: str) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True,
                            env={**os.environ, **environment})
    assert result.returncode == 0, result.stderr[-3000:]
    return result


@dataclass
class Outcome:
    """What one case of a program gave, and what the recipes said meanwhile."""
    value: str
    log: list[str]

    @property
    def rewritten(self) -> bool:
        return any("left to the original loops" not in line for line in self.log)


def outcomes(program: Path, **environment: str) -> dict[str, Outcome]:
    """The program writes `NAME VALUE` to stderr after each case."""
    found: dict[str, Outcome] = {}
    log: list[str] = []
    for line in run(program, PHASED_PATTERNS_LOG="1", **environment).stderr.splitlines():
        if line.startswith(LOG_PREFIX):
            log.append(line.removeprefix(LOG_PREFIX))
        else:
            name, value = line.split()
            found[name], log = Outcome(value, log), []
    return found


class Toolchain:
    def __init__(self, build: Path) -> None:
        self.folder = build / "plugins/llvm"
        self.plugin = self.folder / "libphased-patterns.so"
        self.cflags, self.libs = self.ask("--cflags"), self.ask("--libs")
        self.llvm = self.ask("--variable=llvm")[0]
        self.clang = f"clang-{self.llvm}"
        if "libasan" in run("readelf", "-d", self.folder / "runtime/libphased-recipes.so").stdout:
            self.libs.append("-fsanitize=address,undefined")

    def ask(self, option: str) -> list[str]:
        answer = run("pkg-config", option, "phased-patterns", PKG_CONFIG_PATH=str(self.folder))
        return answer.stdout.split()

    def build(self, program: Path, sources: list[Path], *flags: str, plugin: bool = True) -> str:
        """Returns the compiler's remarks."""
        objects = [f"{program}-{source.stem}.o" for source in sources]
        remarks = "".join(
            run(self.clang, "-c", source, "-o", output, *flags, *self.cflags * plugin,
                "-Rpass=phased", "-Rpass-missed=phased", "-fno-caret-diagnostics").stderr
            for source, output in zip(sources, objects))
        run("c++", "-o", program, *objects, *self.libs * plugin)
        return remarks

    def compare(self, folder: Path, sources: list[Path], *flags: str) -> dict[str, Outcome]:
        """Asserts that each case gives the same with the plugin as without."""
        self.build(folder / "plain", sources, "-O1", "-ffp-contract=off", plugin=False)
        self.build(folder / "rewritten", sources, "-ffp-contract=off", *REORDER, *flags)
        plain, rewritten = outcomes(folder / "plain"), outcomes(folder / "rewritten")
        assert plain.keys() == rewritten.keys()
        wrong = [name for name in plain if plain[name].value != rewritten[name].value]
        assert not wrong, f"wrong results of {wrong}"
        return rewritten
