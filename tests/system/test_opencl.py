"""The helper that loads OpenCL, its suite of kernels, and the sparse example."""
import json
import shutil
import subprocess

import pytest
from conftest import BUILD, PATIENCE_S, PHASECTL, ROOT, phasectl

HELPER = BUILD / "plugins/opencl/phased-opencl"
EXAMPLE = BUILD / "examples/sparse"
BANNER = "%%MatrixMarket matrix coordinate real general\n"

pytestmark = pytest.mark.skipif(not HELPER.exists(), reason="phased was built without OpenCL")


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True,
                          timeout=PATIENCE_S)


def ask(*arguments):
    done = run(HELPER, *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def device(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "1")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "pocl"))
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    if ask("devices") == 0:
        pytest.skip("there is no OpenCL device: install pocl-opencl-icd")


@pytest.fixture
def drivers(monkeypatch, tmp_path):
    """An empty folder, in place of the system's drivers."""
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    return tmp_path / "vendors"


def test_each_kernel_is_right_at_each_split(device):
    kernels = ask("kernels")
    assert len(kernels) >= 15
    for i, kernel in enumerate(kernels):
        assert len(ask("sweep", kernel, "--rounds", 1, "--threads", 1 + i % 2)) == 21


def test_rows_are_right_when_divided_by_length(device):
    assert len(ask("race", "spmv", "--lanes", 32, "--rounds", 2, "--threads", 2)["fixed_ns"]) == 16


def test_calibrate_measures_the_device(device, tmp_path):
    host = json.loads(phasectl("calibrate", "--timeout", "1ms", "-o", "-").stdout)
    written = {"name": "one that we may buy"}
    (tmp_path / "machine").write_text(json.dumps(
        host | {"devices": [{"name": "one that is gone", "index": 0}, written]}))
    done = phasectl("calibrate", "--json", "--timeout", PATIENCE_S, "-o", tmp_path / "machine")
    first, *_ = measured = json.loads(done.stdout)["devices"]
    assert [each["name"] for each in json.loads((tmp_path / "machine").read_text())["devices"]] == [
        each["name"] for each in (*measured, written)]
    assert first["launch_ns"] > 0 and first["bytes_per_ns"] > 0
    if first["name"].startswith("pthread"):
        assert (first["kind"], first["units"], first["shares_memory"]) == ("cpu", 1, True)


@pytest.mark.parametrize("flag, timeout, message", [
    ("-DHANGS", "200ms", "gave no answer in 200 ms"),
    ("-DCRASHES", PATIENCE_S, "driver crashed (Aborted)"),
    ("-DQUITS", PATIENCE_S, "phasectl: ?[2Jno licence"),
    (None, PATIENCE_S, "there is no OpenCL device; install"),
])
def test_a_bad_driver_gets_a_message(drivers, target, tmp_path, flag, timeout, message):
    if flag:
        (drivers / "bad.icd").write_text(f"{target('driver', '-shared', '-fPIC', flag)}\n")
    done = phasectl("offload", "--train", "--timeout", timeout, "--machine", tmp_path / "machine")
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr
    assert not (tmp_path / "machine").exists()


def test_calibrate_outlives_a_driver(drivers, target, tmp_path):
    (drivers / "bad.icd").write_text(f"{target('driver', '-shared', '-fPIC', '-DHANGS')}\n")
    done = phasectl("calibrate", "--timeout", "200ms", "-o", tmp_path / "machine")
    assert done.returncode == 0 and "gave no answer" in done.stderr
    assert "devices" not in json.loads((tmp_path / "machine").read_text())


def test_only_the_helper_links_opencl():
    for program in HELPER, PHASECTL, BUILD / "daemon/phased", BUILD / "daemon/phased-worker":
        assert ("libOpenCL" in run("readelf", "-d", program).stdout) == (program == HELPER)


def test_a_suite_whose_work_is_not_seen_trains_nothing(sampling, spawn, tmp_path):
    spawn("sh", "-c", "while :; do :; done")
    stored = json.loads((ROOT / "tests/data/machine-trained-1.json").read_text())
    for folder in "bin", "libexec":
        (tmp_path / folder).mkdir()
    (tmp_path / "libexec/phased-opencl").write_text(f"""#!/bin/sh
        case $1 in
        devices) echo 1 ;;
        measure) echo '{json.dumps(stored["devices"][0])}' ;;
        kernels) echo '["idle"]' ;;
        sweep) sleep 1; echo '{[5] * 21}' ;;
        esac""")
    (tmp_path / "libexec/phased-opencl").chmod(0o755)
    done = run(shutil.copy(PHASECTL, tmp_path / "bin"), "offload", "--train",
               "--timeout", PATIENCE_S, "--machine", tmp_path / "machine")
    assert done.returncode == 1 and not (tmp_path / "machine").exists()
    assert "idle teaches nothing" in done.stderr and "only 0 kernels" in done.stderr
    assert "train again on an idle machine" in done.stderr


# The example multiplies by (1, 2, 3). All but the last of these are one matrix.
@pytest.mark.parametrize("text, total", [
    (BANNER + "3 3 5\n1 1 1\n2 1 1\n1 2 1\n3 2 1\n2 3 1\n", 9),
    ("\ufeff%%MatrixMarket MATRIX Coordinate Real General \r\n% note\r\n%" + "-" * 9000 + "\r\n\r\n"
     "  3\t3  5\r\n2 3 1.0D+00\r\n% more\r\n1 2 1e0\r\n3 2 +1.\r\n1 1 1\r\n2 1 1\r\n\r\n", 9),
    ("%%MatrixMarket matrix coordinate integer symmetric\n3 3 3\n1 1 1\n2 1 1\n3 2 1", 9),
    ("%%MatrixMarket matrix coordinate pattern symmetric\n3 3 3\n1 1\n2 1\n3 2\n", 9),
    ("%MatrixMarket matrix coordinate pattern symmetric \n3 3 3\n1 1\n2 1\n3 2\n", 9),
    ("%%MatrixMarket matrix coordinate real skew-symmetric\n3 3 1\n3 1 2.5\n", -5),
], ids=["clean", "windows", "symmetric", "pattern", "one-percent", "skew"])
def test_the_example_reads_a_matrix_as_people_save_it(device, tmp_path, text, total):
    (tmp_path / "a.mtx").write_bytes(text.encode())
    done = run(EXAMPLE, tmp_path / "a.mtx")
    assert done.returncode == 0 and float(done.stdout.split()[-1]) == total


def test_the_example_allows_for_rounding_where_terms_cancel(device, tmp_path):
    """Built for this CPU, the host fuses a multiplication and an addition. The device does not."""
    public = ROOT / "lib/client/public"
    built = run("cc", "-O2", "-march=native", "-mtune=generic", "-D_GNU_SOURCE", f"-I{public}",
                f"-I{ROOT}/lib", "-o", tmp_path / "sparse", ROOT / "examples/sparse.c",
                ROOT / "examples/matrix.c", public / "splitter.c", public / "rows.c",
                "-lOpenCL", "-lm")
    assert built.returncode == 0, built.stderr
    (tmp_path / "a.mtx").write_text(BANNER + "999 7 2997\n" + "".join(
        f"{row} {column} {weight * row * 123456.7}\n"
        for row in range(1, 1000) for column, weight in ((3, -1), (5, 2), (7, -1))))
    done = run(tmp_path / "sparse", tmp_path / "a.mtx")
    assert done.returncode == 0, done.stderr


def test_the_example_and_the_graph_kernels_take_odd_matrices(device, tmp_path):
    assert "longer than" in run(EXAMPLE).stdout
    for rest in "2 700 2\n1 700 -3\n1 1 2\n", "5 1 0\n":
        (tmp_path / "a.mtx").write_text(BANNER + rest)
        assert ask("race", "bfs", "--matrix", tmp_path / "a.mtx", "--lanes", 1, "--rounds", 1)


@pytest.mark.parametrize("text, message", [
    ("", "line 1: expected '%%MatrixMarket"),
    ("\x1f\x8b\x08\0", "unpack a compressed file"),
    (BANNER.replace("coordinate", "array") + "1 1\n1\n", "'coordinate' format"),
    (BANNER.replace("real", "complex") + "1 1 1\n1 1 1 0\n", "must be 'real'"),
    (BANNER.replace("general", "symmetric") + "2 3 1\n1 3 1\n", "must be square"),
    (BANNER + "3 3\n", "line 2: expected the numbers of rows"),
    (BANNER + "3 3 99999999999\n", "over 100 million"),
    (BANNER + "3 3 2\n1 1 1\n", "cut short"),
    (BANNER + "3 3 1\n1 1 1\n2 2 1\n", "line 4: more entries"),
    (BANNER + "3 3 1\n0 1 1\n", "line 3: the entry lies outside"),
    (BANNER + "3 3 1\n1 4 1\n", "line 3: the entry lies outside"),
    (BANNER + "3 3 1\n1 1 1,5\n", "a value such as 1.5"),
    (BANNER + "3 3 1\n1 1 nan\n", "a value such as 1.5"),
    (BANNER + "3 3 1\n1 1 1e300\n", "line 3: the value is too large"),
    (BANNER + "3 3 1\n1 1.5\n", "a value such as 1.5"),
])
def test_a_malformed_matrix_is_refused(tmp_path, text, message):
    (tmp_path / "a.mtx").write_text(text)
    done = run(HELPER, "sweep", "spmv", "--matrix", tmp_path / "a.mtx")
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr
