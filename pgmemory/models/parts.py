"""Content parts: a message's text, images, audio and files, in the form that OpenAI's chat API takes."""

from collections.abc import Iterable, Mapping
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values

Part = dict[str, Any]

MAX_PARTS = 10_000

# The types whose words are the message's text, and the key that holds them.
_WORDS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
# The chat API's other types. Each has an object under its own name, with one of these keys.
_MEDIA = {"image_url": ("url",), "input_audio": ("data",), "file": ("file_data", "file_id")}
_EXAMPLE = '{"type": "text", "text": "Hello"}'


def checked(value: object) -> list[Part] | None:
    """A copy of the list. A provider's own types of part are kept as they are."""
    if value is None:
        return None
    if not isinstance(value, list | tuple) or not value:
        raise InvalidInput(f"content must be a string, or a list of one or more parts such as {_EXAMPLE}")
    parts = [
        _checked_part(part, f"content[{place}]")
        for place, part in enumerate(checks.listed(value, "content", MAX_PARTS))
    ]
    json_values.require_bounded(parts, "content, with all of its parts,", checks.MAX_CONTENT_BYTES)
    return parts


def _checked_part(value: object, what: str) -> Part:
    part = json_values.clean(value, what, checks.MAX_CONTENT_BYTES)
    if not isinstance(part, dict) or not isinstance(kind := part.get("type"), str) or not kind:
        raise InvalidInput(
            f"{what} must be a dict with a type, such as {_EXAMPLE}; for several messages, use add_many()"
        )
    if kind in _WORDS and not isinstance(part.get(_WORDS[kind]), str):
        raise InvalidInput(f"{what} is of type {kind!r}, so it needs a string under {_WORDS[kind]!r}")
    if kind in _MEDIA and not _source(part):
        raise InvalidInput(
            f'{what} is of type {kind!r}, so it needs "{kind}": {{"{_MEDIA[kind][0]}": "..."}}'
        )
    if len(part) == 1:
        raise InvalidInput(f"{what} has the type {kind!r:.80} and nothing else")
    return part


def _source(part: Part) -> str | None:
    """The URL, data or id of a chat API's image, audio or file."""
    holder = part.get(part["type"])
    found = (holder.get(key) for key in _MEDIA[part["type"]]) if isinstance(holder, dict) else ()
    return next((each for each in found if isinstance(each, str) and each), None)


def text_of(parts: Iterable[Part]) -> str:
    return "\n".join(filter(None, (part[_WORDS[part["type"]]] for part in parts if part["type"] in _WORDS)))


def attachments(parts: Iterable[Part] | None) -> list[Part]:
    """Those that are not words."""
    return [part for part in parts or () if part["type"] not in _WORDS]


def is_chat_form(part: object) -> bool:
    return isinstance(part, Mapping) and part.get("type") in ("text", "refusal", *_MEDIA)


def text(words: str) -> Part:
    return {"type": "text", "text": words}


def content(words: str, found: Iterable[Part | None]) -> str | list[Part]:
    """A message's content: plain text, unless it has attachments."""
    attached = [part for part in found if part]
    return [*([text(words)] if words else []), *attached] if attached else words


def media(url: str, media_type: str | None, name: str | None = None) -> Part:
    """The part for a URL, which may be a data URL."""
    kind, _, subtype = (media_type or "").partition("/")
    if kind == "image":
        return {"type": "image_url", "image_url": {"url": url}}
    if kind == "audio" and url.startswith("data:"):
        audio = {"data": url.partition(",")[2], "format": "mp3" if subtype == "mpeg" else subtype}
        return {"type": "input_audio", "input_audio": audio}
    return {"type": "file", "file": {"file_data": url} | ({"filename": name} if name else {})}


def location(part: Part) -> tuple[str, str | None] | None:
    """The URL and the media type, if known, of an image, audio or file. The reverse of `media`."""
    if part["type"] not in _MEDIA or not (url := _source(part)):
        return None
    if part["type"] == "input_audio":
        subtype = part["input_audio"].get("format") or "wav"
        url = f"data:audio/{'mpeg' if subtype == 'mp3' else subtype};base64,{url}"
    if url.startswith("data:"):
        return url, url[5:200].partition(",")[0].partition(";")[0]
    return (url, "image/*" if part["type"] == "image_url" else None) if "://" in url[:20] else None


def converted(block: object) -> Part | None:
    """An image, audio or file of the Responses API, Anthropic or LangChain, as a part. None for anything else."""
    if not isinstance(block, Mapping):
        return None
    kind, source = block.get("type"), block.get("source")
    part: Part | None = None
    if kind in ("input_image", "image_url") and isinstance(url := block.get("image_url"), str):
        part = {"type": "image_url", "image_url": {"url": url} | _some(block, "detail")}
    elif kind == "input_image" and block.get("file_id"):
        part = {"type": "file", "file": _some(block, "file_id")}
    elif kind == "input_file":
        file = _some(block, "file_data", "file_id", "filename")
        part = {
            "type": "file",
            "file": file | ({"file_data": block["file_url"]} if block.get("file_url") else {}),
        }
    elif isinstance(kind, str) and kind in _MEDIA and isinstance(block.get(kind), Mapping):
        part = dict(block)
    elif kind in ("image", "document", "audio", "file"):
        holder = source if isinstance(source, Mapping) else block
        media_type = str(holder.get("media_type") or holder.get("mime_type") or f"{kind}/*")
        data = holder.get("base64") or (
            "base64" in (holder.get("type"), holder.get("source_type")) and holder.get("data")
        )
        if isinstance(url := f"data:{media_type};base64,{data}" if data else holder.get("url"), str):
            part = media(url, media_type)
    return part if part and _source(part) else None


def for_responses(part: Part) -> Part:
    """The part as the Responses API takes it in a request."""
    kind = part["type"]
    if kind in _WORDS:
        return {"type": "input_text", "text": part[_WORDS[kind]]}
    if kind == "image_url":
        return {"type": "input_image", "image_url": _source(part), "detail": part[kind].get("detail", "auto")}
    if kind == "file":
        file = dict(part[kind])
        if str(file.get("file_data")).startswith(("http://", "https://")):
            file["file_url"] = file.pop("file_data")
        return {"type": "input_file", **file}
    return part


def _some(block: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: block[key] for key in keys if block.get(key)}
