import copy
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict

import pgmemory
from pgmemory import InvalidInput, Unavailable
from pgmemory.db.target import locate
from tests.support import contents, finish, start_python, with_settings


def test_importing_loads_nothing_heavy():
    code = "import sys, pgmemory; print(*sys.modules)"
    loaded = {name.partition(".")[0] for name in finish(start_python(code)).split()}
    heavy = {"onnxruntime", "tokenizers", "huggingface_hub", "alembic", "rattler", "httpx", "click", "rich"}
    assert not loaded & (heavy | {"metagpt", "agent_framework", "agents", "mcp"})


def test_a_current_schema_needs_no_alembic(url):
    code = "import sys, pgmemory; pgmemory.connect(sys.argv[1]).count(); print('alembic' in sys.modules)"
    assert finish(start_python(code, url)).strip() == "False"


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg", "postgresql+asyncpg", "POSTGRESQL"])
def test_every_spelling_of_a_url_gives_one_that_libpq_takes(url, scheme):
    with (
        pgmemory.connect(url.replace("postgresql", scheme, 1)) as store,
        psycopg.connect(store.url) as connection,
    ):
        assert connection.execute("SELECT count(*) FROM pgmemory.alembic_version").fetchone() == (1,)


def test_the_environment_gives_the_defaults(url, namespace, monkeypatch):
    for name, value in {"URL": url, "NAMESPACE": namespace, "EMBEDDER": "none"}.items():
        monkeypatch.setenv(f"PGMEMORY_{name}", value)
    with pgmemory.connect() as store:
        assert (store.url, store.namespace) == (url, namespace)
        with pytest.raises(InvalidInput, match="no embedder"):
            store.similar("x")


def test_an_engine_is_borrowed_and_left_as_it_was(empty_url):
    engine = sqlalchemy.create_engine(
        empty_url.replace("postgresql", "postgresql+psycopg", 1), pool_size=1, max_overflow=0, pool_timeout=5
    )
    with pgmemory.connect(engine, embedder=None) as store:
        store.thread("t").add_many(["a", "b"])
        store.maintain()
        with psycopg.connect(store.url) as connection:
            assert connection.execute("SELECT count(*) FROM pgmemory.messages").fetchone() == (2,)
    with engine.connect() as connection:
        connection.execute(sqlalchemy.delete(pgmemory.tables.messages))
        connection.rollback()
        assert len(connection.execute(sqlalchemy.select(pgmemory.tables.messages)).all()) == 2
        assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "0"
    engine.dispose()


def test_an_engine_with_another_driver_is_refused():
    with pytest.raises(InvalidInput, match=r"postgresql\+psycopg://"):
        pgmemory.connect(sqlalchemy.create_engine("sqlite://"))


@pytest.mark.parametrize(
    "location",
    [
        "",
        "postgresql:/user:s3cret@host/db",
        "postgresql//host/db",
        "postgress://user:s3cret@host/db",
        "mysql://user:s3cret@host/db",
        "user:s3cret@host/db",
        "localhost:5432/db",
        "host=db password=s3cret",
        "'postgresql://user:s3cret@host/db'",
        "postgresql://user:p@s3cret@host/db",
        "postgresql://user:s3cret/x@host/db",
        "postgresql://user:s3cret%zz@host/db",
        "postgresql://user:s3cret@host/db?nope=1",
        "postgresql://user:s3cret@host/db?sslmode",
    ],
)
def test_a_mistyped_url_never_becomes_a_folder_or_shows_its_password(location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput) as refused:
        pgmemory.connect(location)
    assert "s3cret" not in str(refused.value)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("listens", [False, True], ids=["refuses", "never answers"])
def test_an_unreachable_server_is_unavailable(listens):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        with pytest.raises(Unavailable, match="check the URL") as refused:
            pgmemory.connect(f"postgresql://user:s3cret@127.0.0.1:{ours.getsockname()[1]}/db")
    assert "s3cret" not in str(refused.value)


def test_only_the_store_that_connected_closes_the_pool(store):
    with store.with_namespace("other"):
        pass
    assert copy.deepcopy(store.thread("t")).add("x").seq == 1
    store.close()
    with pytest.raises(Unavailable, match="closed"):
        store.count()


def test_eight_threads_open_an_empty_database_at_once(empty_url):
    def write(number):
        with pgmemory.connect(empty_url, embedder=None) as store:
            return store.thread("t").add(str(number)).seq

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(write, range(8))) == list(range(1, 9))


WRITER = """
    import sys, pgmemory
    sys.stdin.read()
    thread = pgmemory.connect(sys.argv[1], embedder=None).thread("shared")
    for i in range(50):
        thread.add(str(i), sent_from=sys.argv[2])
"""


def test_eight_processes_open_a_new_folder_at_once_and_lose_nothing(folder):
    wait, go = os.pipe()
    writers = [start_python(WRITER, folder, number, stdin=wait) for number in range(8)]
    os.close(wait)
    os.close(go)
    for writer in writers:
        finish(writer)
    with pgmemory.connect(folder, embedder=None) as store:
        thread = store.thread("shared")
        assert [message.seq for message in thread.messages()] == list(range(1, 401))
        for number in range(8):
            assert contents(thread.messages(sent_from=str(number))) == list(map(str, range(50)))


def test_the_language_is_the_namespaces(url, namespace):
    with pgmemory.connect(url, namespace=namespace, embedder=None) as store:
        store.thread("t").add("Die Katzen schlafen")
        assert store.search("Katze") == []
        pgmemory.connect(url, namespace=namespace, language="German").close()
        store.thread("u").add_many(["Zwei Katzen"] * 2)
        store.thread("v").add("Drei Katzen")
        assert len(store.search("Katze")) == 4
    with pytest.raises(InvalidInput, match=r"'klingon'.*german"):
        pgmemory.connect(url, namespace=namespace, language="klingon")


def test_only_a_new_namespace_inherits_the_language(store, url, namespace):
    store.with_namespace(f"{namespace}-old").thread("t").add("Katzen")
    with pgmemory.connect(url, namespace=namespace, embedder=None, language="german") as german:
        german.with_namespace(f"{namespace}-new").thread("t").add("Katzen")
        assert [
            len(german.with_namespace(f"{namespace}-{age}").search("Katze")) for age in ("old", "new")
        ] == [0, 1]


@pytest.mark.parametrize(
    "query",
    [
        "supa=base-pooler.x",
        "pgbouncer=true&connection_limit=1&schema=public&pool_timeout=0&sslaccept=accept_invalid_certs",
        "ssl=prefer&prepared_statement_cache_size=0&command_timeout=60&timeout=10",
        "client_encoding=LATIN1",
    ],
)
def test_a_url_with_another_clients_parameters_connects(url, namespace, query):
    with pgmemory.connect(f"{with_settings(url)}&{query}", namespace=namespace, embedder=None) as store:
        store.thread("t").add_many(["Café 记忆", "ferry"])
        assert contents(store.search("café", limit=1)) == ["Café 记忆"]
        psycopg.connect(store.url).close()


@pytest.mark.parametrize(
    ("query", "meaning"),
    [
        ("ssl=true", {"sslmode": "require"}),
        ("ssl=False", {"sslmode": "disable"}),
        ("ssl=verify-full", {"sslmode": "verify-full"}),
        ("sslmode=verify-full&ssl=true", {"sslmode": "verify-full"}),
        ("sslmode=no-verify&uselibpqcompat=true", {"sslmode": "require"}),
        ("sslmode=require&sslaccept=strict", {"sslmode": "verify-full", "sslrootcert": "system"}),
        ("sslaccept=strict&sslcert=ca.pem", {"sslmode": "verify-full", "sslrootcert": "ca.pem"}),
        ("sslcert=mine.pem", {"sslcert": "mine.pem"}),
        ("options=endpoint=ep-1", {"options": "endpoint=ep-1"}),
        ("options=-c+jit%3Doff&search_path=a,%20b", {"options": r"-c jit=off -c search_path=a,\ b"}),
    ],
)
def test_another_clients_parameters_keep_their_meaning(query, meaning):
    address = {"user": "me", "password": "a?b+c", "host": "db.example", "dbname": "app"}
    assert conninfo_to_dict(locate(f"postgres://me:a?b+c@db.example/app?{query}")) == address | meaning


def test_an_engine_with_another_client_encoding_is_refused(url):
    engine = sqlalchemy.create_engine(
        url.replace("postgresql", "postgresql+psycopg", 1), connect_args={"client_encoding": "LATIN1"}
    )
    with pytest.raises(InvalidInput, match="client_encoding is LATIN1"):
        pgmemory.connect(engine)
    engine.dispose()


@pytest.mark.parametrize("query", ["schema=staging", "schema=public&schema=prod", "schema=Public", "schema="])
def test_a_schema_in_the_url_is_refused_rather_than_ignored(url, query):
    with pytest.raises(InvalidInput, match="give each a namespace"):
        pgmemory.connect(f"{url}{'&' if '?' in url else '?'}{query}", embedder=None)
