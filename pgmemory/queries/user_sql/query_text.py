"""Reading a caller's SQL just far enough to see what kind of statement it is, and where its parameters go."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from psycopg.types.json import Jsonb

from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values

# A read-only transaction still allows COMMIT, PREPARE, COPY TO a file and more, which a rollback does not undo.
_QUERIES = ("SELECT", "WITH", "VALUES", "TABLE", "EXPLAIN", "SHOW")

_TOKEN = re.compile(
    r"""(?P<comment> --[^\n\r]* | /\* )
      | [eE]'(?:[^'\\]|\\.|'')*+' | '[^']*+' | "[^"]*+" | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)
      | (?P<word> \w[\w$]* )
      | ::
      | (?<![\w\])]):(?P<colon>[^\W\d]\w*)  # not the end of an array's slice
      | %\((?P<percent>\w+)\)s\b
      | (?P<positional> %s\b )
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


def require_query(text: str) -> None:
    first = next((token["word"].upper() for token in _tokens(text) if token["word"]), None)
    if first is None:
        raise InvalidInput("the statement is empty; try SELECT * FROM pgmemory.thread_stats")
    if first not in _QUERIES:
        raise InvalidInput(
            f"this runs read-only queries, which begin with {', '.join(_QUERIES[:-1])} or {_QUERIES[-1]}, "
            f"not {first:.40}; to change data, use the store's methods or psql"
        )


def numbered(text: str, params: Mapping[str, Any] | Sequence[Any] | None) -> tuple[str, list[Any]]:
    """The text with $1, $2 for its placeholders, and their values. Strings and comments are left alone.

    A mapping fills :name and %(name)s; a sequence fills %s, or $1 as it stands.
    """
    if not params:
        return text, []
    numbers: dict[str | int, int] = {}
    pieces: list[str] = []
    done = 0
    for token in _tokens(text):
        key: str | int | None
        if isinstance(params, Mapping):
            key = token["colon"] or token["percent"]
            if key and key not in params:
                if text[: token.start()].rstrip().endswith("["):  # a slice, such as names[:n]
                    continue
                raise InvalidInput(f"the statement uses {token[0]}, but params has no {key!r}; add it")
        else:
            key = len(numbers) if token["positional"] else None
        if key is not None:
            pieces += [text[done : token.start()], f"${numbers.setdefault(key, len(numbers) + 1)}"]
            done = token.end()
    if not isinstance(params, Mapping) and numbers and len(numbers) != len(params):
        raise InvalidInput(f"the statement has {len(numbers)} %s, but params has {len(params)} value(s)")
    values = [params[str(name)] for name in numbers] if isinstance(params, Mapping) else params
    return "".join(pieces) + text[done:], [_sendable(value) for value in values]


def _sendable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return Jsonb(value, json_values.dump_jsonb)
    if isinstance(value, datetime):
        return checks.moment(value, "a parameter")
    return list(value) if isinstance(value, tuple | set | frozenset) else value


def _tokens(text: str) -> Iterator[re.Match[str]]:
    position = 0
    while token := _TOKEN.search(text, position):
        position = _comment_end(text, token.start()) if token[0] == "/*" else token.end()
        if not token["comment"]:
            yield token


def _comment_end(text: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):  # they nest
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return len(text)
