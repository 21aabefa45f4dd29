import csv
import io
import json

from pgmemory import Message

OURS = "FROM pgmemory.live_messages WHERE namespace = :namespace ORDER BY seq"


def test_a_table_shows_stored_text_as_text(cli, thread):
    thread.add("[red]hi[/red] \x1b[2J\nnext line", metadata={"ok": True})
    lines = cli("sql", f"SELECT seq, content, metadata, NULL AS nothing {OURS}").stdout.splitlines()
    assert lines[0].split() == ["seq", "content", "metadata", "nothing"]
    assert lines[1:] == ['1    [red]hi[/red] \\x1b[2J next line  {"ok": true}']


def test_a_long_table_says_what_it_left_out(cli):
    done = cli("sql", "SELECT generate_series(1, 1001)")
    assert done.stdout.split()[-1] == "1000"
    assert "first 1,000 of 1,001 rows" in done.stderr


def test_json_has_real_numbers_and_no_invalid_ones(cli):
    query = """\ufeffSELECT sum(2::bigint) AS n, 0.5 AS half, 'NaN'::float AS nan, interval '90 s' AS delay,
        '2024-05-17 21:00+09'::timestamptz AS at, '\\xff'::bytea AS raw, ARRAY[1.5] AS list, '%' AS sign"""
    assert json.loads(cli("sql", "--json", input=query).stdout) == [
        {
            "n": 2, "half": 0.5, "nan": "NaN", "delay": 90, "at": "2024-05-17T12:00:00+00:00",
            "raw": "\\xff", "list": [1.5], "sign": "%",
        }
    ]  # fmt: skip


def test_csv_holds_no_formula_and_loses_no_text(cli, thread):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "  =1", "\n=1", "＝1"]
    harmless = ['a "quoted", line\nand é', "a;=1+1", "x" * 5000]
    thread.add_many(formulas + harmless)
    out = cli("sql", "--csv", f'SELECT content AS "=heading", -1.50 AS n {OURS}').stdout
    assert list(csv.reader(io.StringIO(out))) == [
        ["'=heading", "n"],
        *(["'" + text, "-1.50"] for text in formulas),
        *([text, "-1.50"] for text in harmless),
    ]
    assert '"a;=1+1",-1.50' in out


def test_csv_of_no_rows_has_its_heading(cli):
    assert cli("sql", "--csv", f"SELECT seq, role {OURS}").stdout == '"seq","role"\n'


def test_an_error_is_one_line(cli):
    done = cli("sql", "SELECT pg_sleep(60)", "--timeout", "0.05", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert (
        done.stderr == "error: the query was stopped after 0.05 s; narrow it, or give it a longer timeout\n"
    )


def test_stats_sums_up_one_namespace(cli, store):
    assert "This namespace is empty" in cli("stats").stderr
    trip = store.thread("trip", user_id="ana")
    trip.add_many(["hi", Message("ok", sent_from="planner", cause_by="Plan", tool_calls=[{"name": "x"}])])
    store.facts.remember("Likes tea", user_id="ana")
    for version in (1, 2):
        store.contexts.save("plan", version)
    store.with_namespace(store.namespace + "-2").thread("t").add("elsewhere")

    stats = json.loads(cli("stats", "--json").stdout)
    expected = {
        "threads": 1,
        "messages": 2,
        "users": 1,
        "agents": 1,
        "tool_calls": 1,
        "facts": 1,
        "contexts": 1,
    }
    assert {name: stats[name] for name in expected} == expected
    assert [(row["model"], row["embedded_count"]) for row in stats["vectors"]] == [("words", 2)]
    lines = [line.split()[:2] for line in cli("stats").stdout.splitlines()]
    assert all(line in lines for line in (["messages", "2"], ["planner", "1"], ["Plan", "1"]))
