"""Checks of a report's page in Chromium, from PATH or $CHROMIUM."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
A4 = 703  # pixels between the page's margins
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

FAULTS = """() => {
  const edge = document.documentElement.clientWidth, faults = [];
  if (document.documentElement.scrollWidth > edge) faults.push("the page scrolls sideways");
  for (const cell of document.querySelectorAll("td")) {
    const box = cell.getBoundingClientRect(), header = cell.closest("table").rows[0].cells[cell.cellIndex];
    if (!box.width || box.right > edge || cell.scrollWidth > cell.clientWidth + 1) faults.push(cell.textContent);
    if (!header.checkVisibility() && getComputedStyle(cell, "::before").content != JSON.stringify(header.textContent))
      faults.push(`no name for ${header.textContent}`);
  }
  // A plot's text is 12 px high at its natural size.
  for (const plot of document.querySelectorAll(".plots img"))
    if (!(12 * plot.width / plot.naturalWidth >= 10)) faults.push(plot.alt);
  return faults;
}"""


def legible_headings(report, folder):
    """Check that the page, copied away from its folder, loses nothing at three widths. Return its headings."""
    alone, requests = shutil.copy(report, folder), []
    options = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=options) as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"file://{alone}")
        for width, media in ((1920, "screen"), (390, "screen"), (A4, "print")):
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(media=media)
            assert page.evaluate(FAULTS) == [], width
        assert page.locator("h1 + .answer").count() == 1 and page.locator(".plots img").count() > 0
        terms = page.locator("dt").all_inner_texts()
        assert len(terms) == len(set(terms)) > 3
        assert [url for url in requests if not url.startswith("data:")] == [f"file://{alone}"]
        return page.locator("h2").all_inner_texts()
