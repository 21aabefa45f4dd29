import gzip
import io
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgmemory import InvalidInput
from pgmemory.models import json_values
from pgmemory.transfer import import_files, json_stream, sources, text
from pgmemory.transfer.storage import incoming
from tests.transfer.support import SAMPLES, chat, exported, jsonl, sample, timeless, zipped


def shrink(monkeypatch, size):
    """Makes small files take the paths of huge ones."""
    monkeypatch.setattr(text, "CHUNK", size)
    monkeypatch.setattr(json_stream, "LOOKAHEAD", size)
    monkeypatch.setattr(incoming, "BATCH_SIZE", size)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**20), 10**20)
    | st.text(st.characters(min_codepoint=1, codec="utf-8")),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('ab"\\é', max_size=3), inner),
    max_leaves=10,
)


@settings(max_examples=40, deadline=None, database=None)
@given(st.lists(JSON, max_size=4), st.sampled_from([None, 1]), st.sampled_from(["utf-8", "utf-16"]))
def test_json_reads_the_same_wherever_the_buffer_ends(items, indent, encoding):
    data = json.dumps(items, indent=indent, ensure_ascii=indent is None).encode(encoding)
    with pytest.MonkeyPatch.context() as monkeypatch:
        shrink(monkeypatch, 32)
        stream = json_stream.JsonStream(text.Text("file", io.BytesIO(data), None))
        assert [json_values.clean(value, "it") for group in stream.groups() for _, value in group] == items


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_that_does_not_fit_in_memory_gives_the_same_result(load, store, other, monkeypatch, name):
    load(sample(name))
    shrink(monkeypatch, 48)
    load(sample(name), other)
    assert timeless(other) == timeless(store)


def test_an_export_that_does_not_fit_in_memory_gives_the_same_result(load, store, other, monkeypatch):
    for name in SAMPLES:
        load(sample(name))
    shrink(monkeypatch, 48)
    load(exported(store, vectors=True), other)
    assert timeless(other) == timeless(store)


def _exported_thread(store, texts):
    store.thread("long").add_many(texts)
    return exported(store)


MANY = {
    "a line each": lambda store, texts: jsonl(*map(chat, texts)),
    "an array on one line": lambda store, texts: json.dumps([chat(words) for words in texts]),
    "an export of one thread": _exported_thread,
}


@pytest.mark.parametrize("shape", MANY.values(), ids=MANY)
def test_many_conversations_and_any_export_are_never_held_in_memory(store, other, write, monkeypatch, shape):
    path = write(shape(other, [f"{i} " + "x" * 20_000 for i in range(400)]))
    monkeypatch.setattr(text, "MAX_HELD", 1_000_000)
    shrink(monkeypatch, 100_000)
    tracemalloc.start()
    try:
        assert import_files(store, path, dry_run=True)["messages"] == 400
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 3


def test_line_numbers_stay_right_far_into_a_file(load, monkeypatch):
    shrink(monkeypatch, 64)
    with pytest.raises(InvalidInput, match=r"line 101: this is not valid JSON .*line 101, column 15\)"):
        load(jsonl(*[chat("a", "b")] * 100) + '{"messages": [oops]}\n', dry_run=True)


@pytest.mark.parametrize("depth", [150, 700, 100_000])
def test_deep_nesting_is_refused(load, depth):
    with pytest.raises(InvalidInput, match=r"file1.*nested.*100"):
        load('{"messages": [{"role": "user", "x": ' + "[" * depth + "]" * depth + "}]}")


HELD = {
    "a conversation": lambda texts: chat(*texts),
    "a log": lambda texts: jsonl(*chat(*texts)["messages"]),
    "a table": lambda texts: "text\n" + "\n".join(texts),
}


@pytest.mark.parametrize("shape", HELD.values(), ids=HELD)
def test_what_must_be_held_in_memory_is_refused_past_the_limit(load, store, monkeypatch, shape):
    monkeypatch.setattr(text, "MAX_HELD", 1_000_000)
    with pytest.raises(InvalidInput, match="limit of 1,000,000 characters; split the file"):
        load(shape(["x" * 20_000] * 400))
    assert store.count() == 0


def test_a_text_over_the_limit_is_refused(load, store):
    with pytest.raises(InvalidInput, match="line 1: message 2: content is 17,000,000 bytes"):
        load(chat("a", "x" * 17_000_000))
    assert store.count() == 0


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"conversations.json": data})])
def test_an_archive_that_unpacks_to_too_much_is_refused(load, monkeypatch, pack):
    monkeypatch.setattr(sources, "ALWAYS_UNPACKED", 1_000_000)
    with pytest.raises(InvalidInput, match="200 times its size"):
        load(pack(b"[" + b" " * 5_000_000 + b"]"))
