import asyncio
import json
import sys

import pytest
from mcp import Client, StdioServerParameters

from pgmemory.integrations.mcp import create_server
from pgmemory.integrations.mcp.tools import ANSWER_LENGTH
from tests.support import contents

READING = {"recall", "list_threads", "read_thread", "list_facts", "read_message"}


def caller(store, **options):
    """Calls a tool through the real client: its answer, or the text of its error."""

    async def call(tool, arguments):
        async with Client(create_server(store, **options)) as client:
            result = await client.call_tool(tool, arguments)
        return result.content[0].text if result.is_error else result.structured_content

    return lambda tool, **arguments: asyncio.run(call(tool, arguments))


def texts(found):
    return [item["content"] for item in found]


def command(store, *options):
    place = ["--url", store.url, "--namespace", store.namespace, "--embedder", "none"]
    return StdioServerParameters(command=sys.executable, args=["-m", "pgmemory", "mcp", *place, *options])


@pytest.fixture
def ana(store):
    return caller(store, user_id="ana")


def test_a_client_drives_the_command_and_a_later_one_recalls(store):
    store.facts.remember("Lives in Oslo", user_id="bo")

    async def sessions():
        async with Client(command(store, "--user", "ana")) as client:
            assert {tool.name for tool in (await client.list_tools()).tools} == READING | {
                "remember",
                "forget",
            }
            await client.call_tool("remember", {"content": "Lives in Lisbon"})
            wrong = await client.call_tool("remember", {"content": "Lives on Mars"})
            assert not (await client.call_tool("forget", {"id": wrong.structured_content["id"]})).is_error
        async with Client(command(store, "--user", "ana", "--read-only")) as client:
            assert {tool.name for tool in (await client.list_tools()).tools} == READING
            assert (await client.call_tool("remember", {"content": "Lives in Rome"})).is_error
            return await client.call_tool("recall", {"query": "where does she live?"})

    assert texts(asyncio.run(sessions()).structured_content["facts"]) == ["Lives in Lisbon"]
    assert contents(store.facts.history(user_id="ana")) == ["Lives in Lisbon"]


def test_an_empty_user_is_refused_rather_than_taken_for_everyone(cli):
    done = cli("mcp", "--user", "", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "must not be empty" in done.stderr


def test_the_tools_are_described_and_none_takes_a_user_a_namespace_or_sql(store):
    for tool in asyncio.run(create_server(store).list_tools()):
        parameters = tool.input_schema["properties"]
        assert parameters.keys() <= {
            "content", "key", "expires_in_days", "pinned", "query", "limit", "offset", "id", "thread_id", "after",
            "start", "replaces", "everywhere",
        }  # fmt: skip
        assert tool.description
        assert all(parameter["description"] for parameter in parameters.values())
        assert tool.annotations.read_only_hint == (tool.name in READING)
        assert bool(tool.annotations.destructive_hint) == (tool.name == "forget")


def test_recall_gives_current_facts_and_messages(store, ana):
    ana("remember", content="Stays at the Ritz hotel", key="hotel")
    ana("remember", content="Stays at the Plaza hotel", key="hotel", expires_in_days=7)
    store.thread("trip", user_id="ana").add_many(["Book a hotel", "And a taxi"])
    found = ana("recall", query="hotel", limit=1)
    assert (texts(found["facts"]), texts(found["messages"])) == (
        ["Stays at the Plaza hotel"],
        ["Book a hotel"],
    )
    assert texts(ana("recall", query="")["messages"]) == ["And a taxi", "Book a hotel"]
    [fact] = store.facts.current(user_id="ana")
    assert (fact.expires_at - fact.valid_from).days == 7

    [message] = found["messages"]
    assert ana("forget", id=message["id"], thread_id=message["thread_id"]) == {"id": message["id"]}
    assert contents(store.messages()) == ["And a taxi"]


def test_it_stays_within_its_user_and_namespace(store, ana):
    elsewhere = store.with_namespace(f"{store.namespace}-other")
    owners = [store.for_user("bo"), store, elsewhere.for_user("ana")]
    facts = [place.facts.remember("secret code") for place in owners]
    messages = [place.thread(f"of-{place.user_id}").add("secret code") for place in owners]
    shared = store.thread("shared", user_id="ana")
    shared.add("what is the code?")
    store.thread("shared").add("secret code", user_id="bo")

    for query in ("secret code", ""):
        found = ana("recall", query=query)
        assert "secret" not in json.dumps(found)
        assert texts(found["messages"]) == ["what is the code?"]
    assert [thread["thread_id"] for thread in ana("list_threads")["threads"]] == ["shared"]
    assert texts(ana("read_thread", thread_id="shared")["messages"]) == ["what is the code?", "secret code"]
    for message in messages:
        assert ana("read_thread", thread_id=message.thread_id) == ana("read_thread", thread_id="missing")

    missing = ana("forget", id="missing")
    assert "no such memory" in missing
    assert {ana("forget", id=fact.id) for fact in facts} == {missing}
    assert {ana("forget", id=message.id, thread_id=message.thread_id) for message in messages} == {missing}
    assert [(len(place.facts.current()), place.count()) for place in (store, elsewhere)] == [(2, 4), (1, 1)]


def test_without_a_user_it_reaches_only_what_has_none(store):
    nobody = caller(store)
    fact = store.facts.remember("Likes secret tea", user_id="ana")
    own = store.thread("own", user_id="ana").add("secret tea")
    guest, _ = store.thread("team").add_many(
        [{"content": "secret tea", "user_id": "bo"}, "The office has tea"]
    )
    answers = [nobody("recall", query=query) for query in ("tea", "")]
    answers += [nobody("read_thread", thread_id=name) for name in ("own", "team")]
    answers += [nobody("list_threads"), nobody("forget", id=fact.id)]
    answers += [nobody("forget", id=each.id, thread_id=each.thread_id) for each in (own, guest)]
    assert "secret" not in json.dumps(answers)
    assert texts(answers[0]["messages"]) == texts(answers[3]["messages"]) == ["The office has tea"]
    assert (store.count(), len(store.facts.current())) == (3, 1)


def test_for_all_users_it_reaches_the_whole_namespace(store):
    anyone = caller(store, all_users=True)
    fact = store.facts.remember("Likes tea", user_id="ana")
    anyone("remember", content="The office has tea")
    assert len(anyone("recall", query="tea")["facts"]) == 2
    anyone("forget", id=fact.id)
    assert [(fact.content, fact.user_id) for fact in store.facts.current()] == [("The office has tea", None)]


def test_threads_are_listed_and_read_in_pages(store, ana):
    store.thread("old", user_id="ana").set(title="Old")
    trip = store.thread("trip", user_id="ana")
    trip.add_many(
        ["a", "b", {"role": "assistant", "tool_calls": [{"name": "find", "arguments": {"q": "é"}}]}]
    )

    pages = [ana("list_threads", limit=1, offset=offset) for offset in (0, 1)]
    listed = [
        (page["threads"][0]["thread_id"], page["threads"][0]["title"], page["has_more"]) for page in pages
    ]
    assert listed == [("trip", None, True), ("old", "Old", False)]

    def read(**arguments):
        page = ana("read_thread", thread_id="trip", limit=2, **arguments)
        return texts(page["messages"]), page["has_more"]

    call = '[calls find: {"q": "é"}]'
    assert read() == (["b", call], True)
    assert [read(after=seq) for seq in (0, 2, 3)] == [(["a", "b"], True), ([call], False), ([], False)]


def test_long_texts_are_cut_to_fit_and_short_ones_are_not(store, ana):
    store.thread("t", user_id="ana").add_many(["x" * 30_000 + " report"] * 3 + ["short report"])
    for found in (ana("recall", query=""), ana("read_thread", thread_id="t")):
        shown = sorted(texts(found["messages"]), key=len)
        assert shown[0] == "short report"
        assert all(text.endswith("more characters]") for text in shown[1:])
        assert ANSWER_LENGTH < sum(map(len, shown)) < ANSWER_LENGTH + 100


def test_a_bad_call_tells_the_model_why(store, ana):
    assert "must not be blank" in ana("remember", content=" ")
    assert "4000" in ana("remember", content="x" * 4001)
    assert "50" in ana("recall", query="x", limit=1000)
    assert "NUL" in ana("read_thread", thread_id="a\x00")
    assert store.facts.current() == []


def test_reusing_a_key_corrects_an_agents_fact_and_nobody_elses(store):
    for user in ("ana", "bob"):
        store.facts.remember("Lives in Paris", user_id=user, agent_id="planner", key="home")
    caller(store.aio, user_id="ana")("remember", content="Lives in Lisbon", key="home")
    caller(store)("remember", content="Lives in Rome", key="home")
    assert [(fact.user_id, fact.agent_id, fact.content) for fact in store.facts.current()] == [
        ("bob", "planner", "Lives in Paris"),
        ("ana", "planner", "Lives in Lisbon"),
        (None, None, "Lives in Rome"),
    ]


def test_a_correction_stays_in_the_application_of_the_fact_that_it_replaces(store, ana):
    old = store.facts.remember(
        "Lives in Paris", user_id="ana", key="home", application_id="travel", metadata={"sure": 0.4}
    )
    assert ana("remember", content="Lives in Rome", key="home")["superseded"] == []
    ana("remember", content="Lives in Lisbon", replaces=old.id)
    [fact] = store.facts.current(application_id="travel")
    assert (fact.content, fact.metadata) == ("Lives in Lisbon", {})
    assert "no such current fact" in ana("remember", content="Lives in Oslo", replaces=old.id)


def test_a_projects_fact_is_made_general_once_and_keeps_its_pin(store):
    shop = caller(store, application_id="shop")
    old = shop("remember", content="Is called Ana", pinned=True)
    assert shop("remember", content="Is called Ana", replaces=old["id"], everywhere=True)["superseded"]
    assert [(fact.application_id, fact.pinned) for fact in store.facts.current()] == [(None, True)]


@pytest.mark.parametrize("owner", [{"user_id": "ana"}, {}])
def test_projects_keep_their_own_facts_and_share_the_general_ones(store, owner):
    shop, blog = (caller(store, application_id=name, **owner) for name in ("shop", "blog"))
    make = shop("remember", content="Tests run with make", key="tests")
    assert blog("remember", content="Tests run with npm", key="tests")["superseded"] == []
    blog("remember", content="Likes short tests", everywhere=True)
    store.thread("t", application_id="shop", **owner).add("The shop's tests are slow")
    for query in ("tests", ""):
        assert sorted(texts(shop("recall", query=query)["facts"])) == [
            "Likes short tests",
            "Tests run with make",
        ]
        assert blog("recall", query=query)["messages"] == []
    assert "no such" in blog("forget", id=make["id"])
    assert "no such" in blog("remember", content="x", replaces=make["id"])
    assert ("no messages" in blog("read_thread", thread_id="t"), blog("list_threads")["threads"]) == (
        True,
        [],
    )


def test_a_model_pages_the_facts_corrects_one_and_reads_a_long_message(store, ana):
    wrong = [ana("remember", content=f"Fact {number}") for number in range(3)][1]
    assert texts(ana("remember", content="Right", replaces=wrong["id"])["superseded"]) == ["Fact 1"]
    pages = [ana("list_facts", limit=2, offset=offset) for offset in (0, 2)]
    assert [(texts(page["facts"]), page["has_more"]) for page in pages] == [
        (["Right", "Fact 2"], True),
        (["Fact 0"], False),
    ]
    store.thread("t", user_id="ana").add("x" * ANSWER_LENGTH + "the end", id="m")
    start = ana("read_message", thread_id="t", id="m")["next_start"]
    assert ana("read_message", thread_id="t", id="m", start=start)["content"] == "the end"
    assert "no argument 'user_id'" in ana("remember", content="x", user_id="bo")


def test_a_dot_names_the_project_after_the_working_folder(store, tmp_path):
    async def main():
        server = command(store, "--application", ".").model_copy(update={"cwd": tmp_path})
        async with Client(server) as client:
            await client.call_tool("remember", {"content": "Uses make"})

    asyncio.run(main())
    assert store.facts.current()[0].application_id == tmp_path.name


@pytest.mark.parametrize("word", ["null", "None", "", " undefined"])
def test_a_word_for_nothing_is_no_key(store, ana, word):
    saved = [
        ana("remember", content=text, key=word, replaces=word) for text in ("Plays the oboe", "Keeps bees")
    ]
    assert [(each["key"], each["superseded"]) for each in saved] == [(None, [])] * 2
    assert ana("forget", id=saved[0]["id"], thread_id=word) == {"id": saved[0]["id"]}


@pytest.mark.parametrize("by", ["key", "replaces"])
def test_what_now_holds_everywhere_ends_the_projects_fact_and_keeps_its_history(store, by):
    shop = caller(store, user_id="dev", application_id="shop")
    first = shop("remember", content="Uses npm", key="packages" if by == "key" else None)
    second = shop("remember", content="Uses pnpm", everywhere=True, **{by: first["key"] or first["id"]})
    assert (texts(second["superseded"]), second["project"]) == (["Uses npm"], None)
    assert (contents(store.facts.current()), contents(store.facts.history())) == (
        ["Uses pnpm"],
        ["Uses npm", "Uses pnpm"],
    )


def test_a_remember_that_is_refused_halfway_stores_nothing(store):
    old = store.space("team").facts.remember("Uses npm", application_id="shop")
    member = caller(store.for_user("ana", spaces=["team"]).space("team"), application_id="shop")
    assert "did not write" in member("remember", content="Uses pnpm", replaces=old.id, everywhere=True)
    assert store.facts.history() == [old]


def test_a_project_corrects_a_keyless_fact_for_itself_and_a_mistyped_id_is_refused(store):
    shop, blog = (caller(store, user_id="dev", application_id=name) for name in ("shop", "blog"))
    old = shop("remember", content="Uses npm", everywhere=True)
    shop("remember", content="Uses pnpm", replaces=old["id"])
    assert [texts(each("recall", query="uses npm")["facts"]) for each in (shop, blog)] == [
        ["Uses pnpm"],
        ["Uses npm"],
    ]
    assert "no such current fact" in shop("remember", content="Uses pnpm", replaces="typo")
