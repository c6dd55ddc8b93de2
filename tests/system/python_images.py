"""Images of a CPython's memory, as tests/fuzz/python-image.h has them.

As a program it fills a folder with first inputs for the fuzzer: python_images.py FOLDER
"""
import json
import struct
import subprocess
import sys
from pathlib import Path

import pythons
from conftest import BUILD
from pythons import TARGETS

TOOL = BUILD / "tests/unit/python/image"
HEADER_SIZE = 16
PROLOGUE = """
import ctypes, sys, sysconfig
print(sys.version_info[1], sysconfig.get_config_var("Py_GIL_DISABLED") or 0,
      ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime")), flush=True)
__file__ = sys.argv[1]
exec(compile(open(__file__, "rb").read(), __file__, "exec"))
"""


def take(python, script):
    """Yields what a script says at each of its holds, and an image."""
    with subprocess.Popen([python, "-c", PROLOGUE, script], cwd=TARGETS, text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        build = program.stdout.readline().split()
        try:
            for line in program.stdout:
                yield json.loads(line), subprocess.check_output([TOOL, str(program.pid), *build])
                print(file=program.stdin)
        finally:
            program.kill()


def pieces(image):
    """Yields the address of each, and where in the image its bytes begin and end."""
    end = HEADER_SIZE
    while end < len(image):
        address, size = struct.unpack_from("<QQ", image, end)
        yield address, end + 16, (end := end + 16 + size)


def frames(images):
    """For each image, a list of [function, file, line]."""
    sent = b"".join(struct.pack("<Q", len(image)) + image for image in images)
    answers = subprocess.run([TOOL], input=sent, stdout=subprocess.PIPE, check=True).stdout
    return [[line.split("\t") for line in answer.split("\n")[:-1]]
            for answer in answers.decode().split("end\n")[:-1]]


if __name__ == "__main__":
    for version in filter(lambda version: pythons.path_of(version).exists(), pythons.ALL):
        for facts, image in take(pythons.path_of(version), TARGETS / "counted.py"):
            Path(sys.argv[1], f"{version}-{facts['name']}").write_bytes(image)
