"""top in a terminal, and the commands that follow the daemon's jobs."""
import json
import re
import signal
import subprocess

import pytest
from conftest import AMPLE, PHASECTL, phasectl, wait_for
from logs import MS, Log
from service import start_obedient
from test_views import need


@pytest.fixture
def tmux(tmp_path):
    base = [need("tmux"), "-u", "-f", "/dev/null", "-S", tmp_path / "tmux"]

    def call(*arguments):
        return subprocess.run([*base, *map(str, arguments)], capture_output=True, text=True).stdout

    call.expect = lambda text: wait_for(
        lambda: text in (screen := call("capture-pane", "-p", "-e")) and screen, text)
    yield call
    call("kill-server")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_top_follows_opens_and_survives_a_resize(tmux, tmp_path, no_color):
    log = Log(total=1200).steps(200, rebuild=2 * MS)
    path = log.save(tmp_path / "log")
    tmux("new-session", "-d", "-x", 80, "-y", 24, "env", "LC_ALL=C.UTF-8", f"NO_COLOR={no_color}",
         PHASECTL, "top", path)
    assert re.search(r"solver +200 12.0 ms ▄{10} +flat 100% +0% +0% +12.0 s", tmux.expect("quit"))

    with path.open("a") as file:
        print(json.dumps(log.emit("stall", state="began", index=200).events[-1]), file=file)
    assert ("\x1b[31m" in tmux.expect("stalled in step 200")) == (not no_color)
    tmux("send-keys", "Enter")
    tmux.expect("rebuild")
    tmux("resize-window", "-x", 10, "-y", 2)
    tmux("resize-window", "-x", 140, "-y", 30)
    tmux.expect("▄" * 32)

    path.rename(tmp_path / "log.old")
    Log("j2", ["second"]).steps(5).save(path)
    assert "solver" not in tmux.expect("second")
    tmux("send-keys", "q")
    wait_for(lambda: not tmux("list-sessions"), "top to quit")


def test_a_live_job_is_waited_for_shown_and_explained(sampling, daemon, spawn, target, tmux):
    job = start_obedient(spawn, target("obedient"))
    assert phasectl("wait", "--loop", job.pid).returncode == 1
    assert phasectl("attach", *AMPLE, job.pid).returncode == 0
    assert phasectl("wait", "--loop", "--timeout", "0.1", job.pid).returncode == 3
    job.do("w")
    assert phasectl("wait", "--loop", job.pid).returncode == 0
    assert json.loads(phasectl("wait", "--json", "--iterations", 40, job.pid).stdout)[
        "iterations"] >= 40
    assert "typically" in phasectl("explain", job.pid).stdout
    assert f'pid="{job.pid}"' in phasectl("export", "--format", "prometheus").stdout

    tmux("new-session", "-d", "-x", 80, "-y", 24, PHASECTL, "top")
    job.send_signal(signal.SIGSTOP)
    assert "stalled in step" in phasectl("wait", "--stalled", "--for", "1s", job.pid).stdout
    tmux.expect("stalled in step")
