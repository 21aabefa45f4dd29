"""Bringing an older export's records up to date, as the migrations do for rows."""

import hashlib
from urllib.parse import quote

from pgmemory.models import checks, verbatim
from pgmemory.transfer.formats.values import Fields


def upgrade(record: Fields, kind: str, version: int) -> None:
    if version < 2 and kind != "message":
        _move_application(record)
    if version < 3 and kind == "message":
        _drop_empty_parts(record)


def _move_application(record: Fields) -> None:
    """An application was a key in the metadata, and a prefix on a fact's key. Revision 0002 does the same to rows."""
    metadata = record.get("metadata")
    application = metadata.get("application_id") if isinstance(metadata, dict) else None
    if not isinstance(application, str) or not 0 < len(application.encode(errors="replace")) <= 512:
        return
    record["application_id"] = record["metadata"].pop("application_id")
    prefix, key = quote(application, safe="", errors="replace") + "/", record.get("key")
    if isinstance(key, str) and key.startswith(prefix) and key != prefix:
        no_key = prefix + hashlib.sha256(str(record.get("content")).encode(errors="replace")).hexdigest()[:16]
        record["key"] = None if key == no_key else key.removeprefix(prefix)


def _drop_empty_parts(record: Fields) -> None:
    """An OpenAI Agents item's text had a blank line for each empty part. Revision 0003 does the same to rows."""
    try:
        item = verbatim.unpack(record["payload"]["openai_agents"])
        body = item.get("output") or item.get("content") or item.get("summary")
    except (KeyError, TypeError, ValueError, AttributeError):
        return
    found = [
        part.get("text") or part.get("refusal") or part.get("stdout") if isinstance(part, dict) else part
        for part in (body if isinstance(body, list) else [])
    ]
    texts = [checks.storable(text) for text in found if isinstance(text, str)]
    if record.get("content") == "\n".join(texts):
        record["content"] = "\n".join(filter(None, texts))
