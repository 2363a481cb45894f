"""The report's pages in a real browser."""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from ridgeline import lab

pytestmark = pytest.mark.slow

HOSTILE = '"><img src=x onerror=alert(1)>'


@pytest.fixture(scope="module")
def browser():
    with importlib.import_module("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a file, and requires that it loads nothing else and raises no error."""
    events = []

    def open_page(name, width=1200):
        page, url = (
            browser.new_page(viewport={"width": width, "height": 800}),
            Path(name).absolute().as_uri(),
        )
        page.on("request", lambda request: request.url == url or events.append(request.url))
        page.on("pageerror", lambda error: events.append(error))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        return page

    yield open_page
    assert events == []


@pytest.fixture(autouse=True)
def pages(fresh_program):
    @lab.benchmark(lab.cross_product_configs(n=[1 << 8, 1 << 12, 1 << 16]))
    def sine(case, n):
        case.input("x", np.random.rand(n))
        case.reference(np.sin)
        case.implementation("numpy", np.sin)
        case.implementation(HOSTILE, np.cos if n == 1 << 8 else np.sin)

    with pytest.raises(SystemExit, match="1"):
        lab.main(["--iterations=1", "--output-json=old.json", "--output-html=run.html"])
    stored = json.loads(Path("old.json").read_text())
    row = stored["ridgeline"]["rows"][2]
    row["seconds"] = [1e3 * seconds for seconds in row["seconds"]]
    Path("new.json").write_text(json.dumps(stored))
    with pytest.raises(SystemExit, match="1"):
        lab.main(["compare", "old.json", "new.json", "--output-html=changes.html"])


def test_the_first_screen_says_what_to_act_on(visit):
    for name, headline, case in (
        ("run.html", "1 of 6 benchmarks failed", f"sine_n256/{HOSTILE}"),
        ("changes.html", "Regression: 1 slower", "sine_n4096/numpy"),
    ):
        page = visit(name)
        assert page.inner_text("h1") == headline
        assert page.get_by_text(case).first.bounding_box()["y"] < 400
        assert page.locator("img").count() == 0


def test_tables_filter_and_sort_and_a_legend_hides_its_line(visit):
    page = visit("run.html")
    page.fill("#filter", "NUMPY")
    names = page.locator(".filtered tbody tr:visible td:first-child")
    assert names.count() == 3
    for _ in range(2):
        page.click(".filtered th:text-is('Time')")
    times = page.locator(".filtered tbody tr:visible td:nth-child(3)").evaluate_all(
        "cells => cells.map(cell => Number(cell.dataset.value))"
    )
    assert times == sorted(times, reverse=True)

    dots = page.locator(".filtered .plot circle:visible")
    assert dots.count() == 2 * 5
    page.click(".filtered .legend label:has-text('numpy')")
    assert dots.count() == 2 * 2


@pytest.mark.parametrize("width", [390, 1200])
def test_nothing_overflows_and_no_labels_collide(width, visit):
    for name in ("changes.html", "run.html"):
        page = visit(name, width)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    boxes = page.locator(".plot text").evaluate_all(
        "labels => labels.map(label => label.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) > 20
    for i, a in enumerate(boxes):
        assert a["left"] >= 0
        for b in boxes[:i]:
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            up = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
            assert across <= 0 or up <= 3
