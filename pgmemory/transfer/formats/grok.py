"""Grok's data export, prod-grok-backend.json: {conversation, responses} for each conversation."""

import re

from pgmemory.transfer.chats import Chat, Turn, build_chat
from pgmemory.transfer.formats import blocks, branches, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import REASONING, Reading

# It stands for a footnote, and holds only the footnote's number.
_CITATION = re.compile(r"<grok:render\b[^<>]*>\s*(?:<argument\b[^<>]*>[^<>]*</argument>\s*)*</grok:render>")
_ATTACHED = ("file_attachments", "generated_image_urls", "web_search_results")


def conversation(record: Fields, line: int, reading: Reading) -> Chat | None:
    about = values.fields(record["conversation"], "conversation")
    nodes = map(_node, values.items(record["responses"], "responses"))
    shown = branches.shown(nodes, values.name(about.get("leaf_response_id")), reading)
    return build_chat(
        reading,
        line,
        (turn for node in shown for turn in _turns(node, reading)),
        thread_id=values.name(values.first(about, "id", "conversation_id", "_id")),
        title=values.text(about.get("title")),
        time=reading.time(about.get("create_time")),
        user_id=values.user_id(about) or values.user_id(record),
    )


def _node(value: object) -> branches.Node:
    response = values.fields(values.fields(value).get("response", value), "a response")
    return branches.Node(
        values.name(values.first(response, "_id", "response_id", "id")),
        values.name(response.get("parent_response_id")),
        response.get("create_time"),
        response,
    )


def _turns(node: branches.Node, reading: Reading) -> list[Turn]:
    response = node.message
    # The sender of a reply can be the model's name.
    role = values.known_role(values.role(response.get("sender"))) or "assistant"
    reading.skip(REASONING, bool(response.get("thinking_trace") or response.get("agent_thinking_traces")))
    words, parts = values.content(response.get("message"))
    return blocks.as_one_message(
        role,
        [Turn(role, _CITATION.sub("", words))],
        message_id=node.id,
        time=reading.time(node.time),
        user_id=values.user_id(response),
        model=response.get("model"),
        attached={"parts": parts} | {key: response.get(key) for key in _ATTACHED},
    )
