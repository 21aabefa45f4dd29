"""The list of threads, a thread's transcript, and one message in full."""

from collections import defaultdict

from flask import Blueprint, Response, render_template

from pgmemory.errors import NotFound
from pgmemory.web.dashboard import params
from pgmemory.web.dashboard.params import Paging, Record

routes = Blueprint("threads", __name__)

THREADS_A_PAGE = 25
MESSAGES_A_PAGE = 100
# A message can be 16 MiB. The transcript cuts it in SQL, and links to the rest.
SHOWN_CHARACTERS = 5000

_THREADS = """
WITH page AS (
    SELECT t.id, left(t.title, 200) AS title, t.user_id, t.agent_id,
           coalesce(newest.created_at, t.updated_at) AS active_at
    FROM pgmemory.threads t
    LEFT JOIN LATERAL (
        SELECT created_at FROM pgmemory.live_messages
        WHERE namespace = :namespace AND thread_id = t.id ORDER BY seq DESC LIMIT 1
    ) newest ON true
    WHERE t.namespace = :namespace AND t.kind = 'conversation'
      AND (:q::text IS NULL OR strpos(lower(concat(t.title, ' ', t.id) COLLATE "default"), lower(:q)) > 0)
      AND (:user_id::text IS NULL OR t.user_id = :user_id)
      AND (:agent::text IS NULL OR t.id IN (
          SELECT thread_id FROM pgmemory.live_messages
          WHERE namespace = :namespace AND (sent_from = :agent OR agent_id = :agent)))
    ORDER BY active_at DESC, t.id LIMIT :limit OFFSET :offset
)
SELECT page.id AS thread_id, page.title, page.user_id, page.agent_id, s.*, page.active_at,
       (SELECT left(content, 200) FROM pgmemory.live_messages
        WHERE namespace = :namespace AND thread_id = page.id AND role NOT IN ('system', 'developer')
          AND content <> ''
        ORDER BY seq LIMIT 1) AS opening
FROM page, LATERAL (
    -- Not from thread_stats, which Citus cannot join to a page.
    SELECT count(*) AS message_count, coalesce(sum(json_array_length(tool_calls)), 0) AS tool_call_count
    FROM pgmemory.live_messages WHERE namespace = :namespace AND thread_id = page.id
) s
ORDER BY page.active_at DESC, page.id"""

_THREAD = f"""
SELECT thread_id, left(title, 200) AS title, user_id, agent_id, message_count, tool_call_count, first_message_at,
       duration, left(nullif(metadata, '{{}}')::text, {SHOWN_CHARACTERS}) AS metadata
FROM pgmemory.thread_stats WHERE namespace = :namespace AND thread_id = :id"""

_IN_THREAD = "FROM pgmemory.live_messages WHERE namespace = :namespace AND thread_id = :id"

_MESSAGES = f"""
SELECT seq, id, role, sent_from, agent_id, user_id, send_to, cause_by, created_at, expires_at,
       left(tool_call_id, 100) AS tool_call_id, left(content, {SHOWN_CHARACTERS}) AS content, length(content),
       left(instruct_content::text, {SHOWN_CHARACTERS}) AS instruct_content,
       left(nullif(metadata, '{{}}')::text, {SHOWN_CHARACTERS}) AS metadata
FROM (SELECT * {_IN_THREAD} ORDER BY seq LIMIT :limit OFFSET :offset) page ORDER BY seq"""

_CALLS = f"""
SELECT seq, left(name, 200) AS name, left(arguments #>> '{{}}', {SHOWN_CHARACTERS}) AS arguments, result_seq, delay
FROM pgmemory.tool_calls
WHERE namespace = :namespace AND thread_id = :id
  AND (seq BETWEEN :first AND :last OR result_seq BETWEEN :first AND :last)
ORDER BY seq, call_number"""


@routes.get("/threads")
def listing() -> str:
    filters = params.arguments("q", "user_id", "agent")
    page = Paging.asked(THREADS_A_PAGE).query(_THREADS, **filters)
    return render_template("threads.html", page=page, filtered=any(filters.values()))


@routes.get("/thread")
def transcript() -> str:
    """With `at`, the page that holds that seq."""
    thread_id = params.arguments("id")["id"]
    found = params.query(_THREAD, id=thread_id)
    if not found:
        raise NotFound(f"this namespace has no thread {thread_id!r:.200}; it may have been deleted")
    paging = Paging.asked(MESSAGES_A_PAGE)
    if (seq := params.number("at")) is not None:
        [before] = params.query(f"SELECT count(*) {_IN_THREAD} AND seq < :seq", id=thread_id, seq=seq)
        paging = Paging(MESSAGES_A_PAGE, before["count"] // MESSAGES_A_PAGE + 1)
    page = paging.query(_MESSAGES, id=thread_id)
    calls = []
    if page.items:
        calls = params.query(_CALLS, id=thread_id, first=page.items[0]["seq"], last=page.items[-1]["seq"])
    turns = _turns(page.items, calls)
    return render_template(
        "transcript.html",
        thread=found[0],
        page=page,
        pages=-(-found[0]["message_count"] // MESSAGES_A_PAGE),
        turns=turns,
        cast=list(dict.fromkeys(turn["speaker"] for turn in turns)),
    )


@routes.get("/message")
def message() -> Response:
    """As plain text: the whole content, or with `fields`, every field as JSON."""
    asked = params.arguments("thread_id", "id", "fields")
    found = params.store().thread(asked["thread_id"] or "").get(asked["id"] or "")
    return Response(
        found.model_dump_json(indent=2) if asked["fields"] else found.content, mimetype="text/plain"
    )


def _turns(messages: list[Record], calls: list[Record]) -> list[Record]:
    """The messages, each with its calls. A tool's result goes inside its call if both are on the page."""
    by_seq = {message["seq"]: message for message in messages}
    made: defaultdict[int, list[Record]] = defaultdict(list)
    for call in calls:
        made[call["seq"]].append(call)
    answered = {call["result_seq"]: call for call in calls}
    turns = []
    for seq, message in by_seq.items():
        answers = answered.get(seq)
        if answers and answers["seq"] in by_seq and seq not in made:
            answers["result"] = message
            continue
        own = {"user": message["user_id"], "assistant": message["agent_id"]}.get(message["role"])
        speaker = message["sent_from"] or own or message["role"]
        turns.append(message | {"speaker": speaker, "calls": made.get(seq, []), "answers": answers})
    return turns
