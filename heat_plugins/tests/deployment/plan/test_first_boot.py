"""User data that cloud-init would do nothing with."""

import ddt
import testtools

from heat_plugins.deployment.plan.first_boot import PLAIN, why_ignored


@ddt.ddt
class WhyIgnored(testtools.TestCase):
    @ddt.data(
        ("apt-get install -y nginx\n", "does not begin with"),
        ("echo %hostname%", "does not begin with"),
        ("packages: [nginx]", "does not begin with"),
        ("cloud-config.yaml", "get_file"),
        ("https://example.com/boot", "#include"),
        ("#cloud-config packages: [nginx]\n", "all on its first line"),
        ("#!/bin/sh apt-get update\n", "all on its first line"),
        ("#!/usr/bin/env bash -e echo hello", "all on its first line"),
        ("\n#!/bin/sh\necho hello\n", "white space before its #!"),
        ("#cloud-config\nruncmd:\n\t- a\n", "not valid YAML at line 3"),
        ("#cloud-config\nfqdn: %hostname%\npassword: s3cret: x\n", "not valid YAML at line 3"),
    )
    @ddt.unpack
    def test_the_cause_is_named_and_nothing_is_quoted(self, text, phrase):
        cause = why_ignored(PLAIN, text)
        self.assertIn(phrase, cause)
        self.assertNotIn("s3cret", cause)

    @ddt.data(
        "",
        "v1.2",
        "%script%",
        "#!/bin/sh -e",
        "#!/bin/sh\r\necho hello\r\n",
        "#cloud-config",
        '#cloud-config\n{"final_message": "\\ud83d\\ude00"}\n',
        "\n#cloud-config\nfqdn: %hostname%\nruncmd: [[curl, %signal_url%]]\n",
        "#cloud-config\n%packages%\nruncmd: [a]\n",
        "## template: jinja\n#cloud-config\n{% if a %}\nb: {{ c }}\n{% endif %}\n",
        "#include https://example.com/boot",
    )
    def test_what_works_or_is_a_label_passes(self, text):
        self.assertIsNone(why_ignored(PLAIN, text))

    def test_a_typed_part_is_read_as_yaml_too(self):
        self.assertIn("not valid YAML", why_ignored("text/cloud-config", "a: [\n"))

    def test_deep_nesting_is_not_followed(self):
        self.assertIsNone(why_ignored(PLAIN, "#cloud-config\na: " + "[" * 200))
