"""Runs the workloads under phased, for the benchmarks of forecasts."""
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("PHASED_BUILD", HERE.parents[1] / "build")).resolve()
PHASECTL = BUILD / "cli/phasectl"
MPIRUN = "mpirun --allow-run-as-root --mca oob_tcp_if_include lo -n 2"
SHARED_MEMORY = f"{MPIRUN} --mca btl self,vader"


def phasectl(*arguments: object) -> Any:
    return json.loads(subprocess.check_output([PHASECTL, "--json", *map(str, arguments)]))


def record(workload: str, log: Path, *options: str, **settings: object) -> Path:
    """A log that is there already is kept."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1",
                   **{name: str(value) for name, value in settings.items()}}
    if not log.exists():
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run([PHASECTL, "run", "-q", "-o", log.resolve(), *options, "--",
                            HERE / "workloads" / workload], cwd=scratch, env=environment,
                           check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return log


def step_ns(log: Path) -> float:
    return float(phasectl("report", log)["programs"][0]["mean_ns"])
