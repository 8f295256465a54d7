"""What the panel's forms start from, and what they send."""

import json

import ddt
import testtools

from heat_plugins.core.errors import PluginError
from heat_plugins.dashboard import parameters
from heat_plugins.dashboard.uploads import Uploads, with_parameters

TEMPLATE = b"heat_template_version: 2021-04-16\noutputs: {a: {value: {get_file: sheets/r.csv}}}"
STORED = {"heat_template_version": "2021-04-16", "description": "stored"}


def described(schema, present=None, given=None, uploaded=None):
    validation = {"Parameters": {"p": {"Type": "String"} | schema}}
    validation["Environment"] = {"parameters": {} if uploaded is None else {"p": uploaded}}
    return parameters.describe(validation, {} if present is None else {"p": present}, given)


@ddt.ddt
class Parameters(testtools.TestCase):
    @ddt.data(
        ({"Default": "jammy"}, "noble", "noble"),
        ({"Default": "jammy"}, "", ""),
        ({"Default": "jammy"}, None, "jammy"),
        ({"Type": "Number", "Default": 4}, "0", "0"),
        ({"Type": "Boolean", "Default": True}, "False", "false"),
        ({"Type": "CommaDelimitedList", "Default": ["a", 1]}, None, "a,1"),
        ({"Type": "Json", "Default": {"a": [1]}}, None, '{"a": [1]}'),
        ({"NoEcho": "true", "Default": "secret"}, None, ""),
        ({}, None, None),
    )
    @ddt.unpack
    def test_the_stacks_value_comes_before_the_default(self, schema, present, initial):
        self.assertEqual(initial, described(schema, present)[0].initial)

    def test_an_uploaded_environment_comes_first(self):
        self.assertEqual("0", described({"Default": "a"}, "b", uploaded=0)[0].initial)

    def test_a_value_that_is_left_alone_is_not_sent(self):
        found = described({}, "one\r\ntwo")
        self.assertEqual({}, parameters.to_send(found, {"p": "one\ntwo"}))
        self.assertEqual({"p": "one"}, parameters.to_send(found, {"p": "one"}))

    def test_a_new_default_does_not_replace_the_value_that_the_form_shows(self):
        relied_on_the_default = described({"Default": "noble"}, "jammy", given=[])
        self.assertEqual({"p": "jammy"}, parameters.to_send(relied_on_the_default, {"p": "jammy"}))
        was_given = described({"Default": "noble"}, "jammy", given=["p"])
        self.assertEqual({}, parameters.to_send(was_given, {"p": "jammy"}))

    def test_a_hidden_value_is_kept_unless_another_is_entered(self):
        found = described({"NoEcho": "true"}, "******")
        self.assertEqual({}, parameters.to_send(found, {}))
        self.assertEqual({"p": "new"}, parameters.to_send(found, {"p": "new"}))


@ddt.ddt
class Files(testtools.TestCase):
    def test_a_sheet_alone_takes_the_place_of_the_stacks(self):
        body = Uploads(None, None, {"r.csv": b"new"}).body(STORED, {"file:///x/r.csv": "old"})
        self.assertEqual((STORED, {"file:///x/r.csv": "new"}), (body["template"], body["files"]))

    def test_the_form_wins_over_an_environment_with_merge_strategies(self):
        text = b"parameters: {a: 1, b: 2}\nparameter_merge_strategies: {default: merge}"
        body = with_parameters(Uploads(None, "e", {"e": text}).body(STORED, {}), {"a": "3"})
        [sent] = map(json.loads, body["files"].values())
        self.assertEqual(({"b": 2}, {"a": "3"}), (sent["parameters"], body["parameters"]))

    def test_a_new_template_finds_the_stacks_files(self):
        body = Uploads("t", None, {"t": TEMPLATE}).body(STORED, {"file:///x/r.csv": "old"})
        self.assertEqual({"sheets/r.csv": "old"}, body["files"])

    @ddt.data(
        (None, {"typo.csv": b""}, {"r.csv": ""}, "the template names no file typo.csv"),
        (None, {"r.csv": b""}, {"a/r.csv": "", "b/r.csv": ""}, "several files r.csv"),
        ("t", {"t": TEMPLATE}, {"a/r.csv": "", "b/r.csv": ""}, "r.csv was not uploaded"),
        ("t", {"t": TEMPLATE, "r.csv": b"", "x": b""}, {"x": ""}, "names no file x"),
    )
    @ddt.unpack
    def test_a_file_with_no_clear_place_is_refused(self, template, contents, files, message):
        error = self.assertRaises(
            PluginError, Uploads(template, None, contents).body, STORED, files
        )
        self.assertIn(message, str(error))
