"""docs/tutorial.md, followed in one shell: each text block is what the sh blocks above it print."""

import contextlib
import doctest
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import fixtures
import testtools
from testtools import content, matchers

from heat_plugins.sandbox.sandbox import Sandbox
from tools import check_install

PAGE = check_install.ROOT / "docs/tutorial.md"
#: The section before this one builds the environment in which the test is already running.
START = "\n## Start the sandbox\n"
END_OF_STEP = "test_tutorial: end of step"
#: Times, ids, ages, hostnames and addresses, which the page says may differ.
VARIABLE = re.compile(r"\S+T[\d:]+Z|[\da-f-]{36}|\d+ s\b|node-\d+|192\.0\.2\.\d+")
SECONDS = 600


class TutorialTest(testtools.TestCase):
    def test_each_command_prints_what_the_page_shows(self):
        page = PAGE.read_text("utf-8")
        parts = re.split(r"(?ms)^```text\n(.*?)^```$", page[page.index(START) :])
        steps, shown = [check_install.script(part, {}) for part in parts[::2]], [*parts[1::2], ""]
        directory = Path(self.useFixture(fixtures.TempDir()).path)

        with Sandbox.temporary() as sandbox:
            (directory / ".sandbox").symlink_to(sandbox.directory)
            printed = self.follow(steps, directory)

        for step, expected, actual in zip(steps, shown, printed, strict=True):
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            matches = matchers.DocTestMatches(VARIABLE.sub("*", expected), flags)
            self.assertThat(VARIABLE.sub("*", actual), matches, step)
        [refused] = (directory / "failed").read_text().splitlines()
        self.assertThat(refused, matchers.EndsWith("series=noble --dry-run"))

    def follow(self, steps, directory):
        """What each step prints. The commands that fail are listed in the file ``failed``."""
        script = "trap 'echo \"$BASH_COMMAND\" >> failed' ERR\n"
        script += f"echo {END_OF_STEP}\n".join(steps)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path}
        environment.pop("HEAT_PLUGINS_SANDBOX", None)
        log = directory / "printed"
        with log.open("w") as output:
            shell = subprocess.Popen(
                ["bash", "-c", script],
                cwd=directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            shell.wait(SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            shell.wait()
            for each in (log, *directory.glob("*.log")):
                self.addDetail(each.name, content.text_content(each.read_text()))
        return log.read_text().split(f"{END_OF_STEP}\n")
