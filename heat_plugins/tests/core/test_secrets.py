"""Which names are taken to stand for a secret, and how one is found in text."""

import itertools

import ddt
import testtools

from heat_plugins.core.secrets import (
    holds_a_secret,
    may_name_a_secret,
    names_a_secret,
    without_secrets,
)
from heat_plugins.maas.objects import settings
from heat_plugins.swift import body


@ddt.ddt
class Names(testtools.TestCase):
    @ddt.data("power_pass", "BMC Password", "iLO-PW", "bmc_pwd", "K_g", "API key", "power_token")
    def test_a_secret_is_known_in_any_spelling(self, name):
        self.assertEqual((True, True), (names_a_secret(name), may_name_a_secret(name)))

    @ddt.data("license_key", "power_parameters_key", "power_parameters_k_g", "power_token_name")
    def test_a_doubtful_name_is_hidden_and_not_refused(self, name):
        self.assertEqual((False, True), (names_a_secret(name), may_name_a_secret(name)))

    @ddt.data("X-Auth-Token", "X-Account-Meta-Temp-URL-Key-2", "k_g_hex", "\uff50\uff57\uff44")
    def test_headers_and_odd_spellings_are_hidden(self, name):
        self.assertTrue(may_name_a_secret(name))

    @ddt.data("hostname", "GPU passthrough", "weight kg", "keyring_filename", "power_user")
    def test_an_ordinary_name_is_neither(self, name):
        self.assertEqual((False, False), (names_a_secret(name), may_name_a_secret(name)))

    def test_two_of_a_regions_settings_are_secret(self):
        self.assertEqual(
            ["maas_auto_ipmi_k_g_bmc_key", "vcenter_password"],
            list(filter(may_name_a_secret, settings.NAMES)),
        )


@ddt.ddt
class Text(testtools.TestCase):
    @ddt.data(
        "token_secret: hunter2",
        "{'consumer_key': 'hunter2'}",
        "Authorization: Bearer hunter2",
        '{"Authorization": "Bearer hunter2"}',
        "password='a long hunter2'",
        "PASSWORD = hunter2",
        "curl http://swift/c/o?temp_url_sig=hunter2",
        "join --token hunter2",
        "join --token = hunter2",
        'key "a" { secret "hunter2"; };',
        "http://me:a@hunter2@proxy:3128/",
        "http://me:a/hunter2@proxy:3128/",
        "http://me@corp:a/hunter2@proxy:3128/",
        "private_key: -----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----",
        "-----BEGIN PGP PRIVATE KEY BLOCK-----\nhunter2\n-----END PGP PRIVATE KEY BLOCK-----",
        "-----begin private key-----\nhunter2\n-----end private key-----",
    )
    def test_a_secret_is_found_and_hidden_and_the_other_lines_stay(self, line):
        self.assertTrue(holds_a_secret(line))
        hidden = without_secrets(f"before\n{line}\nafter")
        self.assertNotIn("hunter2", hidden)
        self.assertNotIn("hunter2", body.quotable(line))
        self.assertRegex(hidden, r"(?s)^before\n.*\*\*\*.*\nafter$")

    @ddt.data(" ", ",", "&", "\n")
    def test_one_secret_does_not_uncover_the_next(self, between):
        forms = ("token: {}", "token={}", '"passwd": "{}"', "--token {}", "secret {};", "token:")
        for first, second in itertools.product(forms, forms[:-1]):
            text = first.format("hunter1") + between + second.format("hunter2")
            self.assertNotIn("hunter", without_secrets(text), text)

    def test_a_private_key_that_was_cut_short_is_found(self):
        self.assertEqual(
            "-----BEGIN EC PRIVATE KEY-----***",
            without_secrets("-----BEGIN EC PRIVATE KEY-----\nhunter2"),
        )
        tail = "hunter2\n-----END EC PRIVATE KEY-----\nERROR: no space left"
        self.assertTrue(holds_a_secret(tail))
        self.assertEqual("***\nERROR: no space left", without_secrets(tail))

    @ddt.data("http://mirror:8080/pool/a@b/", "http://[fd00::1]/a@b")
    def test_a_url_with_an_at_sign_in_its_path_is_shown_whole(self, url):
        self.assertEqual(url, without_secrets(url))

    @ddt.data("lock_passwd: false", "ssh_authorized_keys: [a]", "kill_signal=9", "a secret plan")
    def test_other_text_is_left_alone(self, line):
        self.assertEqual((False, line), (holds_a_secret(line), without_secrets(line)))
