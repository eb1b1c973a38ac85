"""The book that ``make book`` built, in Chromium, with every other address blocked."""

import functools
import http.server
import shutil
import threading
from urllib.parse import unquote, urldefrag

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect, sync_playwright

from second_opinion import audit
from second_opinion.runtime.paths import ROOT

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)
HTML = ROOT / "_build" / "html"
WIDTHS = {"desktop": 1366, "phone": 375}


@pytest.fixture(scope="module")
def pages():
    if not HTML.exists():
        pytest.skip("needs the book: run make book")
    files = [file for file in sorted(HTML.rglob("*.html")) if "_static" not in file.parts]
    return {file: BeautifulSoup(file.read_bytes(), "html.parser") for file in files}


@pytest.fixture(scope="module")
def site(pages):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    handler = functools.partial(Quiet, directory=HTML)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(params=WIDTHS)
def tab(request, browser, site):
    """A tab that fails its test on any console error or any request that leaves the site."""
    tab, faults = browser.new_page(viewport={"width": WIDTHS[request.param], "height": 768}), []

    def block(route):
        faults.append(route.request.url)
        route.abort()

    tab.route(lambda url: not url.startswith(site), block)
    tab.on("pageerror", lambda error: faults.append(f"{tab.url}: {error}"))
    tab.on(
        "console", lambda line: line.type == "error" and faults.append(f"{tab.url}: {line.text}")
    )
    yield tab
    tab.close()
    assert faults == []


def test_every_page_fits_and_draws_its_equations(tab, site, pages):
    too_wide = []
    for file, soup in pages.items():
        tab.goto(site + file.relative_to(HTML).as_posix())
        expect(tab.locator(".math mjx-container")).to_have_count(len(soup.select(".math")))
        assert tab.locator("[data-mml-node=merror], .so mjx-container").count() == 0, file
        overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
        too_wide += [file.name] * (tab.evaluate(overflow) > 0)
    assert too_wide == []


def test_search_finds_a_chapter(tab, site):
    tab.goto(site)
    tab.keyboard.press("Control+k")
    tab.locator("input[name=q]:visible").last.fill("resynchronization")
    tab.keyboard.press("Enter")
    expect(tab.locator("#search-results a[href*='notebooks/crt.html']").first).to_be_visible()


def test_the_menu_leads_to_a_chapter(tab, site):
    tab.goto(site)
    if tab.viewport_size["width"] == WIDTHS["phone"]:
        tab.locator(".primary-toggle:visible").first.click()
    tab.locator(".bd-links a[href='notebooks/care.html']:visible").click()
    expect(tab).to_have_url(f"{site}notebooks/care.html")


@pytest.mark.parametrize("study", ["crt", "care"])
def test_each_slider_changes_its_figure(tab, site, study):
    tab.goto(f"{site}notebooks/{study}.html")
    sliders = tab.locator(".so-explorer input")
    assert sliders.count()
    for slider in sliders.all():
        frame, texts = slider.locator("xpath=../..").locator("[data-at]:visible"), set()
        for key in ("Home", "End"):
            slider.press(key)
            texts.add(frame.inner_text())
        assert len(texts) == 2


def test_no_link_is_dead(pages):
    anchors = {file: {tag["id"] for tag in soup.select("[id]")} for file, soup in pages.items()}
    dead = set()
    for file, soup in pages.items():
        for link in soup.select("a[href]"):
            if link["href"].startswith(("https:", "data:")):
                continue
            address, anchor = map(unquote, urldefrag(link["href"]))
            target = (file.parent / address).resolve() if address else file
            if not target.exists() or (anchor and anchor not in anchors[target]):
                dead.add(f"{file.name}: {link['href']}")
    assert not dead


def test_findings_lists_every_claim(pages):
    cards = pages[HTML / "book/findings.html"].select(".so-claim")
    claims = audit.load_record().claims
    shown = [(card.a.text, card["data-verdict"]) for card in cards]
    assert sorted(shown) == sorted(zip(claims.claim, claims.verdict, strict=True))


def test_findings_sums_up_every_study_on_its_first_screen(browser, site):
    with browser.new_page(viewport={"width": WIDTHS["desktop"], "height": 768}) as tab:
        tab.goto(f"{site}book/findings.html")
        cards = tab.locator(".so-scorecard")
        expect(cards).to_have_count(len(audit.load_record().runs))
        expect(cards.last).to_be_in_viewport(ratio=0.9)


def test_figures_and_tables_are_described_and_chapters_have_exercises(pages):
    for file, soup in pages.items():
        assert all(image.get("alt") for image in soup.select("article img")), file
        outputs = soup.select(".cell_output :is(img, table)")
        assert all(item.find_parent("figure").select(".so-badge") for item in outputs), file
        if file.parent.name == "notebooks":
            assert len(soup.select(".tag_solution details")) >= 4, file
            assert (HTML / "_sources/notebooks" / f"{file.stem}.ipynb").exists()
