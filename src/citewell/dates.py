"""Dates as pages and search engines write them, and the span of dates that a request asks for."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Self

DATE_FIELDS = ("search_recency_filter", "search_after_date_filter", "search_before_date_filter")
# Pages declare days, not hours, and in their own time zones, so "hour" reaches back a day.
RECENCY_DAYS = {"hour": 1, "day": 1, "week": 7, "month": 31, "year": 366}

_AGO = re.compile(r"(\d{1,3}) (second|min|minute|hour|day|week|month|year)s? ago", re.IGNORECASE)
_DAYS_AGO = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 365}
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.年](\d\d?)[-/.月](\d\d?)|(\d\d)(\d\d))(?:\D|\d{6}|$)")
_LEADING_DATE = re.compile(
    r"(\w{3,9}\.? \d\d?, \d{4}|\d\d? \w{3,9} \d{4}|\d{4}-\d\d-\d\d|\d+ \w+ ago) (?:[—·]|\.\.\.) "
)
_DAY_FIRST = re.compile(r"\d\d?\.\d\d?\.")


def parse_date(text: str) -> date | None:
    """The day that a text names, unless it is incomplete or ambiguous, as `May 2024` and `01/02/2024` are.

    >>> parse_date("Fri, 12 Jun 2026 09:00:00 GMT")
    datetime.date(2026, 6, 12)
    """
    from dateutil.parser import parse

    text = text.strip()[:80]
    try:
        if numbers := _YEAR_FIRST.match(text):
            days = {date(*map(int, filter(None, numbers.groups())))}
        else:
            # Parts that are missing or ambiguous come out differently under these two settings.
            settings = (datetime(2000, 1, 1), bool(_DAY_FIRST.match(text))), (datetime(2004, 3, 3), True)
            days = {parse(text, default=day, dayfirst=first, ignoretz=True).date() for day, first in settings}
    except (ValueError, ArithmeticError):
        return None
    day = days.pop()
    # Publishing systems write an unset date as the year 1, or as the start of Unix time.
    return None if days or day.year < 1000 or abs((day - date(1970, 1, 1)).days) <= 1 else day


def parse_past_date(text: str, today: date) -> date | None:
    """As `parse_date`, for a search result's date, which may be `3 days ago` and is never in the future.

    >>> parse_past_date("3 days ago", date(2026, 6, 12))
    datetime.date(2026, 6, 9)
    """
    if ago := _AGO.fullmatch(text.strip()):
        return today - timedelta(int(int(ago[1]) * _DAYS_AGO.get(ago[2].lower(), 0)))
    day = parse_date(text)
    return day if day and day <= today + timedelta(1) else None


def split_leading_date(text: str, today: date) -> tuple[date | None, str]:
    """The date that search engines put before a snippet, as in `Sep 7, 2019 ... `, and the rest."""
    if (lead := _LEADING_DATE.match(text)) and (day := parse_past_date(lead[1], today)):
        return day, text[lead.end() :]
    return None, text


@dataclass(frozen=True)
class DateRange:
    """Both ends are included, and None leaves an end open."""

    first: date | None = None
    last: date | None = None

    @classmethod
    def of(
        cls, today: date, recency: str | None = None, after: date | None = None, before: date | None = None
    ) -> Self:
        starts = [after, today - timedelta(RECENCY_DAYS[recency]) if recency else None]
        return cls(max(filter(None, starts), default=None), before)

    def __bool__(self) -> bool:
        return bool(self.first or self.last)

    def permits(self, day: date | None) -> bool:
        """An undated page passes, since most pages declare no date."""
        return day is None or (self.first or date.min) <= day <= (self.last or date.max)
