"""Turning turns into facts and summaries. A learner is any callable from a `Batch` to a `Learned`."""

from typing import TYPE_CHECKING

from pgmemory.models.learning import Batch, Ended, Learned, Learner, LearnerError, NewFact

if TYPE_CHECKING:
    from pgmemory.learning.llm import LLMLearner

__all__ = ["Batch", "Ended", "LLMLearner", "Learned", "Learner", "LearnerError", "NewFact"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """LLMLearner needs the extra `llm`, and is imported when it is first used."""
        if name != "LLMLearner":
            raise AttributeError(f"module 'pgmemory.learning' has no attribute {name!r}")
        from pgmemory.learning.llm import LLMLearner

        return LLMLearner
