"""explain, report, export and diff, on logs."""
import csv
import gzip
import io
import json
import re
import shutil
import subprocess

import pytest
from conftest import ROOT, phasectl, read_events
from logs import MS, Log

REAL = ROOT / "tests/data/format-1.jsonl"
HOSTILE = '=1+1</script><img src=x onerror="document.title=1">\x1b[2J\x9b"\\\n'
READERS = [("explain",), ("explain", "--json"), ("report",), ("report", "--json"), ("top", "-x"),
           ("report", "--html", "-"),
           *(("export", "-f", f) for f in ("trace", "folded", "csv", "prometheus"))]


def output(log, *arguments):
    result = phasectl(*arguments, "-", input=log if isinstance(log, str) else log.text())
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def answer(log, *arguments):
    return json.loads(output(log, "--json", *arguments))


def findings(log):
    return {row["finding"]: row for row in answer(log, "report")["programs"][0]["findings"]}


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def test_explain_separates_the_routine_from_the_unusual():
    steps = answer(Log().usual(), "explain", "--all")["steps"]
    assert {step["index"]: (step["cause"], step["routine"]) for step in steps} == {
        140: ("runqueue", False), **dict.fromkeys(range(10, 200, 20), ("extra_phase", True))}
    assert "extra phase rebuild (routine, about every 20 steps)" in " ".join(
        output(Log().usual(), "explain").split())


@pytest.mark.parametrize("cause, step", [
    ("more_work", {"forces": 30 * MS}),
    ("extra_phase", {"rebuild": 20 * MS}),
    ("runqueue", {"runqueue_ns": 20 * MS}),
    ("throttling", {"runqueue_ns": 20 * MS, "throttled_ns": 20 * MS}),
    ("faults", {"system_ns": 20 * MS, "minor_faults": 9000}),
    ("faults", {"blocked_ns": 20 * MS, "major_faults": 30}),
    ("io", {"blocked_ns": 20 * MS, "write_bytes": 10**7}),
    ("lagging", {"spin_ns": 20 * MS}),
    ("device", {"spin_ns": 20 * MS, "device_ns": 20 * MS}),
    ("device", {"blocked_ns": 20 * MS, "device_ns": 20 * MS, "read_bytes": 10**5}),
    ("blocked", {"blocked_ns": 20 * MS}),
    ("stopped", {"blocked_ns": 20 * MS, "stopped_ns": 20 * MS}),
])
def test_explain_gives_the_difference_to_its_cause(cause, step, tmp_path):
    log = Log().steps(30).step(**step).steps(30).save(tmp_path / "log")
    [reason] = json.loads(phasectl("explain", "--json", log, 30).stdout)["steps"][0]["causes"]
    assert (reason["cause"], reason["extra_ns"]) == (cause, pytest.approx(20 * MS, rel=0.01))
    assert reason["text"][:20] in phasectl("explain", log, 30).stdout
    assert "holds steps 0 to 60" in phasectl("explain", log, 61).stderr


def test_a_bare_log_is_explained_from_its_phase_events():
    result = answer(Log(bare=True).usual(), "explain", "--all")
    assert [step["causes"][0]["label"] for step in result["steps"] if step["routine"]] == [
        "rebuild"] * 10
    assert not any(cause["measured"] for step in result["steps"] for cause in step["causes"])


def test_ranks_on_hosts_with_their_own_clocks_are_merged():
    waiting = Log("a", rank=0).steps(50, spin_ns=5 * MS).step(spin_ns=40 * MS)
    lagging = Log("b", rank=1, host="far", now=5 * 10**12)
    lagging.steps(50, runqueue_ns=5 * MS).step(runqueue_ns=40 * MS)
    both = lagging.text() + waiting.text()
    [program] = answer(both, "report")["programs"]
    assert [(row["rank"], row["lagging"]) for row in program["ranks"]] == [(0, False), (1, True)]
    assert "rank 1 on far" in findings(both)["rank_imbalance"]["evidence"]
    assert answer(both, "explain")["steps"][0]["causes"][0]["lagging"]["rank"] == 1


def profiled(library="/a.out", **keys):
    return Log().steps(30).emit("summary", profile=[{
        "phase": 1, "label": "mm", "share": 1, **keys,
        "functions": [{"name": "dgemm_", "library": library, "share": 1}]}])


def touching(pattern):
    return Log().steps(30).emit("prediction", loop=1, regions=[
        {"region": 1, "start": "0x10000000", "end": "0x50000000", "share": 1, "pattern": pattern}])


def threaded(spin_ns, startup_ns=0):
    log = Log()
    log.now += startup_ns
    return log.steps(30).emit("summary", threads=[
        {"tid": 1, "work_ns": 1000 - spin_ns, "spin_ns": spin_ns}, {"tid": 2, "work_ns": 1000}])


def faulting(resident):
    return Log().steps(30, system_ns=4 * MS, minor_faults=2000).emit(
        "summary", resident_bytes=resident)


def queued(threads):
    return Log(cpus=2).steps(30, runqueue_ns=9 * MS).emit("summary", thread_count=threads)


@pytest.mark.parametrize("log, name, setting", [
    (faulting(10**7), "allocator", "MALLOC_MMAP_THRESHOLD_=1073741824"),
    (faulting(3 * 10**8), None, None),
    (queued(8), "oversubscription", "OMP_NUM_THREADS=2"),
    (queued(2), "contention", "taskset"),
    (Log().steps(30, runqueue_ns=9 * MS, throttled_ns=9 * MS), "throttling", "CPUQuota=100%"),
    (threaded(500), "thread_imbalance", "OMP_SCHEDULE"),
    (threaded(50), None, None),
    (threaded(500, startup_ns=300 * MS), None, None),
    (profiled("/usr/lib/blas/libblas.so.3", kind="scalar", multiply=True), "reference_blas",
     "openblas"),
    (profiled("/usr/lib/openblas-pthread/libblas.so.3", kind="vector", multiply=True), None, None),
    (profiled(kind="scalar", multiply=True), "scalar_multiply", "phased-patterns"),
    (touching("random"), "huge_pages", "--apply hugepages"),
    (touching("stream"), None, None),
])
def test_a_finding_needs_its_evidence(log, name, setting):
    found = findings(log)
    assert list(found) == ([name] if name else [])
    assert not name or setting in found[name]["setting"]


def test_diff_leaves_out_the_warm_up_and_sets_the_exit_status(tmp_path):
    a = Log().steps(10, forces=50 * MS).steps(100, rebuild=2 * MS).save(tmp_path / "a")
    b = Log().steps(100, rebuild=4 * MS).save(tmp_path / "b")
    result = phasectl("diff", "--json", a, b)
    change = json.loads(result.stdout)
    assert (result.returncode, change["a"]["warmup"]) == (3, 10)
    assert change["low"] < 2 / 12.03 < change["high"]
    assert (change["phases"][0]["label"], change["phases"][0]["change_ns"]) == ("rebuild", 2 * MS)
    assert phasectl("diff", "--threshold", "20%", a, b).returncode == 0
    assert "B is faster" in phasectl("diff", b, a).stdout
    assert "No clear change" in phasectl("diff", a, a).stdout
    assert "second run has fewer" in phasectl("diff", a, "-", input=Log().step().text()).stderr


def test_diff_counts_the_noise_between_runs(tmp_path):
    for name, times in ("a", (9, 10, 11)), ("b", (10, 11, 12)):
        (tmp_path / name).write_text("".join(
            Log(f"{name}{ms}").steps(20, forces=ms * MS).text() for ms in times))
    change = json.loads(phasectl("diff", "--json", tmp_path / "a", tmp_path / "b").stdout)
    assert (change["a"]["runs"], change["change_ns"], change["regression"]) == (3, MS, False)


@pytest.mark.parametrize("reader", READERS)
def test_a_log_as_people_keep_it_reads_as_a_clean_one(reader):
    log = Log().usual()
    newer = "".join(json.dumps({"new": [{}], **event}, sort_keys=True) + '\n{"type":"new"}\n'
                    for event in log.events)
    kept = "\ufeff" + (newer + log.text()).replace("\n", "\r\n\r\n")
    assert output(kept, *reader) == output(log, *reader)


def test_broken_lines_are_named_and_the_rest_is_read():
    lines = Log().steps(30).text().split("\n")
    result = phasectl("report", "--json", "-",
                      input="\n".join([*lines[:4], "oops", *lines[4:]])[:-9])
    assert json.loads(result.stdout)["programs"][0]["iterations"] == 29
    assert "line 5: not JSON" in result.stderr and "line 64 is cut off" in result.stderr


@pytest.mark.parametrize("text, message", [
    ("", "holds no events"), ("a,b\n" * 5000, "line 1: not JSON"), ("PERFILE2", "phasectl analyze"),
    ("x" * (2 << 20), "longer than 1 MiB"), (Log().text(), "no loop was found")],
    ids=range(5))
def test_what_cannot_be_explained_gets_one_line(text, message):
    result = phasectl("explain", "-", input=text)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1) and message in result.stderr


@pytest.mark.parametrize("writer", [("report", "--html"), ("model", "--extrap")])
@pytest.mark.parametrize("content", [
    Log().steps(5).text().encode(), Log().text().encode("utf-16"),
    b"the command's output\n" * 500 + Log().text().encode("utf-8-sig"),
    b"PERFILE2" + bytes(99), b"\x28\xb5\x2f\xfd" + bytes(99), gzip.compress(b"any", mtime=0)],
    ids=range(6))
def test_no_output_replaces_a_log_or_a_recording(tmp_path, writer, content):
    (tmp_path / "a").write_bytes(content)
    result = phasectl(*writer, "a", Log().steps(5).save(tmp_path / "b"), cwd=tmp_path)
    assert result.returncode == 2 and "will not be overwritten" in result.stderr
    assert (tmp_path / "a").read_bytes() == content


def test_a_page_replaces_a_page(tmp_path):
    for log in Log().usual(), Log().steps(5):
        output(log, "report", "--html", tmp_path / "page")
        assert (tmp_path / "page").read_text() == output(log, "report", "--html", "-")
    assert [path.name for path in tmp_path.iterdir()] == ["page"]


def test_an_exec_is_neither_another_process_nor_another_rank():
    def rank(number):
        log = Log(f"j{number}", rank=number)
        log.now += (1 + number) * 500 * MS
        log.emit("summary").emit("process", state="exec", command=["solver"], rank=number)
        return log.steps(200).text()

    report = answer(rank(0) + rank(1), "report")
    assert [job["processes"] for job in report["jobs"]] == [1, 1]
    assert [member["rank"] for member in report["programs"][0]["ranks"]] == [0, 1]


def hostile():
    return Log(HOSTILE, [HOSTILE[:4] + "\x1b", HOSTILE], host=HOSTILE,
               labels=dict.fromkeys((1, 2), HOSTILE)).usual()


@pytest.mark.parametrize("reader", [r for r in READERS if "--json" not in r and "-" not in r])
def test_names_hold_no_terminal_escapes(reader):
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", output(hostile(), *reader))


def test_csv_has_exact_rows_and_no_formulas():
    rows = list(csv.DictReader(io.StringIO(output(hostile(), "export", "-f", "csv"))))
    assert (len(rows), rows[140]["runqueue_ns"], rows[1]["duration_ns"]) == (
        200, "25000000", "10010000")
    assert all(rows[0][key].startswith("'=1+1") for key in ("host", "program", "top_phase"))


def test_the_trace_keeps_jobs_with_one_pid_apart():
    events = json.loads(output(Log("a").steps(3).text() + Log("b").steps(3).text(),
                               "export", "-f", "trace"))["traceEvents"]
    steps = [event for event in events if event["name"] == "step"]
    assert [(step["ts"], step["dur"]) for step in steps[:2]] == [(1e9, 1e4), (1e9 + 1e4, 10010)]
    assert len({step["pid"] for step in steps}) == 2


def test_promtool_accepts_the_metrics():
    metrics = output(hostile().text() + REAL.read_text(), "export", "-f", "prometheus")
    assert re.search(r'(?m)^phased_iterations_total\{.*pid="100"\} 200$', metrics)
    subprocess.run([need("promtool"), "check", "metrics"], input=metrics, text=True, check=True)


def test_every_reader_opens_a_log_of_format_1_whole():
    text = REAL.read_text()
    for reader in [*READERS, ("diff", REAL), ("eta", "--total", "1000")]:
        assert output(text, *reader)
    assert answer(text, "report")["programs"][0]["iterations"] == max(
        event["iterations"] for event in read_events(REAL, "summary")) > 0
    rows = output(text, "export", "-f", "csv").splitlines()
    assert len(rows) == len(read_events(REAL, "iteration")) + 1


@pytest.mark.parametrize("file", ["phasectl.bash", "_phasectl"])
def test_completions_offer_each_commands_options(file):
    script = (ROOT / "cli/view/completions" / file).read_text()
    for command in re.findall(r"(?m)^  (\w+) ", phasectl("--help").stdout):
        offered = " ".join(re.findall(rf"(?ms)^\t+(?:\w+ \| )*{command}(?: \| \w+)*\)(.*?);[;&|]",
                                      script))
        listed = re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+) ", phasectl(command, "--help").stdout)
        assert set(listed) - {"--help", "--json"} <= set(re.findall(r"--[\w-]+", offered)), command
