"""The page, and the trace export, in a real browser."""
import json

import pytest
from browser import Browser
from logs import MS, Log
from test_views import HOSTILE, REAL, answer, hostile, need, output

# Keeps what is written on the canvas, and where, since it was last cleared.
WATCH_LABELS = """{
    const pen = CanvasRenderingContext2D.prototype, { fillText, scale } = pen;
    pen.scale = function (...all) { window.labels = []; scale.apply(this, all); };
    pen.fillText = function (...all) { labels.push(all); fillText.apply(this, all); };
}"""
LEFT = 64


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(need("chromium"), tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    def show(log, width=1200):
        page = tmp_path / "page.html"
        page.write_text(output(log, "report", "--html", "-"))
        browser.open(page.as_uri(), width)
        browser.ask(WATCH_LABELS)
        return browser

    yield show
    assert browser.errors == []


def click(page, label):
    page.ask(f"document.querySelector('[aria-label=\"{label}\"]').click()")
    return [int(us) for us in page.ask("document.querySelector('canvas').dataset.view").split()]


def details(page):
    return page.texts("canvas + .details")[0]


def test_it_draws_zooms_and_keeps_names_as_text(show):
    page = show(hostile().text() + REAL.read_text())
    whole, zoomed, again = (click(page, label) for label in ("show all", "zoom in", "show all"))
    assert whole == again and whole[0] < zoomed[0] < zoomed[1] < whole[1]
    assert page.ask("""(canvas => new Set(new Uint32Array(canvas.getContext("2d").getImageData(
        0, 0, canvas.width, canvas.height).data.buffer)).size)(document.querySelector("canvas"))
    """) > 5
    assert page.texts(".fold rect") and not page.texts("img")
    assert any(HOSTILE in heading for heading in page.texts("h1"))
    assert {"Why steps were slow", "Phases", "Regions", "Data quality"} <= {
        heading for heading in page.texts("h2")}


def test_it_agrees_with_explain(show):
    """Some steps have two causes, and the first is of the warm-up."""
    log = Log().step(forces=22 * MS).usual()
    for _ in range(4):
        log.steps(9).step(rebuild=20 * MS, runqueue_ns=30 * MS)
    page, slow = show(log), answer(log, "explain")["slow_steps"]
    table = page.ask("""[...document.querySelectorAll("section")]
        .filter(node => node.textContent.startsWith("Why steps were slow"))
        .flatMap(node => [...node.querySelectorAll("td:nth-child(2)")]).map(n => +n.textContent)""")
    assert sum(table) == int(page.texts(".tile b")[2]) == slow

    page.ask("document.querySelector('canvas').focus()")
    page.press("ArrowRight")
    assert details(page).startswith("step 0:") and "warm-up" in details(page)
    page.press("ArrowRight", shift=True)
    assert details(page).startswith("step 11:") and "rebuild" in details(page)
    page.press("ArrowLeft")
    assert details(page).startswith("step 10:")


def test_on_a_phone_a_row_zooms_to_its_whole_step_and_a_touch_describes_it(show):
    page = show(Log().steps(350).step(runqueue_ns=90 * MS).steps(350), width=400)
    assert page.ask("document.documentElement.scrollWidth") <= 400
    start, end = click(page, "zoom to step 350")
    labels, box = page.ask("[labels, document.querySelector('canvas').getBoundingClientRect()"
                           ".toJSON()]")
    assert "▲" not in [text for text, *_ in labels]
    times = [(float(text[:-2]), x) for text, x, *_ in labels if text.endswith(" s")]
    assert len(times) >= 2
    for seconds, x in times:
        assert seconds * 1e6 == pytest.approx(
            start + (x - LEFT) / (box["width"] - LEFT) * (end - start), abs=1000)

    page.ask("document.querySelector('canvas + .details').textContent = ''")
    page.touch(box["x"] + (box["width"] + LEFT) / 2, box["y"] + 100)
    assert details(page).startswith("step 350:") and "core" in details(page)


def test_the_one_slow_step_of_100000_is_found(show):
    page = show(Log().steps(77_777).step(blocked_ns=500 * MS).steps(22_222))
    assert page.texts(".tile b")[1:] == ["100,000", "1"]
    start, end = click(page, "zoom to step 77777")
    assert end - start < 2e6 and "blocked" in details(page)


def test_one_lagging_rank_of_64_is_named_first(show):
    page = show("".join(
        Log(f"j{rank}", rank=rank, host=f"n{rank // 8}").steps(
            60, forces=(20 if rank == 41 else 10) * MS, spin_ns=0 if rank == 41 else 10 * MS).text()
        for rank in range(64)))
    assert "rank 41" in page.texts(".conclusion")[0] and "rank 41" in page.texts(".verdict")[0]
    assert page.texts("td .warning") == ["rank 41 lags"]


def test_only_alerts_to_act_on_stand_open(show):
    log = Log().steps(50)
    for state in "began", "ended":
        log.emit("stall", state=state, loop=1, index=50, duration_ns=3000 * MS, cause="starved")
    log.steps(50).emit("stall", state="began", loop=1, index=100, duration_ns=3000 * MS,
                       cause="blocked")
    page = show(log)
    assert page.texts("details summary") == ["2 that passed, or were small"]
    assert "step 100" in page.texts(".verdict")[0]


def test_devtools_reads_the_trace(browser):
    trace = json.loads(output(hostile(), "export", "-f", "trace"))["traceEvents"]
    browser.open("devtools://devtools/bundled/inspector.html")
    names = browser.ask("""(async () => {
        const trace = await import("devtools://devtools/bundled/models/trace/trace.js");
        const model = trace.TraceModel.Model.createWithAllHandlers();
        await model.parse(%s);
        const parsed = model.parsedTrace(), { Renderer } = parsed.data ?? parsed;
        return [...Renderer.processes.values()].flatMap(process => [...process.threads.values()])
            .flatMap(thread => thread.entries).map(entry => entry.name);
    })()""" % json.dumps(trace))
    assert sorted(names) == sorted(event["name"] for event in trace if event["ph"] == "X")
    assert len(names) > 400
