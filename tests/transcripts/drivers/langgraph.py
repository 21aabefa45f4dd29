"""A conversation through LangGraph."""

from langchain.agents import create_agent
from langchain.agents import middleware as lc_middleware
from langchain.tools import ToolRuntime
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, add_notification_metadata
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from pgmemory.integrations.langgraph import PgMemoryMiddleware
from tests.transcripts.drivers.scripts import PLANTED, SYSTEM, TOKENS, Call, Driver, crash, dropped, send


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
