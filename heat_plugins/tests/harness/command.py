"""Running heat-plugins in the test's own process."""

import contextlib

from heat_plugins.cli.main import main


def run_main(words, out, err):
    """Returns the exit status."""
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            return main([str(word) for word in words])
        except SystemExit as stop:
            return stop.code
