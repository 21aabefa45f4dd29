"""The stretch of a long message that matched, wherever it is shown."""

import json

import pytest

from pgmemory import Message
from tests.integrations.test_mcp import caller
from tests.support import contents

ENGLISH = "The quarterly report went to the finance team, who filed it without comment. "


@pytest.mark.parametrize(
    ("filler", "match", "query"),
    [
        (ENGLISH, "Our policies changed. ", "policy"),
        (ENGLISH, "The plant was dying. ", "die"),
        (ENGLISH, "Meet at the CAFÉ. ", "cafe"),
        (ENGLISH, "Send an e-mail. ", "email"),
        (ENGLISH, "See getUserName here. ", "user"),
        (ENGLISH, "The zebra has a report. ", "finance report zebra"),
        ("A category is a catalogue. ", "The cat sleeps. ", "cats"),
        ("早上我们在河边慢慢走了一圈。", "地下室的钥匙放在蓝色盒子里。", "地下室钥匙在哪里"),
        ("วันนี้อากาศดีมาก ", "กุญแจอยู่ในกล่อง ", "กุญแจ"),
        ("आज मौसम अच्छा है। ", "चाबी डिब्बे में है। ", "चाबी"),
        ("x" * 70, " needle ", "needle"),
    ],
)
@pytest.mark.parametrize("before", [0, 200])
def test_it_holds_the_match_by_stem_in_any_script(store, filler, match, query, before):
    text = filler * before + match + filler * (200 - before)
    store.thread().add(text)
    store.thread().add(ENGLISH)
    for hits in (store.search(query), store.recall(query, max_tokens=200).hits):
        [hit] = [hit for hit in hits if hit.message.content == text]
        assert match.strip() in hit.passage
        assert hit.passage in text
        assert len(hit.passage) < 500
        assert (hit.excerpt[0] == "…", hit.excerpt[-1] == "…") == (before > 0, before == 0)


def test_it_holds_a_match_by_meaning(real_store):
    pet = "My beagle Max chews his leash and barks at the postman. He is a very playful puppy."
    real_store.thread().add(ENGLISH * 40 + f"\n\n{pet} {pet}\n\n" + ENGLISH * 40)
    query = "Do I own a dog?"
    for [hit] in (real_store.search(query), real_store.similar(query)):
        assert "beagle" in hit.passage
        assert len(hit.passage) < 1600
    found = real_store.recall(query, max_tokens=200, max_distance=2)
    assert "beagle" in found.text
    assert len(found.hits[0].passage) < 300


def test_a_short_message_is_its_own_passage_and_recall_quotes_whole_what_has_room(store):
    store.thread().add(" A kiwi. ")
    assert store.search("kiwi")[0].passage == " A kiwi. "
    text = store.thread().add(ENGLISH * 10 + "A pear.").content
    assert len(store.search("pear")[0].passage) < len(text)
    assert store.recall("pear").hits[0].passage == text


def test_a_long_fact_is_quoted_by_its_match(store):
    store.facts.remember(ENGLISH * 100 + "The safe opens with a zebra.")
    assert "with a zebra" in store.recall("zebra").text


def test_the_command_line_and_mcp_show_a_match_far_into_a_message(store, cli):
    store.thread("t").add(ENGLISH * 2000 + "The vault code is zebrafish. " + ENGLISH * 500)
    assert "code is zebrafish" in cli("search", "zebrafish").stdout
    assert "code is zebrafish" in json.loads(cli("search", "zebrafish", "--json").stdout)[0]["passage"]
    assert "code is zebrafish" in caller(store)("recall", query="zebrafish")["messages"][0]["content"]


@pytest.mark.parametrize(
    "arguments", [{"note": "one\nZürich"}, '{"note": "one\\nZ\\u00fcrich"}', "to Zürich {"]
)
def test_a_tool_call_is_found_by_its_name_and_arguments(store, thread, arguments):
    call = thread.add(Message(role="assistant", tool_calls=[{"name": "book_flight", "arguments": arguments}]))
    for query in ("flights", "zurich"):
        assert [hit.message for hit in store.search(query)] == [call]
        assert "book_flight" in store.recall(query).text
    thread.update(call.id, tool_calls=[{"name": "cancel"}])
    assert (store.search("flight"), contents(store.search("cancel"))) == ([], [""])


def test_a_long_calls_passage_holds_a_match_after_an_escape(store, thread):
    thread.add(
        role="assistant",
        tool_calls=[{"name": "write", "arguments": json.dumps({"text": ENGLISH * 60 + "\nzebra 東京"})}],
    )
    assert ["zebra 東京" in store.search(query)[0].passage for query in ("zebra", "東京")] == [True, True]


def test_tool_calls_of_another_shape_written_in_sql_do_not_stop_the_write(store, thread, db):
    thread.add("kiwi")
    spoil = """UPDATE pgmemory.messages SET tool_calls = '{"a": 1}' WHERE namespace = %s RETURNING lexemes::text"""
    with db.transaction(force_rollback=True):
        assert db.execute(spoil, [store.namespace]).fetchall() == [("'kiwi':1",)]
