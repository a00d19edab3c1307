from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citewell.dates import parse_date, parse_past_date

TODAY = date(2026, 6, 15)
FORMS = ["%Y-%m-%d", "%Y-%m-%dT23:00-08:00", "%Y/%m/%d", "%Y年%m月%d日", "%d.%m.%Y", "%b %d, %Y", "%d %B %Y"]


@given(st.dates(date(1971, 1, 1), TODAY), st.sampled_from(FORMS))
def test_a_whole_date_is_read_in_each_form(day, form):
    assert parse_date(day.strftime(form)) == parse_past_date(day.strftime(form), TODAY) == day


@pytest.mark.parametrize(
    "text", ["2026", "2025-11", "2025年12月", "May 2026", "May 5", "01/02/2026", "1970-01-01", "2026-07-01"]
)
def test_a_result_gets_no_guessed_or_future_date(text):
    assert parse_past_date(text, TODAY) is None


def test_a_relative_date_counts_back_from_today():
    assert parse_past_date("2 weeks ago", TODAY) == date(2026, 6, 1)
