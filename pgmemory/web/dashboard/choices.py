"""Filters as people type them, and the real values to offer."""

from datetime import UTC, datetime

from dateutil import parser

from pgmemory.errors import InvalidInput
from pgmemory.web.dashboard import formats
from pgmemory.web.dashboard.visit import Visit

# The lists to choose from have the values of the newest rows, which keeps them quick at any size.
_NEWEST, _OFFERED = 5000, 200
DATES = {"since": "From", "until": "Before"}
_TIME_OF = {
    "live_messages": "created_at",
    "threads": "updated_at",
    "facts": "created_at",
    "tool_calls": "called_at",
}


def offered(visit: Visit, source: str, *columns: str) -> dict[str, list[str]]:
    lists = (
        f"(array_agg(DISTINCT {each}) FILTER (WHERE length({each}) BETWEEN 1 AND 512))[:{_OFFERED}] AS {each}"
        for each in columns
    )
    live = "AND coalesce(expires_at > statement_timestamp(), true)" * (source == "facts")
    [found] = visit.query(f"""
        SELECT {", ".join(lists)} FROM (
            SELECT {", ".join(columns)} FROM pgmemory.{source} WHERE namespace = :namespace {live}
            ORDER BY {_TIME_OF[source]} DESC LIMIT {_NEWEST}) newest""")
    return {name: values or [] for name, values in found.items()}


def names(visit: Visit, source: str, *columns: str) -> dict[str, str | None]:
    """The filters on these columns. Spaces around a name are a slip, unless a stored name has them."""
    found = visit.arguments(*columns)
    for column, typed in found.items():
        if typed and typed != typed.strip():
            stored = (
                f"SELECT 1 FROM pgmemory.{source} WHERE namespace = :namespace AND {column} = :typed LIMIT 1"
            )
            found[column] = typed if visit.query(stored, typed=typed) else typed.strip() or None
    return found


def part(visit: Visit) -> str | None:
    """The words in the page's search box."""
    return visit.given.get("q", "").strip() or None


def actions(visit: Visit, typed: str) -> list[str]:
    """The actions of that name, whole or as the pages show it."""
    stored = [row["cause_by"] for row in visit.query(_ACTIONS, typed=typed)]
    return (
        [typed] if typed in stored else [name for name in stored if formats.action(name) == typed] or [typed]
    )


_ACTIONS = """
SELECT DISTINCT cause_by FROM pgmemory.live_messages
WHERE namespace = :namespace AND right(cause_by, length(:typed)) = :typed"""


def moment(typed: str | None, label: str) -> datetime | None:
    if typed is None or not (typed := typed.strip()):
        return None
    try:
        try:
            found = datetime.fromisoformat(typed)
        except ValueError:
            # It must not depend on what is guessed: a part that is left out, or whether the day comes first.
            [found] = {
                parser.parse(typed, default=datetime(year, year, year, tzinfo=UTC), dayfirst=year == 1)
                for year in (1, 2)
            }
        return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InvalidInput(
            f"“{label}” must be a date such as 2030-05-17 or 17 May 2030, not {typed!r:.40}"
        ) from None
