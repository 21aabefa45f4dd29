"""A conversation through the OpenAI Agents SDK."""

import asyncio

import agents
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from agents.usage import Usage

from pgmemory.integrations.openai_agents import PgRunHooks, PgSession
from tests.transcripts.drivers.scripts import (
    PLANTED,
    SYSTEM,
    TOKENS,
    Call,
    Driver,
    send,
)


class OpenAIAgents(Driver):
    """A session is the framework's own history, so the Runner decides what is added."""

    cannot = {  # noqa: RUF012
        "login": "credentials go in the run's context, and never in an item",
        "extra content": "a tool's images and text stay inside its output",
        "notification": "the Runner adds no user item of its own",
        "subgraph": "there are no graphs",
        "redaction": "the Runner hands a session the input before any filter sees it; redact it before the run",
        "retry": "the Runner stores the input of each attempt, in any session",
        "failed tool": "a tool's error becomes its output, as in the other scenarios' steps",
        "asking again": "the caller pops the request too, and says it anew",
        "block": "a session recalls nothing",
    }

    def build(self):
        def respond(call):
            reply = self.script.answer(
                [call.system_instructions, *(str(item.get("content")) for item in call.input)]
            )
            if isinstance(reply, Call):
                arguments = {"input": PLANTED} if reply.name == "delegate" else {}
                item = function_call(reply.name, arguments, call_id=self.script.call_id)
            else:
                item = assistant_message(reply)
            return ModelStep([item], Usage(requests=1, input_tokens=TOKENS))

        def agent(name, **options):
            model = ScriptedModel([ModelStep.respond(respond) for _ in range(20)])
            return agents.Agent(name, instructions=SYSTEM, model=model, **options)

        agents.set_tracing_disabled(True)
        sends = agents.function_tool(send, needs_approval=bool(self.options.get("approves")))
        handoff = agents.handoff(agent("second"), tool_name_override="hand_over")
        self.own = agent(
            "first", tools=[sends, agent("inner").as_tool("delegate", "Asks")], handoffs=[handoff]
        )
        limit = {"limit": 2} if self.options.get("trims") else None
        self.session = PgSession("chat", self.store, user_id="ana", session_settings=limit)
        self.given = {"session": self.session, "hooks": PgRunHooks(self.session)}

    def say(self, said):
        self.asked, self.result = said, asyncio.run(agents.Runner.run(self.own, said, **self.given))

    def edit(self, text):
        while asyncio.run(self.session.pop_item()).get("role") != "user":
            pass
        self.say(text)

    def regenerate(self):
        self.edit(self.asked)

    def approve(self):
        state = self.result.to_state()
        state.approve(self.result.interruptions[0])
        self.say(state)

    def leave(self, text):
        async def run():
            result = agents.Runner.run_streamed(self.own, text, **self.given)
            async for event in result.stream_events():
                if event.type == "raw_response_event":
                    result.cancel()

        asyncio.run(run())
