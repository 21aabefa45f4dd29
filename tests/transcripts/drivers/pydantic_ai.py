"""A conversation through Pydantic AI."""

import asyncio

import pydantic_ai as pai
from pydantic_ai import messages as pai_messages
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from pgmemory.integrations.pydantic_ai import PgMemoryCapability
from tests.transcripts.drivers.scripts import (
    PLANTED,
    SYSTEM,
    TOKENS,
    Call,
    Driver,
    crash,
    dropped,
    redacted,
    send,
)


class PydanticAI(Driver):
    cannot = {  # noqa: RUF012
        "login": "credentials go in the run's deps, and never in a message",
        "subgraph": "a graph's nodes start plain runs",
    }

    def agent(self, tools=(), *others):
        def answer(messages):
            parts = [part for message in messages for part in message.parts]
            return self.script.answer([str(getattr(part, "content", "")) for part in parts])

        def whole(messages, info):
            reply = answer(messages)
            is_call = isinstance(reply, Call)
            part = pai.ToolCallPart(reply.name, {}, self.script.call_id) if is_call else pai.TextPart(reply)
            return pai.ModelResponse([part], usage=RequestUsage(input_tokens=TOKENS, output_tokens=1))

        async def pieces(messages, info):
            for letter in answer(messages):
                yield letter

        return pai.Agent(
            FunctionModel(whole, stream_function=pieces),
            tools=list(tools),
            system_prompt=SYSTEM,
            output_type=[str, pai.DeferredToolRequests, pai.ToolOutput(self.hand_over, name="hand_over")]
            if self.options
            else str,
            capabilities=self.ordered(PgMemoryCapability(self.store, user_id="ana"), *others),
        )

    async def hand_over(self) -> str:
        """Hands over."""
        return (await self.agent().run(PLANTED)).output

    def build(self):
        async def delegate() -> str:
            return (await self.agent().run(PLANTED)).output

        def browse():
            return pai.ToolReturn("fetched", content=PLANTED)

        def report(ctx: pai.RunContext):
            ctx.enqueue(PLANTED)
            return "started"

        def redact(messages):
            for part in (part for message in messages for part in message.parts):
                if isinstance(part, pai.UserPromptPart):
                    part.content = redacted(part.content)
            return messages

        others = {
            "trims": lambda messages: [
                m for m in messages if m not in dropped(messages, self.options["trims"])
            ],
            "redacts": redact,
        }
        others = [ProcessHistory(each) for name, each in others.items() if self.options.get(name)]
        sends = pai.Tool(send, requires_approval=bool(self.options.get("approves")))
        self.own = self.agent([sends, crash, delegate, browse, report], *others)
        self.before_request = self.kept = []

    def run(self, text=None, **options):
        self.result = self.own.run_sync(text, message_history=self.kept, conversation_id="chat", **options)
        self.kept = self.result.all_messages()

    def say(self, text):
        self.before_request, self.asked = self.kept, text
        self.run(text)

    retry = say

    def edit(self, text):
        self.kept = self.before_request
        self.say(text)

    def regenerate(self):
        self.kept = self.kept[:-1]
        self.run()

    def approve(self):
        approvals = {call.tool_call_id: True for call in self.result.output.approvals}
        self.run(deferred_tool_results=pai.DeferredToolResults(approvals=approvals))

    def notify(self):
        self.script.replies.append(Call("report"))
        self.say("Start")

    def leave(self, text):
        async def run():
            async with self.own.run_stream(text, conversation_id="chat") as result:
                async for _ in result.stream_text(debounce_by=None):
                    break

        asyncio.run(run())

    def streamed(self, text):
        async def run():
            async with self.own.run_stream(text, message_history=self.kept) as result:
                return [piece async for piece in result.stream_text(debounce_by=None)]

        return asyncio.run(run())

    def history(self):
        return [str(getattr(part, "content", "")) for message in self.kept for part in message.parts]


class PydanticAIOnTheWeb(PydanticAI):
    """As its web adapters do, the client rebuilds the history from what it shows, and puts the request there too."""

    cannot = PydanticAI.cannot | {
        "approval": "the web adapters keep the waiting call, which is the other driver's case"
    }

    def run(self, text=None, **options):
        kinds = {pai.UserPromptPart: pai.ModelRequest, pai.TextPart: pai.ModelResponse}
        parts = [part for message in self.kept for part in message.parts if type(part) in kinds]
        parts += [pai.UserPromptPart(text)] if text else []
        self.kept = [pai_messages.ModelRequest([pai.SystemPromptPart(SYSTEM)])]
        self.kept += [kinds[type(part)]([type(part)(part.content)]) for part in parts]
        super().run()

    def retry(self, text):
        self.edit(text)
