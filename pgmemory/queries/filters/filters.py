"""The filters that reads and searches share, as one SQL condition with its parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, TypedDict

from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.message import Message, action_names
from pgmemory.queries.base import filter_hashes, fragments
from pgmemory.queries.base.owner import GENERAL, GOES_WITH, Owner
from pgmemory.queries.filters import metadata_filters

Names = str | Iterable[str]


class OwnerFilters(TypedDict, total=False):
    """Each takes one value or several."""

    user_id: Names
    space_id: Names
    agent_id: Names | None


class FilterArguments(OwnerFilters, total=False):
    """The filters of `messages`, `count`, `similar` and `search`. A message must pass all that are given."""

    id: Names
    thread_id: Names
    role: Names | None
    cause_by: object
    sent_from: Names | None
    contains: str | None
    since: datetime | date | str | None
    until: datetime | date | str | None
    metadata: Mapping[str, Any] | None


_INDEXED = frozenset(
    {
        "id",
        "thread_id",
        "user_id",
        "space_id",
        "general",
        "agent_id",
        "cause_by",
        "sent_from",
        "since",
        "until",
    }
)
_COMMON_ROLES = frozenset({"user", "assistant"})


@dataclass(frozen=True)
class Filters:
    """Which messages of one namespace are in scope.

    Its SQL depends only on which filters were given, so statements built on it can be cached.
    """

    # Conditions on `m`, without those on the namespace and a single thread. They hide expired messages and,
    # unless a thread is named, storage threads.
    conditions: str
    params: dict[str, Any]
    given: frozenset[str]
    # Redundant conditions, spelled so that the indexes on role and metadata apply. Their parameters are
    # in `params`.
    hints: str = ""
    # The check of a thread's owner, which raises. `conditions` has it too, but is not evaluated if no row is found.
    guard: str = "true"
    # Conditions on a vector's hashes. Each vector in scope passes one of them, and each has an index.
    hashed: tuple[str, ...] = ()
    # Whether a condition that is not among those `given` may rule out much, as a recall's do.
    has_more: bool = False
    # A condition on a vector's metadata_hashes, if that is the way to find the scope.
    by_metadata: str = ""

    @property
    def where(self) -> str:
        return self.within("%(namespace)s")

    def within(self, namespace: str, thread_id: str = "%(thread_id)s", *, collation: str = "") -> str:
        """`where`, with other expressions for the namespace and the thread, which steer the planner."""
        thread = f" AND m.thread_id = {thread_id}{collation}" if self.thread_id else ""
        return f"m.namespace = {namespace}{collation}{thread} AND {self.conditions}"

    @property
    def thread_id(self) -> str | None:
        """The thread, if the scope is exactly one."""
        thread_id = self.params.get("thread_id")
        return thread_id if isinstance(thread_id, str) else None

    @property
    def only_thread(self) -> bool:
        """Whether the scope is one whole thread."""
        return self.thread_id is not None and len(self.given) == 1

    def narrowed(self, like: str, condition: str, **params: Any) -> "Filters":
        """With one more condition on `m`, for which a search plans as it does for the filter `like`."""
        conditions = f"{self.conditions} AND {condition}"
        return replace(
            self, conditions=conditions, params=self.params | params, given=self.given | {like}, has_more=True
        )

    def standing(self) -> "Filters":
        """Less the messages that have been withdrawn. They are few, so a search plans as it would have."""
        return replace(self, conditions=f"{self.conditions} AND {fragments.STANDING}")

    def with_content(self, text: str) -> "Filters":
        """Only the messages that have exactly this text."""
        return self.narrowed("contains", "m.content = %(content)s", content=checks.text(text, "query"))

    def beside(self, message: Message) -> "Filters":
        """Only the messages that `owner.goes_with` this one."""
        if GENERAL.reaches(message):
            return self
        author = None if message.space_id else message.user_id
        return self.narrowed("user_id", GOES_WITH, of_space=message.space_id, author=author)

    @property
    def lookup(self) -> str:
        """`where`, for a statement that finds the whole scope rather than testing rows that it has already."""
        if metadata_filters.INDEXED in self.hints and self.given.isdisjoint({"role", *_INDEXED}):
            # messages_by_metadata holds the namespace already. The collation keeps the planner from also reading
            # all of the namespace's primary key, to intersect the two.
            return self.within("%(namespace)s", collation=' COLLATE "POSIX"') + self.hints
        if "id" in self.given:  # only messages_by_id has this collation
            return self.within("%(namespace)s", collation=' COLLATE "POSIX"')
        return self.where + self.hints

    @property
    def is_hashed(self) -> bool:
        """Whether `hashed` leaves little for the other conditions to rule out."""
        return bool(self.hashed) and self.given <= {*filter_hashes.COLUMNS, "general"}

    @property
    def indexed(self) -> bool:
        """Whether an index can find the scope without reading the namespace."""
        return bool(self.hints) or not self.given.isdisjoint(_INDEXED)


def message_filters(
    namespace: str, owner: Owner, arguments: Mapping[str, Any], thread_id: str | None = None
) -> Filters:
    """Check the filters. With `thread_id`, they apply within that thread, whose owner then decides."""
    given = given_filters(owner, arguments, FilterArguments.__annotations__)
    params: dict[str, Any] = {"namespace": namespace, **owner.params}
    conditions = [fragments.live()]
    if thread_id is not None:
        if "thread_id" in given and thread_id not in _names("thread_id", given["thread_id"]):
            conditions.append("false")
        given["thread_id"] = thread_id
    if "thread_id" not in given:
        conditions.append(fragments.conversation())
    for name, value in given.items():
        if name == "contains":
            params[name] = checks.text(value, name)
            conditions.append("strpos(m.content, %(contains)s) > 0")
        elif name in ("since", "until"):
            params[name] = checks.moment(value, name)
            conditions.append(f"m.created_at {'>=' if name == 'since' else '<'} %({name})s")
        elif name == "metadata":
            given[name] = metadata_filters.parse(value)
            conditions += metadata_filters.conditions("m.metadata", given[name], params)
        elif name == "thread_id" and len(value := _names(name, value)) == 1:
            params[name] = value[0]
        else:
            conditions.append(one_of("m", name, value, params))
    planned_as = set(given)
    if owner.restricted:
        conditions.append(
            owner.messages(threads_named="thread_id" in given)
            if thread_id is None
            else owner.messages_of_thread
        )
        if thread_id is None:
            planned_as.add("general" if owner.is_general else "user_id")
    # With a thread, a user or a space, its own index is better than any hinted index.
    hints = [] if planned_as & {"thread_id", "user_id", "space_id"} else _hints(namespace, given, params)
    return Filters(
        " AND ".join(conditions),
        params,
        frozenset(planned_as),
        "".join(f" AND {hint}" for hint in hints),
        "true" if thread_id is None else owner.thread,
        () if "thread_id" in given else _hashed(owner, params),
        owner.is_general,
        " AND ".join(metadata_filters.hashed(namespace, given.get("metadata", []), params))
        if planned_as.isdisjoint(_INDEXED - {"general", "agent_id", "cause_by"})
        else "",
    )


def _hashed(owner: Owner, params: dict[str, Any]) -> tuple[str, ...]:
    """From the parameters of the filters that were given. It adds its own."""

    def among(name: str, column: str, values: str | Iterable[str | None]) -> str:
        hashes = [filter_hashes.of(each) for each in ([values] if isinstance(values, str) else values)]
        params[f"{name}_hash"] = hashes[0] if len(hashes) == 1 else hashes
        test = f"= %({name}_hash)s::int" if len(hashes) == 1 else f"= ANY(%({name}_hash)s::int[])"
        return f"{column} {test}" + " AND space_hash <> 0" * (column == "space_hash")

    given = [
        among(name, column, params[name]) for name, column in filter_hashes.COLUMNS.items() if name in params
    ]
    if not owner.restricted:
        return (" AND ".join(given),) if given else ()
    if owner.space_id is not None:
        owners = [among("space", "space_hash", owner.space_id)]
    else:
        owners = [among("owner", "user_hash", [owner.user_id]) + " AND space_hash = 0" * owner.is_general]
    if owner.is_searching and owner.spaces:
        owners.append(among("spaces", "space_hash", owner.spaces))
    return tuple(" AND ".join([each, *given]) for each in owners)


def _hints(namespace: str, given: Mapping[str, Any], params: dict[str, Any]) -> list[str]:
    hints = []
    if "role" in given and _COMMON_ROLES.isdisjoint(_names("role", params["role"])):
        hints.append("m.role NOT IN ('user', 'assistant')")
    return hints + metadata_filters.hints(namespace, given.get("metadata", []), params)


def given_filters(owner: Owner, arguments: Mapping[str, Any], known: Iterable[str]) -> dict[str, Any]:
    """The filters that are not None, in a fixed order. Outside spaces, a user's handle may name only that user."""
    if not arguments:
        return {}
    known = list(known)
    for name in arguments:
        if name not in known:
            raise InvalidInput(f"there is no filter {name!r}; the filters are {', '.join(known)}")
    for name, what in (("thread_id", "thread"), ("id", "message"), ("space_id", "space")):
        if arguments.get(name, "") is None:
            raise InvalidInput(f"{name}=None would match every {what}; give an id, or leave the filter out")
    given = {name: arguments[name] for name in known if arguments.get(name) is not None}
    if "user_id" in arguments:
        given["user_id"] = _names("user_id", arguments["user_id"])
        for user_id in () if owner.space_id or (owner.is_searching and owner.spaces) else given["user_id"]:
            owner.for_user(user_id)
    if "thread_id" in given:  # it is read twice, and may be an iterator
        given["thread_id"] = _names("thread_id", given["thread_id"])
    return given


def one_of(alias: str, column: str, value: object, params: dict[str, Any]) -> str:
    """A condition that the column holds the value, or one of them. It adds its parameter to `params`."""
    if column == "application_id" and isinstance(value, list | tuple | set) and None in value:
        named = one_of(alias, column, [each for each in value if each is not None], params)
        return f"({alias}.{column} IS NULL OR {named})"
    names = _names(column, value)
    if len(names) == 1:
        params[column] = names[0]
        return f"{alias}.{column} = %({column})s"
    params[column] = names
    return f"{alias}.{column} = ANY(%({column})s::text[])"


def _names(column: str, value: object) -> list[str]:
    # An action can be a pydantic model, which is iterable.
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | type)
    values = value if several and not hasattr(value, "model_dump") else [value]
    assert isinstance(values, Iterable)
    values = checks.listed(values, f"the filter {column}", checks.MAX_FILTER_VALUES)
    if column == "cause_by":
        return [name for item in values for name in action_names(item)]
    if column == "user_id":
        return [checks.user_id(item) for item in values]
    check = checks.identifier if column.endswith("id") else checks.label
    return [check(item, column) for item in values]
