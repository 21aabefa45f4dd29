"""The owner rule: whose rows a handle reaches, as conditions in SQL. SQL clients have it as pgmemory._reaches.

A row is a user's, a space's, a visitor's or general. In a space, a row's user is only its author.

Each condition of a restricted owner names the parameter `%(owner)s` or `%(space)s`, which is how `RestrictedDatabase`
knows that a statement has one.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

from pgmemory.errors import Conflict, InvalidInput
from pgmemory.models import checks
from pgmemory.models.message import Message
from pgmemory.queries.base import fragments


@dataclass(frozen=True)
class Owner:
    """The operator, who reaches every row; a user; a space; a user in a space, its member; or the general rows."""

    restricted: bool
    user_id: str | None = None
    space_id: str | None = None
    # The spaces that its searches also read, and whether this is one of those searches.
    spaces: tuple[str, ...] = ()
    is_searching: bool = False
    # With no user and no space: whether the threads that it begins are visitors', and the thread that it serves.
    # If that thread is a visitor's, the visitor's rows are in reach.
    is_visitor: bool = False
    visit: str | None = None

    def __str__(self) -> str:
        user = "no user" if self.user_id is None else f"user {self.user_id!r}"
        if self.space_id is None:
            return user
        return f"{user} in space {self.space_id!r}" if self.user_id else f"space {self.space_id!r}"

    @classmethod
    def of(cls, user_id: str | None, space_id: str | None = None) -> Self:
        """The owner of a row that has this user and space."""
        return cls(True, user_id, space_id)

    @property
    def key(self) -> str | None:
        """Whose turn a call waits for. The operator's and the general rows are nobody's in particular."""
        return self.user_id or self.space_id

    @property
    def is_general(self) -> bool:
        return self.restricted and self.user_id is None and self.space_id is None

    @property
    def is_member(self) -> bool:
        """A member reads all of a space and adds to it, and changes only what they wrote."""
        return self.user_id is not None and self.space_id is not None

    @property
    def params(self) -> dict[str, Any]:
        params: dict[str, Any] = {"owner": self.user_id, "space": self.space_id, "visit": self.visit}
        return params | {"spaces": list(self.spaces)} if self.spaces else params

    # Narrowing. Only the operator can give a handle more than it has.

    def for_user(self, user_id: object) -> "Owner":
        """The owner that a `user_id` argument asks for. One that was left out (`...`) changes nothing."""
        if user_id is ...:
            return self
        user_id = checks.user_id(user_id)
        if self.is_general or self.user_id not in (None, user_id):
            raise self._cannot_act_for(Owner.of(user_id))
        return replace(self, restricted=True, user_id=user_id)

    def in_space(self, space_id: object) -> "Owner":
        """Likewise, for a `space_id` argument."""
        if space_id is ...:
            return self
        space_id = checks.space_id(space_id)
        if self.restricted and space_id != self.space_id and not (self.user_id and space_id in self.spaces):
            raise self._cannot_act_for(Owner.of(None, space_id))
        return Owner.of(self.user_id, space_id)

    def as_visitor(self) -> "Owner":
        if self.restricted and not self.is_general:
            raise self._cannot_act_for(GENERAL)
        return replace(self, restricted=True, is_visitor=True)

    def reading(self, spaces: tuple[str, ...], *, given_by: "Owner") -> "Owner":
        """This owner, whose searches also read those spaces."""
        if given_by.restricted and (others := set(spaces) - {*given_by.spaces, given_by.space_id}):
            raise given_by._cannot_act_for(Owner.of(None, min(others)))
        return replace(self, spaces=spaces)

    def visiting(self, thread_id: str | None) -> "Owner":
        return replace(self, visit=thread_id) if self.is_general and thread_id is not None else self

    @property
    def searching(self) -> "Owner":
        return replace(self, is_searching=True) if self.spaces or self.visit else self

    def shared_with(self, other: "Owner") -> "Owner":
        """The owner under which a thread's handle, this one, works with another, such as a provider's."""
        if not (self.restricted and other.restricted):
            return self if self.restricted else other
        if (
            self.is_general != other.is_general
            or other.space_id not in (None, self.space_id)
            or len({self.user_id, other.user_id} - {None}) > 1
        ):
            raise Conflict(
                f"one of these is for {self}, and the other belongs to another user or space; give both the same"
            )
        return replace(
            self, user_id=self.user_id or other.user_id, is_visitor=self.is_visitor or other.is_visitor
        )

    def _cannot_act_for(self, wanted: "Owner") -> InvalidInput:
        return InvalidInput(
            f"this handle is for {self}, and cannot act for {wanted}; take another from the store that connect() gave"
        )

    # Checks.

    def require_operator(self, what: str) -> None:
        if self.restricted:
            raise InvalidInput(
                f"{what} reaches every user's rows, and this store is for {self}; "
                "call it on the store that connect() gave"
            )

    def require_author(self, user_id: str | None) -> None:
        """Only the operator and a space's own store write a message in another's name."""
        if (self.user_id is not None or self.is_general) and user_id != self.user_id:
            raise InvalidInput(
                f"this handle is for {self}, and the message is for {Owner.of(user_id)}; "
                "write a guest's message through store.thread(id), with no user_id"
            )

    def require_source(self, source: Message) -> None:
        """A fact may cite a general message, its writer's own, or one of a space that the writer is in."""
        is_users = self.user_id is not None and (
            source.user_id == self.user_id or source.space_id in self.spaces
        )
        if not (is_users or self.reaches(source) or GENERAL.reaches(source)):
            whose = Owner.of(source.user_id, source.space_id)
            raise InvalidInput(
                f"this handle is for {self}, and the source is a message of {whose}; "
                "leave out source, or store the fact through the store that connect() gave"
            )

    def not_the_author(self, what: str) -> InvalidInput:
        return InvalidInput(
            f"this handle is for {self}, who did not write {what}; "
            f"change what others wrote through store.space({self.space_id!r})"
        )

    def reaches(self, message: Message) -> bool:
        """`rows`, for a message that is not read from the database."""
        if self.space_id is not None:
            return message.space_id == self.space_id
        if self.is_general:
            return message.user_id is None and message.space_id is None
        return not self.restricted or message.user_id == self.user_id

    def may_change(self, message: Message) -> bool:
        return self.reaches(message) and (not self.is_member or message.user_id == self.user_id)

    # Conditions.

    def rows(self, alias: str) -> str:
        """The row, of a table that has a user_id and a space_id, is this owner's, unless it is a visitor's."""
        if self.space_id is not None:
            return f"{alias}.space_id = %(space)s"
        if self.user_id is not None:
            return f"{alias}.user_id = %(owner)s"
        return f"({_has_no_owner(alias)} AND %(owner)s::text IS NULL)" if self.restricted else "true"

    def wrote(self, column: str) -> str:
        """Of the rows in reach, whose author is in this column, those that it may change."""
        return f"{column} IS NOT DISTINCT FROM %(owner)s" if self.is_member else "true"

    @property
    def threads(self) -> str:
        """The thread `t` is in this owner's list."""
        return f"{self.rows('t')} AND NOT t.is_visitor" if self.is_general else self.rows("t")

    def messages(self, *, threads_named: bool = False) -> str:
        """Across threads: `m` is this owner's. A message with no owner belongs to its thread's."""
        if not self.is_general:
            return self._or_in_spaces("m", self.rows("m"))
        found = "true" if threads_named else "(NOT t.is_visitor OR t.id = %(visit)s)"
        thread = f"""SELECT {_has_no_owner("t")} AND {found} FROM pgmemory.threads t
            WHERE t.namespace = %(namespace)s AND t.id = m.thread_id"""
        return self._or_in_spaces("m", f"{self.rows('m')} AND ({thread})")

    @property
    def facts(self) -> str:
        """`f` is this owner's. A visitor's thread has only its own facts, and its searches the general ones too."""
        if not self.is_general:
            return self._or_in_spaces("f", self.rows("f"))
        own = f"{self.rows('f')} AND f.visitor_thread_id IS NULL"
        if self.visit is not None and not self.is_searching:
            is_visit = (
                "SELECT is_visitor FROM pgmemory.threads WHERE namespace = %(namespace)s AND id = %(visit)s"
            )
            own += f" AND NOT coalesce(({is_visit}), {self.is_visitor})"
        return self._or_in_spaces(
            "f", own if self.visit is None else f"({own} OR f.visitor_thread_id = %(visit)s)"
        )

    @property
    def own_facts(self) -> str:
        """Of the facts `f` that a search reads, those that are about whoever is served, and not just known to them."""
        if self.space_id is not None or not self.restricted:
            return self.rows("f") if self.restricted else "false"
        return "f.visitor_thread_id IS NOT NULL" if self.is_visitor else "f.space_id IS NULL"

    def _or_in_spaces(self, alias: str, own: str) -> str:
        if self.is_searching and self.spaces:
            return f"({own} OR {alias}.space_id = ANY(%(spaces)b::text[]))"
        return own

    @property
    def thread(self) -> str:
        """%(thread_id)s is this owner's, or is free to take. Otherwise the statement fails with a Conflict."""
        if not self.restricted:
            return "true"
        return f"""coalesce((
    SELECT CASE WHEN {self.rows("t")} THEN true WHEN {UNCLAIMED} THEN true
                ELSE pgmemory._refuse_thread(t.id, t.user_id, t.space_id, %(owner)s, ARRAY[%(space)s::text]) END
    FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = %(thread_id)s), true)"""

    @property
    def messages_of_thread(self) -> str:
        """Within %(thread_id)s: its owner reaches every `m`, guests' too. A handle with no user reaches no user's."""
        return f"{self.thread} AND {self.rows('m')}" if self.is_general else self.thread

    @property
    def new_thread(self) -> dict[str, str]:
        """The columns that make a thread this owner's, with their values."""
        if self.space_id is not None:
            return {"space_id": "%(space)s", "author_id": "%(owner)s"}
        return {"user_id": "%(owner)s"} | ({"is_visitor": "true"} if self.is_visitor else {})

    @property
    def may_write(self) -> str:
        """For an upsert of a thread `t`: it is as `new_thread` would make it. Only the row counts, which is locked."""
        return f"{self.rows('t')} AND t.is_visitor" if self.is_visitor else self.rows("t")


def _has_no_owner(alias: str) -> str:
    return f"{alias}.user_id IS NULL AND {alias}.space_id IS NULL"


OPERATOR = Owner(restricted=False)
GENERAL = Owner.of(None)

# The thread `t` can be taken without giving its new owner anything.
UNCLAIMED = f"""{_has_no_owner("t")} AND NOT EXISTS (
        SELECT FROM pgmemory.messages held
        WHERE held.namespace = %(namespace)s AND held.thread_id = t.id AND {fragments.live("held")} OFFSET 0
    ) AND NOT EXISTS (
        SELECT FROM pgmemory.facts held
        WHERE held.namespace = %(namespace)s AND held.visitor_thread_id = t.id OFFSET 0)"""

# The thread `t` holds nothing but instructions and greetings, so the visitor who answers them begins it.
ONLY_GREETS = f"""{_has_no_owner("t")} AND NOT EXISTS (
        SELECT FROM pgmemory.messages held
        WHERE held.namespace = %(namespace)s AND held.thread_id = t.id AND {fragments.live("held")}
          AND (held.role NOT IN ('system', 'developer', 'assistant') OR held.user_id IS NOT NULL) OFFSET 0)"""


def goes_with(message: Message, other: Message) -> bool:
    """In a storage, a message that has an owner is compared only with that owner's and with general ones."""
    if GENERAL.reaches(message) or GENERAL.reaches(other):
        return True
    return message.space_id == other.space_id and (
        message.space_id is not None or message.user_id == other.user_id
    )


# The same for `m`, and a message of the space %(of_space)s or else of the user %(author)s.
GOES_WITH = (
    "(m.space_id = %(of_space)s OR m.space_id IS NULL AND (m.user_id = %(author)s OR m.user_id IS NULL))"
)
