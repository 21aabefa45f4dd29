import json

import pytest

from pgmemory import InvalidInput
from pgmemory.transfer import import_files
from tests.support import contents
from tests.transfer.support import chat, zipped

HANDBOOK = """---
owner: support
---
# Handbook

## Refunds

We refund within 30 days.

```sh
# not a heading
```

| name | comment |
|---|---|
| Ana | fine |

Shipping
--------

### Abroad

Ten days.

## Empty
"""


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "saved", [HANDBOOK.encode(), HANDBOOK.replace("\n", "\r\n").encode("utf-16")], ids=["plain", "windows"]
)
def test_each_section_has_its_headings(store, save, saved):
    path = save("handbook.MD", saved)
    assert import_files(store, path)["files"] == {str(path): "document"}
    front, refunds, abroad, empty = store.thread(str(path)).messages(role="document")
    assert front.content == "---\nowner: support\n---"
    assert refunds.content.startswith(
        "# Handbook\n## Refunds\n\nWe refund within 30 days.\n\n```sh\n# not a heading"
    )
    assert refunds.content.endswith("| Ana | fine |")
    assert abroad.content == "# Handbook\n## Shipping\n### Abroad\n\nTen days."
    assert empty.metadata == {"headings": ["Handbook", "Empty"]}
    assert store.search("shipping")[0].message == abroad
    assert store.thread_infos()[0].title == "Handbook"


def test_an_edited_file_replaces_its_sections_and_embeds_only_those(store, save):
    path = save("handbook.md", HANDBOOK)
    import_files(store, path)
    thread = store.thread(str(path))
    for section in thread.messages()[1:3]:
        store.facts.remember(section.metadata["headings"][-1], source=section)
    thread.add("A reader's note")
    save("handbook.md", HANDBOOK.replace("30 days", "14 days"))
    planned, done = import_files(store, path, dry_run=True), import_files(store, path)
    assert planned | {"embedded": 1} == done
    assert (done["messages"], done["already_stored"], list(done["clashes"].values())) == (1, 3, [1])
    assert [m.metadata["headings"][-1:] for m in thread.messages(role="document")] == [
        [],
        ["Refunds"],
        ["Abroad"],
        ["Empty"],
    ]
    assert (store.count(contains="30 days"), store.count(contains="14 days"), store.count()) == (0, 1, 5)
    assert contents(store.facts.current()) == ["Abroad"]
    before = thread.info()
    assert import_files(store, path)["messages"] == 0
    assert thread.info() == before
    save("handbook.md", "# Short\nNow")
    import_files(store, path)
    assert (contents(thread.messages(role="document")), thread.info().title) == (["# Short\n\nNow"], "Short")


def test_files_of_one_name_and_users_of_one_file_stay_apart(store, save, monkeypatch):
    for folder in "ab":
        monkeypatch.chdir(save(f"{folder}/README.md", f"About {folder}").parent)
        import_files(store, "README.md")
    assert import_files(store, "..")["already_stored"] == 2
    for user in ("ana", "bo", "ana"):
        import_files(store, "README.md", user_id=user)
    assert sorted((m.user_id or "", m.content) for m in store.messages()) == [
        ("", "About a"), ("", "About b"), ("ana", "About b"), ("bo", "About b"),
    ]  # fmt: skip


def test_a_chat_export_gives_no_documents(store, save):
    files = {"README.md": "About this export", "z/conversations.json": json.dumps(chat("hi"))}
    for name, content in files.items():
        folder = save(f"export/{name}", content).parents[1]
    for path in (folder, save("export.zip", zipped(files))):
        assert [name[-9:] for name in import_files(store, path)["other_files"]] == ["README.md"]
    assert contents(store.messages()) == ["hi"]
    assert (
        import_files(store, save("docs.zip", zipped({"a.md": "A", "b.txt": "B", "c.png": b"\x89\0"})))[
            "threads"
        ]
        == 2
    )


@pytest.mark.parametrize(
    ("text", "format_"),
    [
        ("role\ttext\nuser\thi\nassistant\thello\n", "csv"),
        ("Report\n\nsender;message\nAna;hi\n", "csv"),
        ("text\nhi\nhello\n", "csv"),
        (json.dumps(chat("hi")), "openai"),
        (
            "Forms\n\nName, comment, and date are required.\nSend it by post.\nWe answer in a week.\n",
            "document",
        ),
        ("Our policy\n\nMessage\n\nWrite to us, any time.\n", "document"),
        ("[1] A note, with a comma\n", "document"),
    ],
)
def test_a_text_file_is_a_document_unless_it_holds_a_table_or_json(store, save, text, format_):
    assert list(import_files(store, save("file.txt", text))["files"].values()) == [format_]


def test_a_table_of_unknown_columns_is_not_taken_for_prose(store, save):
    with pytest.raises(InvalidInput, match="--column content="):
        import_files(store, save("file.txt", "who\tsaid\nAna\thi\nBo\thello\n"))


def test_a_long_text_is_cut_and_loses_no_word(store, save):
    text = "\n\n".join(f"Paragraph {n} " + "word " * 80 for n in range(40)) + "\n\n" + "long " * 5000
    import_files(store, save("long.txt", text))
    pieces = contents(store.messages())
    assert " ".join(pieces).split() == text.split()
    assert max(map(len, pieces)) <= 2000


def test_a_document_over_the_limit_is_refused(store, save):
    with pytest.raises(InvalidInput, match="limit"):
        import_files(store, save("huge.md", "x" * (2**24 + 1)))


def test_an_emptied_file_loses_its_sections_and_two_files_cannot_share_a_thread(store, save):
    paths = [save("docs/a.md", "old secret"), save("docs/b.md", "B")]
    with pytest.raises(InvalidInput, match="replace the last"):
        import_files(store, paths, thread_id="one")
    import_files(store, paths[0].parent)
    import_files(store, save("docs/a.md", "").parent)
    assert contents(store.messages()) == ["B"]
