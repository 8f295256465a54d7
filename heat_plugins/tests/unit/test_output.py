"""What commands print."""

import contextlib
import os

import testtools

from heat_plugins.cli import output


class OutputTest(testtools.TestCase):
    def test_what_a_closed_pipe_cannot_take_is_dropped(self):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "w") as pipe, contextlib.redirect_stdout(pipe):
            output.print_table(["NAME"], [["node-01"]])
            output.print_json({})
            self.assertTrue(os.path.samestat(os.fstat(writer), os.stat(os.devnull)))
