"""Debian's two MPIs, on this host alone."""
import shutil
import subprocess

import pytest

LAUNCHERS = {
    "openmpi": ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
                "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo",
                "--mca", "mpi_yield_when_idle", "1", "-n"],
    "mpich": ["mpirun.mpich", "-launcher", "fork", "-hosts", "127.0.0.1",
              "-genv", "UCX_TLS", "self,sm", "-n"],
}


def launcher(kind, ranks=2):
    if not shutil.which(LAUNCHERS[kind][0]):
        pytest.skip(f"{kind} is not installed")
    return [*LAUNCHERS[kind], str(ranks)]


def build(kind, source, program, *flags):
    compiler = ("mpif90." if source.suffix == ".f90" else "mpicc.") + kind
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    subprocess.run([compiler, "-O2", *flags, "-o", program, source], check=True)
    return program
