"""The report in a real browser, and the exports in their formats' own parsers."""

import csv
import io
import json
import shutil
from dataclasses import replace

import pytest
from docutils import nodes
from docutils.core import publish_doctree
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

import msped_eval
from msped_eval.reproduction import exports
from msped_eval.reproduction.reports import Report
from msped_eval.reproduction.rows import CountRow

AWKWARD = "<b id=x>&amp; $5_{a}% \\input *b* `c`_ |d|"
CELL = "thesis-7.7/cvc/conv3"


@pytest.fixture(scope="module")
def saved(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    mine = folder / f"{AWKWARD}.mat"
    msped_eval.save_detections(msped_eval.load_detections("mlpd", data), mine)
    cells = "thesis-6.1", "thesis-7.7/cvc", "thesis-summary/halfway-fusion/improved-labels"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSPED_CACHE", str(folder / "cache"))
        outcome = msped_eval.reproduce(cells, data, detections={CELL: mine}, resamples=100)
    return outcome, outcome.save(folder, f"msped reproduce {AWKWARD}")


@pytest.fixture(scope="module")
def page(saved):
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on the PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(offline=True)
        page.requested, page.complaints = [], []
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        page.goto(saved[1].as_uri())
        yield page
        browser.close()


def test_the_page_loads_nothing_and_draws_every_figure(page):
    assert [url for url in page.requested if not url.startswith("data:")] == [page.url]
    assert not page.complaints
    figures = page.evaluate("[...document.images].map(image => [image.alt, image.naturalWidth])")
    assert len(figures) == 2 * 4
    assert all(width > 0 for _, width in figures)
    assert figures[3][0] == "True positives by height"


def test_it_sets_printed_against_obtained(page, saved):
    row = saved[0].reports[1].rows[2]
    shown = page.locator(f"[id='{CELL}']").inner_text().split()
    assert " ".join(shown) == (
        f"{row.obtained:.2f} differs printed 35.50, difference {row.obtained - 35.5:+.2f}"
    )
    assert "not run" in page.locator("[id='thesis-7.7/cvc/conv4']").inner_text()
    assert page.locator("#tally").inner_text().split() == [
        "18",
        "exact",
        "2",
        "differs",
        "4",
        "not",
        "run",
    ]


def test_intervals_open_and_links_lead_to_their_tables(page):
    interval = page.locator("#part-2").get_by_text("95% interval")
    assert not interval.is_visible()
    page.locator("#part-2").get_by_text("Intervals and significance").click()
    assert interval.is_visible()
    page.get_by_role("link", name="Versions, seeds and inputs").click()
    assert page.locator("#inputs").bounding_box()["y"] < page.viewport_size["height"]


def test_inputs_are_named_with_their_hashes_and_stay_text(page, saved):
    assert page.locator("#x").count() == 0
    text = page.locator("#provenance").inner_text()
    assert text.count(AWKWARD) == 2
    assert all(digest in text for digest in saved[0].inputs.values())
    assert "numpy" in text


@pytest.mark.parametrize("width", [375, 1280])
def test_the_page_fits_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 720})
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_exports_agree(saved):
    outcome, tables = saved[0], saved[1].parent / "tables"
    obtained = outcome.reports[1].rows[2].obtained
    (report,) = json.loads((tables / "thesis-7.7.json").read_text())
    with (tables / "thesis-7.7.csv").open(newline="", encoding="utf-8") as file:
        record = list(csv.DictReader(file))[2]
    assert report["rows"][2]["obtained"] == float(record["obtained"]) == obtained
    assert (record["cell"], record["printed"]) == (CELL, "35.5")
    assert float(record["difference"]) < 0
    latex = (tables / "thesis-7.7.tex").read_text().replace("\\raggedleft ", "")
    assert f"CVC, Conv3 & 35.50 & {obtained:.2f} &" in latex
    assert f"{obtained:.2f}" in parsed((tables / "thesis-7.7.rst").read_text(), nodes.entry)


def parsed(rst, kind):
    tree = publish_doctree(rst, settings_overrides={"halt_level": 2, "report_level": 5})
    return [node.astext() for node in tree.findall(kind)]


def about(text):
    return Report("t", "Title", "Count", [CountRow(text, (1,), (0,))], [text])


@given(st.text(r"ab1 \*`_|[]:@.-+#>()<=/&%$", min_size=1, max_size=8).filter(str.strip))
def test_text_stays_text_in_rst(text):
    rst, plain = exports.to_rst([about(text)]), " ".join(text.split())
    assert parsed(rst, nodes.list_item) == [plain]
    assert parsed(rst, nodes.entry)[5:] == [plain, "1", "0", "-1", "differs"]


def test_text_stays_text_in_csv_and_latex():
    (record,) = csv.DictReader(io.StringIO(exports.to_csv([about('=SUM(1,"2")')])))
    assert (record["cell"], record["difference"]) == ('\'=SUM(1,"2")', "-1")
    latex = exports.to_latex([replace(about("a"), notes=[r"--x \input{y} 5% $_&#^~"])])
    assert (
        r"-{}-x \textbackslash{}input\{y\} 5\% \$\_\&\#\textasciicircum{}\textasciitilde{}\par"
        in latex
    )
