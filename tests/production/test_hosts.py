"""Servers as containers and hosting services run them: short of shared memory, or behind TLS."""

import socket
import ssl
import subprocess
from types import SimpleNamespace

import psycopg
import pytest

import pgmemory
from pgmemory import Unavailable
from pgmemory.embedded.binaries import installed_bin
from tests.production.servers import ACCOUNT, Cluster, run_sql
from tests.production.workload import unindex
from tests.support import WordEmbedder


@pytest.fixture
def own(scratch):
    with Cluster(scratch(), installed_bin()).created() as running:
        yield running


def restart(cluster, **settings):
    for name, value in settings.items():
        run_sql(cluster.url(), f"ALTER SYSTEM SET {name} = '{value}'")
    cluster.crash()
    cluster.start()


def test_upkeep_needs_no_shared_memory(own):
    with pgmemory.connect(own.url(), embedder=WordEmbedder()) as store:
        store.thread("t").add_many(f"text {i}" for i in range(5000))
    unindex(own.url())
    run_sql(own.url(), "ALTER TABLE pgmemory.embeddings SET (parallel_workers = 2)")
    restart(own, dynamic_shared_memory_type="mmap", min_parallel_index_scan_size=0, autovacuum="off")
    with pgmemory.connect(own.url(), embedder=None) as store:
        (own.data / "pg_dynshmem").chmod(0o500)  # so no segment can be made
        with pytest.raises(psycopg.Error, match="shared memory"):
            run_sql(own.url(), "CREATE INDEX ON pgmemory.embeddings (seq)")
        assert store.maintain()["indexes_built"] == 1
    assert run_sql(own.url(), "SELECT FROM pg_index WHERE NOT indisvalid") == []
    assert run_sql(own.url(), "SELECT relallvisible > 0 FROM pg_class WHERE relname = 'embeddings'") == [
        (True,)
    ]


def test_the_systems_certificates_verify_a_server_and_its_name(own, monkeypatch):
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout server.key -out server.crt"
    )
    subprocess.run(request.split(), cwd=own.data, check=True, capture_output=True)
    ACCOUNT.take(own.data)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (own.data / "pg_hba.conf").write_text("local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n")
    run_sql(own.url(), "ALTER ROLE postgres PASSWORD 'for-a-test'")
    restart(own, ssl="on", listen_addresses="127.0.0.1", port=port)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    url = f"postgresql://postgres:for-a-test@localhost:{port}/postgres?hostaddr=127.0.0.1&sslrootcert=system"
    with pytest.raises(Unavailable, match="certificate verify failed"):
        pgmemory.connect(url, embedder=None)
    roots = SimpleNamespace(cafile=str(own.data / "server.crt"))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: roots)
    pgmemory.connect(url, embedder=None).close()
    with pytest.raises(Unavailable, match="does not match host name"):
        pgmemory.connect(url.replace("localhost", "127.0.0.1"), embedder=None)
