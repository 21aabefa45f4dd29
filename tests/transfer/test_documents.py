import base64
import json
import shutil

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
        ("Dear Bo, hello\nWe open at nine, not eight.\nAsk Ida, or me.\n", "document"),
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


@pytest.mark.parametrize("text", ["who\tsaid\nAna\thi\nBo\thello\n", "text\nhi\nhello\n"])
def test_a_text_file_that_could_be_either_is_refused_until_its_format_is_named(store, other, save, text):
    path = save("notes/file.txt", text)
    with pytest.raises(InvalidInput, match=r"--format csv or --format document.*--column content="):
        import_files(store, path)
    assert import_files(store, path, format="document")["messages"] == 1
    assert import_files(store, path.parent)["already_stored"] == 1
    columns = {"content": "said"} if "said" in text else None
    assert import_files(other, path, format="csv", columns=columns)["messages"] == 2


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


@pytest.mark.parametrize(
    ("name", "content", "turns"),
    [
        ("defaults.csv", "name,value\ntimeout,30\n", 0),
        ("staff.csv", "name,role,comment\nIda,admin,On leave\n", 0),
        ("strings.csv", "name,text\ngreeting,Hello\n", 0),
        ("cases.csv", "input,output\n1+1,2\n", 0),
        ("pods.json", '{"results": [{"id": "web", "memory": "512Mi", "cpu": 1}]}', 0),
        ("staff.json", '[{"name": "Ida", "role": "chair", "content": "Since 2020"}]', 0),
        ("conversations.json", json.dumps(chat("hi")), 1),
        ("sample.csv", "name,value\nuser,Hi\nbot,Hello\n", 2),
        ("example.json", json.dumps(chat("hi")), 1),
    ],
)
def test_documents_are_read_beside_anything_but_an_apps_export(store, other, save, name, content, turns):
    folder = save("docs/care.md", "Oil it.").parent
    save(f"docs/data/{name}", content)
    done = import_files(store, folder)
    assert (store.count(role="document"), store.count() - 1, len(done["other_files"])) == (
        1,
        turns,
        not turns,
    )
    import_files(other, folder, format="document")
    assert contents(other.messages()) == ["Oil it."]


def test_a_format_chooses_among_a_folders_files_and_is_checked_for_a_named_one(store, save):
    folder = save("all/a.md", "A").parent
    path = save("all/b.json", json.dumps(chat("hi")))
    save("all/c.csv", "name,text\nIda,Hello\n")
    with pytest.raises(InvalidInput, match="in the openai format, and not sharegpt"):
        import_files(store, path, format="sharegpt")
    with pytest.raises(InvalidInput, match="no format 'xml'"):
        import_files(store, path, format="xml")
    import_files(store, folder, format="csv")
    import_files(store, save("notes.rst", "# Notes\nB"), format="document")
    assert contents(store.messages()) == ["Hello", "# Notes\n\nB"]


DATA = base64.b64encode(bytes(range(256)) * 20).decode()


@pytest.mark.parametrize(
    "embedded",
    [
        f"![plan](data:image/png;base64,{DATA})",
        f"![plan][1]\n\n[1]: <data:image/jpeg;base64,{DATA}>",
        f'<img alt="plan" src="data:image/svg+xml;charset=utf-8;base64,{base64.encodebytes(bytes(5000)).decode()}">',
        f"![plan](data:image/svg+xml,%3Csvg{'%20x' * 900}%3E)",
    ],
    ids=["inline", "reference", "wrapped", "escaped"],
)
def test_an_embedded_file_is_left_out_and_its_description_stays(store, save, embedded):
    done = import_files(store, save("a.md", f"Before {embedded}\n\nAfter, `data:text/plain;base64,SGk=`"))
    [text] = contents(store.messages())
    assert len(text) < 130
    assert all(words in text for words in ("Before", "plan", "After, `data:text/plain;base64,SGk=`"))
    assert list(done["skipped"].values()) == [1]


@pytest.mark.parametrize(
    ("front", "title"),
    [
        ("---\n# lint: off\ntitle: Piers\n---", "Piers"),
        ("---\n\ntitle: >\n  Two\n  lines\ntags: [a]\n...", "Two lines"),
        ("---\ntitle: 1984\n---", "1984"),
        ("---\n# x\ntitle: Piers: a guide\n---", "Piers: a guide"),
        ('+++\n# lint\ntitle = "Piers"\n+++', "Piers"),
        ("---\n# only a comment\n---", "Fees"),
    ],
)
def test_front_matter_gives_the_title_and_no_heading(store, save, front, title):
    import_files(store, save("a.md", f"{front}\n\n# Fees\n\nTwelve.\n"))
    assert store.thread_infos()[0].title == title
    assert [m.metadata["headings"] for m in store.messages()] == [[], ["Fees"]]


def test_prose_between_rules_is_no_front_matter_and_a_text_file_has_no_headings(store, other, save):
    text = "---\n# Fees\nTwelve a night\n\n---\n"
    import_files(store, save("a.md", text))
    import_files(other, save("a.txt", text))
    assert [each.thread_infos()[0].title for each in (store, other)] == ["Fees", "a.txt"]
    assert [(m.content, m.metadata["headings"]) for m in other.messages()] == [(text.strip(), [])]


@pytest.mark.parametrize("indent", ["", "  ", "> "], ids=["alone", "in a list", "quoted"])
@pytest.mark.parametrize(
    ("opening", "closing"),
    [(["| Part | Price |", "|---|--:|"], []), (["~~~~sql"], ["~~~~"])],
    ids=["table", "code"],
)
def test_each_piece_of_a_long_block_has_its_header_or_fence(store, save, opening, closing, indent):
    rows = [f"| bolt {n} | {n} |" for n in range(900)]
    block = "".join(f"{indent}{line}\n" for line in (*opening, *rows, *closing))
    import_files(store, save("a.md", "# Parts\n\n" + "- All\n\n" * (indent == "  ") + block))
    pieces = [text.split("\n") for text in contents(store.messages()) if "bolt" in text]
    assert len(pieces) > 5
    for lines in pieces:
        lines = [line.removeprefix(indent) for line in lines if line and line not in ("# Parts", "- All")]
        assert lines[: len(opening)] == opening
        assert lines[len(lines) - len(closing) :] == closing
    assert [line.removeprefix(indent) for lines in pieces for line in lines if "bolt" in line] == rows


@pytest.mark.parametrize(
    "options", [{}, {"user_id": "ana"}, {"space_id": "team", "thread_prefix": "p:"}], ids=str
)
def test_a_moved_document_takes_its_thread_along(store, save, tmp_path, options):
    for name in ("a", "twin"):
        save(f"old/{name}.md", "# Refunds\nIn 30 days.\n# Mail\nBy post.")
    import_files(store, tmp_path / "old", user_id="first", thread_prefix=options.get("thread_prefix", ""))
    import_files(store, tmp_path / "old", **options)
    [thread] = (each for each in store.threads() if "/a.md~" in each.id)
    store.facts.remember("Refunds take 30 days", source=thread.messages()[0])
    thread.add("A note")
    shutil.move(tmp_path / "old", tmp_path / "new")
    planned, done = (import_files(store, tmp_path / "new", dry_run=each, **options) for each in (True, False))
    assert planned == done
    assert (done["messages"], done["embedded"], list(done["clashes"].values())) == (0, 0, [2])
    moved = store.thread(options.get("thread_prefix", "") + str(tmp_path / "new/a.md"))
    assert (moved.count(), thread.count(), store.count(user_id="first")) == (3, 0, 4)
    assert len(store.similar("Refunds", role="document")) == 8
    import_files(store, save("new/a.md", "# Mail\nBy post."), **options)
    assert store.facts.current() == []


def test_a_copy_is_no_move_nor_is_a_file_in_an_archive(store, save):
    for path in (save("a.zip", zipped({"a.md": "Same"})), save("one/a.md", "Same"), save("two/a.md", "Same")):
        assert import_files(store, path)["messages"] == 1


def test_prune_removes_only_the_owners_documents_that_left_that_folder(store, save, tmp_path):
    gone, noted, *_ = (
        save(name, name) for name in ("docs/x/gone.md", "docs/noted.md", "docs/kept.md", "docs2/a.md")
    )
    for user in ("ana", "bo"):
        import_files(store, tmp_path, user_id=user)
    bo = store.for_user("bo")
    bo.thread(bo.messages(contains="noted")[0].thread_id).add("A note")
    bo.thread(str(tmp_path / "docs/chat")).add("No document")
    bo.facts.remember("From it", source=bo.messages(contains="gone")[0])
    for path in (gone, noted, tmp_path / "docs2/a.md"):
        path.unlink()
    assert import_files(store, tmp_path / "docs", user_id="bo")["clashes"] == {}
    for dry_run in (True, False):
        done = import_files(store, tmp_path / "docs", user_id="bo", prune=True, dry_run=dry_run)
        assert list(done["clashes"].values()) == [2]
    assert sorted(contents(bo.messages())) == ["A note", "No document", "docs/kept.md", "docs2/a.md"]
    assert (len(bo.threads()), bo.facts.current(), store.count(user_id="ana")) == (4, [], 4)
    for _ in range(2):
        import_files(store, tmp_path / "docs2", user_id="bo", prune=True)
    assert bo.count(role="document") == 1


def test_prune_follows_an_archive(store, save):
    for files in ({"a.md": "A", "b.md": "B"}, {"b.md": "B"}):
        import_files(store, save("docs.zip", zipped(files)), prune=True)
    assert contents(store.messages()) == ["B"]


def test_an_archives_member_cannot_take_a_path_outside_it(store, save):
    import_files(store, save("docs/a.md", "Real"))
    import_files(store, save("other.zip", zipped({"../docs/a.md": "Packed"})))
    assert contents(store.messages()) == ["Real", "Packed"]
