"""MAAS writes times in three ways."""

from datetime import datetime, timezone
from email.utils import format_datetime


def iso(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, timezone.utc)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def mail(seconds: float) -> str:
    return format_datetime(datetime.fromtimestamp(seconds, timezone.utc))


def log(seconds: float) -> str:
    weekday, day, month, year, clock, _ = mail(seconds).split()
    return f"{weekday} {day} {month}. {year} {clock}"
