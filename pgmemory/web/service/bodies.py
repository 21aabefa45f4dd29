"""What requests and replies hold. The store checks the values; these give them their names and JSON types."""

from datetime import datetime
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from pgmemory.models import checks

# The gate routes on the path as it was sent, so that an id can hold a slash.
PathId = Annotated[str, AfterValidator(lambda sent: checks.identifier(unquote(sent, errors="strict"), "it"))]
Name = Annotated[str, Field(min_length=1, max_length=checks.MAX_ID_BYTES)]
Names = Name | Annotated[list[Name], Field(fail_fast=True)]
Time = Annotated[
    str, Field(description="ISO 8601; UTC if it has no offset.", examples=["2030-05-17T09:30:00Z"])
]
Seconds = Annotated[float, Field(gt=0, le=checks.MAX_SECONDS, description="Seconds until it expires.")]
Count = Annotated[int, Field(ge=0, le=checks.MAX_ROWS)]
Limit = Annotated[int, Field(ge=0, le=1000)]
Distance = Annotated[float, Field(ge=0, description="A cosine distance, from 0 to 2.")]
Object = dict[str, Any]
Objects = Annotated[list[Object], Field(fail_fast=True)]
Conversation = Annotated[
    list[str | Object],
    Field(fail_fast=True, description="Texts, or messages as OpenAI, Anthropic or the AI SDK write them."),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _one_unknown(cls, sent: Any) -> Any:
        """Of the unknown fields, only the first is left for pydantic, which makes an error of each."""
        if not isinstance(sent, dict) or len(sent) <= len(cls.model_fields):
            return sent
        unknown = next(name for name in sent if name not in cls.model_fields)
        return {name: sent[name] for name in (*cls.model_fields, unknown) if name in sent}

    def given(self, *but: str) -> dict[str, Any]:
        """The fields that were sent with a value, as arguments for the store."""
        return {name: value for name, value in self if value is not None and name not in but}


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class ToolCall(Reply):
    id: str
    name: str
    arguments: Any


class Message(Reply):
    id: str
    thread_id: str
    seq: int
    role: str
    content: str
    parts: list[Object] | None
    cause_by: str | None
    sent_from: str | None
    send_to: Annotated[list[str], AfterValidator(sorted)]
    instruct_content: Any
    tool_calls: list[ToolCall]
    tool_call_id: str | None
    is_error: bool
    model: str | None
    usage: Object | None
    metadata: Object
    payload: Any
    user_id: str | None
    space_id: str | None
    agent_id: str | None
    created_at: datetime
    expires_at: datetime | None


class Fact(Reply):
    id: str
    content: str
    key: str | None
    pinned: bool
    metadata: Object
    user_id: str | None
    space_id: str | None
    agent_id: str | None
    application_id: str | None
    source_thread_id: str | None
    source_message_id: str | None
    valid_from: datetime
    valid_to: datetime | None
    created_at: datetime
    expires_at: datetime | None
