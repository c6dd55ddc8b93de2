"""Holds in several stacks, as counted.py does, and says what Python itself has for frames."""
import sys
import threading

from counted import hold


def tell():
    frame, frames = sys._getframe(1), []
    while frame:
        code = frame.f_code
        frames.append([getattr(code, "co_qualname", code.co_name),
                       code.co_filename.replace("\udcff", "\ufffd"), frame.f_lineno])
        frame = frame.f_back
    # From 3.14, further threads without a GIL run copies of the bytecode, which have no lines.
    hold(frames=frames, own_bytecode=sys.version_info >= (3, 14) and "t" in sys.abiflags and
         threading.current_thread() is not threading.main_thread())


class Größe:
    def __init__(self):
        sorted([0], key=lambda _: tell())


def generator():
    yield tell()


def descend(depth):
    return descend(depth - 1) if depth else tell()


for _ in range(2):
    Größe()
    sum(1 for _ in generator())
    descend(80)
    exec(compile("\n\ntell()", "not-utf-8-\udcff-名.py", "exec"))
    thread = threading.Thread(target=descend, args=[2])
    thread.start()
    thread.join()
