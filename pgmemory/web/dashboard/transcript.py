"""A thread's transcript. A page is named by a seq at one of its ends, so it stays as it is when the thread grows."""

from collections import defaultdict

from fastapi import APIRouter, Response

from pgmemory.errors import NotFound
from pgmemory.models.message import WITHDRAWN
from pgmemory.web.dashboard import formats
from pgmemory.web.dashboard.messages import IMAGE_TYPES
from pgmemory.web.dashboard.visit import Record, Visit, Visiting

routes = APIRouter()

MESSAGES_A_PAGE = 100
# A page that follows its thread is fetched whole each time, and past this size loses its oldest turns.
FOLLOWED = 300
# A message can be 16 MiB. The transcript cuts it in SQL, and links to the rest.
SHOWN_CHARACTERS = 5000
_CUT = SHOWN_CHARACTERS + 1
_BEFORE_MATCH = 500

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
       metadata ? '{WITHDRAWN}' AS is_withdrawn,
       EXISTS (SELECT FROM pgmemory.recalls WHERE namespace = :namespace AND thread_id = :id AND seq = page.seq)
           AS is_reminded,
       (SELECT json_agg(json_build_object(
           'place', place - 1, 'type', left(part ->> 'type', 40), 'name', left(part #>> '{{file, filename}}', 200),
           'source', left(coalesce(part #>> '{{image_url, url}}', part #>> '{{file, file_data}}'), 200)))
        FROM json_array_elements(parts) WITH ORDINALITY AS p (part, place)
        WHERE part ->> 'type' NOT IN ('text', 'input_text', 'output_text', 'refusal')) AS attachments
FROM (SELECT * {_IN_THREAD} AND seq BETWEEN :first AND :last) page ORDER BY seq"""

_ENDS = f"""
SELECT min(seq) AS first, max(seq) AS last,
       (SELECT min(seq) {_IN_THREAD}) < coalesce(min(seq), :after + 1) AS has_earlier,
       (SELECT max(seq) {_IN_THREAD}) > coalesce(max(seq), :before - 1) AS has_later
FROM (SELECT seq {_IN_THREAD} AND seq > :after AND seq < :before ORDER BY seq {{}} LIMIT :limit) page"""

_STRETCH = f"SELECT substr(content, :start::int + 1, {SHOWN_CHARACTERS}) AS text {_IN_THREAD} AND seq = :seq"

_REMINDERS = """
SELECT r.seq, r.fact_id, r.source_thread_id, r.source_seq, coalesce(
    (SELECT left(content, 301) FROM pgmemory.facts WHERE namespace = :namespace AND id = r.fact_id
     AND coalesce(expires_at > statement_timestamp(), true)),
    (SELECT left(content, 301) FROM pgmemory.live_messages
     WHERE namespace = :namespace AND thread_id = r.source_thread_id AND seq = r.source_seq)) AS text
FROM pgmemory.recalled_memories r
WHERE r.namespace = :namespace AND r.thread_id = :id AND r.seq BETWEEN :first AND :last ORDER BY r.seq, r.rank"""

_CALLS = f"""
SELECT seq, left(name, 200) AS name, left(arguments #>> '{{}}', {_CUT}) AS arguments, result_seq, delay,
       is_error
FROM pgmemory.tool_calls
WHERE namespace = :namespace AND thread_id = :id
  AND (seq BETWEEN :first AND :last OR result_seq BETWEEN :first AND :last)
ORDER BY seq, call_number"""


@routes.get("/thread")
def show(visit: Visiting) -> Response:
    """The newest turns; those `before` or `after` a seq; or the page that has the seq `at`."""
    thread_id = visit.given.get("id")
    if not (found := visit.query(_THREAD, id=thread_id)):
        raise NotFound(f"this namespace has no thread {thread_id!r:.200}; it may have been deleted")
    at, after, before = map(visit.number, ("at", "after", "before"))
    if after is None and at is not None:
        after = max(at - 1, 0) // MESSAGES_A_PAGE * MESSAGES_A_PAGE
    follows = "follow" in visit.given
    [ends] = visit.query(
        _ENDS.format("DESC" if after is None or follows else "ASC"),
        id=thread_id,
        after=after or 0,
        before=10**15 if before is None else before,
        limit=FOLLOWED if follows else MESSAGES_A_PAGE,
    )
    page = {"id": thread_id, "first": ends["first"], "last": ends["last"]}
    messages, reminders = visit.query(_MESSAGES, **page), defaultdict(list)
    for each in visit.query(_REMINDERS, **page):
        reminders[each["seq"]].append(each)
    for message in messages:
        message["match"] = _match(visit, message) if message["seq"] == at else None
    turns = _turns(messages, visit.query(_CALLS, **page))
    return visit.render(
        "transcript.html",
        thread=found[0],
        summary=visit.store.thread(thread_id).summary(),
        first=ends["first"] or (after or 0) + 1,
        last=ends["last"] or max((before or 0) - 1, after or 0),
        has_earlier=ends["has_earlier"],
        has_later=ends["has_later"],
        is_trimmed=follows and len(messages) == FOLLOWED,
        turns=turns,
        reminders=reminders,
        cast=list(dict.fromkeys(turn["speaker"] for turn in turns)),
        most=SHOWN_CHARACTERS,
        image_sources=tuple(f"data:{kind};base64," for kind in IMAGE_TYPES),
    )


def _match(visit: Visit, message: Record) -> list[str] | None:
    """The text before, in and after the characters from `start` to `end`."""
    start, end = visit.number("start"), visit.number("end")
    if start is None or end is None or not start < end <= message["length"]:
        return None
    shown = 0 if end <= SHOWN_CHARACTERS else max(start - _BEFORE_MATCH, 0)
    found = visit.query(_STRETCH, id=visit.given["id"], seq=message["seq"], start=shown)
    text = found[0]["text"] if found else ""
    pieces = [
        "…" * (shown > 0) + text[: start - shown],
        text[start - shown : end - shown],
        text[end - shown :],
    ]
    pieces[2] += "…" * (shown + len(text) < message["length"])
    return list(map(formats.unescaped, pieces)) if formats.is_json(message["content"]) else pieces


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
