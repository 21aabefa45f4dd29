"""Telling a model when something was said."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo


def in_zone(moment: datetime, zone: ZoneInfo | None) -> datetime:
    try:
        return moment.astimezone(zone or UTC)
    except OverflowError:  # at an end of the calendar
        return moment


def day(moment: datetime) -> str:
    """Its date, if it is in the user's zone. Otherwise the date may be a day off, so the time and UTC are told too."""
    date = moment.date().isoformat()
    return date if isinstance(moment.tzinfo, ZoneInfo) else f"{date} {moment:%H:%M} UTC"
