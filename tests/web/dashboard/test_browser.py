import os
import uuid

import pytest

import pgmemory
from pgmemory import Message
from tests.web.dashboard import sample
from tests.web.dashboard.running import chromium, chromium_path, dashboard

pytestmark = pytest.mark.browser

MARKUP = """"'></title></pre></svg><img id=injected src=x><script>document.title='ran'</script>{{7*7}}&amp;"""


@pytest.fixture(scope="module")
def browser():
    if chromium_path() is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def desk(url):
    with pgmemory.connect(url, namespace=f"desk-{uuid.uuid4().hex}", embedder=None) as store:
        sample.fill(store, days=6)
        yield store


@pytest.fixture(scope="module")
def address(browser, url, desk):
    with dashboard(url, desk.namespace) as address:
        yield address


@pytest.fixture
def open_page(browser, address):
    """Opens the printed URL. No page may then log an error, or ask any other server for anything."""
    pages, problems = [], []
    origin = address.partition("?")[0]

    def open_(**options):
        page = browser.new_page(**options)
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(origin) or problems.append(request.url))
        pages.append(page)
        page.goto(address)
        return page

    yield open_
    for page in pages:
        page.close()
    assert problems == []


def go(page, section):
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()


def tour(page):
    """Visits each kind of page."""
    yield "overview"
    go(page, "Threads")
    yield "threads"
    page.locator(".thread").first.click()
    yield "transcript"
    go(page, "Search")
    page.get_by_label("Question or words").fill("hotel")
    page.get_by_role("button", name="Search").click()
    yield "search"
    go(page, "Facts")
    yield "facts"


def test_the_charts_are_drawn_to_the_stores_numbers(open_page, desk):
    page = open_page(java_script_enabled=False)
    assert page.locator("#messages-total").inner_text() == f"{desk.count():,}"
    assert page.locator("#handoffs path").count() >= 5

    plans, asks = (desk.count(cause_by=action) for action in ("PlanTrip", "UserRequirement"))
    bars = [
        page.locator(f"#actions [title={action}] .c0").bounding_box()
        for action in ("PlanTrip", "UserRequirement")
    ]
    assert bars[0]["width"] / bars[1]["width"] == pytest.approx(plans / asks, rel=0.02)

    page.locator("#activity a").first.click()
    assert page.get_by_label("From").input_value().startswith("2025-03-03")
    assert page.locator(".hit").count() == min(20, desk.count(until="2025-03-04"))


def test_from_a_search_to_its_transcript_without_javascript(open_page):
    page = open_page(java_script_enabled=False)
    go(page, "Search")
    page.get_by_label("Question or words").fill("cancellation")
    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Sender").fill("researcher")
    page.get_by_role("button", name="Search").click()
    first = page.locator(".hit").first
    assert first.locator("mark").all_inner_texts() == ["cancellation"]
    assert "words 0.60" in first.locator(".why").inner_text()

    first.get_by_role("link").click()
    assert "free cancellation" in page.locator(":target").inner_text()
    assert "Hotel Aurora" in page.locator(".call", has_text="search_hotels").locator(".result").inner_text()


def test_it_follows_the_systems_colours(open_page):
    def brightness(scheme):
        colour = open_page(color_scheme=scheme).evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness("dark") < 50 < 200 < brightness("light")


def test_markup_in_any_field_stays_text_and_fits_a_phone(open_page, desk):
    name = MARKUP + "w" * 200
    store = desk.with_namespace(desk.namespace + name)
    thread = store.thread("../" + name, user_id=name, agent_id=name)
    thread.set(title=name, metadata={name: name})
    call = {"id": name, "name": name, "arguments": name}
    fields = {"sent_from": name, "send_to": name, "cause_by": name, "metadata": {name: name}}
    said = thread.add(f"hotel {name}", id=name, role=name, tool_calls=[call], instruct_content=name, **fields)
    thread.add(Message(name, role="tool", tool_call_id=name))
    store.facts.remember(name, user_id=name, agent_id=name, key=name, source=said)

    page = open_page(viewport={"width": 360, "height": 740})
    page.get_by_title("Choose another namespace").click()
    page.get_by_label("Name", exact=True).fill(store.namespace)
    page.get_by_role("button").click()
    page.locator(".names a").click()
    for step in tour(page):
        page.wait_for_load_state()
        assert MARKUP in page.locator("main").text_content(), step
        assert page.locator("#injected, script").count() == 0, step
        assert page.evaluate("document.documentElement.scrollWidth") == 360, step
