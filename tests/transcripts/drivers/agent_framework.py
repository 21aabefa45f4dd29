"""A conversation through Agent Framework."""

import asyncio

from tests.integrations.scripted_chat_client import ScriptedClient  # switches telemetry off

# isort: split
import agent_framework as af

from pgmemory.integrations.agent_framework import PgHistoryProvider, PgMemoryProvider
from tests.transcripts.drivers.scripts import (
    PLANTED,
    SYSTEM,
    TOKENS,
    Call,
    Driver,
    crash,
    redacted,
    send,
)

_ONLY_WHOLE_RUNS = "providers are told only of a run that has ended, so that its hooks can forbid storing it"


class AgentFramework(Driver):
    """With a PgHistoryProvider. A client that edits sends the whole conversation."""

    cannot = {  # noqa: RUF012
        "stream left early": _ONLY_WHOLE_RUNS,
        "login": "a consent request holds a link, and the token never enters a message",
        "extra content": "a tool's images and text stay inside its result",
        "handoff": "the handoff builder is a package of its own, and its agents run as those of a workflow do",
    }
    keeps_history = True

    def agent(self, tools=(), **options):
        script = self.script

        class Client(ScriptedClient):
            def _inner_get_response(self, *, messages, options, **kwargs):
                reply = script.answer(
                    [options.get("instructions") or "", *(message.text for message in messages)]
                )
                if isinstance(reply, Call):
                    arguments = {"task": PLANTED} if reply.name == "delegate" else {}
                    reply = [af.Content.from_function_call(script.call_id, reply.name, arguments=arguments)]
                self.replies, self.usage = [reply], {"input_token_count": TOKENS}
                return super()._inner_get_response(messages=messages, options=options, **kwargs)

        history = (
            PgHistoryProvider(self.store, user_id="ana") if self.memory else af.InMemoryHistoryProvider()
        )
        history = [history] if self.keeps_history else []
        providers = self.ordered(PgMemoryProvider(self.store, user_id="ana"), *history)
        return af.Agent(Client(), SYSTEM, tools=list(tools), context_providers=providers, **options)

    def build(self):
        @af.agent_middleware
        async def redact(context, call_next):
            context.messages = [af.Message(each.role, [redacted(each.text)]) for each in context.messages]
            await call_next()

        sends = af.tool(
            send, approval_mode="always_require" if self.options.get("approves") else "never_require"
        )
        self.own = self.agent(
            [sends, crash, self.agent(name="delegate").as_tool()],
            name="first",
            middleware=[redact] if self.options.get("redacts") else None,
            compaction_strategy=af.SlidingWindowStrategy(keep_last_groups=2)
            if self.options.get("trims")
            else None,
        )
        self.session, self.kept = self.own.create_session(session_id="chat"), []
        if self.options.get("nests"):
            self.workflow = af.WorkflowBuilder(
                start_executor=af.AgentExecutor(self.own, session=self.session)
            ).build()

    def run(self, earlier, said):
        sent = [*earlier, said]
        if not self.keeps_history:
            self.session.state.pop("in_memory", None)  # the history that an agent adds by itself
        if self.options.get("nests"):
            [self.response] = asyncio.run(self.workflow.run(sent)).get_outputs()
        else:
            self.response = asyncio.run(self.own.run(sent, session=self.session))
        self.kept += [said, *self.response.messages]

    def say(self, text):
        self.before_request, self.asked = list(self.kept), text
        self.run([] if self.keeps_history else self.kept, af.Message("user", [text]))

    retry = say

    def edit(self, text):
        self.kept = list(self.before_request)
        self.run(self.before_request, af.Message("user", [text]))

    def regenerate(self):
        self.edit(self.asked)

    def notify(self):
        def report(context: af.FunctionInvocationContext) -> str:
            """Reports."""
            injector.enqueue_messages(context.session, af.Message("user", [PLANTED]))
            return "started"

        injector = af.MessageInjectionMiddleware()
        self.script.replies.append(Call("report"))
        self.own = self.agent(
            [report], middleware=[injector], require_per_service_call_history_persistence=True
        )
        self.say("Start")

    def approve(self):
        answers = [each.to_function_approval_response(True) for each in self.response.user_input_requests]
        self.run([] if self.keeps_history else self.kept, af.Message("user", answers))

    def streamed(self, text):
        async def run():
            return [update.text async for update in self.own.run(text, session=self.session, stream=True)]

        return asyncio.run(run())

    def history(self):
        return [message.text for message in self.kept]


class StatelessAgentFramework(AgentFramework):
    """With only a PgMemoryProvider. The client sends the whole conversation each time."""

    cannot = AgentFramework.cannot | {"notification": "only a history that stores each call is handed those"}
    keeps_history = False
