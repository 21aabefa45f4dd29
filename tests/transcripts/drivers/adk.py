"""A conversation through Google ADK."""

import asyncio
from contextlib import aclosing

from fastapi.openapi.models import HTTPBearer
from google import adk
from google.adk.apps import App
from google.adk.auth import AuthConfig
from google.adk.models import BaseLlm, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.sessions import InMemorySessionService
from google.adk.tools import AgentTool, FunctionTool, ToolContext, preload_memory
from google.genai import types

from pgmemory.integrations.adk import PgMemoryService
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


class ADK(Driver):
    cannot = {  # noqa: RUF012
        "extra content": "a tool gives only its response",
        "notification": "only the Runner's caller adds a user's event",
        "asking again": "a rewind takes the request back too, and the caller says it anew",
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
