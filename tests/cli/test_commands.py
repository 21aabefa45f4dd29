import json
import os
import subprocess
import sys

import pytest

from tests.support import PAST, with_settings

MODEL = {"PGMEMORY_EMBEDDER": "default"}
HOSTILE = "[red]x[/red] :smile: \x1b]0;title\x07\x9b2J\rend"


def test_add_show_and_threads(cli, store):
    options = [
        "--role",
        "assistant",
        "--user",
        "ana",
        "--send-to",
        "bo",
        "--metadata",
        '{"n": 1}',
        "--id",
        "m1",
    ]
    for _ in range(2):
        assert cli("add", "trip", "Found three", *options).stdout == "m1\n"
    cli("add", "trip", "-", input="two\nlines é\n")

    first, second = json.loads(cli("show", "trip", "--json").stdout)
    assert (first["role"], first["send_to"], first["metadata"]) == ("assistant", ["bo"], {"n": 1})
    assert (second["content"], second["user_id"], second["seq"]) == ("two\nlines é", "ana", 2)
    assert cli("show", "trip", "--role", "user").stdout.splitlines()[1:] == ["  two", "  lines é"]
    assert cli("threads").stdout.splitlines()[1].split()[:3] == ["trip", "2", "ana"]
    assert json.loads(cli("--namespace", store.namespace + "2", "threads", "--json").stdout) == []


def test_maintain_then_similar(cli, store):
    cli("add", "t", "Write a cli snake game")
    store.thread("t").add("gone", expires_at=PAST)
    done = cli("maintain", "--json", env=MODEL)
    assert "Embedding messages" in done.stderr
    assert [json.loads(done.stdout)[count] for count in ("embedded", "expired")] == [1, 1]
    [hit] = json.loads(
        cli("similar", "Write a game of cli snake", "--max-distance", 0.1, "--json", env=MODEL).stdout
    )
    assert hit["message"]["content"] == "Write a cli snake game"
    assert hit["distance"] < 0.1


def test_stored_text_stays_text_in_a_terminal(cli, store):
    thread = store.thread(HOSTILE, user_id=HOSTILE)
    thread.add(HOSTILE, role=HOSTILE, tool_calls=[{"name": HOSTILE}])
    store.facts.remember(HOSTILE, key=HOSTILE)
    for command in (["show", HOSTILE], ["threads"], ["facts"]):
        printed = cli(*command).stdout
        assert "[red]x[/red] :smile: \\x1b]0;title\\x07\\x9b2J" in printed
        assert not set(printed) & set("\x1b\x07\x9b\r")
    printed = cli("show", HOSTILE, "--json").stdout
    assert "\x9b" not in printed
    assert json.loads(printed)[0]["content"] == HOSTILE


def test_facts(cli, store):
    store.facts.remember("Lives in Paris", user_id="ana", key="home")
    [fact] = json.loads(
        cli("facts", "--remember", "Lives in Lisbon", "--user", "ana", "--key", "home", "--json").stdout
    )
    assert [
        found["id"] for found in json.loads(cli("facts", "lisbon", "--user", "ana", "--json").stdout)
    ] == [fact["id"]]
    assert len(cli("facts", "--history").stdout.splitlines()) == 3
    cli("facts", "--forget", fact["id"])
    assert store.facts.current() == []


def test_tail_prints_messages_as_they_arrive(cli, thread, url, namespace):
    thread.add_many(["old", "recent"])
    command = [
        sys.executable,
        "-m",
        "pgmemory",
        "tail",
        "t",
        "--last",
        "1",
        "--json",
        "--url",
        url,
        "--namespace",
        namespace,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tail:
        try:
            assert json.loads(tail.stdout.readline())["content"] == "recent"
            thread.add("new")
            assert json.loads(tail.stdout.readline())["content"] == "new"
        finally:
            tail.terminate()
    assert len(cli("tail", "t", "--consumer", "me", "--timeout", 0, "--json").stdout.splitlines()) == 3
    with thread.consume("me") as unread:
        assert unread == []


def test_erase_wants_to_be_sure(cli, store):
    store.thread("t", user_id="ana").add("x")
    assert "--yes" in cli("erase", "--user", "ana", check=False).stderr
    assert store.count() == 1
    assert json.loads(cli("erase", "--user", "ana", "--yes", "--json").stdout)["messages"] == 1


def test_the_server_commands_and_psql(cli, folder):
    here = {"PGMEMORY_URL": str(folder)}
    assert cli("server", "status", env=here, check=False).returncode == 3
    assert not folder.exists()
    url = cli("server", "start", env=here).stdout.strip()
    assert json.loads(cli("server", "status", "--json", env=here).stdout)["url"] == url
    assert cli("server", "stop", env=here).stdout == "Stopped.\n"
    assert cli("psql", "-Atc", "select count(*) from messages", env=here).stdout == "0\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["show", "missing"], "no thread 'missing'"),
        (["add", "t"], "Missing argument"),
        (["add", "t", "x", "--metadata", "{oops"], "not JSON"),
        (["similar", "x"], "no embedder"),
        (["threads", "--url", "host=db password=s3cret"], "not a PostgreSQL URL"),
        (["server", "stop"], "does not run"),
        (["nope"], "No such command"),
    ],
)
def test_an_error_is_one_line(cli, arguments, cause):
    done = cli(*arguments, check=False)
    [line] = done.stderr.splitlines()
    assert (done.returncode > 0, done.stdout, line[:7]) == (True, "", "error: ")
    assert cause in line
    assert "s3cret" not in line


def test_a_refused_login_is_one_line_too(cli, url):
    done = cli("threads", "--url", with_settings(url, user="nobody_here", password="s3cret"), check=False)
    [line] = done.stderr.splitlines()
    assert "nobody_here" in line
    assert "s3cret" not in line


def test_a_closed_pipe_is_no_error(thread, url, namespace):
    thread.add("x")
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "pgmemory", "show", "t", "--url", url, "--namespace", namespace]
    assert subprocess.run(command, stdout=writing, stderr=subprocess.PIPE).stderr == b""
    os.close(writing)


@pytest.mark.parametrize(
    ("encoding", "flags"),
    [("utf-8-sig", []), ("utf-16", []), ("utf-16-le", []), ("cp1252", ["--encoding", "cp1252"])],
)
def test_standard_input_is_read_in_its_encoding(store, url, encoding, flags):
    def run(text, *arguments):
        command = [sys.executable, "-m", "pgmemory", *arguments, "--url", url, "--namespace", store.namespace]
        return subprocess.run(
            [*command, "--embedder", "none"], input=text.encode(encoding), capture_output=True
        )

    run("José’s café\r\n", "add", "t", "-", *flags)
    assert "café" in run("SELECT 'café'", "sql", *flags).stdout.decode()
    if flags:
        refused = run("José’s café", "add", "t", "-")
        assert (refused.returncode, b"not UTF-8" in refused.stderr) == (1, True)
    assert [message.content for message in store.messages()] == ["José’s café"]
