import gzip
import json
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pgmemory import InvalidInput, Unavailable
from pgmemory.transfer import import_files
from pgmemory.transfer.storage import incoming
from tests.support import PAST, contents
from tests.transfer.support import FILES, SAMPLES, chat, jsonl, records, sample, transcripts, zipped

ADDED = ("threads", "messages", "facts", "contexts", "cursors")


@pytest.mark.parametrize("name", SAMPLES)
def test_a_dry_run_foretells_an_import_and_a_second_import_adds_nothing(load, store, name):
    foretold = load(sample(name), dry_run=True)
    assert [record["type"] for record in records(store)] == ["end"]
    done = load(sample(name))
    assert all(foretold[key] == done[key] for key in (*ADDED, "skipped"))
    before = records(store)
    for again in (load(sample(name), dry_run=True), load(sample(name))):
        assert not any(again[kind] for kind in ADDED)
        assert (again["already_stored"], again["clashes"]) == (done["messages"] + done["facts"], {})
    assert records(store) == before


def test_what_was_imported_is_found_by_meaning_and_can_be_added_to(load, store):
    assert load(jsonl(chat("hotel in Lisbon", "train to Oslo", id="t")))["embedded"] == 2
    assert contents(store.similar("Lisbon hotel", limit=1)) == ["hotel in Lisbon"]
    assert store.thread("t").add("more").seq == 3


def test_the_text_is_stored_when_the_model_is_down(load, store, embedder, caplog):
    embedder.down = True
    assert load(jsonl(chat("hi")))["messages"] == store.count() == 1
    assert "maintain()" in caplog.text


@pytest.mark.parametrize("beside", [{}, {"id": "t"}])
def test_a_conversation_that_has_grown_gets_what_is_new(load, store, beside):
    older, newer = jsonl(chat("a", "b", **beside)), jsonl(chat("new"), chat("a", "b", "c", **beside))
    load(older)
    done = load(newer)
    assert (done["threads"], done["threads_extended"], done["messages"]) == (1, 1, 2)
    assert load(newer)["messages"] == load(older)["messages"] == 0
    assert transcripts(store) == [["a", "b", "c"], ["new"]]


@pytest.mark.parametrize("beside", [{}, {"id": "1"}])
def test_conversations_that_only_begin_alike_stay_apart(load, store, beside):
    first = jsonl(chat("a", **beside), chat("a", "b", **beside), chat("a", "b", "c", **beside))
    second = jsonl(chat("a", "b", "c", **beside), chat("a", "b", **beside), chat("a", **beside))
    load(first)
    load(jsonl(chat("a", "b", "c", **beside), chat("x", **beside)))
    assert load(first)["messages"] == load(second)["messages"] == 0
    assert transcripts(store) == [["a"], ["a", "b"], ["a", "b", "c"], ["x"]]


def test_an_id_that_an_unrelated_thread_has_gets_a_thread_of_its_own(load, store):
    store.thread("1").add("mine")
    assert [load(jsonl(chat("theirs", id=1)))["messages"] for _ in range(2)] == [1, 0]
    assert transcripts(store) == [["mine"], ["theirs"]]


def test_an_edited_export_adds_the_new_text_and_keeps_the_old(load, store):
    load(sample("chatgpt.json"))
    newer = sample("chatgpt.json").replace("It is 4.", "It is four.").replace("Sums", "Bills")
    done = load(newer)
    assert contents(store.thread("gpt-1").messages(last=2)) == ["It is 4.", "It is four."]
    assert (done["messages"], sum(done["clashes"].values())) == (1, 2)
    assert load(newer)["messages"] == 0
    assert store.thread("gpt-1").info().title == "Sums"


def test_a_rewritten_memory_supersedes_its_older_text_in_any_order(load, store):
    def memory(text, day):
        return {"results": [{"id": "f", "memory": text, "updated_at": f"2024-01-0{day}"}]}

    for text, day in [("Paris", 1), ("Oslo", 3), ("Rome", 2), ("Paris", 1), ("Oslo", 3)]:
        load(memory(text, day))
    assert contents(store.facts.current()) == ["Oslo"]
    assert contents(store.facts.current(as_of="2024-01-02")) == ["Rome"]
    assert contents(store.facts.history()) == ["Paris", "Rome", "Oslo"]


def test_another_users_thread_is_never_written_to(load, store):
    store.thread("t1", user_id="ana").add("private")
    with pytest.raises(InvalidInput, match=r"line 2: thread 't1'.*--thread-prefix"):
        load("thread,text\nt1,hi\n", user_id="bo")
    load("thread,text\nt1,hi\n", user_id="bo", thread_prefix="bo/")
    assert [(m.thread_id, m.user_id) for m in store.messages()] == [("t1", "ana"), ("bo/t1", "bo")]


def test_two_users_can_import_the_same_conversation(load, store):
    for user in ("ana", "bo"):
        load(jsonl(chat("hi")), user_id=user)
    assert store.count(user_id="ana") == store.count(user_id="bo") == 1


def test_an_expired_message_does_not_count_as_stored(load, store):
    store.thread("t").add("hi", id="m", expires_at=PAST)
    assert load("thread,id,text\nt,m,hi\n")["messages"] == store.count() == 1


BROKEN = jsonl(chat("a")) + '{"messages": [{"role": "user", "content": "b"},\n' + jsonl(chat("c"))


def test_an_error_keeps_the_whole_threads_before_it_and_a_second_run_resumes(load, store):
    with pytest.raises(InvalidInput, match=r"line 2: .*before it is stored"):
        load(BROKEN)
    assert transcripts(store) == [["a"]]
    assert load(jsonl(chat("a"), chat("b"), chat("c")))["messages"] == 2


def test_skipped_records_are_counted_and_named(load, store, caplog):
    done = load(
        "{'oops'}\n" + BROKEN + jsonl({"messages": [{"role": "user"}, 5]}, chat("d")), skip_invalid=True
    )
    assert transcripts(store) == [["a"], ["c"], ["d"]]
    assert done["skipped"] == {"invalid records": 3}
    assert all(f"file1, line {line}:" in caplog.text for line in (1, 3, 5))


@pytest.mark.parametrize("first", ["Exported today", '{"note": 1}'])
def test_a_first_line_of_something_else_can_be_skipped(load, first):
    with pytest.raises(
        InvalidInput, match=r"line 1: (this is not valid JSON|the record is not in the openai)"
    ):
        load(f"{first}\n{jsonl(chat('a'))}")
    assert load(f"{first}\n{jsonl(chat('a'))}", skip_invalid=True)["messages"] == 1


def test_accents_saved_as_separate_characters_are_the_same_text(load):
    assert [load(jsonl(chat(text)))["messages"] for text in ("caf\u00e9", "cafe\u0301")] == [1, 0]


def test_made_up_ids_never_change(load, store):
    """If they did, files imported by an earlier version would be imported a second time."""
    load(jsonl(chat("hi")))
    load("thread,time,text\nt,2024-05-06,hi\n")
    assert [(m.thread_id, m.id) for m in store.messages()] == [
        ("t", "e82a981800e4b7665365f187"),
        ("chat-81adf40c39d46957", "5b9415bd2f940457db8732a3"),
    ]


def test_an_interruption_leaves_whole_threads_and_a_second_run_resumes(load, store, monkeypatch):
    monkeypatch.setattr(incoming, "BATCH_SIZE", 100_000)
    content = jsonl(*[chat("q" + " " * 5000, "a", "b")] * 300)

    def interrupt(step, done, total):
        if done > 1100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(content, progress=interrupt)
    stored = len(store.threads())
    assert 0 < stored < 300
    assert store.count() == 3 * stored
    assert load(content)["threads"] == 300 - stored
    assert store.count() == 900


def test_imports_of_one_file_at_once_store_it_once(store, write):
    paths = [write(jsonl(*(chat(f"q{i}", "a") for i in range(200)))), FILES / "mem0.json"]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: import_files(store, paths), range(3)))
    assert sum(done["messages"] for done in results) == store.count() == 400
    assert sum(done["facts"] for done in results) == 2


EXPORT = {
    "conversations-000.json": sample("chatgpt.json"),
    "conversations-001.json": sample("chatgpt.json").replace("gpt-", "more-"),
    "shared_conversations.json": '[{"id": "s", "conversation_id": "gpt-1", "title": "Sums"}]',
    "user.json": '{"id": "u"}',
    "chat.html": "<html>\n<p>text</p>",
    "files/upload.csv": "text,score\nnot a chat,1\n",
    "files/photo.png": b"\x89PNG\xff\xfe",
}


@pytest.mark.parametrize("packed", [True, False])
def test_an_archive_or_a_folder_gives_its_chats_and_lists_its_other_files(store, write, tmp_path, packed):
    path = write(zipped(EXPORT))
    if not packed:
        zipfile.ZipFile(path).extractall(path := tmp_path / "unpacked")
    done = import_files(store, path)
    assert sorted(thread.id for thread in store.threads()) == ["gpt-1", "more-1"]
    assert (len(done["files"]), len(done["other_files"])) == (2, 5)


def test_files_uploaded_to_chatgpt_neither_become_chats_nor_stop_the_import(load, store):
    uploads = {
        f"file-{'a1' * 11}-reviews.csv": "name,comment\nbo,Nice kettle\n",
        f"file-{'b2' * 12}-settings.json": '{"a": 1,, // broken',
        f"file_{'0f' * 16}.dat": jsonl(chat("training data")),
    }
    done = load(zipped({"conversations.json": sample("chatgpt.json"), **uploads}))
    assert [thread.id for thread in store.threads()] == ["gpt-1"]
    assert len(done["other_files"]) == 3


def test_gzip_is_unpacked(load, store):
    load(gzip.compress(jsonl(chat("hi")).encode()))
    assert transcripts(store) == [["hi"]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (zipped(EXPORT)[:-30], "damaged or incomplete"),
        (gzip.compress(sample("openai.jsonl").encode())[:-30], "damaged or incomplete"),
        (
            zipped({"conversations.json": sample("chatgpt.json")[:500]}),
            r"conversations\.json, line \d+: .*cut short",
        ),
        (zipped({"notes.html": "nothing"}), "holds no file"),
    ],
    ids=["zip", "gzip", "member", "no chats"],
)
def test_a_broken_archive_is_refused(load, content, expected):
    with pytest.raises(InvalidInput, match=expected):
        load(content)


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "zip"},
        {"timezone": "Mars"},
        {"date_order": "x"},
        {"columns": {"x": "y"}},
        {"user_id": ""},
    ],
)
def test_a_bad_option_is_refused(load, options):
    with pytest.raises(InvalidInput):
        load(jsonl(chat("hi")), **options)


def test_a_missing_file_is_noticed_before_any_is_read(store, tmp_path):
    with pytest.raises(InvalidInput, match=r"no file or folder .*gone"):
        import_files(store, [FILES / "chat.csv", tmp_path / "gone"])
    assert store.count() == 0


def test_the_commands_pipe_into_each_other(cli, store, other):
    assert "Would add 1 thread, 4 messages" in cli("import", FILES / "chatgpt.json", "--dry-run").stdout
    summary = cli("import", FILES / "chatgpt.json", FILES / "chat.csv", "--user", "ana").stdout
    assert "Added 3 threads, 10 messages" in summary
    assert "Skipped hidden messages: 2" in summary
    done = cli("import", "-", "--json", "--namespace", other.namespace, input=cli("export").stdout)
    assert json.loads(done.stdout)["messages"] == 10
    assert records(other) == records(store)


def test_the_command_reports_a_bad_file_in_one_line(cli, write):
    done = cli(
        "import",
        write("when,said\n5/6/2024,hi\n"),
        "--column",
        "content=said",
        "--column=time=when",
        check=False,
    )
    assert done.returncode == 1
    assert "file1, line 2:" in done.stderr.splitlines()[-1]
    assert "--date-order" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_byte_order_mark_outranks_the_named_encoding(load, store, encoding):
    load("text\ncafé\n".encode(encoding), encoding="cp1252")
    assert [message.content for message in store.messages()] == ["café"]


def test_a_file_in_a_folder_is_read_as_when_it_is_named(store, other):
    done = import_files(store, FILES)
    alone = import_files(other, sorted(FILES.iterdir()))
    assert done == alone
    assert (len(done["files"]), done["other_files"]) == (len(SAMPLES), [])


def test_archives_inside_an_archive_are_read_but_uploads_and_documents_are_not(load, store):
    def holding(text):
        return zipped({"conversations.json": jsonl(chat(text))})

    inner = {"deep.ZIP": holding("a"), "log.jsonl.gz": gzip.compress(jsonl(chat("b")).encode())}
    others = {f"file-{'a1' * 11}-data.zip": holding("upload"), "letter.docx": holding("document")}
    assert len(load(zipped({"chats.zip": zipped(inner), **others}))["other_files"]) == 2
    assert transcripts(store) == [["a"], ["b"]]
    with pytest.raises(InvalidInput, match=r"deep\.ZIP is inside 3 archives"):
        load(zipped({"1.zip": zipped({"2.zip": zipped(inner)})}))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[]", "files with no messages: 1"),
        ("role,text\n", "files with no messages: 1"),
        ('{"messages": []}', "conversations with no messages: 1"),
        ('{"messages": [5]}', "invalid records: 1"),
        (zipped({"orders.json": "[]", "chat.html": "<p>hi</p>"}), r"in no format .*chat\.html"),
    ],
)
def test_an_import_that_reads_nothing_is_an_error(load, content, cause):
    with pytest.raises(InvalidInput, match=f"found no message or fact to import in .*{cause}"):
        load(content, skip_invalid=True)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("good", "faulty", "problem"),
    [
        ({"role": "user", "content": "a"}, {"content": "b"}, "it has no role"),
        ({"role": "user", "content": "a"}, 5, "must be a JSON object"),
        (chat("a"), {"prompt": "b"}, "not in the openai format"),
        ({"memory": "a"}, {"id": "b"}, "not in the mem0 format"),
    ],
)
def test_a_faulty_first_record_is_reported_as_a_later_one_is(load, good, faulty, problem, packed):
    for line, both in enumerate([[faulty, good], [good, faulty]], 1):
        text = "[" + ",\n".join(map(json.dumps, both)) + "]"
        with pytest.raises(InvalidInput, match=f"line {line}: .*{problem}"):
            load(zipped({"log.json": text}) if packed else text)


@pytest.mark.parametrize(
    "text",
    [
        "[14.03.25, 09:15:02] Ana: Hi\n",
        "[2025-03-14 09:15] Ana: Hi\n",
        "[1] A note\n",
        "[[Page]]\n",
        "Ana: Hi\n",
    ],
)
def test_text_is_not_called_json(load, text):
    with pytest.raises(InvalidInput, match="line 1: this is not in a format that pgmemory reads"):
        load(text)


def test_an_unknown_encoding_is_reported_even_where_a_byte_order_mark_makes_it_needless(load):
    with pytest.raises(InvalidInput, match="there is no encoding 'utf-9'"):
        load("text\nhi\n".encode("utf-16"), encoding="utf-9")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "content",
    [jsonl(chat("a", "b", "c")), zipped({"in.zip": zipped({"a.json": jsonl(chat("a"))})})],
    ids=["a long thread", "an inner archive"],
)
def test_a_full_temporary_folder_is_named_and_is_no_invalid_record(load, store, monkeypatch, content):
    monkeypatch.setattr(incoming, "BATCH_SIZE", 10)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: Path("/dev/full").open("w+b"))  # noqa: SIM115
    with pytest.raises(Unavailable, match=r"temporary folder .*No space left.*TMPDIR"):
        load(content, skip_invalid=True)
    assert store.count() == 0
