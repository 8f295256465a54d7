"""Whatever a service puts in Retry-After, the wait is a bounded number or nothing."""

import datetime
import email.utils

import fixtures
import testtools
from hypothesis import example, given, settings
from hypothesis import strategies as st

from heat_plugins.core import clock, http

NOW = 1_800_000_000
quick = settings(derandomize=True, deadline=None, max_examples=200, database=None)

zones = st.integers(-1439, 1439).map(lambda n: datetime.timezone(datetime.timedelta(minutes=n)))
spellings = st.sampled_from(
    [
        email.utils.format_datetime,
        lambda moment: email.utils.formatdate(moment.timestamp(), usegmt=True),
        lambda moment: moment.astimezone(datetime.timezone.utc).strftime(
            "%A, %d-%b-%y %H:%M:%S GMT"
        ),
        lambda moment: moment.astimezone(datetime.timezone.utc).ctime(),
        lambda moment: moment.isoformat(timespec="milliseconds"),
        lambda moment: moment.astimezone(datetime.timezone.utc).strftime(
            "Retry-After %Y-%m-%dT%H:%M:%SZ"
        ),
    ]
)
pieces = st.sampled_from(
    [*"TZW-+:., ١\0\ud800", "Mon,", "Jan", "31 Feb", "GMT", "EST", "-0000", "+9999", "nan", "1e9"]
) | st.integers(0, 10**25).map(str)


@st.composite
def damaged_dates(draw):
    text = draw(spellings)(datetime.datetime.fromtimestamp(NOW, draw(zones)))
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(pieces) + text[start + draw(st.integers(0, 6)) :]


class RetryAfter(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.useFixture(fixtures.MockPatchObject(clock, "now", lambda: NOW))

    @quick
    @given(st.none() | st.text() | st.lists(pieces).map("".join) | damaged_dates())
    @example("9" * 5000)
    @example("0001-01-01T00:00:00+23:59")
    @example("Fri, 31 Dec 99999999999999999999 23:59:59 GMT")
    def test_anything_gives_a_bounded_wait_or_none(self, value):
        wait = http.retry_after(value)
        self.assertTrue(wait is None or 0 <= wait <= http.LONGEST_RETRY_AFTER, wait)

    @quick
    @given(st.integers(0, 1000) | st.integers(0, 10**30), st.sampled_from(["{}", " {} ", "{}.0"]))
    def test_seconds_are_taken_as_given(self, seconds, form):
        wait = http.retry_after(form.format(seconds))
        self.assertEqual(min(seconds, http.LONGEST_RETRY_AFTER), wait)

    @quick
    @given(st.integers(-1000, 1000), zones, spellings)
    def test_a_time_is_counted_from_now_in_any_zone_and_spelling(self, seconds, zone, spell):
        wait = http.retry_after(spell(datetime.datetime.fromtimestamp(NOW + seconds, zone)))
        self.assertEqual(min(max(seconds, 0), http.LONGEST_RETRY_AFTER), wait)

    def test_what_is_no_time_gives_none(self):
        for value in (None, "", "soon", "-5", "nan", "inf", "1e3", "١٢"):
            self.assertIsNone(http.retry_after(value), value)
