"""The HTML report in Chromium."""

import shutil

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.ledger import page
from playwright.sync_api import sync_playwright

from tests.support.needs import need_programs
from tests.unit.ledger.made_up import report_of, whole_life

MARKUP = "</td></svg><img src=x onerror=alert(1)><script>alert(2)</script>{{ 7*7 }}&amp;"
QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


@pytest.fixture
def tab():
    need_programs("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET, timeout=300_000)
        # Without the page's own policy, so that the escaping alone must hold.
        yield browser.new_page(viewport={"width": 1280, "height": 900}, bypass_csp=True)
        browser.close()


def test_names_stay_text_and_the_bars_are_in_proportion(tab, tmp_path):
    sightings = [
        *whole_life(MARKUP, 0, 10, owner=MARKUP, labels={MARKUP: MARKUP}),
        *whole_life("train", 24, 72, nodes=2, price=1.25, accelerators="L4:1"),
        *whole_life("tune", 50, 60, owner="bo", provider="aws", kind="job", use_spot=True),
        *whole_life("x" * 128, 100, 105, price=None),
        whole_life("forgotten", 150, 0, owner="bo")[0],
    ]
    path = tmp_path / "costs.html"
    path.write_text(page.as_html(report_of(sightings, now=160)))
    events = []
    tab.set_default_timeout(300_000)
    tab.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    tab.on("request", lambda request: events.append(request.url))
    tab.goto(path.as_uri())
    tab.screenshot(path=tmp_path / "costs.png", full_page=True)

    assert events == [path.as_uri()]
    assert tab.locator("img, script").count() == 0
    names = tab.locator("#rows td.name").all_inner_texts()
    assert names == ["forgotten", "x" * 128, "tune", "train", MARKUP]
    assert tab.locator("#groups td.name").all_inner_texts() == ["ada", "bo", MARKUP]
    assert tab.inner_text("#total") == "about $170.00 ($160.00 to $180.00), plus 5.0 h with no price"
    heights = [bar.bounding_box()["height"] for bar in tab.locator(".bar").all()]
    assert [20 * height / heights[0] for height in heights] == pytest.approx([20, 60, 80, 10], rel=0.02)
    for width in (1280, 400):
        tab.set_viewport_size({"width": width, "height": 900})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
