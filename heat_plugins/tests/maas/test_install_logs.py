"""Which line of a failed install's log comes first, where an event has room for one."""

import ddt
import mock
import testtools

from heat_plugins.maas.api import logs

#: What curtin prints after the cause, whatever that was.
WRAPPING = """
finish: cmd-install/stage-curthooks/builtin/cmd-curthooks: FAIL: curtin command curthooks
Traceback (most recent call last):
  File "/curtin/curtin/util.py", line 1, in _subp
    raise ProcessExecutionError(stdout=out, stderr=err,
curtin.util.ProcessExecutionError: Unexpected error while running command.
curtin: Installation failed with exception: Unexpected error while running command.
Command: ['curtin', 'curthooks']
Exit code: 3
Reason: -
Stderr: ''
"""


@ddt.ddt
class TellingLines(testtools.TestCase):
    @ddt.data(
        "Setting up libgpg-error0\nE: Unable to locate package linux-nonesuch",
        "OSError: [Errno 28] No space left on device",
        "start: cmd-install\nthe boot disk needs a GPT partition table",
    )
    def test_the_cause_comes_before_curtins_own_words(self, start):
        maas = mock.Mock(**{"exchange.return_value.text": start + WRAPPING})
        first = logs.why_install_failed(maas, "abc123").split(" | ")[0]
        self.assertEqual(start.splitlines()[-1], first)
