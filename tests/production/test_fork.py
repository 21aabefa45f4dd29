"""A store that was opened before os.fork(), as under a pre-forking web server."""

import os

import pytest

from tests.support import finish, start_python

FORKING = """
    import asyncio, faulthandler, gc, os, sys, threading, time, traceback
    import psycopg, sqlalchemy, pgmemory
    from tests.support import WordEmbedder

    url, how = sys.argv[1:]
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(url), pool_size=10)
    store = pgmemory.connect(engine if how == "engine" else url, embedder=WordEmbedder())
    failures = []

    def converse(name, rounds):
        thread = store.thread(name)
        for turn in range(rounds):
            text = f"{name} {turn}"
            assert thread.get(thread.add(text).id).content == text
            assert [m.content for m in thread.add_many([text, text])] == [text, text]
            assert asyncio.run(store.aio.thread(name).messages(last=1))[0].content == text

    def busy(name):
        try:
            while not done.is_set():
                converse(name, 1)
        except BaseException:
            failures.append(traceback.format_exc())

    def backends():
        return {store.sql("SELECT pg_backend_pid() AS pid")[0]["pid"]}

    converse("before", 1)
    done = threading.Event()
    threads = [threading.Thread(target=busy, args=(f"parent {n}",)) for n in range(12)]
    for thread in threads:
        thread.start()
    children = []
    for number in range(6):
        time.sleep(0.1)
        parents = backends()
        if (pid := os.fork()) == 0:
            faulthandler.dump_traceback_later(120, exit=True)
            converse(f"child {number}", 5)
            assert not backends() & parents
            if number % 2:
                store.close()
            gc.collect()
            sys.exit(0)  # with every finalizer, none of which may touch the parent's connections
        children.append(pid)
    statuses = [os.waitpid(pid, 0)[1] for pid in children]
    done.set()
    for thread in threads:
        thread.join()
    assert not failures, failures
    assert statuses == [0] * 6
    assert [store.thread(f"child {number}").count() for number in range(6)] == [15] * 6
"""


@pytest.mark.parametrize("how", ["url", "engine"])
def test_children_forked_in_the_middle_of_other_calls_get_their_own_connections_and_workers(url, how):
    # From 3.12 on, Python warns of any fork beside threads.
    process = start_python(FORKING, url, how, env=os.environ | {"PYTHONWARNINGS": "ignore:This process"})
    assert (process.communicate(timeout=300)[1], process.returncode) == ("", 0)


def test_a_child_that_only_closes_the_store_leaves_the_parents_connection(url):
    code = """
        import os, sys, pgmemory
        with pgmemory.connect(sys.argv[1], embedder=None) as store:
            before = store.sql("SELECT pg_backend_pid()")
            if os.fork() == 0:
                sys.exit()
            os.wait()
            print(store.sql("SELECT pg_backend_pid()") == before)
    """
    assert finish(start_python(code, url)).strip() == "True"


def test_a_child_forked_while_another_thread_embeds_can_embed():
    code = """
        import faulthandler, os, threading
        from pgmemory.embedders.resolve import resolve
        from tests.embedders.test_resolve import SentenceTransformerLike

        inside, forked = threading.Event(), threading.Event()

        class Slow(SentenceTransformerLike):
            def encode(self, texts, show_progress_bar):
                inside.set()
                forked.wait()
                return super().encode(texts, show_progress_bar)

        encoder = resolve(Slow("acme/m"))
        threading.Thread(target=encoder.encode, args=(["a"],)).start()
        inside.wait()
        if os.fork() == 0:
            faulthandler.dump_traceback_later(20, exit=True)
            print(encoder.encode_query("a").tolist(), flush=True)
            os._exit(0)
        forked.set()
        os.wait()
    """
    assert finish(start_python(code)).strip() == "[0.0, 1.0]"
