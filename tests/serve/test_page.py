"""The page in Chromium, from PATH or $CHROMIUM. $SCREENSHOTS names a folder for pictures of the page."""

import itertools
import os
import shutil
import threading

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from synmorph.io.png import encode_png
from synmorph.morphing.catalogue import METHODS
from synmorph.runtime.catalogue import Entry
from synmorph.serve.engines import MorphRequest, ScoreRequest
from tests.partial_morphs import one_region_morphed
from tests.serve.files import tiff
from tests.waiting import eventually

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
    """Drag a file from outside the browser onto a corner of a field's tile."""
    devtools, numbers = page.context.new_cdp_session(page), itertools.count()

    def drop(field, content, name=None):
        (file := tmp_path / (name or f"{next(numbers)}.png")).write_bytes(content)
        tile = page.locator(f".frame:has(#{field})")
        tile.scroll_into_view_if_needed()
        box = tile.bounding_box()
        where = {"x": box["x"] + 0.9 * box["width"], "y": box["y"] + 0.9 * box["height"]}
        data = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            devtools.send("Input.dispatchDragEvent", {"type": step, "data": data, **where})
        return file

    return drop


@pytest.fixture
def photos(small_photos):
    return small_photos


def distances(page):
    expect(page.locator("#morph")).to_be_visible()
    return [float(page.inner_text(f"#distance-{parent}")) for parent in "ab"]


def morph_requests(jobs):
    return [job.request for job in jobs if isinstance(job.request, MorphRequest)]


def expect_no_morph(page):
    for hidden in ("#morph", "#save"):
        expect(page.locator(hidden)).to_be_hidden()
    expect(page.locator("#pass-on")).to_be_disabled()


def open_gate():
    (gate := threading.Event()).set()
    return gate


def serious_violations(page):
    found = Axe().run(page).response["violations"]
    return [(one["id"], one["nodes"][0]["target"]) for one in found if one["impact"] in ("serious", "critical")]


def test_a_morph_is_made_and_checked_and_the_page_is_accessible(page, drop, start_app, photos):
    page.goto(start_app())
    expect(page.get_by_role("slider", name="Share of B")).to_be_visible()
    assert serious_violations(page) == []
    drop("a", photos[0])
    drop("b", photos[1])
    expect(page.locator("#morph")).to_have_js_property("naturalWidth", 512)
    halfway = distances(page)
    page.fill("#alpha", "0.8")
    moved = distances(page)
    assert moved[0] > halfway[0] and moved[1] < halfway[1]

    page.click("text=Check this morph")
    expect(page.locator("#model")).to_contain_text("from the photo alone")
    drop("probe", photos[0])
    expect(page.locator("#model")).to_contain_text("distance@")
    drop("a", b"text")
    expect(page.locator("#a-status")).to_contain_text("not an image")
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        assert serious_violations(page) == []


def test_a_strangers_probe_is_not_called_a_morph(page, drop, start_app, photos):
    page.goto(start_app())
    drop("image", photos[0])
    drop("probe", photos[0])
    expect(page.locator("#reason")).to_contain_text("matches the probe")
    expect(page.locator("#finding")).to_have_text("No morph detected")
    drop("probe", photos[2])
    expect(page.locator("#finding")).to_have_text("Not the same person")
    expect(page.locator("#reason")).to_contain_text("face distance")
    expect(page.locator("#caution")).to_contain_text("no proof")
    expect(page.locator("#error-rates")).to_contain_text("not been measured")
    page.get_by_text("Remove the probe").press("Enter")
    expect(page.locator("#probe")).to_be_focused()
    expect(page.locator("#model")).to_contain_text("from the photo alone")


def test_the_region_that_was_morphed_is_marked(page, drop, start_app, portraits, toolkit):
    page.goto(start_app())
    drop("image", encode_png(one_region_morphed(toolkit, portraits, "left eye"), None))
    expect(page.locator("#regions")).to_contain_text("Looks blended: left eye")
    expect(page.locator("#marks")).to_be_visible()


def test_the_share_that_is_shown_is_the_one_that_is_used(page, drop, start_app, jobs, photos):
    page.goto(url := start_app())
    drop("a", photos[0])
    page.fill("#alpha", "0.8")
    with page.expect_popup() as docs:
        page.click("text=API docs")
    docs.value.close()
    drop("b", photos[1])
    expect(page.locator("#made-with")).to_have_text("ubo, share of B 0.80")

    page.goto(f"{url}/healthz")
    page.go_back()
    drop("a", photos[0])
    drop("b", photos[1])
    expect(page.locator("#morph")).to_be_visible()
    shown = [page.input_value("#alpha"), page.inner_text("#alpha-value"), page.inner_text("#made-with").split()[-1]]
    assert set(map(float, shown)) == {morph_requests(jobs)[-1].alpha}


def test_a_slow_method_starts_on_request_and_can_be_cancelled(page, drop, start_app, jobs, photos):
    page.goto(start_app(gates={MorphRequest: (gate := open_gate())}))
    drop("a", photos[0])
    drop("b", photos[1])
    expect(page.locator("#save")).to_be_visible()
    page.locator("#method").press("End")
    page.locator("#method").press("ArrowUp")
    expect(page.locator("#method")).to_have_value("latent")
    expect(page.locator("#method-note")).to_contain_text("parents' latents")
    expect(page.locator("#morphing")).to_have_attribute("aria-busy", "false")
    expect_no_morph(page)

    gate.clear()
    for leave in (lambda: page.click("text=Cancel"), lambda: page.select_option("#method", "ubo")):
        count = len(jobs)
        page.click("text=Make the morph")
        expect(page.get_by_role("progressbar")).to_be_visible()
        expect_no_morph(page)
        eventually(lambda count=count: len(jobs) > count)
        leave()
        eventually(jobs[count].abandoned.is_set)
        expect(page.get_by_role("progressbar")).to_be_hidden()
    gate.set()
    expect(page.locator("#made-with")).to_contain_text("ubo")
    assert [request.method for request in morph_requests(jobs)] == ["ubo", "latent", "latent", "ubo"]
    page.select_option("#method", "latent")
    page.click("text=Make the morph")
    expect(page.locator("#made-with")).to_contain_text("latent")


def test_a_method_added_to_the_catalogue_is_offered_and_explained(page, start_app, monkeypatch):
    monkeypatch.setitem(METHODS.entries, "another", Entry("synmorph.morphing.methods.latent:Latent"))
    page.goto(start_app())
    page.select_option("#method", "another")
    expect(page.locator("#method-note")).to_contain_text("parents' latents")
    expect(page.get_by_text("Make the morph")).to_be_visible()


def test_a_bad_or_new_key_brings_the_key_form(page, drop, start_app, photos):
    page.goto(url := start_app(api_key="open-sesame"))
    for key, reason in (("wrong", "That key is wrong."), ("\N{LEFT DOUBLE QUOTATION MARK}open-sesame", "curly quote")):
        page.fill("#key", key)
        page.click("text=Unlock")
        expect(page.locator("#service-status")).to_contain_text(reason)
        expect(page.locator("#login")).to_be_visible()
    assert serious_violations(page) == []
    page.fill("#key", "open-sesame")
    page.click("text=Unlock")
    expect(page.locator("#scoring")).to_be_visible()

    start_app(api_key="another", url=url)
    drop("image", photos[0])
    expect(page.locator("#key")).to_be_focused()
    page.fill("#key", "another")
    page.click("text=Unlock")
    expect(page.locator("#verdict")).to_be_visible()


def test_a_file_that_is_renamed_on_disk_goes_on_working(page, drop, start_app, photos):
    page.goto(start_app())
    files = [drop("a", photos[0]), drop("b", photos[1])]
    expect(page.locator("#morph")).to_be_visible()
    for file in files:
        file.rename(file.with_suffix(".moved"))
    page.fill("#alpha", "0.3")
    expect(page.locator("#made-with")).to_contain_text("0.30")


def test_each_tile_shows_its_own_problem_as_text_and_previews_a_tiff(page, drop, start_app, photos):
    page.goto(start_app())
    drop("b", b"text", name := "<img src=x onerror=alert(1)>.png")
    expect(page.locator(".tile:has(#b)")).to_contain_text("not an image")
    expect(page.get_by_text(name)).to_be_visible()
    drop("a", tiff(photos[0]), "scan.tiff")
    expect(page.locator(".tile:has(#a) img")).to_have_js_property("naturalWidth", 512)
    expect(page.locator("#a-status")).to_be_empty()
    drop("image", tiff(*photos[:2]), "two.tiff")
    expect(page.locator("#pages li")).to_have_count(2)
    drop("probe", tiff(*photos[:2]), "two.tiff")
    expect(page.locator("#probe-status")).to_contain_text("2 pages")
    expect(page.locator("#verdict")).to_be_hidden()


def test_no_verdict_stands_beside_another_photo(page, drop, start_app, photos):
    page.goto(start_app(gates={ScoreRequest: (gate := open_gate())}))
    drop("probe", photos[0])
    drop("image", photos[0])
    expect(page.locator("#finding")).to_have_text("No morph detected")
    gate.clear()
    for photo in (photos[0], photos[2]):
        file = drop("image", photo)
        expect(page.get_by_text(file.name)).to_be_visible()
        expect(page.locator("#score-status")).to_contain_text("Checking")
        assert page.locator("#verdict").is_hidden()
    gate.set()
    expect(page.locator("#verdict")).to_be_visible()
    assert page.inner_text("#finding") == "Not the same person"


def test_the_page_is_usable_on_a_phone(page, drop, start_app, photos):
    page.set_viewport_size({"width": 390, "height": 664})
    page.goto(start_app())
    drop("a", photos[0])
    drop("b", photos[1])
    expect(page.locator("#morph")).to_be_visible()
    assert page.locator("#morph").bounding_box()["height"] > 300
    page.click("text=Check this morph")
    expect(page.locator("#verdict")).to_be_in_viewport(ratio=1)
    for tile in page.locator(".tile").all():
        label, frame = (tile.locator(part).first.bounding_box() for part in ("label, b", ".frame"))
        assert label["y"] + label["height"] <= frame["y"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert serious_violations(page) == []


def test_the_docs_need_nothing_from_outside(page, start_app):
    page.goto(f"{start_app()}/docs")
    expect(page.get_by_text("A verdict is no proof")).to_be_visible()
    page.get_by_text("/v1/morph").click()
    page.get_by_text("Try it out").click()
    expect(page.locator("input[type=file]")).to_have_count(2)
