"""The public library, as a program that links it sees it."""
import errno
import json
import os
import re
import subprocess

import pytest
from conftest import BUILD, PATIENCE_S, ROOT

HEADER = ROOT / "lib/client/public/phased.h"
LIBRARY = BUILD / "lib/client/public/libphased.so.1"


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)


@pytest.fixture
def reader(target):
    sanitized = "libasan" in run("readelf", "-d", LIBRARY).stdout
    return target("reader", f"-I{HEADER.parent}", f"-L{LIBRARY.parent}", "-lphased",
                  f"-Wl,-rpath,{LIBRARY.parent}", *["-fsanitize=address,undefined"] * sanitized)


def test_it_exports_the_header_and_needs_little():
    exported = re.findall(r" T (\S+)", run("nm", "-D", "--defined-only", LIBRARY).stdout)
    declared = re.findall(r"^\w.*\b(phased_\w+)\(", HEADER.read_text(), re.MULTILINE)
    since = {name: "1.1" for name in declared if re.search("_splitter_|_picker_(load|save)", name)}
    assert sorted(exported) == sorted(f"{name}@@LIBPHASED_{since.get(name, '1.0')}"
                                      for name in declared)
    needed = re.findall(r"NEEDED.*\[lib(\w+)", run("readelf", "-d", LIBRARY).stdout)
    assert set(needed) <= {"c", "m", "jansson", "asan", "ubsan"}


def test_the_header_is_plain_c99():
    assert run("cc", "-std=c99", "-pedantic-errors", "-fsyntax-only", HEADER).returncode == 0


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="regions need address recovery")
def test_a_program_reads_its_own_prediction(sampling, daemon, reader):
    first, *_, values, line = run(reader).stdout.splitlines()
    region = json.loads(line)["regions"][0]
    assert re.fullmatch(r"start \w+ 1", first)
    assert list(map(float, values.split())) == [
        int(region["start"], 16), int(region["end"], 16), pytest.approx(region["share"]),
        -errno.ENOENT, -errno.EINVAL]


def test_no_daemon_is_an_error_with_a_remedy(reader, private_socket):
    message = run(reader).stderr
    assert message.startswith(f"-{errno.ECONNREFUSED} ") and str(private_socket) in message


def test_the_example_works_without_a_daemon():
    picked, fixed = (run(BUILD / "examples/multiply", "30", *tile) for tile in ([], ["64"]))
    assert picked.returncode == 0 and "own timings" in picked.stderr
    assert picked.stdout.split()[-1] == fixed.stdout.split()[-1] != "0"
