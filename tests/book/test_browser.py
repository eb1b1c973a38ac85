"""The book that ``make book`` built, in Chromium, with every other address blocked."""

import copy
import functools
import hashlib
import http.server
import json
import re
import shutil
import threading
from urllib.parse import unquote, urldefrag

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect, sync_playwright

from second_opinion import STUDIES, audit
from second_opinion.report.claims import ours
from second_opinion.runtime.paths import ROOT

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)
HTML = ROOT / "_build" / "html"
WIDTHS = {"desktop": 1280, "phone": 390}
#: Each table that scrolls, and whether its rows' names are still in view at its far end.
SCROLLING_TABLES = """() => [...document.querySelectorAll('article table')]
  .filter(table => table.parentElement.scrollWidth > table.parentElement.clientWidth + 1)
  .map(table => {
    table.parentElement.scrollLeft = 10000;
    const name = table.querySelector('tbody td').getBoundingClientRect();
    const frame = table.parentElement.getBoundingClientRect();
    const keepsNames = name.left >= frame.left - 1 && name.width < 0.7 * frame.width;
    return {heading: table.rows[0].innerText, keepsNames};
  })"""
#: The first words of each block of code that would have to wrap or scroll.
CRAMPED_CODE = """() => [...document.querySelectorAll('article .highlight pre')]
  .filter(code => {
    code.style.whiteSpace = 'pre';
    return code.scrollWidth > code.clientWidth + 1;
  })
  .map(code => code.innerText.slice(0, 40))"""
#: Each short word of code that is broken over two lines.
BROKEN_WORDS = """() => [...document.querySelectorAll('article code .pre')]
  .filter(word => {
    const letters = document.createRange();
    letters.selectNodeContents(word);
    return word.innerText.length <= 20 && letters.getClientRects().length > 1;
  })
  .map(word => word.innerText)"""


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
        if tab.evaluate(overflow) > 0:
            too_wide.append(file.name)
        for table in tab.evaluate(SCROLLING_TABLES):
            if tab.viewport_size["width"] == WIDTHS["desktop"] or not table["keepsNames"]:
                too_wide.append(f"{file.name}: {table['heading']}")
        if tab.viewport_size["width"] == WIDTHS["desktop"]:
            too_wide += [f"{file.name}: {words}" for words in tab.evaluate(CRAMPED_CODE)]
        too_wide += [f"{file.name}: {word}" for word in tab.evaluate(BROKEN_WORDS)]
    assert too_wide == []


def test_search_finds_a_chapter(tab, site):
    tab.goto(site)
    tab.keyboard.press("Control+k")
    tab.locator("input[name=q]:visible").last.fill("resynchronization")
    tab.keyboard.press("Enter")
    expect(tab.locator("#search-results a[href*='notebooks/crt.html']").first).to_be_visible()


def test_search_puts_a_pasted_claim_first_and_the_library_last(browser, site):
    first = """query => {
      const [page, , anchor] = Search._performSearch(...Search._parseQuery(query)).pop();
      return page + anchor;
    }"""
    with browser.new_page() as tab:
        tab.goto(f"{site}search.html?q=x")
        tab.wait_for_function("Search.hasIndex()")
        for claim in audit.load_record().claims.itertuples():
            assert tab.evaluate(first, claim.claim) == f"book/findings#{claim.id}"
        for query in ("Dr. Agent", "privacy", "bootstrap"):
            assert not tab.evaluate(first, query).startswith("book/api/")


def test_on_a_phone_the_contents_close_and_a_figure_enlarges(browser, site):
    with browser.new_page(viewport={"width": WIDTHS["phone"], "height": 768}) as tab:
        tab.goto(f"{site}notebooks/icu.html")
        tab.locator(".secondary-toggle:visible").first.click()
        tab.locator("dialog[open] a[href='#exercises']").click()
        expect(tab.locator("dialog[open]")).to_have_count(0)
        tab.locator(".so .so-zoom-button").first.click()
        assert tab.locator(".so .so-zoom img").first.bounding_box()["width"] > 650


@pytest.mark.parametrize("name", ["care.ipynb", "care-exercises.ipynb"])
def test_a_notebook_is_saved_even_when_the_book_is_read_from_disk(browser, pages, name):
    with browser.new_page() as tab:
        tab.goto((HTML / "notebooks/care.html").as_uri())
        with tab.expect_download() as started:
            tab.get_by_text(name, exact=True).first.click()
        assert started.value.suggested_filename == name
        saved = json.loads(started.value.path().read_text())
    assert saved == json.loads((HTML / "downloads" / name).read_text())


def test_the_copy_button_leaves_out_prompts_and_output(browser, site):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        tab = context.new_page()
        tab.goto(f"{site}book/own-data/crt.html")
        tab.locator(".highlight-console .copybtn").first.click(force=True)
        copied = tab.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("second-opinion ") and "$" not in copied


def test_the_filter_narrows_the_claims(tab, site):
    claims = audit.load_record().claims
    tab.goto(f"{site}book/findings.html")
    tab.locator("select[name=asked]").select_option("paper")
    tab.locator("select[name=verdict]").select_option("inconclusive")
    wanted = claims.query("asked_by == 'paper' and verdict == 'inconclusive'")
    expect(tab.locator(".so-claim:visible")).to_have_count(len(wanted))
    tab.locator("input[name=words]").fill(wanted.claim.iloc[0])
    expect(tab.locator(".so-claim:visible")).to_have_count(1)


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
        assert slider.get_attribute("aria-valuetext") == slider.locator("xpath=../b").inner_text()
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


def test_each_claims_number_is_printed_in_the_section_that_its_card_links_to(pages):
    findings = pages[HTML / "book/findings.html"]
    for claim in audit.load_record().claims.to_dict("records"):
        card = findings.find(id=claim["id"])
        address, anchor = urldefrag(card.a["href"])
        section = pages[(HTML / "book" / address).resolve()].find(id=anchor)
        there = section.select_one(f"[data-claim='{claim['id']}']")
        assert there, claim["id"]
        assert there["data-verdict"] == card["data-verdict"]
        if ours(claim) != "–":
            assert f"Ours {ours(claim)}" in card.text and f"Ours {ours(claim)}" in there.text


@pytest.mark.parametrize("study", STUDIES)
def test_a_chapter_can_be_read_in_a_sitting_and_lacks_nothing(pages, study):
    article = copy.copy(pages[HTML / f"notebooks/{study}.html"].article)
    assert not article.select(".so-missing, .so-notice")
    for frame in article.select("[data-at][hidden]"):
        frame.decompose()
    assert len(article.select("table")) <= 20
    for part in article.select("table, .cell_input, .math"):
        part.decompose()
    assert len(re.findall(r"[A-Za-z][\w'-]*", article.get_text(" "))) <= 6000


def test_the_records_files_are_offered_with_their_sums(pages):
    items = pages[HTML / "book/reference/provenance.html"].select(".so-files li")
    assert "manifest.json" in [item.a.text for item in items]
    for item in items:
        content = (HTML / "book/reference" / item.a["href"]).read_bytes()
        assert hashlib.sha256(content).hexdigest() == item.code.text
        assert content == (ROOT / "data/results" / item.a.text).read_bytes()


def test_the_librarys_pages_link_within_their_own_study(pages):
    for study in STUDIES:
        links = pages[HTML / f"book/api/{study}.html"].select("article a.reference.internal")
        assert links
        others = tuple(f"{other}.html" for other in STUDIES if other != study)
        assert not [link["href"] for link in links if link["href"].startswith(others)]


def test_the_librarys_signatures_read_as_in_the_source(pages):
    signatures = {tag["id"]: tag.text for soup in pages.values() for tag in soup.select("dt.sig")}
    assert "y_true: ArrayLike" in signatures["second_opinion.evaluation.auroc"]
    assert "second_opinion.icu.DrAgent.loss" in signatures
    assert not [text for text in signatures.values() if re.search(r"~|<factory>|\b_[A-Z]", text)]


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
