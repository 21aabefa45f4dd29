import os
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

import pgmemory
from pgmemory import Message
from tests.support import contents
from tests.web.dashboard import sample
from tests.web.dashboard.running import dashboard

pytestmark = pytest.mark.browser

MARKUP = """"'></title></pre></svg><img id=injected src=x><script>document.title='ran'</script>{{7*7}}&amp;"""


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
    page.get_by_role("link", name="open or correct").click()
    yield "fact"
    go(page, "Backlogs")
    yield "backlogs"
    go(page, "Recall")
    page.get_by_label("Question").fill("hotel")
    page.get_by_label("User").fill(page.locator("#user_id-values option").first.get_attribute("value"))
    page.get_by_role("button", name="Recall").click()
    yield "recall"
    go(page, "Cost")
    yield "cost"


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
    assert "words 0.55" in first.locator(".why").inner_text()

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
    thread.add(
        "Done",
        role="assistant",
        model=name,
        usage={"input_tokens": 1},
        recalled=store.for_user(name).recall("hotel"),
    )
    store.facts.remember(name, user_id=name, agent_id=name, key=name, source=said)

    page = open_page(viewport={"width": 360, "height": 740})
    page.get_by_title("Choose another namespace").click()
    page.get_by_label("Name", exact=True).fill(store.namespace)
    page.get_by_role("button").click()
    page.locator(".names a").click()
    for step in tour(page):
        page.wait_for_load_state()
        assert MARKUP in page.locator("main").text_content(), step
        assert page.locator("#injected, script:not([src])").count() == 0, step
        assert page.evaluate("document.documentElement.scrollWidth") == 360, step


def test_a_fact_is_corrected_pinned_and_forgotten_and_a_dead_letter_retried(browser, url, store, thread):
    store.facts.remember("Lives in Paris", key="home", source=thread.add("I love Paris", send_to="w"))
    with suppress(KeyError), store.claim("w", max_attempts=1):
        raise KeyError("no room")
    with dashboard(url, store.namespace) as address, browser.new_page() as page:
        page.goto(address)
        go(page, "Facts")
        page.get_by_role("link", name="open or correct").click()
        expect(page.locator("#sources")).to_contain_text("I love Paris")
        page.get_by_label("What is true").fill("Lives in Lisbon")
        page.get_by_role("button", name="Correct").click()
        expect(page.get_by_role("status")).to_contain_text("Corrected")
        page.get_by_role("button", name="Pin").click()
        expect(page.locator("#fact")).to_contain_text("Pinned")
        assert contents(store.recall("anything").facts) == ["Lives in Lisbon"]
        page.get_by_text("Forget it…").click()
        page.get_by_label("holds again").check()
        page.get_by_role("button", name="Forget for good").click()
        expect(page.get_by_role("status")).to_contain_text("forgotten")
        assert contents(store.facts.current()) == ["Lives in Paris"]

        go(page, "Backlogs")
        expect(page.locator("#dead")).to_contain_text("no room")
        page.get_by_role("button", name="Retry").click()
        expect(page.get_by_role("status")).to_contain_text("back in its queue")
        assert store.dead_letters() == []


def test_the_pages_commands_write_to_the_store_that_it_shows(browser, folder):
    with dashboard(str(folder), "a b") as address, browser.new_page() as page:
        page.goto(address)
        expect(page.locator("footer")).to_contain_text(str(folder))
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "PGMEMORY_EMBEDDER": "none",
        }
        subprocess.run(
            page.locator("pre").inner_text().splitlines()[0], shell=True, check=True, env=environment
        )
        page.reload()
        expect(page.locator("#messages-total")).to_have_text("1")


def test_a_long_thread_opens_at_its_end_follows_and_outlasts_an_outage(browser, empty_url, db):
    with pgmemory.connect(empty_url, embedder=None) as store, dashboard(empty_url, "default") as address:
        thread, page = store.thread("t"), browser.new_page()
        thread.add_many(f"turn {n}" for n in range(250))
        page.goto(address.replace("/?", "/thread?id=t&"))
        expect(page.get_by_text("turn 249")).to_be_in_viewport()
        thread.add("a new turn")
        expect(page.get_by_text("a new turn")).to_be_in_viewport(timeout=20_000)

        [(name,)] = [row.values() for row in store.sql("SELECT current_database()")]
        db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        db.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        page.mouse.wheel(0, -3000)
        expect(page.get_by_role("status")).to_contain_text("not answering", timeout=40_000)
        expect(page.get_by_role("status")).to_be_in_viewport()
        db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        thread.add("after the outage")
        page.get_by_role("button", name="New turns").click(timeout=20_000)
        expect(page.get_by_text("after the outage")).to_be_in_viewport(timeout=20_000)
        assert page.locator(".turn .text").all_inner_texts()[-4:-1] == ["turn 248", "turn 249", "a new turn"]
        assert page.locator(".turn").count() == 102
        thread.add_many(f"burst {n}" for n in range(150))
        expect(page.get_by_text("burst 149")).to_be_in_viewport(timeout=20_000)
        assert page.locator(".turn").count() == 252
        page.close()
