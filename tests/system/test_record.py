"""`run --record`, and `analyze` on what it wrote."""
import json
import os
import shutil
import subprocess

import pytest
from conftest import AMPLE, PATIENCE_S, PHASECTL, ROOT, phasectl, read_events, wait_for

SAMPLE = ROOT / "tests/data/format-1.rec"
SAMPLES = 1037


def events_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.usefixtures("sampling")
@pytest.mark.parametrize("mode,options", [
    ("plain", ("--param", "n=3", "--total", "500", "--apply", "prefetch,hugepages")),
    ("thread", ("--no-markers", "--no-bpf", "--events", "page-faults")),
])
def test_a_replay_gives_the_same_events_without_the_program(spawn, target, tmp_path, mode, options):
    log, recording = tmp_path / "log", tmp_path / "rec"
    program = shutil.copy(target("loops"), tmp_path)
    job = spawn(PHASECTL, "run", *AMPLE, *options, "-o", log, "--record", recording, "--",
                "sh", "-c", f"true; {program} {mode}; sleep 0.1", stdin=subprocess.PIPE,
                env=os.environ | {"TOKEN": "a-secret-of-the-environment"})
    wait_for(lambda: len(read_events(log, "iteration")) > 40, "iterations")
    job.communicate(timeout=PATIENCE_S)
    os.unlink(program)

    result = phasectl("analyze", recording)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == log.read_text().splitlines()
    assert b"a-secret" not in subprocess.check_output(["zstd", "-dc", recording])


def test_the_first_format_opens_whole():
    result = phasectl("analyze", SAMPLE, "--param", "m=4", "--param", "n=5")
    events = events_of(result)
    assert result.returncode == 0 and "warning" not in result.stderr
    assert events[0]["params"] == {"n": "5", "m": "4"}
    assert (events[-1]["reason"], events[-1]["samples"]) == ("exit", SAMPLES)


def test_a_pipe_gives_what_the_file_gives():
    piped = subprocess.run([PHASECTL, "analyze", "-"], input=SAMPLE.read_bytes(),
                           capture_output=True, timeout=PATIENCE_S)
    assert piped.stdout.decode() == phasectl("analyze", SAMPLE).stdout


@pytest.mark.parametrize("tail,reason,status", [(b"", "truncated", 0), (bytes(100), "corrupt", 1)])
def test_damage_is_named_and_the_rest_is_read(tmp_path, tail, reason, status):
    (tmp_path / "rec").write_bytes(SAMPLE.read_bytes()[:-100] + tail)
    result = phasectl("analyze", tmp_path / "rec")
    end = events_of(result)[-1]
    assert (result.returncode, end["reason"]) == (status, reason) and reason in result.stderr
    assert 0 < end["samples"] < SAMPLES


@pytest.mark.usefixtures("sampling")
def test_a_recording_is_never_lost(tmp_path):
    recording, log = tmp_path / "rec", tmp_path / "log"
    shutil.copy(SAMPLE, recording)
    assert phasectl("analyze", recording, "-o", log).returncode == 0
    for arguments in (("analyze", recording, "-o", recording),
                      ("run", "-o", recording, "true"),
                      ("run", "--record", log, "true"),
                      ("run", "--record", "/dev/null", "true")):
        assert phasectl(*arguments).returncode in (2, 125)
    assert read_events(log, "end")

    assert phasectl("run", "--record", recording, "true").returncode == 0
    assert (tmp_path / "rec.old").read_bytes() == SAMPLE.read_bytes()
    assert events_of(phasectl("analyze", recording))[-1]["reason"] == "exit"
