"""A server that somebody else administers: few privileges, and pgvector wherever they put it."""

import pytest

import pgmemory
from pgmemory import SchemaOutdated, Unavailable
from pgmemory.schema.migrate import upgrade_sql
from tests.production.servers import ACCOUNT, run_sql
from tests.production.workload import (
    fill,
    read_everything,
    search_the_large_thread,
    unindex,
    write_everything,
)
from tests.support import WordEmbedder, explained, with_settings


def refusal(url):
    with pytest.raises(Unavailable) as refused:
        pgmemory.connect(url)
    return str(refused.value)


def statements_in(message):
    return message.partition("have an administrator run in database ")[2].partition(": ")[2]


def test_a_plain_role_is_told_what_to_ask_for_and_then_does_everything(
    empty_url, new_role, embedder, command
):
    _, as_owner = new_role(empty_url)
    needed = statements_in(refusal(as_owner))
    assert "CREATE EXTENSION" in needed
    assert needed in command(as_owner, "doctor", status=1)
    run_sql(empty_url, needed)
    with pgmemory.connect(as_owner.replace("postgresql:", "postgres:"), embedder=embedder) as store:
        write_everything(store)
        read_everything(store)
    tenant, as_tenant = new_role(empty_url)
    command(as_owner, "grant", tenant, "--namespace", "default")
    with pgmemory.connect(as_tenant, embedder=embedder) as store:
        read_everything(store)


def test_a_role_that_may_run_no_ddl_uses_a_schema_made_by_the_script(empty_url, new_role, embedder, command):
    app, as_app = new_role(empty_url)
    with pytest.raises(SchemaOutdated, match="migrate --sql"):
        pgmemory.connect(as_app, migrate=False)
    run_sql(
        empty_url, "CREATE EXTENSION vector; ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC"
    )
    run_sql(empty_url, upgrade_sql())
    assert f"pgmemory grant {app}" in refusal(as_app)
    command(empty_url, "grant", app, "--all-namespaces")
    with pgmemory.connect(as_app, embedder=embedder, migrate=False) as store:
        for each in (store, store.with_namespace("other")):
            write_everything(each)
            read_everything(each)
        assert store.sql("SELECT row_security_active('pgmemory.messages') AS on") == [{"on": False}]


@pytest.mark.parametrize("schema", ["extensions", '"Odd 100% name"'])
def test_pgvector_may_be_in_a_schema_off_the_search_path(empty_url, new_role, command, schema):
    owner, as_owner = new_role(empty_url)
    run_sql(empty_url, f"CREATE SCHEMA {schema}; CREATE EXTENSION vector SCHEMA {schema}")
    run_sql(
        empty_url, f"CREATE SCHEMA pgmemory AUTHORIZATION {owner}; ALTER ROLE {owner} SET search_path = ''"
    )
    run_sql(empty_url, statements_in(refusal(as_owner)))
    with pgmemory.connect(as_owner, embedder=WordEmbedder(dimensions=16)) as store:
        write_everything(store)
        read_everything(store)
        fill(store)
        unindex(empty_url)
        assert store.maintain()["indexes_built"] == 1
        search_the_large_thread(store)
        with explained(empty_url, store) as (watched, plan_of):
            assert "embeddings_by_signature" in plan_of(lambda: watched.similar("note 7"))
        message = store.thread("trip").messages()[0]
        assert store.sql("SELECT * FROM pgmemory.similar_to_message('default', 'trip', %s)", [message.id])

    command(as_owner, "grant", new_role(empty_url)[0], "--namespace", "x")
    run_sql(empty_url, f"REVOKE GRANT OPTION FOR USAGE ON SCHEMA {schema} FROM {owner} CASCADE")
    tenant, as_tenant = new_role(empty_url)
    assert f"GRANT USAGE ON SCHEMA {schema}" in command(
        as_owner, "grant", tenant, "--namespace", "x", status=1
    )
    command(empty_url, "grant", tenant, "--namespace", "x")
    with pgmemory.connect(as_tenant, namespace="x", embedder=WordEmbedder()) as store:
        write_everything(store)


def test_a_search_path_with_no_place_for_pgvector_is_explained(empty_url):
    pathless = with_settings(empty_url, options="-c search_path=nowhere")
    run_sql(empty_url, statements_in(refusal(pathless)))
    with pgmemory.connect(pathless) as store:
        assert store.count() == 0


@pytest.mark.parametrize(("version", "cause"), [(None, "no pgvector"), ("0.7.4", "only pgvector 0.7.4")])
def test_a_server_that_offers_no_usable_pgvector_says_so(empty_url, scratch, command, version, cause):
    if not run_sql(empty_url, "SELECT FROM pg_settings WHERE name = 'extension_control_path'"):
        pytest.skip("only PostgreSQL 18 can hide an extension")
    share = scratch()
    (share / "extension").mkdir()
    if version:
        (share / "extension" / "vector.control").write_text(f"default_version = '{version}'\n")
    ACCOUNT.take(share)
    lacking = with_settings(empty_url, options=f"-c extension_control_path={share}")
    for message in (refusal(lacking), command(lacking, "doctor", status=1)):
        assert cause in message
        assert "CREATE EXTENSION vector;" in message


def test_an_installed_pgvector_that_is_too_old_names_the_update(url, command):
    run_sql(url, "UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'")
    for message in (refusal(url), command(url, "doctor", status=1)):
        assert "0.7.4 is too old" in message
        assert "ALTER EXTENSION vector UPDATE;" in message


def test_a_role_named_like_the_schema_can_own_it(empty_url, embedder, new_role, command):
    """The default search path then begins with our schema, and pgvector lands in it."""
    run_sql(empty_url, "CREATE ROLE pgmemory LOGIN SUPERUSER")
    tenant, as_tenant = new_role(empty_url)
    command(with_settings(empty_url, user="pgmemory"), "grant", tenant, "--namespace", "default")
    with pgmemory.connect(as_tenant, embedder=embedder) as store:
        write_everything(store)
        read_everything(store)
