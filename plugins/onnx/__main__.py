# SPDX-License-Identifier: MIT
"""The part of phasectl that needs ONNX Runtime. See docs/networks.md."""
import importlib
import os
import signal
import sys

from failure import Failure, Misuse, warn


def _require() -> None:
    if sys.version_info[:2] < (3, 10):
        raise Failure(f"--network needs Python 3.10 or later, and {sys.executable} is older")
    for package in "numpy", "onnx", "onnxruntime":
        try:
            importlib.import_module(package)
        except ImportError as error:
            raise Failure(f"{sys.executable} cannot import {package} ({error}); install onnx and "
                          "onnxruntime with pip or conda, or put a python3 that has them first "
                          "in PATH") from error


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # The threads of numpy's BLAS would go on spinning beside a measurement.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    try:
        _require()
        importlib.import_module("commands").run()
        sys.stdout.flush()
    except Misuse as error:
        warn(f"{error}; see 'phasectl model --help'")
        return 2
    except (Failure, OSError, MemoryError) as error:
        warn(str(error) or "out of memory")
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
