"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "warning", "fault"]


@dataclass(frozen=True)
class Finding:
    """A fault breaks the store or its tenants' isolation. With a warning it works, but could be better."""

    check: str
    status: Status
    message: str
    fix: str | None = None
