"""What commands print."""

import contextlib
import io
import os

import mock
import testtools

from heat_plugins.cli import output, plugin_dir
from heat_plugins.core.errors import PluginError
from heat_plugins.tests.harness.command import run_main


def printed(headings, rows, encoding="utf-8"):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as stream:
        output.print_table(headings, rows)
    return stream.buffer.getvalue().decode(encoding).splitlines()


class OutputTest(testtools.TestCase):
    def test_columns_line_up_whatever_the_cells_hold(self):
        rows = [["節点", None, ["a"]], ["e\u0301", 12345, "two\nlines"], ["", "", ""]]
        self.assertEqual(
            ["NAME  N      N", '節点         ["a"]', "e\u0301     12345  two lines", ""],
            printed(["NAME", "N", "N"], rows),
        )

    def test_a_table_without_rows_has_its_headings(self):
        self.assertEqual(["NAME  ZONE"], printed(["NAME", "ZONE"], []))

    def test_a_name_that_the_locale_cannot_spell_is_escaped_and_still_lines_up(self):
        self.assertEqual(["A     B", "\\xfc  b"], printed(["A", "B"], [["ü", "b"]], "ascii"))

    def test_a_commands_error_keeps_its_lines_and_cannot_move_the_cursor(self):
        said = io.StringIO()
        with mock.patch.object(plugin_dir, "run", side_effect=PluginError("a\x1b[2J\n  b\rc")):
            self.assertEqual(1, run_main(["plugin-dir"], said, said))
        self.assertEqual("heat-plugins: a [2J\n  b c\n", said.getvalue())

    def test_what_a_closed_pipe_cannot_take_is_dropped(self):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "w") as pipe, contextlib.redirect_stdout(pipe):
            output.print_table(["NAME"], [["node-01"]])
            output.print_json({})
            self.assertTrue(os.path.samestat(os.fstat(writer), os.stat(os.devnull)))
