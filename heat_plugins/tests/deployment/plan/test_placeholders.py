"""The digest of each member's user data is worked out once, and is that of the filled-in text."""

import base64

import ddt
import mock
import testtools

from heat_plugins.core.digests import digest
from heat_plugins.deployment.plan import placeholders, user_data

HIDDEN = (
    "Content-Type: text/x-shellscript\nMIME-Version: 1.0\nContent-Transfer-Encoding: base64\n\n"
    + base64.b64encode(b"#!/bin/sh\necho %role%").decode()
)
PLAIN_PART = "Content-Type: text/x-shellscript\nMIME-Version: 1.0\n\n#!/bin/sh\n"


@ddt.ddt
class Digests(testtools.TestCase):
    @ddt.data("#!/bin/sh\n%role% 100% %index%%role%", "%role%", "%other%role%", HIDDEN)
    def test_each_value_has_the_digest_of_its_own_text(self, text):
        props, seen = {"user_data": text}, set()
        for role in ("a", "b", "%index%", "é", "a"):
            names = {"index": "7", "role": role, "unused": "x"}
            filled = user_data.filled(props, lambda it, n=names: placeholders.substitute(it, n))
            self.assertEqual(digest(filled), placeholders.user_data_digest(props, names))
            seen.add(digest(filled))
        self.assertEqual(4, len(seen))

    def test_a_text_that_is_empty_has_none(self):
        for text in (None, "", "%role%"):
            self.assertIsNone(placeholders.user_data_digest({"user_data": text}, {"role": ""}))

    @ddt.data("#!/bin/sh\n", PLAIN_PART)
    def test_members_that_differ_only_in_what_the_text_does_not_use_share_the_work(self, start):
        props = {"user_data": f"{start}{self.id()} %role%"}
        with mock.patch.object(placeholders, "digest", wraps=digest) as worked:
            for index in range(100):
                placeholders.user_data_digest(props, {"index": str(index), "role": "ab"[index % 2]})
        self.assertEqual(2, worked.call_count)

    def test_a_value_beyond_ascii_has_a_plain_part_encoded(self):
        def filled(role):
            props = {"user_data": f"{PLAIN_PART}%role%"}
            return user_data.filled(props, lambda it: placeholders.substitute(it, {"role": role}))

        self.assertEqual(f"{PLAIN_PART}e", filled("e"))
        self.assertIn(base64.b64encode("#!/bin/sh\né".encode()).decode(), filled("é"))
