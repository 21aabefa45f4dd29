"""The list of threads, and a thread's transcript."""

from collections import defaultdict

from fastapi import APIRouter, Response

from pgmemory.errors import NotFound
from pgmemory.web.dashboard import choices
from pgmemory.web.dashboard.messages import IMAGE_TYPES
from pgmemory.web.dashboard.visit import Paging, Record, Visiting

routes = APIRouter()

THREADS_A_PAGE = 25
MESSAGES_A_PAGE = 100
# A message can be 16 MiB. The transcript cuts it in SQL, and links to the rest.
SHOWN_CHARACTERS = 5000
_CUT = SHOWN_CHARACTERS + 1

_THREADS = """
WITH page AS (
    SELECT t.id, left(t.title, 200) AS title, t.user_id, t.space_id, t.is_visitor, t.agent_id,
           coalesce(newest.created_at, t.updated_at) AS active_at
    FROM pgmemory.threads t
    LEFT JOIN LATERAL (
        SELECT created_at FROM pgmemory.live_messages
        WHERE namespace = :namespace AND thread_id = t.id ORDER BY seq DESC LIMIT 1
    ) newest ON true
    WHERE t.namespace = :namespace AND t.kind = 'conversation'
      AND (:q::text IS NULL OR strpos(lower(concat(t.title, ' ', t.id) COLLATE "default"), lower(:q)) > 0)
      AND (:user_id::text IS NULL OR t.user_id = :user_id)
      AND (:space_id::text IS NULL OR t.space_id = :space_id)
      AND (:agent::text IS NULL OR t.id IN (
          SELECT thread_id FROM pgmemory.live_messages WHERE namespace = :namespace AND agent = :agent))
      AND (:agent_id::text IS NULL OR t.agent_id = :agent_id)
    ORDER BY active_at DESC, t.id LIMIT :limit OFFSET :offset
)
SELECT page.id AS thread_id, page.title, page.user_id, page.space_id, page.is_visitor, page.agent_id, s.*,
       page.active_at,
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
SELECT thread_id, left(title, 200) AS title, user_id, space_id, is_visitor, agent_id, message_count, tool_call_count,
       first_message_at, duration, left(nullif(metadata, '{{}}')::text, {_CUT}) AS metadata
FROM pgmemory.thread_stats WHERE namespace = :namespace AND thread_id = :id"""

_IN_THREAD = "FROM pgmemory.live_messages WHERE namespace = :namespace AND thread_id = :id"

_MESSAGES = f"""
SELECT seq, id, role, sent_from, agent_id, user_id, send_to, cause_by, created_at, expires_at,
       left(tool_call_id, 100) AS tool_call_id, left(content, {_CUT}) AS content, length(content),
       left(instruct_content::text, {_CUT}) AS instruct_content,
       left(nullif(metadata, '{{}}')::text, {_CUT}) AS metadata, is_error, model, usage::text,
       (SELECT json_agg(json_build_object(
           'place', place - 1, 'type', left(part ->> 'type', 40), 'name', left(part #>> '{{file, filename}}', 200),
           'source', left(coalesce(part #>> '{{image_url, url}}', part #>> '{{file, file_data}}'), 200)))
        FROM json_array_elements(parts) WITH ORDINALITY AS p (part, place)
        WHERE part ->> 'type' NOT IN ('text', 'input_text', 'output_text', 'refusal')) AS attachments
FROM (SELECT * {_IN_THREAD} ORDER BY seq DESC LIMIT :limit OFFSET :offset) page ORDER BY seq DESC"""

_CALLS = f"""
SELECT seq, left(name, 200) AS name, left(arguments #>> '{{}}', {_CUT}) AS arguments, result_seq, delay,
       is_error
FROM pgmemory.tool_calls
WHERE namespace = :namespace AND thread_id = :id
  AND (seq BETWEEN :first AND :last OR result_seq BETWEEN :first AND :last)
ORDER BY seq, call_number"""


@routes.get("/threads")
def listing(visit: Visiting) -> Response:
    filters = choices.names(visit, "threads", "user_id", "space_id", "agent_id") | choices.names(
        visit, "live_messages", "agent"
    )
    filters["q"] = choices.part(visit)
    return visit.render(
        "threads.html",
        page=visit.page(visit.paging(THREADS_A_PAGE), _THREADS, **filters),
        filtered=any(filters.values()),
        offered=choices.offered(visit, "live_messages", "user_id", "space_id", "agent", "agent_id"),
    )


@routes.get("/thread")
def transcript(visit: Visiting) -> Response:
    """Page 1 has the newest turns. With `at`, the page that holds that seq."""
    thread_id = visit.given.get("id")
    if not (found := visit.query(_THREAD, id=thread_id)):
        raise NotFound(f"this namespace has no thread {thread_id!r:.200}; it may have been deleted")
    paging = visit.paging(MESSAGES_A_PAGE)
    if (seq := visit.number("at")) is not None:
        [later] = visit.query(f"SELECT count(*) {_IN_THREAD} AND seq > :seq", id=thread_id, seq=seq)
        paging = Paging(MESSAGES_A_PAGE, later["count"] // MESSAGES_A_PAGE + 1)
    page = visit.page(paging, _MESSAGES, id=thread_id)
    messages = page.items[::-1]
    calls = messages and visit.query(_CALLS, id=thread_id, first=messages[0]["seq"], last=messages[-1]["seq"])
    turns = _turns(messages, calls)
    return visit.render(
        "transcript.html",
        thread=found[0],
        summary=visit.store.thread(thread_id).summary(),
        page=page,
        pages=-(-found[0]["message_count"] // MESSAGES_A_PAGE),
        turns=turns,
        cast=list(dict.fromkeys(turn["speaker"] for turn in turns)),
        most=SHOWN_CHARACTERS,
        image_sources=tuple(f"data:{kind};base64," for kind in IMAGE_TYPES),
    )


def _turns(messages: list[Record], calls: list[Record]) -> list[Record]:
    """The messages, each with its calls. A result goes inside its call, unless another turn came between them."""
    made: defaultdict[int, list[Record]] = defaultdict(list)
    for call in calls:
        made[call["seq"]].append(call)
    answered = {call["result_seq"]: call for call in calls}
    turns: list[Record] = []
    for message in messages:
        answers = answered.get(seq := message["seq"])
        if answers and turns and answers["seq"] == turns[-1]["seq"] and seq not in made:
            answers["result"] = message
            continue
        own = {"user": message["user_id"], "assistant": message["agent_id"]}.get(message["role"])
        speaker = message["sent_from"] or own or message["role"]
        turns.append(message | {"speaker": speaker, "calls": made.get(seq, []), "answers": answers})
    return turns
