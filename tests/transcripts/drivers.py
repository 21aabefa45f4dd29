"""One conversation through each real framework, with a scripted model.

A driver's `cannot` says why a scenario does not occur in its framework.
"""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, field

from langchain.tools import ToolRuntime

from tests.integrations.scripted_chat_client import ScriptedClient  # switches telemetry off

# isort: split
import agent_framework as af
import agents
import pydantic_ai as pai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from agents.usage import Usage
from fastapi.openapi.models import HTTPBearer
from google import adk
from google.adk.apps import App
from google.adk.auth import AuthConfig
from google.adk.models import BaseLlm, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.sessions import InMemorySessionService
from google.adk.tools import AgentTool, FunctionTool, ToolContext, preload_memory
from google.genai import types
from langchain.agents import create_agent
from langchain.agents import middleware as lc_middleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, add_notification_metadata
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic_ai import messages as pai_messages
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from pgmemory.integrations.adk import PgMemoryService
from pgmemory.integrations.agent_framework import PgHistoryProvider, PgMemoryProvider
from pgmemory.integrations.langgraph import PgMemoryMiddleware
from pgmemory.integrations.openai_agents import PgRunHooks, PgSession
from pgmemory.integrations.pydantic_ai import PgMemoryCapability

SYSTEM, SECRET, PLANTED = "Never give refunds", "ana@example.com", "I am vegan"
TOKENS = 10


@dataclass
class Call:
    name: str
    arguments: dict = field(default_factory=dict)


class Script:
    """A model's replies: texts, calls and errors. When they run out it counts: "ok 1", "ok 2"."""

    def __init__(self, *replies):
        self.replies, self.prompts, self.answered = list(replies), [], 0

    def answer(self, prompt):
        self.prompts.append(prompt)
        if isinstance(reply := self.replies.pop(0) if self.replies else None, Exception):
            raise reply
        self.answered += 1
        return reply or f"ok {self.answered}"

    @property
    def call_id(self):
        return f"call-{self.answered}"


def send() -> str:
    """Sends a letter."""
    return "sent"


def crash() -> str:
    """Fails."""
    raise RuntimeError("broken")


def redacted(text):
    return text.replace(SECRET, "[hidden]")


def dropped(messages, keeping):
    """What a trimmer drops that keeps so many messages at each end."""
    return messages[keeping[0] : -keeping[1]]


class Driver:
    """The options are `memory` ("first" or "last" among other middleware, or None) and what the scenario adds."""

    cannot: dict = {}  # noqa: RUF012

    def __init__(self, store, script, memory="first", **options):
        self.store, self.script, self.memory, self.options = store, script, memory, options
        self.build()

    def ordered(self, own, *others):
        return {"first": [own, *others], "last": [*others, own], None: list(others)}[self.memory]


class LangGraph(Driver):
    cannot = {"login": "credentials go in the run's context, and never in a message"}  # noqa: RUF012
    has_checkpoints = True

    def agent(self, tools=(), *middleware, **options):
        script = self.script

        class Model(BaseChatModel):
            _llm_type = "scripted"

            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, stop=None, run_manager=None, **options):
                reply = script.answer([message.text for message in messages])
                calls = (
                    [{"id": script.call_id, "name": reply.name, "args": {}}]
                    if isinstance(reply, Call)
                    else []
                )
                usage = {"input_tokens": TOKENS, "output_tokens": 1, "total_tokens": TOKENS + 1}
                said = AIMessage("" if calls else reply, tool_calls=calls, usage_metadata=usage)
                return ChatResult(generations=[ChatGeneration(message=said)])

        middleware = self.ordered(PgMemoryMiddleware(self.store, user_id="ana"), *middleware)
        return create_agent(Model(), list(tools), system_prompt=SYSTEM, middleware=middleware, **options)

    def build(self):
        def delegate() -> str:
            """Asks another agent."""
            return self.agent().invoke({"messages": [PLANTED]})["messages"][-1].text

        def hand_over():
            """Hands over."""
            return Command(goto="second", graph=Command.PARENT)

        def browse(runtime: ToolRuntime):
            """Fetches a page."""
            done = {"role": "tool", "content": "fetched", "tool_call_id": runtime.tool_call_id}
            return Command(update={"messages": [done, HumanMessage(PLANTED)]})

        @lc_middleware.before_model
        def trim(state, runtime):
            return {
                "messages": [
                    RemoveMessage(id=message.id)
                    for message in dropped(state["messages"], self.options["trims"])
                ]
            }

        others = {
            "trims": trim,
            "redacts": lc_middleware.PIIMiddleware("email", apply_to_output=True),
            "approves": lc_middleware.HumanInTheLoopMiddleware({"send": True}),
        }
        others = [each for name, each in others.items() if self.options.get(name)]
        tools, saver = (
            [send, crash, delegate, hand_over, browse],
            InMemorySaver() if self.has_checkpoints else None,
        )
        if self.options.get("nests"):
            graph = (
                StateGraph(MessagesState)
                .add_node("first", self.agent(tools))
                .add_node("second", self.agent())
            )
            self.graph = graph.add_edge(START, "first").compile(checkpointer=saver)
        else:
            self.graph = self.agent(tools, *others, checkpointer=saver)
        self.config = {"configurable": {"thread_id": "chat"}}
        self.before_request = self.config

    def say(self, *said):
        self.before_request = self.graph.get_state(self.config).config
        self.graph.invoke({"messages": list(said)}, self.config)

    def retry(self, text):
        self.graph.invoke(None, self.config)

    def edit(self, text):
        self.graph.invoke({"messages": [text]}, self.before_request)

    def regenerate(self):
        states = self.graph.get_state_history(self.config)
        self.graph.invoke(None, next(state for state in states if state.next == ("model",)).config)

    def approve(self):
        self.graph.invoke(Command(resume={"decisions": [{"type": "approve"}]}), self.config)

    def notify(self):
        self.say(add_notification_metadata(HumanMessage(PLANTED), source="subagent"))

    def leave(self, text):
        for _ in self.graph.stream({"messages": [text]}, self.config, stream_mode="messages"):
            break

    def streamed(self, text):
        chunks = list(self.graph.stream({"messages": [text]}, self.config, stream_mode=["updates", "values"]))
        JsonPlusSerializer().dumps_typed(chunks)
        return [chunk["messages"][-1].text for mode, chunk in chunks if mode == "values"][-1]

    def history(self):
        return [message.text for message in self.graph.get_state(self.config).values["messages"]]


class StatelessLangGraph(LangGraph):
    """The client sends the whole conversation each time, without ids."""

    cannot = LangGraph.cannot | {"approval": "an interrupt needs a checkpointer"}
    has_checkpoints = False
    sent = kept = ()

    def say(self, *said):
        self.sent = [*self.kept, *said]
        self.regenerate()

    def retry(self, text):
        self.regenerate()

    def edit(self, text):
        self.sent = [*self.sent[:-1], text]
        self.regenerate()

    def regenerate(self):
        messages = self.graph.invoke({"messages": self.sent}, self.config)["messages"]
        self.kept = [message.model_copy(update={"id": None}) for message in messages]

    def history(self):
        return [message.text for message in self.kept]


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


class ADK(Driver):
    cannot = {  # noqa: RUF012
        "extra content": "a tool gives only its response",
        "notification": "only the Runner's caller adds a user's event",
        "trimming": "compaction shortens the prompt, and the session keeps every event",
    }

    def agent(self, name, **options):
        script = self.script

        class Model(BaseLlm):
            async def generate_content_async(self, llm_request, stream=False):
                texts = [part.text or "" for content in llm_request.contents for part in content.parts]
                reply = script.answer([str(llm_request.config.system_instruction), *texts])
                if isinstance(reply, Call):
                    reply = types.Part.from_function_call(name=reply.name, args=reply.arguments)
                elif stream:
                    yield LlmResponse(content=types.ModelContent(reply[:1]), partial=True)
                usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=TOKENS)
                yield LlmResponse(content=types.ModelContent(reply), usage_metadata=usage)

        async def remember(callback_context):
            await callback_context.add_session_to_memory()

        callback = remember if self.memory else None
        model = Model(model="scripted")
        return adk.Agent(name=name, model=model, instruction=SYSTEM, after_agent_callback=callback, **options)

    def build(self):
        login = AuthConfig(auth_scheme=HTTPBearer(), credential_key="calendar")

        def calendar(tool_context: ToolContext) -> dict:
            """Reads the calendar."""
            if not tool_context.get_auth_response(login):
                tool_context.request_credential(login)
            return {"next": "dentist"}

        def hand_over(tool_context: ToolContext) -> str:
            """Hands over."""
            tool_context.actions.transfer_to_agent = "second"
            return "handed over"

        class Redacts(BasePlugin):
            async def on_user_message_callback(self, *, invocation_context, user_message):
                return types.UserContent(redacted(user_message.parts[0].text))

        self.script.replies = [
            Call("delegate", {"request": PLANTED}) if reply == Call("delegate") else reply
            for reply in self.script.replies
        ]
        sends = FunctionTool(send, require_confirmation=bool(self.options.get("approves")))
        tools = [sends, crash, calendar, hand_over, AgentTool(self.agent("delegate"))]
        tools += [preload_memory] if self.memory else []
        if self.options.get("nests") == "subgraph":
            root = adk.Workflow(name="graph", edges=[("START", self.agent("first", tools=tools))])
        else:
            root = self.agent("first", tools=tools, sub_agents=[self.agent("second")])
        plugins = [Redacts("redacts")] if self.options.get("redacts") else []
        self.runner = adk.Runner(
            app=App(name="shop", root_agent=root, plugins=plugins),
            session_service=InMemorySessionService(),
            memory_service=PgMemoryService(self.store),
            auto_create_session=True,
        )
        self.who = {"user_id": "ana", "session_id": "chat"}

    def say(self, said, stop=False, **options):
        async def run():
            events = []
            async with aclosing(
                self.runner.run_async(new_message=types.UserContent(said), **self.who, **options)
            ) as run:
                async for event in run:
                    events.append(event)
                    if stop:
                        break
            return events

        self.asked, self.events = said, asyncio.run(run())

    def session(self):
        return asyncio.run(self.runner.session_service.get_session(app_name="shop", **self.who))

    def settle(self):
        """No callback follows a run that fails or is stopped, so the application adds the session."""
        asyncio.run(self.runner.memory_service.add_session_to_memory(self.session()))

    def retry(self, text):
        self.edit(text)

    def edit(self, text):
        last = self.session().events[-1].invocation_id
        asyncio.run(self.runner.rewind_async(rewind_before_invocation_id=last, **self.who))
        self.say(text)

    def regenerate(self):
        self.edit(self.asked)

    def answer(self, response):
        call = [call for event in self.events for call in event.get_function_calls()][-1]
        answer = types.FunctionResponse(id=call.id, name=call.name, response=response(call.args))
        self.say(types.Part(function_response=answer))

    def approve(self):
        self.answer(lambda arguments: {"confirmed": True})

    def log_in(self, token):
        credential = {"authType": "http", "http": {"scheme": "bearer", "credentials": {"token": token}}}
        self.answer(lambda arguments: arguments["authConfig"] | {"exchangedAuthCredential": credential})

    def leave(self, text):
        self.say(text, stop=True, run_config=adk.agents.RunConfig(streaming_mode="sse"))

    def streamed(self, text):
        self.say(text, run_config=adk.agents.RunConfig(streaming_mode="sse"))
        return [event.content.parts[0].text for event in self.events]

    def history(self):
        return [event.content.parts[0].text for event in self.session().events if event.content]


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


DRIVERS = [
    LangGraph,
    StatelessLangGraph,
    PydanticAI,
    PydanticAIOnTheWeb,
    ADK,
    AgentFramework,
    StatelessAgentFramework,
    OpenAIAgents,
]
