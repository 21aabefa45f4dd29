"""Facts by subject, and each subject's history."""

from itertools import groupby

from flask import Blueprint, render_template

from pgmemory.errors import NotFound
from pgmemory.web.dashboard import params
from pgmemory.web.dashboard.params import Page, Paging

routes = Blueprint("facts", __name__)

SUBJECTS_A_PAGE = 24
VERSIONS_IN_A_CARD = 4
VERSIONS_A_PAGE = 50

_LIVE = "(f.expires_at IS NULL OR f.expires_at > statement_timestamp())"

# A subject is an owner's key, or a chain. A fact with neither is a subject of its own.
_FACTS = f"""
facts AS (
    SELECT f.*,
           json_build_array(user_id, agent_id, application_id, CASE WHEN chain_id IS NULL THEN key END,
                            coalesce(chain_id, CASE WHEN key IS NULL THEN id END))::text AS subject,
           CASE WHEN valid_to <= greatest(valid_from, statement_timestamp()) THEN 'superseded'
                WHEN valid_from > statement_timestamp() THEN 'upcoming' ELSE 'current' END AS state
    FROM pgmemory.facts f
    WHERE namespace = :namespace AND {_LIVE}
      AND (:user_id::text IS NULL OR user_id = :user_id) AND (:agent_id::text IS NULL OR agent_id = :agent_id)
)"""
_SHOWN = """f.id, f.subject, f.user_id, f.agent_id, f.key, left(f.content, 2000) AS content, f.state, f.valid_from,
    f.valid_to, f.expires_at, f.source_thread_id,
    (SELECT seq FROM pgmemory.live_messages m WHERE m.namespace = :namespace
     AND m.thread_id = f.source_thread_id AND m.id = f.source_message_id) AS source_seq"""

_SUBJECTS = f"""
WITH {_FACTS}, page AS (
    SELECT subject, max(valid_from) AS changed_at, count(*) AS versions FROM facts GROUP BY subject
    HAVING :q::text IS NULL OR bool_or(strpos(lower(concat(key, ' ', content) COLLATE "default"), lower(:q)) > 0)
    ORDER BY changed_at DESC, subject LIMIT :limit OFFSET :offset
), versions AS (
    SELECT *, row_number() OVER (PARTITION BY subject ORDER BY valid_from DESC, created_at DESC) AS age
    FROM facts JOIN page USING (subject)
)
SELECT {_SHOWN}, f.versions FROM versions f WHERE age <= {VERSIONS_IN_A_CARD} OR state = 'current'
ORDER BY changed_at DESC, subject, age"""

_OWNER = f"""
SELECT user_id, agent_id, key FROM pgmemory.facts f WHERE namespace = :namespace AND id = :id AND {_LIVE}"""

_HISTORY = f"""
WITH {_FACTS}
SELECT {_SHOWN} FROM facts f WHERE subject = (SELECT subject FROM facts WHERE id = :id)
ORDER BY valid_from DESC, created_at DESC, id LIMIT :limit OFFSET :offset"""


@routes.get("/facts")
def listing() -> str:
    filters = params.arguments("q", "user_id", "agent_id")
    paging = Paging.asked(SUBJECTS_A_PAGE)
    found = params.query(_SUBJECTS, **filters, limit=paging.limit, offset=paging.offset)
    page: Page[list[params.Record]] = paging.of(
        [list(versions) for _, versions in groupby(found, lambda fact: fact["subject"])]
    )
    return render_template("facts.html", page=page, filtered=any(filters.values()))


@routes.get("/fact")
def history() -> str:
    asked = params.arguments("id")
    found = params.query(_OWNER, **asked)
    if not found:
        raise NotFound(f"this namespace has no fact {asked['id']!r:.200}; it may have been forgotten")
    page = Paging.asked(VERSIONS_A_PAGE).query(_HISTORY, **asked, **found[0])
    return render_template("history.html", owner=found[0], page=page)
