"""Where phased cannot see a program, it names the true cause and does not blame the program."""
import os
import platform
import shutil
import signal
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import AMPLE, PATIENCE_S, PHASECTL, phasectl, read_events, wait_for

pytestmark = pytest.mark.usefixtures("sampling")
either_transport = pytest.mark.parametrize("options", [(), ("--no-bpf",)])

SPIN = ("sh", "-c", "while :; do :; done")
NOBODY = 65534
SHT_SYMTAB = 2


def compile_alone(source, program, *flags):
    return subprocess.run(["cc", "-nostdlib", "-static", "-o", program, source, *flags],
                          capture_output=True).returncode == 0


def inflate_symbols(program, count):
    """Pads the symbol table with empty entries, which is far quicker than assembling them."""
    image = bytearray(program.read_bytes())
    sections, = struct.unpack_from("Q", image, 0x28)
    table = next(at for at in range(sections, len(image), 64) if image[at + 4] == SHT_SYMTAB)
    start, = struct.unpack_from("Q", image, table + 24)
    struct.pack_into("Q", image, table + 32, 24 * count)
    program.write_bytes(image)
    os.truncate(program, start + 24 * count)


def reason_of(log, *arguments):
    assert phasectl("run", *AMPLE, "-o", log, *arguments).returncode == 0
    return read_events(log, "summary")[-1]["reason"]


def await_reason(log, words):
    wait_for(lambda: any(words in event.get("reason", "") for event in read_events(log, "status")),
             f"a reason with '{words}'")


@either_transport
def test_a_32_bit_program(tmp_path, options):
    program = tmp_path / "program"
    if platform.machine() != "x86_64":
        pytest.skip("the program is x86 code")
    assert compile_alone(Path(__file__).parent / "targets/i386.c", program, "-m32", "-fno-pie")
    try:
        subprocess.Popen(program).kill()
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert "32-bit" in reason_of(tmp_path / "log", *options, "--", program)


def test_more_symbols_than_are_read(tmp_path, spawn):
    source, program = tmp_path / "program.s", tmp_path / "program"
    if platform.machine() != "x86_64":
        pytest.skip("the program is x86 code")
    source.write_text(".globl _start\n_start: jmp _start\n")
    assert compile_alone(source, program)
    inflate_symbols(program, 1 << 21)
    spawn(PHASECTL, "run", *AMPLE, "-o", tmp_path / "log", "--", program)
    await_reason(tmp_path / "log", "more symbols than phased reads")


def test_a_budget_that_pays_for_too_little(tmp_path, spawn):
    spawn(PHASECTL, "run", "--budget", "0.01", "-o", tmp_path / "log", "--", *SPIN)
    await_reason(tmp_path / "log", "raise --budget")


def test_records_that_were_lost(tmp_path, spawn):
    log = tmp_path / "log"
    run = spawn(PHASECTL, "run", "--no-bpf", "--budget", "20", "-o", log, "--", *SPIN)
    pid = wait_for(lambda: read_events(log, "status"), "stacks to fill the ring")[0]["pid"]

    def cpu_s():
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9

    run.send_signal(signal.SIGSTOP)
    stopped_s = cpu_s()
    wait_for(lambda: cpu_s() > stopped_s + 4, "the ring to overflow")
    run.send_signal(signal.SIGCONT)
    await_reason(log, "records were lost")


def test_open_files_that_ran_out(tmp_path, spawn, target):
    spawn("prlimit", "--nofile=64", PHASECTL, "run", *AMPLE, "--no-bpf", "--no-markers", "-o",
          tmp_path / "log", "--", target("crowd"), PATIENCE_S, 100, 0, stdout=subprocess.DEVNULL)
    await_reason(tmp_path / "log", "out of open files")


def test_threads_leave_enough_open_files_to_find_the_loop(tmp_path, spawn, target):
    spawn("prlimit", "--nofile=64", PHASECTL, "run", *AMPLE, "--no-bpf", "-o", tmp_path / "log",
          "--", target("crowd"), PATIENCE_S, 100, 0, stdout=subprocess.DEVNULL)
    wait_for(lambda: read_events(tmp_path / "log", "iteration"), "a step")
    assert read_events(tmp_path / "log", "gap")[0]["reason"] == "lost"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_locked_memory_that_ran_out(spawn, target):
    """Each user may lock so much for each CPU, whatever the limit. A thread takes two pages."""
    free_kib = int(Path("/proc/sys/kernel/perf_event_mlock_kb").read_text()) * os.cpu_count()
    if not 0 <= int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2:
        pytest.skip("users may not sample here, or may lock any amount")
    if free_kib > 16384:
        pytest.skip("it would take too many threads")
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        program, job = (shutil.copy(path, folder) for path in (PHASECTL, target("crowd")))
        spawn("prlimit", "--memlock=0", "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}",
              "--clear-groups", program, "run", *AMPLE, "-o", f"{folder}/log", "--", job,
              PATIENCE_S, free_kib // 8, 0, stdout=subprocess.DEVNULL)
        await_reason(f"{folder}/log", "ulimit -l")
