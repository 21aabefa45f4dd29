"""`pgmemory doctor`: each finding, and that its fix mends it. test_managed.py has those about pgvector."""

import json
import shlex
import socket

import pytest

import pgmemory
from tests.production.servers import run_sql
from tests.production.workload import fill
from tests.support import WordEmbedder


@pytest.fixture
def doctor(command):
    """Gives the warnings and faults by check, but for those that the tests' server always has."""

    def run(url, *arguments, status=0):
        findings = json.loads(command(url, "doctor", "--json", *arguments, status=status))
        assert all((finding["status"] == "ok") == (finding["fix"] is None) for finding in findings)
        usual = ("server", "pgvector")
        return {f["check"]: f for f in findings if f["status"] != "ok" and f["check"] not in usual}

    return run


def test_a_sound_store_passes_every_check(url, cli):
    checks = {line.split()[1] for line in cli("doctor").stdout.splitlines() if "fix:" not in line}
    assert checks == {
        "connection",
        "server",
        "pgvector",
        "schema",
        "privileges",
        "vectors",
        "indexes",
        "retention",
    }


def test_fsync_off_is_only_a_warning(url, command):
    report = command(url, "doctor")
    assert "fsync is off" in report


def test_a_missing_schema_is_a_fault_and_stays_missing(empty_url, doctor):
    assert "pgmemory migrate" in doctor(empty_url, status=1)["schema"]["fix"]
    assert run_sql(empty_url, "SELECT to_regnamespace('pgmemory')") == [(None,)]


def test_an_unreachable_server_is_a_fault_that_shows_no_password(doctor):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        found = doctor(f"postgresql://user:s3cret@127.0.0.1:{ours.getsockname()[1]}/db", status=1)
    assert list(found) == ["connection"]
    assert "s3cret" not in str(found)


def test_a_folder_with_no_store_is_not_created(folder, doctor, command):
    assert "no store" in doctor(folder, status=1)["connection"]["message"]
    assert "no store" in command(folder, "erase", "--user", "ana", "--yes", status=1)
    assert "no store" in command(folder, "export", status=1)
    assert not folder.exists()


def test_missing_vectors_are_counted_without_loading_the_model(url, doctor):
    model = "no-such-owner/never-downloaded"
    with pgmemory.connect(url, embedder=WordEmbedder(pgmemory.embedders.OnnxEmbedder(model).name)) as store:
        store.thread("t").add_many(["a", "b"])
        assert doctor(url, "--embedder", model) == {}
        with pgmemory.connect(url, embedder=None) as bare:
            bare.thread("t").add("c")
            bare.facts.remember("d", user_id="ana")
        found = doctor(url, "--embedder", model)["vectors"]
        assert found["message"].startswith("1 message(s) and 1 fact(s)")
        assert "pgmemory maintain" in found["fix"]
        assert model in doctor(url, "--embedder", "another/model")["vectors"]["fix"]
        store.maintain()
        assert doctor(url, "--embedder", model) == {}


def test_vectors_without_signatures_are_found_in_any_namespace_and_the_fix_signs_them(url, doctor, command):
    with pgmemory.connect(url, namespace="it's big", embedder=WordEmbedder(dimensions=16)) as store:
        fill(store)
    run_sql(url, "UPDATE pgmemory.embeddings SET signature = NULL")
    assert doctor(url) == {}
    fix = doctor(url, "--all-namespaces")["indexes"]["fix"]
    command(url, *shlex.split(fix.partition("pgmemory ")[2]))
    assert doctor(url, "--all-namespaces") == {}


@pytest.mark.parametrize(
    ("index", "status"), [("messages_by_word", 0), ("messages_by_time", 0), ("messages_by_id", 1)]
)
def test_a_dropped_index_is_found_and_its_fix_restores_it(url, doctor, command, index, status):
    definition = f"SELECT pg_get_indexdef('pgmemory.{index}'::regclass)"
    before = run_sql(url, definition)
    run_sql(url, f"DROP INDEX pgmemory.{index}")
    fix = doctor(url, status=status)["indexes"]["fix"].partition("run: ")[2]
    if fix.startswith("pgmemory "):
        command(url, *shlex.split(fix)[1:])
    else:
        run_sql(url, fix)
    assert run_sql(url, definition) == before


def test_a_dropped_table_is_a_fault(url, doctor):
    run_sql(url, "DROP TABLE pgmemory.contexts")
    assert "contexts" in doctor(url, status=1)["schema"]["message"]


@pytest.mark.parametrize(
    ("damage", "check"),
    [
        ("ALTER TABLE pgmemory.embeddings DROP CONSTRAINT embeddings_message_fkey", "schema"),
        ('CREATE SCHEMA "Else where"; ALTER EXTENSION vector SET SCHEMA "Else where"', "schema"),
        ("ALTER TABLE pgmemory.messages DISABLE ROW LEVEL SECURITY", "tenants"),
    ],
)
def test_damage_is_a_fault_that_its_fix_mends(url, doctor, command, new_role, embedder, damage, check):
    command(url, "grant", new_role(url)[0], "--namespace", "default")
    run_sql(url, damage)
    run_sql(url, doctor(url, status=1)[check]["fix"].partition("run: ")[2])
    assert doctor(url) == {}
    with pgmemory.connect(url, embedder=embedder) as store:
        first, _ = store.thread("t").add_many(["a hotel", "the hotel"])
        assert store.sql("SELECT * FROM pgmemory.similar_to_message('default', 't', %s)", [first.id])
        store.thread("t").clear()
        assert store.sql("SELECT * FROM pgmemory.embeddings") == []


def test_every_public_view_and_function_is_missed(url, doctor):
    public = run_sql(
        url,
        "SELECT 'VIEW', viewname FROM pg_views WHERE schemaname = 'pgmemory' AND viewname <> 'schema_version' "
        "UNION ALL SELECT 'FUNCTION', proname "
        " FROM pg_proc WHERE pronamespace = 'pgmemory'::regnamespace AND NOT proname ^@ '_'",
    )
    for kind, name in public:
        run_sql(url, f"ALTER {kind} pgmemory.{name} RENAME TO gone_{name}")
    missing = doctor(url, status=1)["schema"]["message"].partition(": ")[2]
    assert missing.split(", ") == sorted(name for _, name in public)


def test_a_role_without_access_is_told_which_grant_it_needs(url, new_role, doctor, command):
    role, as_role = new_role(url)
    assert f"pgmemory grant {role}" in doctor(as_role, status=1)["privileges"]["fix"]
    command(url, "grant", role, "--namespace", "other", "--read-only")
    assert "reads namespace 'other'" in command(as_role, "doctor", "--namespace", "other")
    command(url, *shlex.split(doctor(as_role, status=1)["privileges"]["fix"].partition("pgmemory ")[2]))
    assert "reads and writes namespace 'default'" in command(as_role, "doctor")
    run_sql(url, f"REVOKE DELETE ON pgmemory.facts FROM {role}")
    assert "cannot write facts" in doctor(as_role, status=1)["privileges"]["message"]
