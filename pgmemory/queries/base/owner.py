"""The owner rule: whose rows a handle reaches, as conditions in SQL. It is written nowhere else.

Each condition of a restricted owner names the parameter `%(owner)s`, which is how `RestrictedDatabase` knows
that a statement has one.
"""

from dataclasses import dataclass
from typing import Self

from pgmemory.errors import Conflict, InvalidInput
from pgmemory.models import checks
from pgmemory.queries.base import fragments

_IS_NOBODY = "%(owner)s::text IS NULL"


@dataclass(frozen=True)
class Owner:
    """The operator, who reaches every row; one user; or nobody, who reaches the rows that have no user."""

    restricted: bool
    user_id: str | None = None

    def __str__(self) -> str:
        return "no user" if self.user_id is None else f"user {self.user_id!r}"

    @classmethod
    def of(cls, user_id: str | None) -> Self:
        """The owner of a row that has this user_id."""
        return cls(True, user_id)

    def for_user(self, user_id: object) -> "Owner":
        """The owner that a `user_id` argument asks for. One that was left out (`...`) changes nothing."""
        return self if user_id is ... else self.narrowed(Owner.of(checks.user_id(user_id)))

    def narrowed(self, wanted: "Owner") -> "Owner":
        if self.restricted and wanted != self:
            raise InvalidInput(
                f"this handle is for {self}, and cannot act for {wanted}; "
                "take another from the store that connect() gave"
            )
        return wanted

    def shared_with(self, other: "Owner") -> "Owner":
        """The owner under which two handles work together, such as a thread and a provider."""
        if self.restricted and other.restricted and self != other:
            raise Conflict(
                f"one of these is for {self}, and the other belongs to another user; give both the same"
            )
        return self if self.restricted else other

    def require_operator(self, what: str) -> None:
        if self.restricted:
            raise InvalidInput(
                f"{what} reaches every user's rows, and this store is for {self}; "
                "call it on the store that connect() gave"
            )

    def require_author(self, user_id: str | None) -> None:
        """Only the operator writes a message in another's name."""
        if self.restricted and user_id != self.user_id:
            raise InvalidInput(
                f"this handle is for {self}, and the message is for {Owner.of(user_id)}; "
                "write a guest's message through store.thread(id), with no user_id"
            )

    def rows(self, alias: str) -> str:
        """The row, of a table that has a user_id, is this owner's."""
        if not self.restricted:
            return "true"
        if self.user_id is None:
            return f"({alias}.user_id IS NULL AND {_IS_NOBODY})"
        return f"{alias}.user_id = %(owner)s"

    @property
    def messages(self) -> str:
        """Across threads: `m` is this owner's. A message with no user belongs to its thread's."""
        if self != NOBODY:
            return self.rows("m")
        thread_user = (
            "SELECT user_id FROM pgmemory.threads WHERE namespace = %(namespace)s AND id = m.thread_id"
        )
        return f"{self.rows('m')} AND ({thread_user}) IS NULL"

    @property
    def thread(self) -> str:
        """%(thread_id)s is this owner's, or is nobody's and empty. Otherwise the statement fails with a Conflict."""
        if not self.restricted:
            return "true"
        return f"""coalesce((
    SELECT CASE WHEN {self.rows("t")} THEN true WHEN {UNCLAIMED} THEN true
                ELSE pgmemory._refuse_thread(t.id, %(owner)s, t.user_id IS NULL) END
    FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = %(thread_id)s), true)"""

    @property
    def messages_of_thread(self) -> str:
        """Within %(thread_id)s: its user reaches every `m`, guests' too. Nobody reaches no user's."""
        return f"{self.thread} AND {self.rows('m')}" if self == NOBODY else self.thread

    @property
    def may_write(self) -> str:
        """For an upsert of a thread `t`. It goes by that row alone, which is all that a lock holds still."""
        if self.user_id is None:
            return self.rows("t")
        return f"({self.rows('t')} OR t.user_id IS NULL AND t.last_seq = 0)"


OPERATOR = Owner(restricted=False)
NOBODY = Owner.of(None)

# The thread `t` can become a user's without giving them anything.
UNCLAIMED = f"""t.user_id IS NULL AND NOT EXISTS (
        SELECT FROM pgmemory.messages held
        WHERE held.namespace = %(namespace)s AND held.thread_id = t.id AND {fragments.live("held")} OFFSET 0)"""
