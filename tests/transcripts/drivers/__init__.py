"""One conversation through each real framework, with a scripted model.

A driver's `cannot` says why a scenario does not occur in its framework.
"""

from tests.transcripts.drivers.adk import ADK
from tests.transcripts.drivers.agent_framework import AgentFramework, StatelessAgentFramework
from tests.transcripts.drivers.langgraph import LangGraph, StatelessLangGraph
from tests.transcripts.drivers.openai_agents import OpenAIAgents
from tests.transcripts.drivers.pydantic_ai import PydanticAI, PydanticAIOnTheWeb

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
