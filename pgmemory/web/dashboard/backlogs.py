"""What is waiting or has failed: the queues, and learning."""

from fastapi import APIRouter, Response

from pgmemory.errors import NotFound
from pgmemory.web.dashboard.visit import Visiting

routes = APIRouter()

ROWS = 25

_DEAD = """
SELECT consumer, thread_id, seq, left(content, 200) AS content, attempts, error, failed_at, count(*) OVER () AS out_of
FROM pgmemory.dead_letters WHERE namespace = :namespace
ORDER BY failed_at DESC, thread_id, seq, consumer LIMIT :limit OFFSET :offset"""
_QUEUES = """
SELECT consumer, thread_id, unread_count, attempts, lag, is_working, count(*) OVER () AS out_of
FROM pgmemory.consumer_lag WHERE namespace = :namespace AND unread_count > 0
ORDER BY lag DESC, consumer, thread_id LIMIT :limit OFFSET :offset"""
_LEARNING = """
SELECT thread_id, message_count, oldest_at, attempts, retry_at, is_parked, error, count(*) OVER () AS out_of
FROM pgmemory.learning_backlog WHERE namespace = :namespace
ORDER BY attempts DESC, error IS NULL, oldest_at, thread_id LIMIT :limit OFFSET :offset"""


@routes.get("/backlogs")
def show(visit: Visiting) -> Response:
    dead, queues, learning = (visit.page(visit.paging(ROWS), each) for each in (_DEAD, _QUEUES, _LEARNING))
    longest = max(dead, queues, learning, key=lambda page: page.has_next)
    return visit.render(
        "backlogs.html", dead=dead.items, queues=queues.items, learning=learning.items, page=longest
    )


@routes.post("/backlogs/retry")
def retry(visit: Visiting) -> Response:
    """The message is named in the URL, since a form's fields do not keep line breaks as they are."""
    thread, seq = visit.store.thread(visit.given.get("thread_id", "")), visit.number("seq") or 1
    found = thread.messages(after=seq - 1, before=seq + 1)
    if not found or not thread.retry(visit.given.get("consumer", ""), found[0]):
        raise NotFound("that message is no longer a dead letter")
    return visit.redirect("/backlogs", done="retried")


@routes.post("/backlogs/learn")
def learn(visit: Visiting) -> Response:
    visit.store.retry_learning()
    return visit.redirect("/backlogs", done="relearning")
