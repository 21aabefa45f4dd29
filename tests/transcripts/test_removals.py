"""A client that sends its conversation again undoes no removal and no redaction."""

import pytest

from pgmemory import Message
from pgmemory.transfer import export, import_files
from tests.support import contents
from tests.transcripts.support import chat, held


def test_an_id_with_other_text_is_an_edit_unless_the_text_was_redacted(store, thread, db):
    thread.record(chat("q1:Rome a1 q2:4711 a2 q3:4712", ids=True))
    thread.update("q2", content="q2:hidden")
    db.execute(
        "UPDATE pgmemory.messages SET content = 'q3:gone' WHERE namespace = %s AND id = 'q3'",
        [store.namespace],
    )
    for city in ("Oslo", "Faro"):
        assert thread.record(chat(f"q1:{city} a1 q2:4711 a2 q3:4712", ids=True)) == []
    assert held(thread) == "q1:Faro a1 q2:hidden a2 q3:gone"
    assert store.similar("q1:Faro", max_distance=0.01)[0].message.id == "q1"


def test_a_redaction_stays_without_ids(thread):
    first = thread.record(chat("q-4711 a1 q2 a2"))[0]
    thread.update(first.id, content="q-hidden")
    thread.record(chat("q-4711 a1 q3"))
    assert held(thread) == "q-hidden a1 (q2) (a2) q3"


@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize("gone", ["q1", "a1", "q2 a2", "a2", "q1 a1 q2 a2"])
@pytest.mark.parametrize("how", ["remove", "expire", "sweep"])
def test_what_was_removed_does_not_come_back(store, thread, db, ids, gone, how):
    for message in thread.record(chat("q1 a1 q2 a2", ids)):
        if message.content in gone and how == "remove":
            thread.remove(message.id)
        elif message.content in gone:
            thread.update(message.id, expires_at="2020-01-01T00:00Z")
    if how == "sweep":
        store.maintain()
    for words in ("q1 a1 q2 a2 q3", "q1 a1 q2 a2 q3 a3"):
        thread.record(chat(words, ids))
    assert held(thread).split() == [word for word in words.split() if word not in gone]


def test_a_client_that_takes_turns_back_itself_puts_others_in_their_place(thread):
    first = thread.record(chat("q1 a1 q2 a2"))
    thread.truncate(after=first[1])
    thread.record(chat("q1 a1 q3 a3"))
    thread.remove(thread.messages()[-1].id)
    thread.record(chat("q1 a1 q3"))
    thread.record(chat("q1 a1 q3 a4"))
    assert held(thread) == "q1 a1 q3 a4"


def test_ids_outlast_an_erasure_and_an_export_but_not_their_namespace(store, db, tmp_path):
    ana, words = store.for_user("ana").thread("t"), chat("q1 a1", ids=True)
    ana.record(words)
    store.erase(user_id="ana")
    export(store, tmp_path / "out")
    import_files(copy := store.with_namespace(store.namespace + "2"), tmp_path / "out")
    assert ana.record(words) == copy.thread("t").record(words) == store.threads() == []
    assert len(store.thread("other").record(words)) == 2
    store.erase(whole_namespace=True)
    count = db.execute(
        "SELECT count(*) FROM pgmemory.removed_messages WHERE namespace = %s", [store.namespace]
    )
    assert (count.fetchone(), len(ana.record(words))) == ((0,), 2)


def test_a_redaction_outlasts_an_export(store, thread, tmp_path):
    thread.record(chat("q1:4711 a1:old", ids=True))
    thread.update("q1", content="q1:hidden")
    export(store, tmp_path / "out")
    import_files(copy := store.with_namespace(store.namespace + "2"), tmp_path / "out")
    copy.thread("t").record(chat("q1:4711 a1:new", ids=True))
    assert held(copy.thread("t")) == "q1:hidden a1:new"


def test_a_reply_with_no_id_is_known_by_its_gap_after_a_request_that_has_one(thread):
    sent = [*chat("q1", ids=True), *chat("a-secret")]
    thread.remove(thread.record(sent)[1].id)
    thread.record([*sent, *chat("q2", ids=True)])
    assert held(thread) == "q1 q2"


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ("q1 a1 q-card-4111", "q1 a1 q-card-X (a2)"),
        ("q-summary q-card-4111 a2 q3", "q1 a1 q-card-X a2 q3"),
        ("q1 a1 qOslo a3", "q1 a1 (q-card-X) (a2) qOslo a3"),
    ],
)
def test_a_redacted_turn_is_known_by_what_is_left_of_it(thread, sent, expected):
    thread.update(thread.record(chat("q1 a1 q-card-4111 a2"))[2].id, content="q-card-X")
    thread.record(chat(sent))
    assert held(thread) == expected


@pytest.mark.parametrize(
    ("place", "sent", "expected"),
    [
        (2, "q1 a1 q2 a2 q3", "q1 a1 [gone] a2 q3"),
        (1, "q1 a1 q3", "q1 [gone] (q2) (a2) q3"),
        (3, "q1 a1 q2 a2", "q1 a1 q2 [gone]"),
        (2, "q1 a1 q3", "q1 a1 ([gone]) (a2) q3"),
    ],
)
def test_a_turn_that_was_replaced_whole_is_known_by_its_neighbours(thread, place, sent, expected):
    thread.update(thread.record(chat("q1 a1 q2 a2"))[place].id, content="[gone]")
    thread.record(chat(sent))
    assert held(thread) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"), [("q1", "q2 a2", "q2 a2"), ("q1 a1", "q1 a1 q2 | q1 a1 q3", "q2 q3")]
)
def test_after_a_clear_the_client_starts_again_or_goes_on(thread, before, after, expected):
    thread.record(chat(before))
    thread.clear()
    for words in after.split("|"):
        thread.record(chat(words))
    assert held(thread) == expected


def test_rows_that_were_not_read_are_no_gap(thread):
    words = chat(" ".join(f"q{n} a{n}" for n in range(63)))
    thread.record(words)
    thread.record([*words[:4], *chat("q-edited a-new")])
    assert contents(thread.window())[3:] == ["a1", "q-edited", "a-new"]


@pytest.mark.parametrize("how", ["remove", "clear", "delete"])
@pytest.mark.parametrize("steps", [0, 1, 2])
def test_a_reply_with_no_id_goes_with_its_request_and_takes_no_new_one_along(thread, how, steps):
    first, secret = ([*chat(f"q{n}", ids=True), *chat(f"a{n}")] for n in (1, 2))
    unseen = [Message("Thinking", role="assistant", cause_by="reasoning") for _ in range(steps)]
    stored = thread.record([*first, secret[0], *unseen, secret[1]])
    if how == "remove":
        for message in stored[2:]:
            thread.remove(message.id)
    else:
        getattr(thread, how)()
    for last in ([], chat("a3")):
        thread.record([*first, *secret, *chat("q3", ids=True), *last])
    assert held(thread) == ("q1 a1 q3 a3" if how == "remove" else "q3 a3")


@pytest.mark.parametrize(
    ("kept", "sent", "expected"),
    [
        (3, "q1 a1 q2 q3 q4", "q1 a1 q2 q3 q4"),
        (3, "q1 a1 q2 a2 q4", "q1 a1 q2 q4"),
        (2, "q1 a1 q3 q4 q5", "q1 a1 q3 q4 q5"),
        (2, "q1 a1 q2 a2 q3 q4", "q1 a1 q3 q4"),
    ],
)
def test_requests_that_got_no_reply_are_not_the_turns_that_were_taken_back(thread, kept, sent, expected):
    thread.truncate(after=thread.record(chat("q1 a1 q2 a2"))[kept - 1])
    thread.record(chat(sent))
    assert held(thread) == expected


def ask(thread, text, **fields):
    return contents(thread.record([*chat("q1 a1"), {"role": "user", "content": text, **fields}]))


@pytest.mark.parametrize(
    "left",
    [
        "I am Ana. Call [PHONE] about the hotel in Rome. My PIN is ****.",
        "call <phone> about the hotel in Rome",
        "I am Ana. Call ***-0199 (number removed) about the hotel in Rome.",
        "I am X. Call X about the hotel in Rome. My PIN is X.",
    ],
)
def test_a_masked_request_is_told_from_an_edit_of_it(thread, left):
    original = "I am Ana. Call 555-0199 about the hotel in Rome. My PIN is 4711."
    thread.update(thread.record([*chat("q1 a1"), original, *chat("a2")])[2].id, content=left)
    assert (ask(thread, original), held(thread)) == ([], f"q1 a1 {left} (a2)")
    thread.record([*chat("q1 a1"), original, *chat("a3")])
    assert ask(thread, edited := original.replace("Rome", "Oslo")) == [edited]


@pytest.mark.parametrize("edited", ["Book a hotel in Oslo", "Book a hotel in Rome for two"])
def test_a_request_that_was_corrected_can_be_edited(thread, edited):
    stored = thread.record([*chat("q1 a1"), "Book a hotle in Rome", *chat("a2")])
    thread.update(stored[2].id, content="Book a hotel in Rome")
    assert ask(thread, edited) == [edited]


def test_a_request_with_a_new_id_is_not_the_masked_one(thread):
    thread.record([*chat("q1 a1"), *chat("q2:my-phone-is-0199 a2", ids=True)])
    thread.update("q2", content="my phone is [PHONE]")
    assert ask(thread, "my phone is private", id="q3") == ["my phone is private"]


@pytest.fixture
def older(store, thread, db):
    """Stores words as 0.2 did, with no record of the removal of those in brackets, nor of any redaction."""

    def stored(words, ids=False):
        words = words.split()
        rows = thread.add_many(chat(" ".join(word.strip("()").partition("=")[0] for word in words), ids))
        for word, row in zip(words, rows, strict=True):
            if word.startswith("("):
                thread.remove(row.id)
            elif "=" in word:
                thread.update(row.id, content=word.partition("=")[2])
        db.execute("UPDATE pgmemory.messages SET is_edited = NULL WHERE namespace = %s", [store.namespace])
        db.execute("DELETE FROM pgmemory.removed_messages WHERE namespace = %s", [store.namespace])

    return stored


@pytest.mark.parametrize("mask", ["[redacted]", "<PHONE_NUMBER>", "****", "####", "XXXX", "REDACTED"])
def test_a_redaction_of_an_older_release_is_known_by_its_mask(thread, older, mask):
    older(f"q1 a1 q-pin-4711-ok=q-pin-{mask}-ok a-4711={mask}")
    thread.record(chat("q1 a1 q-pin-4711-ok a-4711 q3"))
    assert held(thread) == f"q1 a1 q-pin-{mask}-ok {mask} q3"


@pytest.mark.parametrize(
    ("stored", "sent", "expected"),
    [
        ("q-4711=q-### a-4711=a-###", "q-4711 a-4711 q2", "q-### a-### q2"),
        ("q1 a1 q-4711=q-### a2", "q1 a1 q-4711 | q1 a1 q-4711 a3", "q1 a1 q-### (a2) a3"),
        ("q1 a1 q2=[gone] a2=[gone] q3 a3", "q1 a1 q2 a2 q4", "q1 a1 [gone] [gone] (q3) (a3) q4"),
        ("q1 a1 qRome a2 q3 a3", "q1 a1 qOslo a2 q3 a3 q4", "q1 a1 (qRome) (a2) (q3) (a3) qOslo a2 q3 a3 q4"),
        ("q1 a1 q-to-Rome a2", "q1 a1 q-to-Oslo a2 q3", "q1 a1 (q-to-Rome) (a2) q-to-Oslo a2 q3"),
        (
            "q1 a1 q2=[gone] a2=[gone] q3 a3",
            "q1 a1 q2 a2 q3 a3 q4 | q1 a1 q2 a2 q3 a3 q5",
            "q1 a1 [gone] [gone] q3 a3 (q4) q5",
        ),
        (
            "q1 a1 q-to-Rome a2",
            "q1 a1 q-to-Oslo | q1 a1 q-to-Oslo a3 q4",
            "q1 a1 (q-to-Rome) (a2) q-to-Oslo a3 q4",
        ),
        ("q1 a1 q-to-Rome a2 q-to-Oslo a2", "q1 a1 q-to-Oslo a2 q4", "q1 a1 q-to-Rome a2 q-to-Oslo a2 q4"),
        ("qRome a-Done-1", "qOslo a-Done-2 q3", "qRome a-Done-1 qOslo a-Done-2 q3"),
        ("q1 a1 q-items[i] a2", "q1 a1 q-items[i+1]", "q1 a1 (q-items[i]) (a2) q-items[i+1]"),
        ("q1 a1 q-[URGENT] a2", "q1 a1 q-[URGENT]-now", "q1 a1 (q-[URGENT]) (a2) q-[URGENT]-now"),
        ("q1 a1 q2 a-Dear-[Name]", "q1 a1 q2 a-Dear-Al", "q1 a1 q2 (a-Dear-[Name]) a-Dear-Al"),
        ("q1 a1 q2 a-###-Rome", "q1 a1 q2 a-###-Oslo", "q1 a1 q2 (a-###-Rome) a-###-Oslo"),
    ],
)
def test_a_redaction_of_an_older_release_stays_and_an_edit_is_none(thread, older, stored, sent, expected):
    older(stored)
    for words in sent.split("|"):
        thread.record(chat(words))
    assert held(thread) == expected


@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize(
    ("stored", "sent", "expected"),
    [
        ("q1 a1 (q2) (a2) q3 a3", "q1 a1 q2 a2 q4", "q1 a1 (q3) (a3) q4"),
        ("q1 a1 (q2) (a2) q3 a3", "q1 a1 q4 a4", "q1 a1 (q3) (a3) q4 a4"),
        ("q1 a1 (q2)", "q1 a1 q3", "q1 a1 q3"),
        ("q1 a1 q2 (a2)", "q1 a1 q2 a3", "q1 a1 q2 a3"),
    ],
)
def test_a_gap_of_an_older_release_keeps_out_its_own_turns_and_no_others(
    thread, older, ids, stored, sent, expected
):
    older(stored, ids)
    thread.record(chat(sent, ids))
    assert held(thread) == expected
