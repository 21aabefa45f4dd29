import html
import re
from datetime import UTC, datetime, timedelta

import pytest
from rich.cells import cell_len

from pgmemory import MemoryStorage, Message
from pgmemory.learning import Learned
from pgmemory.web.dashboard import formats
from tests.support import PAST

LISTS = ["/", "/threads", "/search", "/facts", "/namespaces", "/backlogs", "/cost", "/calls", "/users"]


def text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def walk(client, page, pattern):
    """What matches on each page of a list, following Next."""
    pages = [re.findall(pattern, page)]
    while link := re.search(r'rel="next" href="([^"]+)"', page):
        page = client.get(html.unescape(link[1])).text
        pages.append(re.findall(pattern, page))
    return pages


def test_an_empty_namespace_says_how_to_begin(get):
    assert "pgmemory add" in get("/")
    assert "No threads yet" in get("/threads")
    assert "No facts yet" in get("/facts")
    assert "No messages yet" in get("/search")
    assert "Nothing found" in get("/search", q="hotel")
    assert "No threads match" in get("/threads", user_id="nobody")


def test_empty_charts_say_which_field_fills_them(get, thread):
    thread.add("alone", role="assistant")
    page = get("/")
    assert all(
        f"<code>{field}</code>" in page for field in ("sent_from", "send_to", "cause_by", "tool_calls")
    )


@pytest.mark.parametrize(
    ("span", "unit"),
    [
        (0, "minute"),
        (1, "hour"),
        (30, "day"),
        (400, "week"),
        (3000, "month"),
        (9000, "year"),
        (3_650_000, "century"),
    ],
)
@pytest.mark.parametrize("year", [1, 9999])
def test_the_activity_chart_holds_every_message_at_any_span(get, thread, span, unit, year):
    start = (
        datetime(1, 1, 2, tzinfo=UTC) if year == 1 else datetime(9999, 12, 30, tzinfo=UTC) - timedelta(span)
    )
    thread.add_many(Message("tick", created_at=start + timedelta(days)) for days in (0, span / 2, span))
    page = get("/")
    assert f"Messages by {unit}" in page
    assert sum(map(int, re.findall(r": (\d+) messages? \(", page))) == 3


def test_expired_rows_copies_and_other_namespaces_are_on_no_page(get, store, thread):
    other = store.with_namespace(store.namespace + "-2")
    thread.add_many([Message("hidden word", expires_at=PAST, sent_from="hidden", id="old"), "shown word"])
    store.facts.remember("hidden", ttl=1e-6)
    storage = MemoryStorage(store=store)
    storage.recover_memory("hidden")
    storage.add(Message("hidden word"))
    other.thread("t").add("hidden word")
    other.facts.remember("hidden")
    pages = [get("/"), get("/threads"), get("/thread", id="t"), get("/search"), get("/search", q="word")]
    assert not any("hidden" in text(page) for page in [*pages, get("/facts")])
    assert all("shown word" in text(page) for page in pages[1:])
    get("/message", 404, thread_id="t", id="old")
    assert "hidden word" in get("/thread", id="t", namespace=other.namespace)


def test_threads_are_paged_newest_first_and_keep_their_filter(client, get, store):
    for n in range(30):
        store.thread(f"t{n}", user_id="ana").add("hi", created_at=PAST - timedelta(days=n))
    store.thread("École", user_id="bo").add("hi", sent_from="booker")
    title = r'<b class="clip" dir="auto">(t\d+|École)</b>'
    pages = walk(client, get("/threads", user_id="ana"), title)
    assert pages == [[f"t{n}" for n in range(25)], [f"t{n}" for n in range(25, 30)]]
    assert re.findall(title, get("/threads", agent="booker")) == ["École"]
    assert re.findall(title, get("/threads", q="COLE")) == ["École"]


def test_a_transcript_is_paged_and_a_result_on_the_next_page_is_linked(client, get, thread):
    thread.add_many(f"turn {n}" for n in range(99))
    thread.add("", role="assistant", tool_calls=[{"id": "c", "name": "lookup"}])
    thread.add("the answer", role="tool", tool_call_id="c")
    assert [len(page) for page in walk(client, get("/thread", id="t", after=0), r'id="m\d+"')] == [100, 1]
    thread.add_many(f"later {n}" for n in range(99))
    assert "Go to its result, #101" in get("/thread", id="t", at=100)
    assert "result of lookup" in text(get("/thread", id="t", at=101))


def test_a_result_is_shown_once_inside_its_call(get, thread):
    calls = [{"id": "a", "name": "weather", "arguments": '{"city":"Oslo"}'}, {"id": "b", "name": "lost"}]
    thread.add("", role="assistant", tool_calls=calls, created_at=PAST)
    thread.add("sleet", role="tool", tool_call_id="a", created_at=PAST + timedelta(seconds=1.5))
    thread.add("stray", role="tool", tool_call_id="z")
    shown = text(get("/thread", id="t"))
    assert re.search(
        r'weather answered in 1.5 s {"city": "Oslo"} Result [0-9:]+ #2 fields sleet lost no result', shown
    )
    assert (shown.count("sleet"), shown.count("stray")) == (1, 1)


def test_odd_json_in_a_result_does_not_break_the_page(get, thread):
    for content in ('["\\ud800"' + ', "pad"' * 20 + "]", "[" * 4000, "[" + "9" * 4400 + "]"):
        thread.add("", role="assistant", tool_calls=[{"id": "c", "name": "tool", "arguments": None}])
        thread.add(content, role="tool", tool_call_id="c")
    assert get("/thread", id="t").count('class="result"') == 3


def test_a_long_message_is_cut_and_can_be_read_whole(client, get, thread):
    content = "<b>word</b> " * 10_000
    thread.add(content, id="a/b?c")
    page = get("/thread", id="t")
    assert len(page) < 20_000
    [link] = re.findall(r'href="([^"]+)">Read all 120,000 characters', page)
    assert content.strip() in text(client.get(html.unescape(link)).text)


def test_search_shows_the_stores_ranking_and_its_reasons(client, get, store):
    for n in range(25):
        store.thread(f"t{n}").add(f"the hotels of town {'number ' * n}", sent_from="scout", metadata={"n": n})
    query = "the hotel that scout found"
    hits = store.search(query, limit=100, metadata={"n": {"$gte": 2}})
    page = get("/search", q=query, metadata='{"n": {"$gte": 2}}')
    assert walk(client, page, r"<bdi>(t\d+)</bdi>") == [
        [hit.message.thread_id for hit in part] for part in (hits[:20], hits[20:])
    ]
    why = hits[0].why
    assert f"words {why.keyword:.2f} meaning {why.vector:.2f} context {why.context:.2f} × 2" in text(page)
    assert set(re.findall("<mark>(.*?)</mark>", page)) == {"hotels"}


def test_an_excerpt_begins_near_the_match(get, thread):
    thread.add("filler " * 300 + "the needle is here")
    assert re.search(r"…(filler )+the <mark>needle</mark> is here", get("/search", q="needle"))


def test_with_no_query_search_lists_the_newest_that_pass(client, get, thread):
    thread.add_many(Message(f"note{n}", cause_by="Plan" if n % 2 else "Book") for n in range(44))
    pages = walk(client, get("/search", cause_by="Plan"), r"note(\d+)")
    assert pages == [[str(n) for n in range(43, 3, -2)], ["3", "1"]]


def test_facts_come_with_their_history_and_source(client, get, store, thread):
    said = thread.add("I moved")
    for year in range(1960, 2020):
        store.facts.remember(
            f"Home in {year}", user_id="ana", key="home", valid_from=f"{year}-01-01", source=said
        )
    store.facts.remember("Home on Mars", user_id="ana", key="home", valid_from="2999-01-01")
    for n in range(24):
        store.facts.remember(f"Likes {n}", user_id="bo")
    assert [len(page) for page in walk(client, get("/facts"), "<h2")] == [24, 1]

    page = get("/facts", q="IN 1960")
    assert "Likes" not in page
    assert (
        "Home on Mars Upcoming · from 1 Jan 2999 · open or correct "
        "Home in 2019 Current · 1 Jan 2019 to 1 Jan 2999 · source "
        "· open or correct Home in 2018 Superseded"
    ) in text(page)
    [link] = re.findall(r'href="([^"]+)">All 61 versions', page)
    years = walk(client, client.get(html.unescape(link)).text, r"Home in (\d+)")
    assert years[0] + years[1] == [str(year) for year in range(2019, 1959, -1)]


@pytest.mark.parametrize(
    ("path", "arguments", "status", "says"),
    [
        ("/thread", {"id": "gone"}, 404, "no thread 'gone'"),
        ("/thread", {}, 404, "no thread"),
        ("/fact", {"id": "gone"}, 404, "no fact 'gone'"),
        ("/message", {}, 404, "no such message"),
        ("/missing", {}, 404, "Not Found"),
        ("/threads", {"page": "-1"}, 400, "must be a whole number"),
        ("/threads", {"page": "9" * 12}, 200, "no more threads"),
        ("/threads", {"q": "\x00"}, 400, "NUL"),
        ("/", {"namespace": "n" * 600}, 400, "over the limit"),
        ("/search", {"since": "last week"}, 400, "“From” must be a date such as 2030-05-17"),
        ("/search", {"until": "5/3/2026"}, 400, "“Before” must be a date"),
        ("/search", {"since": "0001-01-01T00:00+14:00"}, 400, "“From” must be a date"),
        ("/search", {"until": "March"}, 400, "“Before” must be a date"),
        (
            "/search",
            {"since": "2026-03-05", "until": "2026-03-01"},
            400,
            "“From” must be earlier than “Before”",
        ),
        ("/search", {"metadata": "{"}, 400, "must be JSON"),
        ("/search", {"metadata": "[]"}, 400, "must be a dict"),
        ("/search", {"q": "what is (this \x00 % :x"}, 200, "Nothing found"),
    ],
)
def test_a_bad_request_gets_a_page_that_explains(get, path, arguments, status, says):
    assert says in text(get(path, status, **arguments))


def test_a_database_that_is_gone_gets_a_page_that_explains(get, store):
    store.close()
    assert all("did not answer" in get(path, 503) for path in LISTS)


def test_a_hit_names_its_thread_by_title_and_a_question_by_its_discount(get, store):
    thread = store.thread("6f1c-0b7e")
    thread.add("Which hotel is quiet?")
    thread.set(title="Lisbon trip")
    shown = text(get("/search", q="hotel"))
    assert "Lisbon trip #1" in shown
    assert "× 0.6 as it is only a short question" in shown


def test_an_imported_call_shows_its_text_once_and_no_delay_of_zero(get, store):
    thread = store.thread("t")
    call = {"id": "c", "name": "python", "arguments": "print(6 * 7)"}
    thread.add("", created_at=PAST)
    thread.add("print(6 * 7)", role="assistant", tool_calls=[call], created_at=PAST)
    thread.add("42", role="tool", tool_call_id="c", created_at=PAST)
    assert re.search(r"7\) python answered Result [0-9:]+ #3 fields 42", text(get("/thread", id="t")))
    assert "python 1 0 0 –" in text(get("/"))
    assert "print(6 * 7)" in text(get("/threads"))


def follow(client, page, pattern):
    """The page behind the first link whose markup, after its URL, matches."""
    return client.get(html.unescape(re.search(rf'href="([^"]+)"[^>]*>{pattern}', page)[1])).text


def test_each_number_leads_to_its_rows(client, get, store):
    for n in range(9):
        thread = store.thread(f"t{n}", user_id=f"u{n % 2}", agent_id="planner")
        thread.add("hello")
        if n < 4:
            thread.add(
                f"job {n}", role="assistant", send_to="booker", tool_calls=[{"id": "c", "name": "find"}]
            )
        if n < 1:
            thread.add("no", role="tool", tool_call_id="c", is_error=True)
    page = get("/")
    assert (
        follow(client, page, '<span dir="auto">planner</span><span class="figure">4<').count('class="thread"')
        == 4
    )
    for link, rows in [("<span>Users", 2), ("<span>Agents", 1), ("<span>Tool calls", 4), ("<code>find", 4),
                       ("3</a>", 3), ("1</a>", 1), ("<path", 4)]:  # fmt: skip
        assert follow(client, page, link).count("<tr>") == rows + 1, link


def test_numbers_keep_their_digits(get, thread):
    content = (
        '{"big": 12345678901234567.89, "price": 19.90, "a": 1, "a": 1E5, "none": [], '
        '"text": "x\\u00e9, {y}: z", "n": [1]}'
    )
    thread.add("", role="assistant", tool_calls=[{"id": "c", "name": "tool", "arguments": content}])
    thread.add(content, role="tool", tool_call_id="c")
    shown = text(get("/thread", id="t"))
    assert (
        '"big": 12345678901234567.89, "price": 19.90, "a": 1, "a": 1E5, "none": [], "text": "xé, {y}: z"'
        in shown
    )
    assert shown.count("19.90") == 2


def test_a_late_result_stays_in_its_place_with_its_status(get, thread):
    thread.add("", role="assistant", tool_calls=[{"id": "c", "name": "slow"}])
    thread.add("still there?")
    thread.add("timed out", role="tool", tool_call_id="c", is_error=True)
    assert re.search(
        r"slow failed.*still there.*result of slow error [0-9:]+ #3 fields timed out",
        text(get("/thread", id="t")),
    )


def test_attachments_are_shown_or_named_and_what_is_cut_is_linked(client, get, thread):
    sources = ("data:image/png;base64,AAAA", "data:image/svg+xml;base64,AAAA", "https://example.test/a.png")
    images = [{"type": "image_url", "image_url": {"url": each}} for each in sources]
    thread.add([*images, {"type": "file", "file": {"file_id": "f", "filename": "plan.pdf"}}], id="m")
    long = {"text": "x" * 6000 + "END"}
    thread.add("", role="assistant", tool_calls=[{"name": "f", "arguments": long}], metadata=long)
    thread.set(metadata=long)
    page = get("/thread", id="t")
    assert "Image image/svg+xml Image https://example.test/a.png File plan.pdf" in text(page)
    [source] = re.findall('class="attached" href="([^"]+)', page)
    assert client.get(html.unescape(source)).content == bytes(3)
    get("/image", 404, thread_id="t", id="m", part=1)
    links = re.findall('href="([^"]+)">Read the rest', page)
    assert ["END" in client.get(html.unescape(link)).text for link in links] == [True] * 3


@pytest.mark.parametrize(
    ("needle", "asked"),
    [
        ("zanzibar", {"q": "filler zanzibar"}),
        ("X-7 (b)", {"exact": "X-7 (b)"}),
        ("X-7 (b)", {"exact": "X-7 (b)", "q": "filler"}),
        ("किताब", {"q": "किताब"}),
        ("โรงแรม", {"q": "โรงแรม"}),
        ("酒店", {"q": "酒店"}),
    ],
)
def test_the_passage_that_matches_is_shown_and_marked(get, thread, needle, asked):
    thread.add_many(
        ["filler", "filler " + "and so on. " * 700 + f"see {needle} here. " + "and so on. " * 100]
    )
    assert f"<mark>{needle}</mark>" in get("/search", **asked)


def test_filters_are_taken_as_people_type_them(get, store):
    store.thread("t", user_id="ana").add(
        "found it", cause_by="app.actions.Plan", created_at="2026-03-05T10:00"
    )
    store.thread("u", user_id="bo ").add("spaced", created_at="2026-01-01")
    for asked in ({"since": "5 Mar 2026"}, {"user_id": "ana "}, {"cause_by": "Plan"}):
        page = get("/search", **asked)
        assert ("found it" in page, "spaced" in page) == (True, False)
    assert "spaced" in get("/threads", user_id="bo ")
    assert '<option value="ana">' in page
    assert 'type="date" value="2026-03-05"' in get("/search", since="5 Mar 2026")


def test_hits_have_one_scale_an_owner_and_a_note_if_no_word_matched(get, store):
    for n in range(30):
        store.thread(f"t{n}", user_id="ana").add(f"note {n}")
    pages = [get("/search", q="xyzzy", page=number) for number in (1, 2)]
    assert all("No word of the query matched" in page and "user ana" in text(page) for page in pages)
    widths = [
        float(width)
        for page in pages
        for width in re.findall(r'class="c1" x="[^"]+" width="([0-9.]+)%', page)
    ]
    assert (widths == sorted(widths, reverse=True), 0 < widths[0] < 100) == (True, True)
    assert "No word" not in get("/search", q="note")


def test_labels_fit_and_differ():
    names = [
        "customer-support-east",
        "customer-support-west",
        "customer-1-support-east",
        "客户支持代理东部地区",
        "客户支持代理西部地区",
        "ok",
    ]
    labels = formats.labels(names, 12)
    assert (len(set(labels)), max(map(cell_len, labels)), labels[-1]) == (len(names), 12, "ok")


def test_a_correction_keeps_the_owner_pin_and_expiry(client, store, thread):
    owner = {"user_id": "ana", "agent_id": "guide", "application_id": "shop"}
    old = store.facts.remember("Lives in Paris", ttl=3600, metadata={"a": 1}, **owner)
    client.post(f"/fact/pin?token=secret&id={old.id}", data={"pinned": "True"})
    assert store.facts.get(old.id).expires_at == old.expires_at
    statuses = [
        client.post(f"/fact/correct?token=secret&id={old.id}", data={"content": said}).status_code
        for said in ("", " ", "Lives in\r\nLisbon", "Stale")
    ]
    [new] = store.facts.current(**owner)
    assert (statuses, new.content, new.pinned, new.metadata) == (
        [400, 400, 200, 409],
        "Lives in\nLisbon",
        True,
        {"a": 1},
    )
    assert abs(new.expires_at - old.expires_at) < timedelta(seconds=30)


def test_summaries_cost_and_failed_learning_are_shown(client, get, store, thread):
    thread.add(
        "Hi",
        role="assistant",
        sent_from="guide",
        model="small",
        usage={"input_tokens": 1200, "output_tokens": 7},
    )
    store.learn(lambda batch: Learned(summary="A greeting"))
    thread.add("More")
    store.learn(lambda batch: 1 / 0)
    assert "A greeting" in get("/thread", id="t")
    assert "guide threads 1 1,200 0 7" in text(get("/cost"))
    assert "ZeroDivisionError" in get("/backlogs")
    assert "will try them again" in client.post("/backlogs/learn?token=secret").text


def test_a_correction_to_a_known_fact_keeps_the_pin(client, store):
    tea, wrong = store.facts.remember("Likes tea"), store.facts.remember("Likes coffee", pinned=True)
    client.post(f"/fact/correct?token=secret&id={wrong.id}", data={"content": tea.content})
    assert [(fact.content, fact.pinned) for fact in store.facts.current()] == [("Likes tea", True)]


@pytest.mark.parametrize(
    ("path", "arguments"), [("/threads", {}), ("/search", {"q": "kiwi"}), ("/facts", {})]
)
def test_lists_filter_by_space(store, get, path, arguments):
    for name in "<apollo>", "board":
        store.space(name).thread(f"{name} notes").add(f"kiwi {name} notes")
        store.space(name).facts.remember(f"kiwi {name} notes")
    page = get(path, space_id="<apollo>", **arguments)
    assert ("<apollo> notes" in text(page), "board notes" in text(page), "<apollo>" in page) == (
        True,
        False,
        False,
    )
