"""Templates and environment files as people save them."""

import base64
import functools
import json
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import ddt
import fixtures
import six
import testtools

from heat_plugins.client import inputs
from heat_plugins.core.errors import PluginError
from heat_plugins.tests.harness.web import serve

HEAD = "heat_template_version: 2021-04-16\n"
TEXT = HEAD + "description: |\n  für\n  Zürich\n"
PARSED = {"heat_template_version": "2021-04-16", "description": "für\nZürich\n"}
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        if self.path == "/moved":
            self.wfile.write(b"HTTP/1.0 302 Found\r\nLocation: /plain.yaml\r\n\r\nElsewhere")
        elif self.path.startswith("/cut"):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 999\r\n\r\n" + HEAD.encode())
        else:
            super().do_GET()


@ddt.ddt
class InputsTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.directory = Path(self.useFixture(fixtures.TempDir()).path, "my #1 ü")

    def write(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(six.ensure_binary(content))
        return str(path)

    def gather(self, template, *environments, **parameters):
        paths = [self.write(f"env/{n}.yaml", each) for n, each in enumerate(environments)]
        return inputs.gather(self.write("top.yaml", template), paths, parameters)

    def serve(self):
        return serve(self, functools.partial(QuietFiles, directory=self.directory))

    def refusal(self, *documents):
        return str(self.assertRaises(PluginError, self.gather, *documents))

    @ddt.data(
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        TEXT.replace("\n", "\r\n").encode(),
        f"---\n{TEXT}---\n".encode(),
        json.dumps(PARSED, indent="\t").encode("utf-8-sig"),
    )
    def test_each_way_of_saving_reads_the_same(self, content):
        self.assertEqual(PARSED, self.gather(content)["template"])

    @ddt.data(
        (TEXT.encode("cp1252"), "line 3: not UTF-8"),
        (HEAD + "resources:\n  a: {}\n  a: {}\n", "line 4: the key 'a' is given twice"),
        ('{"a": 1, "a": 2}', "the key 'a' is given twice"),
        (HEAD + "a:\N{NO-BREAK SPACE}b\nc: d\n", "line 2 has a no-break space"),
        (HEAD + "a:\n\tb: c\n", "line 3: found character '\\t'"),
        (HEAD + "a: \x00\n", "line 2: special characters"),
        (f"{HEAD}---\n{HEAD}", "more than one YAML document"),
        (HEAD + "a: !!binary AAAA\n", "cannot be sent as JSON"),
        (HEAD + "a: {get_file: missing.sh}\n", "missing.sh: No such file or directory (named in"),
        (HEAD + "a: &a [*a]\n", "expands to more than"),
        (HEAD + f"a: &a {'x' * 20_000}\nb: [{'*a,' * 2000}]", "line 3: with its aliases"),
        (HEAD + "a: " + "[" * 2000 + "]" * 2000, "100 levels of nesting"),
        ('{"a":' * 400 + "1" + "}" * 400, "100 levels of nesting"),
        (HEAD + BOMB, "expands to more than"),
        ("- a\n", "must be a mapping"),
        ("", "has no heat_template_version"),
    )
    @ddt.unpack
    def test_a_bad_template_is_refused_with_the_cause(self, content, cause):
        self.assertIn(cause, self.refusal(content))

    def test_yaml_that_would_take_long_to_read_is_refused_unread(self):
        self.assertIn("over 2 MiB of YAML", self.refusal(HEAD + "a:\n" + "- b\n" * 750_000))

    def test_merge_keys_are_measured_before_they_are_followed(self):
        lines = [f"k{n}: &k{n} {{<<: [*k{n - 1}, *k{n - 1}]}}\n" for n in range(1, 60)]
        self.assertIn("with its aliases", self.refusal(f"{HEAD}k0: &k0 {{a: b}}\n{''.join(lines)}"))

    @ddt.data(
        ("parameter: {password: hunter1}", "'parameter' is not one of parameters"),
        ("parameters: hunter1", "parameters must be a mapping"),
        ("parameters: {password: 'hunter1}", "0.yaml, line 1"),
    )
    @ddt.unpack
    def test_a_bad_environment_is_refused_without_being_quoted(self, content, cause):
        message = self.refusal(HEAD, content)
        self.assertIn(cause, message)
        self.assertNotIn("hunter1", message)

    def test_later_environments_and_then_parameters_win_entry_by_entry(self):
        first = "parameters: {map: {a: 1}, kept: 1, given: 1}\nparameter_defaults:\n"
        body = self.gather(HEAD, first, "", "parameters: {map: {b: 2}, kept: null}", given="2")
        self.assertEqual({"parameters": {"kept": 1, "map": {"b": 2}}}, body["environment"])
        self.assertEqual({"given": "2"}, body["parameters"])

    def test_files_are_found_from_the_file_that_names_them_and_sent_unchanged(self):
        self.write(
            "parts/node.yaml", HEAD + "a: &a {get_file: 'a #b.sh'}\nb: *a\nc: {type: node.yaml}"
        )
        self.write("parts/a #b.sh", "\ufeffecho\r\n")
        self.write("logo", b"\xff\x00")
        registry = (
            "resource_registry: {resources: {n: {A::B: ../parts/node.yaml, hooks: pre-create}}}"
        )
        body = self.gather(HEAD + "a: [{get_file: logo}]", registry)
        self.assertEqual(["logo", "parts/a #b.sh", "parts/node.yaml"], list(body["files"]))
        self.assertEqual("\ufeffecho\r\n", body["files"]["parts/a #b.sh"])
        self.assertEqual(b"\xff\x00", base64.b64decode(body["files"]["logo"]))
        node = json.loads(body["files"]["parts/node.yaml"])
        self.assertEqual([{"get_file": "parts/a #b.sh"}] * 2, [node["a"], node["b"]])
        self.assertEqual(
            {"A::B": "parts/node.yaml", "hooks": "pre-create"},
            body["environment"]["resource_registry"]["resources"]["n"],
        )

    def test_a_template_that_has_moved_is_followed(self):
        self.write("plain.yaml", TEXT)
        self.assertEqual(PARSED, inputs.gather(f"{self.serve()}/moved", [], {})["template"])

    def test_a_template_that_arrives_in_part_is_refused(self):
        url = f"{self.serve()}/cut"
        error = str(self.assertRaises(PluginError, inputs.gather, f"{url}?sig=hunter2", [], {}))
        self.assertIn(f"cannot read {url}: ", error)
        self.assertNotIn("hunter2", error)

    def test_a_template_at_a_url_brings_its_own_files_but_none_of_ours(self):
        local = Path(self.write("script", "echo")).as_uri()
        self.write("good.yaml", HEAD + "a: {get_file: script}")
        self.write("bad.yaml", HEAD + f"a: {{get_file: '{local}'}}")
        url = self.serve()
        self.assertEqual(
            {f"{url}/script": "echo"}, inputs.gather(f"{url}/good.yaml", [], {})["files"]
        )
        for name, cause in (("bad.yaml", "may not read the local file"), ("none", "status 404")):
            error = self.assertRaises(PluginError, inputs.gather, f"{url}/{name}", [], {})
            self.assertIn(cause, str(error))
