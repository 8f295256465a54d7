"""Bodies as people send them, and what a sequence of them adds up to."""

import contextlib
import json

import ddt
import hypothesis
import testtools
from hypothesis import strategies as st

from heat_plugins.swift import body
from heat_plugins.swift.body import BadSignal, Signal
from heat_plugins.swift.journal import SHARD, Journal, Record
from heat_plugins.swift.summary import Summary
from heat_plugins.tests.harness.resource_data import Crash, Store

quick = hypothesis.settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=list(hypothesis.HealthCheck),
)
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be")
scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=8)
values = st.recursive(
    scalars | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=6,
)
pieces = st.sampled_from(
    [*'{}[]:,"\\\0\n ', '"status"', '"Id"', '"reason"', '"data"', '"failure"', '"\\ud800"', "1e999"]
)
bodies = (
    st.binary(max_size=40)
    | st.lists(pieces, max_size=12).map(lambda each: "".join(each).encode())
    | st.dictionaries(st.sampled_from([*body.FIELDS, "STATUS"]), values | st.floats()).map(
        lambda document: json.dumps(document).encode()
    )
)


def tally_of(*signals):
    return Summary(Record(str(n), n, 0, signal) for n, signal in enumerate(signals))


@ddt.ddt
class BodyTest(testtools.TestCase):
    @ddt.data(
        (b"", Signal()),
        (b" \r\n", Signal()),
        (b"\xef\xbb\xbf", Signal()),
        (b"{}", Signal()),
        (b"success\r\n", Signal()),
        (b'"Failure"', Signal("FAILURE")),
        (b'{"status": " success "}', Signal()),
        (b'{"status": null, "id": null, "other": 1}', Signal()),
        (b'{"Status": "failure", "REASON": "x", "Id": 0}', Signal("FAILURE", "x", None, 0)),
        (b'{"status": "FAILURE", "reason": 28}', Signal("FAILURE", "28")),
        (b'{"data": "one\r\ntwo"}', Signal(data="one\r\ntwo")),
        (b'{"data": false, "reason": ""}', Signal(reason="", data=False)),
        ('{"data": "déjà €"}'.encode("cp1252"), Signal(data="déjà €")),
    )
    @ddt.unpack
    def test_a_clear_meaning_is_accepted(self, sent, meant):
        self.assertEqual(meant, body.parse(sent))

    def test_a_declared_charset_is_used_for_what_is_not_unicode(self):
        text = '{"data": "готово"}'
        self.assertEqual("готово", body.parse(text.encode("koi8-r"), "koi8-r").data)
        self.assertEqual("готово", body.parse(text.encode(), "koi8-r").data)

    @ddt.data(
        (b"hunter2 is done", "not JSON (Expecting value: line 1, column 1)"),
        (b"{'data': 'hunter2'}", "double quotes"),
        (b"status=FAILURE&data=hunter2", "not JSON"),
        (b'{"data": "hunter2"}{}', "Extra data"),
        (b'["hunter2"]', "a JSON list"),
        (b'"hunter2"', "a JSON string"),
        (b"null", "JSON null"),
        (b"0", "a bare JSON value"),
        (b'{"status": "done"}', "Unknown status: done"),
        (b'{"status": ""}', 'Unknown status: ""'),
        (b'{"status": false}', "Unknown status: false"),
        (b'{"status": "SUCCESS", "Status": "FAILURE"}', "status twice"),
        (b'{"id": ["hunter2"]}', "id must be text or a number"),
        (b'{"data": NaN}', "NaN"),
        (b'{"data": 1e999}', "too large"),
        (b"\x1f\x8b\x08\x81", "not UTF-8"),
        (b"\xff\xfe{", "not UTF-16"),
    )
    @ddt.unpack
    def test_any_other_names_the_cause_and_quotes_no_data(self, sent, cause):
        message = str(self.assertRaises(BadSignal, body.parse, sent))
        self.assertIn(cause, message)
        self.assertNotIn("hunter2", message)

    def test_depth_and_size_have_limits(self):
        def nested(depth):
            return b'{"data":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

        self.assertIsInstance(body.parse(nested(body.DEEPEST)).data, list)
        for depth in (body.DEEPEST + 1, 100_000):
            self.assertIn("nested", str(self.assertRaises(BadSignal, body.parse, nested(depth))))
        self.assertEqual(Signal(), body.parse(b" " * body.LARGEST))
        self.assertRaises(BadSignal, body.parse, b" " * (body.LARGEST + 1))

    @quick
    @hypothesis.given(bodies, st.sampled_from([None, "utf-7", "hex", "no such", "\0", "idna"]))
    def test_any_bytes_give_a_usable_signal_or_a_storable_message(self, sent, charset):
        try:
            summary = tally_of(body.parse(sent, charset))
        except BadSignal as error:
            message = str(error)
        else:
            [data] = json.loads(summary.data(), parse_constant=self.fail).values()
            self.assertEqual(summary.signals()[0]["data"], data)
            message = summary.progress(2)
        self.assertTrue(all(len(letter.encode()) <= 3 and letter >= " " for letter in message))

    @quick
    @hypothesis.given(
        st.builds(Signal, st.sampled_from(["SUCCESS", "FAILURE"]), st.text(), values, scalars),
        st.sampled_from(ENCODINGS),
        st.sampled_from([str.lower, str.upper, str.title]),
        st.sampled_from(["\n", "\r\n", "\r"]),
    )
    def test_encoding_letter_case_and_line_ends_change_nothing(self, signal, encoding, case, end):
        document = {case(name): getattr(signal, name) for name in body.FIELDS}
        document[case("status")] = case(signal.status)
        text = json.dumps(document, indent=1, ensure_ascii=False).replace("\n", end) + end
        self.assertEqual(signal, body.parse(text.encode(encoding)))


class TallyTest(testtools.TestCase):
    def test_a_number_never_displaces_a_senders_id(self):
        summary = tally_of(Signal(data="a"), Signal(data="b"), Signal(data="c", id=1))
        self.assertEqual({"2": "a", "3": "b", "1": "c"}, json.loads(summary.data()))

    def test_an_id_is_the_same_as_a_number_and_as_text(self):
        summary = tally_of(Signal("FAILURE", id=7), Signal(id="7"))
        self.assertEqual(([], 1), (summary.failures, len(summary.successes)))

    def test_a_fleets_reasons_are_cut_short(self):
        progress = tally_of(*[Signal()] * 999).progress(1000)
        self.assertTrue(progress.startswith("999 of 1000 received - Signal 1 received;"))
        self.assertTrue(progress.endswith("Signal 20 received and 979 more"))


class JournalTest(testtools.TestCase):
    @quick
    @hypothesis.given(
        st.lists(st.tuples(st.lists(st.integers(0, 3 * SHARD), max_size=3), st.integers(0, 9)))
    )
    def test_a_crash_while_saving_loses_only_what_was_being_saved(self, sessions):
        store, kept, number = Store(), [], 0
        for sizes, writes in sessions[:6]:
            store.allowed, least = store.writes + writes, kept
            journal = Journal(store)
            new = [
                Record(str(number := number + 1), 0, size, Signal(data="\u2028" + "x" * size))
                for size in sizes
            ]
            journal.add(new)
            with contextlib.suppress(Crash):
                journal.save()
                least = kept + new
            found = list(Journal(store).records.values())
            self.assertEqual((kept + new)[: len(found)], found)
            self.assertGreaterEqual(len(found), len(least))
            kept = found
