"""Which names are taken to stand for a secret."""

import ddt
import testtools

from heat_plugins.core.secrets import may_name_a_secret, names_a_secret
from heat_plugins.maas.objects import settings


@ddt.ddt
class Names(testtools.TestCase):
    @ddt.data("power_pass", "BMC Password", "iLO-PW", "bmc_pwd", "K_g", "API key", "power_token")
    def test_a_secret_is_known_in_any_spelling(self, name):
        self.assertEqual((True, True), (names_a_secret(name), may_name_a_secret(name)))

    @ddt.data("license_key", "power_parameters_key", "power_parameters_k_g", "power_token_name")
    def test_a_doubtful_name_is_hidden_and_not_refused(self, name):
        self.assertEqual((False, True), (names_a_secret(name), may_name_a_secret(name)))

    @ddt.data("hostname", "GPU passthrough", "weight kg", "keyring_filename", "power_user")
    def test_an_ordinary_name_is_neither(self, name):
        self.assertEqual((False, False), (names_a_secret(name), may_name_a_secret(name)))

    def test_two_of_a_regions_settings_are_secret(self):
        self.assertEqual(
            ["maas_auto_ipmi_k_g_bmc_key", "vcenter_password"],
            list(filter(may_name_a_secret, settings.NAMES)),
        )
