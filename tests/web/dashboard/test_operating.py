"""An operator's errands, in the real browser."""

import base64
import json
import struct
import uuid
import zlib
from contextlib import suppress
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from pgmemory import Message
from pgmemory.learning import Ended, Learned
from tests.support import PAST, contents
from tests.web.dashboard.running import dashboard

pytestmark = pytest.mark.browser


def png(size):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", size, size, 8, 0, 0, 0, 0))
    data = (
        b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT", zlib.compress(bytes(size * (size + 1))))
        + chunk(b"IEND", b"")
    )
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(data).decode()}"},
    }


@pytest.fixture(scope="module")
def address(browser, url):
    with dashboard(url, uuid.uuid4().hex) as address:
        yield address


@pytest.fixture
def visit(browser, address, store):
    """Opens a page of the test's namespace in a new tab."""
    origin, _, token = address.partition("/?")
    with browser.new_context() as tabs:

        def open_(path, **arguments):
            page = tabs.new_page()
            page.goto(f"{origin}{path}?{token}&{urlencode({'namespace': store.namespace} | arguments)}")
            return page

        yield open_


def turns(page):
    return page.locator(".turn .text").all_inner_texts()


def twice(page, name):
    """Sends a form as a double click does, and then by its button."""
    button = page.get_by_role("button", name=name).first
    assert button.evaluate(
        "(b) => fetch(b.form.action, {method: 'POST', body: new URLSearchParams(new FormData(b.form))})"
        ".then((r) => r.ok)"
    )
    button.click()


@pytest.mark.parametrize("size", [0, 200, 200_000])
def test_a_tools_json_is_shown_in_its_own_script(visit, thread, size):
    data = json.dumps({"city": "北京", "path": "C:\\u5317", "rest": "x" * size, "end": "上海"})
    thread.add(role="assistant", tool_calls=[{"id": "c", "name": "find", "arguments": data}])
    thread.add(data, role="tool", tool_call_id="c")
    page = visit("/thread", id="t")
    assert (
        page.locator(".call").inner_text().count("北京"),
        "C:\\\\u5317" in page.inner_text(".result"),
    ) == (2, True)
    if size > 5000:
        page.get_by_role("link", name="Read all").click()
        page.get_by_role("link", name="Next").click()
        expect(page.locator("pre")).to_contain_text("上海")


def test_images_move_nothing_and_open_at_their_size(visit, thread):
    thread.add_many([Message([png(900)] if n % 2 else f"turn {n}") for n in range(15)])
    page = visit("/thread", id="t")
    page.wait_for_load_state("networkidle")
    expect(page.get_by_text("turn 14")).to_be_in_viewport()
    thread.add([png(900)])
    expect(page.locator("#m16 img")).to_be_in_viewport(timeout=20_000)
    thread.add_many(["one", "two", "three"])
    expect(page.get_by_text("three", exact=True)).to_be_in_viewport(timeout=20_000)
    page.locator("#m16 img").click()
    page.wait_for_url("**/image?*")
    assert page.locator("img").evaluate("(image) => image.decode().then(() => image.naturalWidth)") == 900


def test_a_page_and_a_turns_link_stay_as_the_thread_grows(visit, thread):
    thread.add_many(f"turn {n}" for n in range(250))
    earlier, linked = visit("/thread", id="t"), visit("/thread", id="t")
    earlier.get_by_role("link", name="Earlier").first.click()
    linked.get_by_role("link", name="#190", exact=True).click()
    expect(linked.locator(":target")).to_contain_text("turn 189")
    before = [turns(earlier), turns(linked)]
    thread.add_many(f"more {n}" for n in range(130))
    for page in earlier, linked:
        page.reload()
    assert ([turns(earlier), turns(linked)], len(before[0])) == (before, 100)
    expect(linked.get_by_text("turn 189")).to_be_in_viewport()


def test_a_followed_transcript_stays_true(visit, thread):
    said = thread.add_many([Message(f"turn {n}", created_at=PAST + timedelta(seconds=n)) for n in range(3)])
    thread.add(role="assistant", tool_calls=[{"id": "c", "name": "find"}], created_at=PAST)
    thread.add("the result", role="tool", tool_call_id="c", created_at=PAST)
    page = visit("/thread", id="t")
    thread.add_many(Message(f"more {n}", created_at=PAST) for n in range(99))
    thread.remove(said[1].id)
    expect(page.get_by_text("turn 1", exact=True)).to_have_count(0, timeout=20_000)
    assert (page.get_by_text("the result").count(), page.locator(".date").count()) == (1, 1)
    assert page.locator("#turns > :nth-child(2)").get_attribute("class").startswith("date")
    assert turns(page) == ["turn 0", "turn 2", *(f"more {n}" for n in range(99))]


def test_the_turn_that_is_being_read_outlasts_a_flood(visit, thread):
    thread.add_many(f"turn {n}" for n in range(60))
    page = visit("/thread", id="t", after=0)
    thread.add_many(f"more {n}" for n in range(320))
    expect(page.get_by_role("button", name="New turns")).to_be_visible(timeout=20_000)
    expect(page.get_by_text("turn 1", exact=True)).to_be_in_viewport()
    page.get_by_role("button", name="New turns").click()
    expect(page.get_by_text("more 319")).to_be_in_viewport(timeout=20_000)


def test_a_space_may_have_a_comma_in_its_name(visit, store):
    store.space("Acme, Inc").facts.remember("Sells anvils")
    for spaces in "Acme, Inc", 'team, "Acme, Inc"':
        expect(visit("/recall", q="anvils", spaces=spaces).locator("#block")).to_contain_text("Sells anvils")


def test_a_hit_in_a_long_message_leads_to_its_match(visit, thread):
    thread.add("All was well. " * 2000 + "The vault code is zebrafish. " + "All was well. " * 2000)
    thread.add_many(f"turn {n}" for n in range(30))
    page = visit("/search", q="zebrafish")
    assert page.locator("form").evaluate("(form) => typeof form.contains") == "function"
    page.locator(".hit a").first.click()
    expect(page.locator("#match")).to_have_text("zebrafish")
    expect(page.locator("#match")).to_be_in_viewport()


def test_threads_are_filtered_by_the_words_that_the_list_shows(visit, store):
    store.thread(user_id="ana").add("Book a\nhotel in Lisbon")
    store.thread().add("Something else")
    assert [visit("/threads", q=q).locator(".thread").count() for q in ("a Hotel in", "ana", "Porto")] == [
        1,
        1,
        0,
    ]


def test_a_facts_page_says_who_is_given_it_and_which_replies_were(visit, store):
    ana = store.for_user("ana")
    old = ana.facts.remember("Lives in Paris", key="home", pinned=True)
    ana.thread("t").add("Try the Louvre", role="assistant", recalled=ana.recall("Where to?"))
    ana.facts.remember("Lives in Lisbon", key="home")
    soon = ana.facts.remember("Is retired", valid_from="2099-01-01", pinned=True)
    own = ana.facts.remember("Is terse", agent_id="guide", pinned=True)
    for fact, words in (
        (old, "to nobody, since"),
        (soon, "nobody until 1 Jan 2099"),
        (own, "no other agent than guide"),
    ):
        expect(visit("/fact", id=fact.id).locator("#given")).to_contain_text(words)
    page = visit("/fact", id=old.id)
    page.locator("#replies a").click()
    page.get_by_text("Reminded of 1 memory").click()
    expect(page.locator(".reminded li")).to_have_text("fact Lives in Paris")


def test_a_second_click_is_no_error(visit, store, thread):
    page = visit("/fact", id=store.facts.remember("Lives in Paris").id)
    page.get_by_label("What is true").fill("Lives in Lisbon")
    twice(page, "Correct")
    expect(page.get_by_role("status")).to_contain_text("Corrected")
    expect(page.locator("#sources")).to_contain_text("An operator stated it")
    page.get_by_text("Forget it…").click()
    twice(page, "Forget for good")
    expect(page.get_by_role("status")).to_contain_text("forgotten")

    thread.add_many(Message(f"job {n}", send_to="w") for n in range(4))
    for attempts in 1, 1, 1, 5:
        with suppress(KeyError), store.claim("w", max_attempts=attempts, retry_after=3600):
            raise KeyError("no room")
    page = visit("/backlogs")
    expect(page.locator("#failing")).to_contain_text("no room")
    expect(page.locator("#failing")).to_contain_text(", ")  # the next attempt's date and time
    assert page.locator("#queues td").all_inner_texts()[2:4] == ["1", "1"]
    page.locator(".letter").first.get_by_role("button").evaluate("(b) => b.textContent = 'Again'")
    twice(page, "Again")
    expect(page.get_by_role("status")).to_contain_text("back in its queue")
    twice(page, "Retry all 2")
    expect(page.get_by_role("status")).to_contain_text("back in their queue")
    assert store.dead_letters() == []


def test_a_correction_in_a_stale_tab_keeps_its_text(visit, store):
    fact = store.facts.remember("Lives in Paris")
    tabs = [visit("/fact", id=fact.id) for _ in range(2)]
    for page, city in zip(tabs, ("Lisbon", "Porto"), strict=True):
        page.get_by_label("What is true").fill(f"Lives in {city}")
        page.get_by_role("button", name="Correct").click()
        page.wait_for_load_state()
    expect(page.get_by_label("What is true")).to_have_value("Lives in Porto")
    expect(page.locator("#current")).to_contain_text("Lives in Lisbon")
    page.get_by_role("button", name="Correct the current fact").click()
    expect(page.get_by_role("status")).to_contain_text("Corrected")
    assert contents(store.facts.current()) == ["Lives in Porto"]


@pytest.mark.parametrize("key", ["pet", None])
def test_a_fact_that_a_learner_ended_is_restored_and_another_added(visit, store, key):
    ana = store.for_user("ana")
    fact = ana.facts.remember("Has a dog", key=key, agent_id="guide")
    ana.thread(agent_id="guide").add("My hot dog is gone")
    store.learn(lambda batch: Learned(ended=[Ended(fact.id, batch.messages[0])]))
    page = visit("/fact", id=fact.id)
    expect(page.locator("#fact .warning")).to_have_text("Ended")
    twice(page, "Restore")
    expect(visit("/fact", id=fact.id).locator("#current")).to_contain_text("Has a dog")
    page = visit("/facts", user_id="ana")
    page.get_by_text("Add a fact…").click()
    page.get_by_label("What is true").fill("Has a cat")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("status")).to_contain_text("holds from now")
    assert [(f.content, f.key, f.agent_id) for f in ana.facts.current()] == [
        ("Has a dog", key, "guide"),
        ("Has a cat", None, None),
    ]


def test_a_withdrawn_turn_is_marked_and_recall_says_why_it_is_left_out(visit, store):
    thread = store.for_user("ana").thread("t")
    for city in "Rome", "Oslo":
        thread.record(["Hello", Message("Hi", role="assistant", id="hi"), f"I live in {city}"])
    expect(visit("/search", q="Rome").locator(".hit").first).to_contain_text("withdrawn")
    expect(visit("/thread", id="t").locator("#m3")).to_contain_text("withdrawn")
    page = visit("/recall", q="Where do I live?", user_id="ana")
    expect(page.locator("#block")).to_contain_text("I live in Oslo")
    expect(page.locator("#included li", has_text="Oslo")).to_contain_text("holds the query's words")
    expect(page.locator("#missed li", has_text="Rome")).to_contain_text("withdrew")


def test_cost_is_by_user_with_learnings_share_and_outlasts_a_thread(visit, store):
    for user, tokens in ("ana", 300), ("bob", 50):
        store.thread(user, user_id=user).add(
            "Hi", role="assistant", model="small", usage={"input_tokens": tokens}
        )
    store.learn(lambda batch: Learned(model="tiny", usage={"input_tokens": 100}))
    store.thread("ana").delete()
    page = visit("/cost")
    expect(page.locator("#total b").first).to_have_text("550")
    assert page.locator("#by-user_id tbody tr").first.inner_text().split() == [
        "ana",
        "threads",
        "1",
        "300",
        "0",
        "0",
        "100",
        "25%",
        "400",
    ]
    page.locator("#by-user_id").get_by_role("link", name="bob").click()
    page.locator("#by-day a").click()
    expect(page.locator("#total b").first).to_have_text("150")


@pytest.mark.parametrize("path", ["/", "/calls", "/cost", "/users"])
def test_a_phone_shows_every_column(visit, thread, path):
    call = {"id": "c", "name": "search_hotels_by_city", "arguments": {"city": "Lisbon"}}
    thread.add(
        role="assistant", tool_calls=[call], created_at=PAST, user_id="ana", usage={"input_tokens": 123456789}
    )
    thread.add("found", role="tool", tool_call_id="c", created_at=PAST + timedelta(seconds=1.5))
    page = visit(path)
    page.set_viewport_size({"width": 360, "height": 740})
    edges = page.locator("td, nav a").evaluate_all(
        "(cells) => cells.map((cell) => cell.getBoundingClientRect().right)"
    )
    assert 0 < max(edges) <= 350
