"""A prompt that Google AI Studio saved: one conversation, in chunks."""

from collections.abc import Iterator, Mapping

from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import blocks, openai, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import REASONING, Reading

_STATISTICS = ("tokencount", "finishreason", "isedited", "thinkingbudget", "thoughtsignatures")


def conversation(record: Fields, line: int, reading: Reading) -> Chat | None:
    settings = values.optional_fields(record.get("runsettings"), "runSettings")
    return build_chat(
        reading,
        line,
        _turns(record, reading),
        label=values.name(record.get("id")),
        title=values.text(record.get("title")),
        metadata=values.filled({"model": settings.get("model")}),
        user_id=values.user_id(record),
    )


def _turns(record: Fields, reading: Reading) -> Iterator[Turn]:
    yield from blocks.system(record.get("systeminstruction"))
    prompt = values.optional_fields(record["chunkedprompt"], "chunkedPrompt")
    for value in values.items(prompt.get("chunks"), "chunks"):
        chunk = values.fields(value, "a chunk")
        if chunk.pop("isthought", None):
            reading.skip(REASONING)
            continue
        role, time = values.role(chunk.pop("role", None)), reading.time(chunk.pop("createtime", None))
        user_id = values.user_id(chunk)
        # The parts repeat the text, in the pieces that it was streamed in.
        parts = values.items(chunk.pop("parts", None), "parts")
        pieces = [values.content([p]) for p in parts if not (isinstance(p, Mapping) and p.get("thought"))]
        words = values.content(chunk.pop("text", None))[0] or "".join(piece for piece, _ in pieces)
        others = [part for _, found in pieces for part in found]
        # Such as a driveImage or an inlineFile.
        others += [
            {key: item} for key, item in sorted(values.filled(chunk).items()) if key not in _STATISTICS
        ]
        turn = Turn(role, words, time=time, user_id=user_id)
        yield from openai.with_tools(turn, others)
