"""A scripted model, and a team that uses it."""

import asyncio
import json
import zlib
from typing import ClassVar

from metagpt.actions import Action, UserRequirement
from metagpt.actions.action_node import ActionNode
from metagpt.provider.base_llm import BaseLLM
from metagpt.roles import Role
from metagpt.team import Team


class ScriptedLLM(BaseLLM):
    """Its answer depends on the whole prompt, so one difference in a memory changes all that follows."""

    prompts: ClassVar[list] = []
    down = False

    def __init__(self, config):
        self.config = config

    async def acompletion_text(self, messages, stream=False, timeout=None):
        if self.down:
            raise ConnectionError("the model is down")
        self.prompts.append(messages)
        mark = zlib.crc32(json.dumps(messages).encode())
        if "[CONTENT]" not in messages[-1]["content"]:
            return f"draft {mark} of the lighthouse story"
        review = {"Verdict": f"revise {mark}", "Notes": ["shorter"], "Score": 3, "Counts": {"words": 9}}
        return f"[CONTENT]{json.dumps(review)}[/CONTENT]"

    async def _achat_completion(self, messages, timeout=None):
        raise AssertionError("only acompletion_text is scripted")

    acompletion = _achat_completion_stream = _achat_completion


def review_node():
    fields = [("Verdict", str, "fine"), ("Notes", list[str], []), ("Score", int, 1), ("Counts", dict, {})]
    return ActionNode.from_children(
        "Review", [ActionNode(key, kind, f"the {key}", example) for key, kind, example in fields]
    )


class Draft(Action):
    async def run(self, history):
        return await self._aask(f"Write, given {history}")


class Review(Action):
    async def run(self, history):
        return await review_node().fill(context=str(history), llm=self.llm)


class Writer(Role):
    name: str = "writer"
    profile: str = "Writer"

    def __init__(self, **fields):
        super().__init__(**fields)
        self.set_actions([Draft])
        self._watch([UserRequirement, Review])


class Reviewer(Role):
    name: str = "reviewer"
    profile: str = "Reviewer"

    def __init__(self, **fields):
        super().__init__(**fields)
        self.set_actions([Review])
        self._watch([Draft])


def new_team():
    team = Team()
    team.hire([Writer(), Reviewer()])
    return team


def run(team, idea="a story about a lighthouse", rounds=3):
    """Team.run gives None instead of raising."""
    assert asyncio.run(team.run(n_round=rounds, idea=idea)) is not None
    return team


def memories(team):
    return {profile: role.rc.memory.get() for profile, role in team.env.roles.items()}
