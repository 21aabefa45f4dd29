"""A chat client for Agent Framework that plays a script, and keeps what it was sent."""

import os

os.environ["AGENT_FRAMEWORK_USER_AGENT_DISABLED"] = "true"

from agent_framework import (
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    FunctionInvocationLayer,
    Message,
)


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def calls(*cities):
    return [
        Content.from_function_call(f"call-{city}", "weather", arguments={"city": city}) for city in cities
    ]


class ScriptedClient(FunctionInvocationLayer, ChatMiddlewareLayer, BaseChatClient):
    """Each reply is a text or a list of contents. When they run out, it says "ok"."""

    def __init__(self, *replies):
        super().__init__()
        self.replies = list(replies)
        self.usage = None
        self.prompts = []
        self.instructions = []

    def _inner_get_response(self, *, messages, stream, options, **kwargs):
        self.prompts.append([(m.role, [c.text or c.result or c.name for c in m.contents]) for m in messages])
        self.instructions.append(options.get("instructions") or "")
        reply = self.replies.pop(0) if self.replies else "ok"

        async def whole():
            message = Message("assistant", [reply] if isinstance(reply, str) else reply)
            return ChatResponse(messages=[message], model="scripted", usage_details=self.usage)

        async def pieces():
            for piece in reply:
                content = Content.from_text(piece) if isinstance(piece, str) else piece
                yield ChatResponseUpdate(role="assistant", contents=[content], model="scripted")
            if self.usage:
                yield ChatResponseUpdate(role="assistant", contents=[Content.from_usage(self.usage)])

        return self._build_response_stream(pieces()) if stream else whole()
