"""Workers that are killed at random, beside writers and a crash of the server."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import psycopg
import tenacity

import pgmemory
from pgmemory import Message
from tests.support import start_python, wait_until

MESSAGES = 5000
WORKERS = """
import sys, threading, time, psycopg, pgmemory

def work():
    while True:
        try:
            with psycopg.connect(sys.argv[1], autocommit=True) as connection:
                while True:
                    with connection.transaction(), store.using(connection).claim(
                        "w", lease=2, retry_after=0, max_attempts=4, wait=1
                    ) as task:
                        if task:
                            connection.execute("INSERT INTO effects VALUES (%s)", [int(task.content)])
                            assert int(task.content) % 500, "poison"
        except Exception:
            time.sleep(0.05)

store = pgmemory.connect(sys.argv[1], embedder=None)
threading.Thread(target=work).start()
work()
"""


def test_each_message_has_its_effect_once_or_is_a_dead_letter(folder):
    random, patient = (
        Random(0),
        tenacity.retry(wait=tenacity.wait_fixed(0.1), stop=tenacity.stop_after_delay(60)),
    )
    with pgmemory.connect(folder, embedder=None) as store, ThreadPoolExecutor(2) as writers:
        with psycopg.connect(store.url) as db:
            db.execute("CREATE TABLE effects (n int)")

        @patient
        def write(start):
            time.sleep(0.1)
            store.thread(f"t{start % 7}").add_many(
                [Message(str(n), id=str(n), send_to="w") for n in range(start, start + 50)]
            )

        @patient
        def count(query):
            return store.sql(query)[0]["count"]

        processes = [start_python(WORKERS, store.url) for _ in range(4)]
        written = writers.map(write, range(0, MESSAGES, 50))
        try:
            for step in range(1, 7):
                wait_until(
                    lambda step=step: time.sleep(0.1) or count("SELECT count(*) FROM effects") > 500 * step,
                    120,
                )
                (victim := processes.pop(random.randrange(4))).kill()
                victim.communicate()
                if step == 2:  # the server answers a backend's death with crash recovery
                    pid = store.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")[
                        0
                    ]["pid"]
                    os.kill(pid, signal.SIGKILL)
                processes.append(start_python(WORKERS, store.url))
            list(written)
            wait_until(
                lambda: (
                    time.sleep(0.3)
                    or not count("SELECT count(*) FROM pgmemory.consumer_lag WHERE unread_count > 0")
                ),
                120,
            )
        finally:
            for process in processes:
                process.kill()
                process.communicate()
        done = [row["n"] for row in store.sql("SELECT n FROM effects")]
        dead = [int(letter.message.content) for letter in store.dead_letters("w")]
    assert sorted(done + dead) == list(range(MESSAGES))
    assert set(range(0, MESSAGES, 500)) <= set(dead)
