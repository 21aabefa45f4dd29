"""What is waiting or has failed: the queues, and learning."""

from fastapi import APIRouter, Response

from pgmemory.models import checks
from pgmemory.repositories.operating import retry_all
from pgmemory.web.dashboard.visit import Visiting

routes = APIRouter()

ROWS = 25

_DEAD = """
SELECT consumer, thread_id, seq, left(content, 200) AS content, attempts, error, failed_at, count(*) OVER () AS out_of
FROM pgmemory.dead_letters WHERE namespace = :namespace
ORDER BY failed_at DESC, thread_id, seq, consumer LIMIT :limit OFFSET :offset"""
_DEAD_BY_CONSUMER = f"""
SELECT consumer, count(*) FROM pgmemory.dead_letters WHERE namespace = :namespace
GROUP BY 1 HAVING count(*) > 1 ORDER BY 2 DESC, 1 LIMIT {ROWS}"""
_FAILING = """
SELECT d.consumer, d.thread_id, d.seq, left(m.content, 200) AS content, d.attempts,
       pgmemory._why_failed(d.lease_id, d.error) AS error, count(*) OVER () AS out_of,
       nullif(greatest(d.lease_until + coalesce(d.backoff, '0'), statement_timestamp()), statement_timestamp())
           AS next_at
FROM pgmemory.deliveries d JOIN pgmemory.live_messages m USING (namespace, thread_id, seq)
WHERE namespace = :namespace AND NOT d.is_last AND d.attempts > 0 AND d.lease_until <= statement_timestamp()
ORDER BY d.lease_until DESC, d.thread_id, d.seq, d.consumer LIMIT :limit OFFSET :offset"""
_QUEUES = """
SELECT consumer, thread_id, unread_count, lag, is_working, count(*) OVER () AS out_of, (
    SELECT coalesce(sum(d.attempts), 0) FROM pgmemory.deliveries d
    WHERE d.namespace = :namespace AND d.thread_id = c.thread_id AND d.consumer = c.consumer
      AND NOT (d.is_last AND d.lease_until <= statement_timestamp())) AS attempts
FROM pgmemory.consumer_lag c WHERE namespace = :namespace AND unread_count > 0
ORDER BY lag DESC, consumer, thread_id LIMIT :limit OFFSET :offset"""
_LEARNING = """
SELECT thread_id, message_count, oldest_at, attempts, retry_at, is_parked, error, count(*) OVER () AS out_of
FROM pgmemory.learning_backlog WHERE namespace = :namespace
ORDER BY attempts DESC, error IS NULL, oldest_at, thread_id LIMIT :limit OFFSET :offset"""


@routes.get("/backlogs")
def show(visit: Visiting) -> Response:
    lists = {"dead": _DEAD, "failing": _FAILING, "queues": _QUEUES, "learning": _LEARNING}
    pages = {name: visit.page(visit.paging(ROWS), statement) for name, statement in lists.items()}
    return visit.render(
        "backlogs.html",
        **{name: page.items for name, page in pages.items()},
        page=max(pages.values(), key=lambda page: page.has_next),
        dead_by_consumer=visit.query(_DEAD_BY_CONSUMER),
    )


@routes.post("/backlogs/retry")
def retry(visit: Visiting) -> Response:
    """The message is named in the URL, since a form's fields do not keep line breaks as they are."""
    thread, seq = visit.store.thread(visit.given.get("thread_id", "")), visit.number("seq") or 1
    found = thread.messages(after=seq - 1, before=seq + 1)
    for message in found:  # a second click finds it in the queue, or done
        thread.retry(visit.given.get("consumer", ""), message)
    return visit.redirect("/backlogs", done="retried" if found else None)


@routes.post("/backlogs/retry-all")
def retry_every_one(visit: Visiting) -> Response:
    retry_all(visit.store, checks.identifier(visit.given.get("consumer", ""), "consumer"))
    return visit.redirect("/backlogs", done="retried-all")


@routes.post("/backlogs/learn")
def learn(visit: Visiting) -> Response:
    visit.store.retry_learning()
    return visit.redirect("/backlogs", done="relearning")
