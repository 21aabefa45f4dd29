"""What every format's reader is given: the options, and a way to account for what it leaves out."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from pgmemory.errors import InvalidInput, logger
from pgmemory.transfer.text import Text, Unreadable, Unrecognised
from pgmemory.transfer.times import DateOrder, read_time

INVALID = "invalid records"
HIDDEN = "hidden messages"
REASONING = "pieces of reasoning"
MAX_WARNINGS = 20


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `import_files`."""

    user_id: str | None
    space_id: str | None
    application_id: str | None
    agent_id: str | None
    thread_id: str | None
    thread_prefix: str
    skip_invalid: bool
    encoding: str | None
    date_order: DateOrder | None
    zone: tzinfo | None
    columns: Mapping[str, str]
    literal_quotes: bool
    format: str | None


@dataclass
class Reading:
    """One file, being read."""

    text: Text
    options: Options
    skipped: Counter[str]
    # It was in a folder or an archive.
    found: bool
    format: str | None = None
    # An export's projects that have another name in this namespace.
    renamed: dict[str, str] = field(default_factory=dict)
    began: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def in_doubt(self) -> bool:
        """It was found among other files, and nothing has yet shown that it holds chats."""
        return (
            self.found
            and self.format is None
            and self.options.format not in ("messages", "openai", "sharegpt", "mem0")
        )

    def require_format(self) -> None:
        if self.options.format not in (None, self.format):
            found, self.format = self.format, None
            raise Unrecognised(f"{self.text.name} is in the {found} format, and not {self.options.format}")

    def skip(self, what: str, count: int = 1) -> None:
        if count:
            self.skipped[what] += count

    def time(self, value: object) -> datetime | None:
        return read_time(value, self.options.date_order, self.options.zone)

    def skip_if_expired(self, expires_at: datetime | None) -> bool:
        expired = expires_at is not None and expires_at <= self.began
        self.skip("messages and facts that have expired", expired)
        return expired

    @contextmanager
    def record(self, line: int) -> Iterator[None]:
        """Around the reading of one conversation or fact. An error gets its place, or is counted."""
        try:
            yield
        except Unreadable:
            raise
        except InvalidInput as error:
            self.refuse(line, error)

    def refuse(self, line: int, problem: object) -> None:
        if not self.options.skip_invalid:
            raise self.text.error(line, f"{problem} (--skip-invalid imports the rest without it)") from None
        self.skip(INVALID)
        if self.skipped[INVALID] <= MAX_WARNINGS:
            logger.warning("Skipped %s", self.text.error(line, problem))
