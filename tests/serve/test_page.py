"""In Chromium, from PATH or $CHROMIUM. $SCREENSHOTS names a folder for pictures of the page."""

import itertools
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
OFFLINE = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE) as browser:
        yield browser


@pytest.fixture
def page(browser, request):
    requested, faults = [], []
    with browser.new_page(viewport={"width": 1000, "height": 800}) as page:
        page.set_default_timeout(120_000)
        page.on("request", lambda sent: requested.append(sent.url))
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)
    assert not faults
    assert all(url.removeprefix("blob:").startswith(("http://127.0.0.1:", "data:")) for url in requested)


@pytest.fixture
def drop(page, tmp_path):
    """A file, dragged from outside the browser onto a corner of a field's tile."""
    devtools, numbers = page.context.new_cdp_session(page), itertools.count()

    def drop(field, content, name=None):
        (file := tmp_path / (name or f"{next(numbers)}.png")).write_bytes(content)
        tile = page.locator(f".tile:has(#{field})")
        tile.scroll_into_view_if_needed()
        box = tile.bounding_box()
        where = {"x": box["x"] + 0.9 * box["width"], "y": box["y"] + 0.9 * box["height"]}
        data = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            devtools.send("Input.dispatchDragEvent", {"type": step, "data": data, **where})

    return drop


def distances(page):
    expect(page.locator("#morphing")).to_have_attribute("aria-busy", "false")
    return [float(page.inner_text(f"#distance-{parent}")) for parent in "ab"]


def test_both_halves(page, drop, start_app, photos):
    page.goto(start_app())
    drop("a", photos[0])
    drop("b", photos[1])
    expect(page.locator("#morph")).to_have_js_property("naturalWidth", 1024)
    halfway = distances(page)
    page.fill("#alpha", "0.8")
    moved = distances(page)
    assert moved[0] > halfway[0] and moved[1] < halfway[1]

    page.click("text=Check this morph")
    expect(page.locator("#model")).to_contain_text("from the photo alone")
    drop("probe", photos[0])
    expect(page.locator("#model")).to_contain_text("distance@")
    drop("image", photos[0])
    expect(page.locator("#finding")).to_have_text("No morph detected")
    drop("image", photos[1])
    expect(page.locator("#finding")).to_have_text("Likely a morph")


def test_a_key_is_asked_for_and_a_bad_file_is_explained_as_text(page, drop, start_app, photos):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(start_app(api_key="open-sesame"))
    page.fill("#key", "wrong")
    page.click("text=Unlock")
    expect(page.locator("#service-status")).to_have_text("That key is wrong.")
    page.fill("#key", "open-sesame")
    page.click("text=Unlock")
    drop("image", photos[0])
    expect(page.locator("#verdict")).to_be_visible()
    drop("image", b"text", name := "<img src=x onerror=alert(1)>.png")
    expect(page.locator("#score-status")).to_contain_text("not an image")
    expect(page.locator("#verdict")).to_be_hidden()
    expect(page.get_by_text(name)).to_be_visible()


def test_the_docs_need_nothing_from_outside(page, start_app):
    page.goto(f"{start_app()}/docs")
    page.get_by_text("/v1/morph").click()
    page.get_by_text("Try it out").click()
    expect(page.locator("input[type=file]")).to_have_count(2)
