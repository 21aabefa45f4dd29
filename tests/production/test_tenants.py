"""`pgmemory grant` and `revoke`: what a role can reach, by the API and by raw SQL."""

import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psycopg
import pytest
from psycopg import errors, sql

import pgmemory
from pgmemory import Unavailable
from pgmemory.admin import grants
from pgmemory.db.opening import open_pool
from pgmemory.repositories.keys import ApiKeys
from tests.manual import example
from tests.production.servers import run_sql
from tests.production.workload import (
    fill,
    hold_a_lease,
    read_everything,
    search_the_large_thread,
    unindex,
    write_everything,
)
from tests.support import WordEmbedder, explained, with_settings

RELATIONS = """
SELECT oid::regclass::text, relkind FROM pg_class
WHERE relnamespace = 'pgmemory'::regnamespace AND relkind IN ('r', 'p', 'v', 'm', 'f')
  AND relname NOT IN ('alembic_version', 'schema_version', 'api_keys')"""
WRITABLE_COLUMNS = """
SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
WHERE attrelid = %s::regclass AND attnum > 0 AND attgenerated = '' AND attname <> 'namespace'"""
# A call of each function that takes a namespace. One that is missing here fails its test.
CALLS = {
    "add_message": "add_message(%(namespace)s, 'trip', 'user', 'From SQL')",
    "keyword_search": "keyword_search(%(namespace)s, 'hotel')",
    "similar_to_vector": "similar_to_vector(%(namespace)s, array_fill(1, ARRAY[128])::vector, 'words')",
    "similar_to_message": "similar_to_message(%(namespace)s, 'trip', %(id)s)",
    "search": "search(%(namespace)s, 'hotel')",
    "remember": "remember(%(namespace)s, 'From SQL')",
    "claim": "claim(%(namespace)s, 'mailer')",
    **{name: f"{name}(%(namespace)s, %(receipt)s) done WHERE done" for name in ("ack", "fail", "extend")},
}


@pytest.fixture
def tenant(url, new_role):
    return new_role(url)


@pytest.fixture
def populated(url, embedder):
    """Namespaces `ours` and `theirs`, with rows in every table and view."""
    with pgmemory.connect(url, embedder=embedder) as store:
        for name in ("ours", "theirs"):
            write_everything(store.with_namespace(name))
            store.with_namespace(name).thread("unlearned").add("The newest")
            hold_a_lease(url, name)
            run_sql(url, "INSERT INTO pgmemory.word_stats VALUES (%s, 'hotel', 5)", [name])
        yield store


def rows_of(db, namespace):
    return {
        name: db.execute(
            f"SELECT t::text FROM {name} t WHERE namespace = %s ORDER BY 1", [namespace]
        ).fetchall()
        for name, kind in db.execute(RELATIONS).fetchall()
        if kind != "v"
    }


def visible(url):
    return {name for (name,) in run_sql(url, "SELECT namespace FROM pgmemory.live_messages")}


def may_write(url, namespace):
    with pgmemory.connect(url, namespace=namespace, embedder=None) as store, suppress(Unavailable):
        return bool(store.thread("t").add("text"))
    return False


@pytest.mark.parametrize("theirs", ["hidden", "read-only"])
def test_raw_sql_on_any_table_or_view_stays_in_its_namespace(populated, tenant, url, db, command, theirs):
    role, as_tenant = tenant
    db.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA pgmemory TO {role}")  # as it might have had before
    command(url, "grant", role, "--namespace", "ours")
    if theirs == "read-only":
        command(url, "grant", role, "--namespace", "theirs", "--read-only")
    before = rows_of(db, "theirs")
    with psycopg.connect(as_tenant) as connection:
        for name, kind in db.execute(RELATIONS).fetchall():
            seen = f"SELECT DISTINCT namespace FROM {name} ORDER BY 1"
            both = [("ours",), ("theirs",)]
            assert db.execute(seen).fetchall() == both, name
            assert connection.execute(seen).fetchall() == (both[:1] if theirs == "hidden" else both), name
            [(columns,)] = db.execute(WRITABLE_COLUMNS, [name])
            for refused in (
                f"INSERT INTO {name} (namespace, {columns}) SELECT 'theirs', {columns} FROM {name}",
                f"UPDATE {name} SET namespace = 'theirs'",
                f"TRUNCATE {name} CASCADE",
                f"ALTER TABLE {name} DISABLE ROW LEVEL SECURITY",
            ):
                with pytest.raises(psycopg.Error if kind == "v" else errors.InsufficientPrivilege):
                    connection.execute(refused)
                connection.rollback()
            if kind != "v":
                assert (
                    connection.execute(
                        f"UPDATE {name} SET namespace = 'ours' WHERE namespace <> 'ours'"
                    ).rowcount
                    == 0
                )
                assert connection.execute(f"DELETE FROM {name}").rowcount == len(rows_of(db, "ours")[name])
                connection.rollback()
        for refused in ("DELETE FROM {}alembic_version", "TABLE {}api_keys", "DELETE FROM {}api_keys"):
            with pytest.raises(errors.InsufficientPrivilege):
                connection.execute(refused.format("pgmemory."))
            connection.rollback()
        for name in ["pgmemory.messages", *before]:  # deleting messages fills other tables
            connection.execute(f"DELETE FROM {name}")
    assert not any(rows_of(db, "ours").values())
    assert rows_of(db, "theirs") == before


def test_every_function_stays_in_its_namespace(populated, tenant, url, db, command):
    role, as_tenant = tenant
    command(url, "grant", role, "--namespace", "ours")

    def values(namespace):
        jobs = populated.with_namespace(namespace).thread("jobs")
        jobs.add("A task", send_to="worker")
        [(receipt,)] = run_sql(url, "SELECT receipt FROM pgmemory.claim(%s, 'worker')", [namespace])
        first = populated.with_namespace(namespace).messages()[0]
        return {"namespace": namespace, "id": first.id, "receipt": receipt}

    theirs = values("theirs")
    before = rows_of(db, "theirs")
    functions = (
        "SELECT proname, prosecdef, proargnames FROM pg_proc WHERE pronamespace = 'pgmemory'::regnamespace"
    )
    for name, runs_as_owner, arguments in db.execute(functions).fetchall():
        assert runs_as_owner == (name == "_revoke_keys"), name
        if "namespace" in (arguments or ()):
            call = f"SELECT * FROM pgmemory.{CALLS[name]}"
            assert run_sql(as_tenant, call, values("ours")), name
            with suppress(errors.InsufficientPrivilege, errors.NoDataFound):
                assert run_sql(as_tenant, call, theirs) == [], name
    assert rows_of(db, "theirs") == before


def test_the_whole_api_works_as_a_tenant(populated, tenant, url, command, embedder):
    role, as_tenant = tenant
    command(url, "grant", role, "--namespace", "new")
    with pgmemory.connect(as_tenant, namespace="new", embedder=embedder) as store:
        write_everything(store)
        read_everything(store)
        theirs = store.with_namespace("theirs")
        assert (
            theirs.messages()
            == theirs.search("hotel")
            == theirs.similar("hotel")
            == theirs.facts.current()
            == []
        )
        for write in (
            lambda: theirs.thread("trip").add("x"),
            lambda: theirs.thread("trip").add_many(["x", "y"]),
            lambda: theirs.thread("trip").set(title="x"),
            lambda: theirs.facts.remember("x", user_id="ana"),
            lambda: theirs.contexts.save("plan", {}),
        ):
            with pytest.raises(Unavailable, match=r"may not write to this namespace.*pgmemory grant"):
                write()
        store.maintain(all_namespaces=True)
        assert store.erase(whole_namespace=True)["messages"] == 5
    populated.with_namespace("theirs").thread("unlearned").delete()
    read_everything(populated.with_namespace("theirs"))


def test_a_tenant_leaves_indexes_to_the_owner_and_then_uses_them(tenant, url, command, caplog):
    role, as_tenant = tenant
    command(url, "grant", role, "--namespace", "default")
    embedder = WordEmbedder(dimensions=16)
    with (
        pgmemory.connect(as_tenant, embedder=embedder) as store,
        pgmemory.connect(url, embedder=None) as owner,
    ):
        owner.with_namespace("older").thread("t").add_many(["text"] * 500)
        run_sql(
            url, "ALTER TABLE pgmemory.messages SET (autovacuum_enabled = off); ANALYZE pgmemory.messages"
        )
        fill(store)
        with explained(url, store, role=role) as (watched, plan_of):
            # The statistics have never seen this namespace.
            plan = plan_of(lambda: watched.thread("large").add("late"))
            assert not re.search(r"Rows Removed by Filter: \d{3}", plan), plan
        unindex(url)
        assert store.maintain()["indexes_built"] == 0
        assert "Only the owner" in caplog.text
        assert owner.maintain()["indexes_built"] == 1
        search_the_large_thread(store)
        with explained(url, store, role=role) as (watched, plan_of):
            assert "embeddings_by_signature" in plan_of(lambda: watched.similar("note 7"))


def test_a_tenants_searches_read_neither_whole_threads_nor_other_tenants(tenant, url, command):
    command(url, "grant", tenant[0], "--namespace", "default")
    with pgmemory.connect(url, embedder=WordEmbedder(dimensions=16)) as store:
        for name, count in (("default", 1500), ("other", 6000)):
            notes = (pgmemory.Message(f"note {n % 13}", metadata={"k": n % 50}) for n in range(count))
            store.with_namespace(name).thread("t").add_many(notes)
        store.maintain(all_namespaces=True)
        with explained(url, store, role=tenant[0]) as (watched, plan_of):
            for call in (
                lambda: watched.search("note 7"),
                lambda: watched.similar("note", metadata={"k": 7}),
            ):
                plan = plan_of(call)
                scans = re.findall(
                    r"Scan.* on (?:messages|embeddings).*loops=(\d+)\)(?:\n(?!.*->).*)*?Filter: (\d+)", plan
                )
                assert sum(int(loops) * int(removed) for loops, removed in scans) <= 3000, plan


def test_a_read_only_role_reads_everything_and_writes_nothing(populated, tenant, url, command, embedder):
    role, as_tenant = tenant
    command(url, "grant", role, "--namespace", "ours", "--read-only")
    with pgmemory.connect(as_tenant, namespace="ours", embedder=embedder) as store:
        read_everything(store)
        for write, cause in (
            (store.thread("trip").pop, "lacks a privilege"),
            (store.thread("trip").delete, "lacks a privilege"),
            (lambda: store.erase(user_id="ana"), "may not write to this namespace"),
        ):
            with pytest.raises(Unavailable, match=f"{cause}.*pgmemory grant"):
                write()


def test_a_role_that_writes_elsewhere_is_told_that_it_only_reads_here(populated, tenant, url, command):
    role, as_tenant = tenant
    command(url, "grant", role, "--namespace", "ours")
    command(url, "grant", role, "--namespace", "theirs", "--read-only")
    with pgmemory.connect(as_tenant, namespace="theirs", embedder=None) as store:
        trip, [fact] = store.thread("trip"), store.facts.current()
        populated.with_namespace("theirs").thread("trip").add("unread")
        owner = {"user_id": fact.user_id, "agent_id": fact.agent_id, "key": fact.key}
        for write in (
            trip.pop,
            trip.clear,
            trip.delete,
            lambda: trip.update(trip.messages()[0].id, content="x"),
            lambda: list(trip.follow("booker", timeout=0)),
            lambda: store.facts.forget(fact.id),
            lambda: store.facts.remember(fact.content, metadata={"new": 1}, **owner),
            lambda: store.contexts.delete("plan"),
            lambda: store.erase(user_id="ana"),
        ):
            with pytest.raises(Unavailable, match="may not write to this namespace"):
                write()
        ours = store.with_namespace("ours")
        assert (ours.thread("none").pop(), ours.facts.forget("none")) == (None, False)


def test_access_that_remains_through_a_group_is_named(url, new_role, command):
    group, _ = new_role(url)
    member, _ = new_role(url, f"IN ROLE {group}")
    command(url, "grant", group, "--namespace", "ours")
    assert f"still write there as a member of '{group}'" in command(
        url, "grant", member, "--namespace", "ours", "--read-only"
    )
    assert group not in command(url, "grant", member, "--namespace", "theirs", "--read-only")
    assert group not in command(url, "revoke", member, "--namespace", "theirs")
    assert f"still read there as a member of '{group}'" in command(url, "revoke", member, "--all-namespaces")


def test_grants_add_up_replace_each_other_and_are_revoked(populated, tenant, url, db, command):
    role, as_tenant = tenant

    def policies():
        return db.execute("SELECT count(*) FROM pg_policies WHERE roles <> '{pg_read_all_data}'").fetchone()[
            0
        ]

    command(url, "grant", role, "--namespace", "ours")
    once = policies()
    command(url, "grant", role, "--namespace", "ours")
    assert (policies(), visible(as_tenant)) == (once, {"ours"})
    command(url, "grant", role, "--namespace", "ours", "--namespace", "theirs", "--read-only")
    assert (visible(as_tenant), may_write(as_tenant, "ours")) == ({"ours", "theirs"}, False)
    command(url, "grant", role, "--namespace", "theirs")
    assert (may_write(as_tenant, "ours"), may_write(as_tenant, "theirs")) == (False, True)

    db.execute(f"ALTER ROLE {role} RENAME TO {(role := f'{role}_2')}")
    as_tenant = with_settings(url, user=role)
    assert "no longer" in command(url, "revoke", role, "--namespace", "theirs")
    assert "had no" in command(url, "revoke", role, "--namespace", "theirs")
    assert visible(as_tenant) == {"ours"}
    command(url, "grant", role, "--all-namespaces")
    assert visible(as_tenant) == {"ours", "theirs"}
    assert "--all-namespaces" in command(url, "revoke", role, "--namespace", "ours", status=1)
    assert "Until now" in command(url, "grant", role, "--namespace", "theirs")
    assert visible(as_tenant) == {"theirs"}

    command(url, "revoke", role, "--namespace", "theirs")
    with pytest.raises(Unavailable, match="may not use the pgmemory schema"):
        pgmemory.connect(as_tenant)
    db.execute(f"DROP ROLE {role}")  # which fails while it has any privilege or policy
    assert policies() == 0


def test_the_manuals_grants_run(url, db, command):
    db.execute("CREATE ROLE acme")
    for line in example("sh", "pgmemory revoke").splitlines():
        assert "had no" not in command(url, *line.split()[1:])
    db.execute("DROP ROLE acme")


def test_awkward_names_are_only_names(url, db, command):
    role = f'Ünï "x"; %s\'{uuid.uuid4().hex[:8]}'
    granted = ["it's 100% \\ {x} :y", "' OR true --", "john_doe", "é" * 256]
    db.execute(sql.SQL("CREATE ROLE {} LOGIN").format(sql.Identifier(role)))
    assert all(may_write(url, name) for name in [*granted, "john-doe", "JOHN_DOE", "é" * 255])
    command(url, "grant", role, *(word for name in granted for word in ("--namespace", name)))
    assert visible(with_settings(url, user=role)) == set(granted)
    command(url, "revoke", role, "--namespace", granted[0])
    assert visible(with_settings(url, user=role)) == set(granted[1:])


def test_roles_that_had_privileges_keep_their_sight_and_their_limits(populated, url, db, new_role, command):
    (app, as_app), (analyst, as_analyst), (late, as_late), (tenant, _) = (new_role(url) for _ in range(4))
    _, as_backup = new_role(url, "IN ROLE pg_read_all_data")
    db.execute(f"GRANT USAGE ON SCHEMA pgmemory TO {app}, {analyst}, {late}")
    db.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA pgmemory TO {app}")
    db.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA pgmemory TO {analyst}")
    said = command(url, "grant", tenant, "--namespace", "ours")
    assert app in said
    assert analyst in said
    assert "pg_dump" in said
    assert visible(as_app) == visible(as_analyst) == visible(as_backup) == {"ours", "theirs"}
    assert (may_write(as_app, "theirs"), may_write(as_analyst, "theirs")) == (True, False)

    db.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA pgmemory TO {late}")
    command(url, "grant", tenant, "--namespace", "ours")
    assert visible(as_late) == set()
    assert f"pgmemory grant {late} --read-only" in command(url, "doctor")
    assert "--read-only" in command(url, "grant", "pg_read_all_data", "--all-namespaces", status=1)


def test_a_role_that_row_security_would_not_bind_is_refused_and_nothing_changes(url, db, new_role, command):
    everywhere, truncating, owner = (new_role(url)[0] for _ in range(3))
    command(url, "grant", everywhere, "--all-namespaces")
    db.execute(f"GRANT TRUNCATE ON pgmemory.facts TO {truncating}")
    db.execute(f"ALTER TABLE pgmemory.contexts OWNER TO {owner}")
    reasons = {
        "postgres": "it is a superuser",
        owner: "it owns the tables",
        new_role(url, "BYPASSRLS")[0]: "it has BYPASSRLS",
        new_role(url, f"NOINHERIT IN ROLE {owner}")[0]: f'member of "{owner}", which owns',
        new_role(url, f"IN ROLE {everywhere}")[0]: "not limited to one namespace",
        new_role(url, f"IN ROLE {truncating}")[0]: "TRUNCATE",
        "nobody of that name": "CREATE ROLE",
        "public": "there is no role",
    }
    for role, reason in reasons.items():
        assert reason in command(url, "grant", role, "--namespace", "ours", status=1)
    db.execute("GRANT SELECT ON pgmemory.messages TO PUBLIC")
    assert "FROM PUBLIC" in command(url, "grant", new_role(url)[0], "--namespace", "ours", status=1)
    assert db.execute("SELECT relname FROM pg_class WHERE relrowsecurity").fetchall() == []


def test_only_the_owner_grants_and_it_must_name_a_namespace(tenant, url, command):
    role, as_tenant = tenant
    assert "either" in command(url, "grant", role, status=2)
    assert "either" in command(url, "grant", role, "--namespace", "a", "--all-namespaces", status=2)
    assert "namespace" in command(url, "grant", role, "--namespace", "", status=1)
    command(url, "--namespace", "ours", "grant", role)
    assert "only the owner" in command(as_tenant, "grant", role, "--namespace", "theirs", status=1)


def test_grants_run_beside_each_other_and_beside_writers(store, new_role):
    roles = [new_role(store.url) for _ in range(3)]
    with closing(open_pool(store.url, migrate=False)) as pool, ThreadPoolExecutor(3) as threads:
        granting = [
            threads.submit(grants.grant, pool, role, [store.namespace], read_only=False) for role, _ in roles
        ]
        while not all(task.done() for task in granting):
            store.thread("t").add_many(["a", "b"])
            assert store.search("b")
        for task in granting:
            task.result()
    assert all(may_write(as_role, store.namespace) for _, as_role in roles)


def test_a_role_that_may_not_read_the_keys_is_told_so(tenant, url, command):
    role, as_tenant = tenant
    command(url, "grant", role, "--all-namespaces")
    with (
        pgmemory.connect(as_tenant, embedder=None) as store,
        pytest.raises(Unavailable, match="GRANT SELECT"),
    ):
        ApiKeys(store)


def test_a_tenant_that_erases_revokes_its_own_keys_and_can_reach_no_others(url, tenant, command):
    role, as_role = tenant
    command(url, "grant", role, "--namespace", "ours")
    with pgmemory.connect(url, embedder=None) as owner:
        keys = ApiKeys(owner)
        made = [
            keys.create(namespace, user, read_only=False, name=None, spaces=["team"])
            for namespace, user in (("ours", "ana"), ("ours", "bo"), ("ours", "cy"), ("theirs", "ana"))
        ]
        with pgmemory.connect(as_role, namespace="ours", embedder=None, migrate=False) as app:
            app.erase(user_id="ana")
            app.space("team").erase()
            command(as_role, "erase", "--namespace", "ours", "--user", "bo", "--yes")
            with pytest.raises(Unavailable):
                app.with_namespace("theirs").erase(user_id="ana")
        with pytest.raises(errors.InsufficientPrivilege):
            run_sql(as_role, "SELECT pgmemory._revoke_keys('theirs', gen_random_uuid(), NULL, NULL)")
        assert [(key := keys.find(each)) and key.spaces for each in made] == [None, None, [], ["team"]]
