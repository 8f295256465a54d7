"""An engine's users share their connections to a service, and nothing else."""

from http.server import BaseHTTPRequestHandler

import testtools

from heat_plugins.core import shared
from heat_plugins.core.errors import RemoteError
from heat_plugins.swift.store import Store
from heat_plugins.tests.harness.web import serve


class SharedConnections(testtools.TestCase):
    def test_a_cookie_that_swift_sets_is_not_sent_for_the_next_project(self):
        cookies = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                cookies.append(self.headers["Cookie"])
                self.wfile.write(b"HTTP/1.0 503 Busy\r\nSet-Cookie: user=first\r\n\r\n")

        self.addCleanup(shared.forget_all)
        url = serve(self, Handler)
        for project in "ab":
            self.assertRaises(RemoteError, Store(f"{url}/v1/AUTH_{project}", None).offers, "slo")
        self.assertEqual([None, None], cookies)
