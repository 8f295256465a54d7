"""The MAAS client over real sockets: TLS, timeouts, and replies that are not MAAS's."""

import contextlib
import socket
import ssl
from pathlib import Path

import ddt
import fixtures
import mock
import testtools
import urllib3

from heat_plugins.core.errors import NotConfigured, PluginError, RemoteError, Verdict
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas, Settings
from heat_plugins.sandbox.maas import API_KEY, Server, Simulator
from heat_plugins.tests.harness.certificate import self_signed


class ClientTestCase(testtools.TestCase):
    def serve(self, **options):
        simulator = Simulator(machines=1)
        exits = contextlib.ExitStack()
        self.addCleanup(exits.close)
        return simulator.control, exits.enter_context(Server(simulator, **options)).url

    def connect(self, url, **settings):
        return Maas(Settings(url, **{"api_key": API_KEY} | settings))

    def failure(self, call, *args, **kwargs):
        return self.assertRaises(RemoteError, call, *args, **kwargs)


@ddt.ddt
class Tls(ClientTestCase):
    def test_a_private_ca_is_refused_until_ca_file_names_it(self):
        pem = self.useFixture(fixtures.TempDir()).join("maas.pem")
        Path(pem).write_bytes(self_signed())
        control, url = self.serve(certfile=pem, keyfile=pem)
        error = self.failure(self.connect(url).get, "version")
        self.assertEqual((Verdict.FINAL, []), (error.verdict, control.journal()))
        self.assertIn("set ca_file in [maas]", str(error))
        self.assertEqual("3.7.3", self.connect(url, ca_file=pem).get("version")["version"])
        self.assertEqual("3.7.3", self.connect(url, insecure=True).get("version")["version"])

    def test_a_certificate_for_another_name_fails_for_good(self):
        pem = self.useFixture(fixtures.TempDir()).join("maas.pem")
        Path(pem).write_bytes(self_signed())
        control, url = self.serve(certfile=pem, keyfile=pem)
        maas = self.connect(url.replace("127.0.0.1", "localhost"), ca_file=pem)
        error = self.failure(maas.post, "machines", op="allocate")
        self.assertEqual((Verdict.FINAL, []), (error.verdict, control.journal()))
        self.assertIn("failed TLS", str(error))

    def test_a_ca_file_without_a_certificate_fails_for_good(self):
        pem = self.useFixture(fixtures.TempDir()).join("maas.pem")
        Path(pem).write_text("no certificate")
        _, url = self.serve()
        maas = self.connect(url.replace("http", "https"), ca_file=pem)
        self.assertEqual(Verdict.FINAL, self.failure(maas.get, "version").verdict)

    @ddt.data(
        (ssl.SSLEOFError, None),
        (ssl.SSLError, "DECRYPTION_FAILED_OR_BAD_RECORD_MAC"),
    )
    @ddt.unpack
    def test_a_connection_that_breaks_leaves_a_write_unclear_whatever_its_path(self, kind, reason):
        broken = kind(1, "the connection broke")
        broken.reason = reason
        _, url = self.serve()
        with mock.patch("http.client.HTTPConnection.getresponse", side_effect=broken):
            error = self.failure(self.connect(url).post, ("tags", "match"), op="rebuild")
        self.assertEqual(Verdict.UNCLEAR, error.verdict)

    def test_https_to_a_plain_port_fails_for_good(self):
        _, url = self.serve()
        error = self.failure(
            self.connect(url.replace("http", "https"), request_timeout=5).get, "version"
        )
        self.assertEqual(Verdict.FINAL, error.verdict)


@ddt.ddt
class BadReplies(ClientTestCase):
    def setUp(self):
        super().setUp()
        self.control, self.url = self.serve()
        self.maas = self.connect(self.url)

    @ddt.data("html", "cut-short", "endless", "lose-reply", "hold-after")
    def test_a_read_may_be_repeated_and_a_write_is_unclear(self, kind):
        self.addCleanup(self.control.release_held)
        self.control.fault(kind, times=2)
        hasty = self.connect(self.url, request_timeout=0.5)
        self.assertEqual(Verdict.RETRY, self.failure(hasty.get, "machines").verdict)
        self.assertEqual(
            Verdict.UNCLEAR, self.failure(hasty.post, "machines", op="allocate").verdict
        )
        self.assertEqual(1, len(machines.select(self.maas)))

    def test_a_short_body_is_an_error_where_urllib3_lets_it_pass(self):
        """Version 1.26 has the same switch, and leaves it off."""
        request = urllib3.HTTPConnectionPool.urlopen

        def lenient(*args, **options):
            response = request(*args, **options)
            response.enforce_content_length = False
            return response

        self.control.fault("cut-short", times=2)
        with mock.patch.object(urllib3.HTTPConnectionPool, "urlopen", lenient):
            read = self.failure(self.maas.get, "machines")
            write = self.failure(self.maas.post, "machines", op="allocate")
        self.assertEqual((Verdict.RETRY, Verdict.UNCLEAR), (read.verdict, write.verdict))
        for error in (read, write):
            self.assertIn("cut short", str(error))

    @ddt.data(301, 302, 307, 308)
    def test_another_host_never_gets_the_key(self, status):
        elsewhere, url = self.serve()
        self.control.fault("redirect", status=status, location=f"{url}/api/2.0/machines/")
        self.assertIn("not followed", str(self.failure(self.maas.get, "machines")))
        self.assertEqual([], elsewhere.journal())

    def test_a_closed_port_means_that_nothing_happened(self):
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            maas = self.connect(f"http://127.0.0.1:{unused.getsockname()[1]}/MAAS")
            error = self.failure(maas.post, "machines", op="allocate")
        self.assertEqual(Verdict.RETRY, error.verdict)
        self.assertIn("unreachable: Connection refused", str(error))

    @ddt.data(
        (409, 5, Verdict.RETRY, False),
        (503, 10, Verdict.UNCLEAR, False),
        (500, None, Verdict.UNCLEAR, False),
        (502, None, Verdict.UNCLEAR, True),
        (504, None, Verdict.UNCLEAR, True),
        (403, None, Verdict.FINAL, False),
    )
    @ddt.unpack
    def test_each_status_has_its_verdict(self, status, retry_after, verdict, late):
        self.control.fault("refuse", status=status, retry_after=retry_after)
        error = self.failure(self.maas.post, "machines", op="allocate")
        self.assertEqual(
            (verdict, late, retry_after), (error.verdict, error.may_land_late, error.retry_after)
        )
        self.assertNotIn("<", str(error))

    def test_a_wrong_path_is_not_taken_for_a_deleted_object(self):
        self.assertIsNone(self.maas.find(("machines", "nosuch")))
        self.assertFalse(self.failure(self.maas.find, "nosuch").gone)
        self.assertFalse(self.failure(self.connect(self.url + "/x").find, ("zones", "a")).gone)

    @ddt.data("..", ".", "", "a/b", "../machines")
    def test_a_name_cannot_leave_its_segment(self, name):
        self.assertRaises(PluginError, self.maas.delete, ("zones", name))
        self.assertEqual([], self.control.journal())

    @ddt.data("x?op=release", "a b#c", "%2e%2e", "зона", "a\r\nHost: x")
    def test_other_text_stays_text(self, name):
        self.assertRaises(RemoteError, self.maas.get, ("machines", name), {"q": name})
        [entry] = self.control.journal()
        self.assertEqual((None, {"q": name}), (entry["op"] or None, entry["params"]))

    @ddt.data("power_parameters_power_pass", "power_parameters", "license_key", "b64_user_data")
    def test_a_secret_that_maas_quotes_back_is_hidden(self, field):
        values = {"architecture": "hunter2", field: "hunter2"}
        error = self.failure(self.maas.post, "machines", values)
        self.assertIn("***", str(error))
        self.assertNotIn("hunter2", str(error))

    @ddt.data(
        {"api_key": "only:two"},
        {"api_key": "a:b:c\nd"},
        {"url": "maas:5240"},
        {"url": "http://u:pw@h/"},
    )
    def test_bad_settings_are_named_and_not_quoted(self, bad):
        error = self.assertRaises(
            NotConfigured, Maas, Settings(**{"url": self.url, "api_key": API_KEY} | bad)
        )
        self.assertNotIn(*bad.values(), str(error))
