"""How the sandbox starts and ends processes, shown with services that start at once."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import fixtures
import testtools

from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.process import Process
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.service import Service
from heat_plugins.sandbox.startup import Startup
from heat_plugins.tests.functional.stack import wait_for


def runs(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class ProcessTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.home = Path(self.useFixture(fixtures.TempDir()).path).resolve()
        self.process = Process(self.home / "it.pid", self.home)
        self.addCleanup(self.process.stop, 0)

    def start(self, script, workers):
        self.process.start(["sh", "-c", script], os.environ, self.home / "log")
        wait_for(lambda: len(self.process.workers()) == workers, "the workers")
        return [self.process.pid, *self.process.workers()]

    def test_ends_workers_that_ignore_sigterm_or_left_the_session(self):
        pids = self.start("trap '' TERM; sleep 600 & setsid sleep 600 & wait", workers=2)
        self.process.stop(grace=0.1)
        self.assertEqual([], list(filter(runs, pids)))
        self.assertFalse(self.process.pid_file.exists())

    def test_ends_workers_that_outlived_their_leader(self):
        leader, worker = self.start("sleep 600 & wait", workers=1)
        os.kill(leader, signal.SIGKILL)
        wait_for(lambda: self.process.pid is None, "the leader to end")
        self.assertTrue(runs(worker))
        self.process.stop(grace=0)
        self.assertFalse(runs(worker))

    def test_spares_a_stranger_who_was_given_the_same_id(self):
        [ours] = self.start("exec sleep 600", workers=0)
        records = {path: path.read_text() for path in self.home.glob("it.*")}
        self.process.stop(grace=0)
        # Ids come round again long after, never within the same clock tick.
        subprocess.run(["sleep", "0.05"])
        stranger = subprocess.Popen(["sleep", "600"], cwd="/", start_new_session=True)
        self.addCleanup(stranger.wait)
        self.addCleanup(stranger.kill)
        for path, text in records.items():
            path.write_text(text.replace(str(ours), str(stranger.pid), 1))

        self.assertIsNone(self.process.pid)
        self.process.stop(grace=1)
        self.assertIsNone(stranger.poll())


class Web(Service):
    name = "web"
    text = "one"

    def files(self):
        return {"web.conf": self.text}

    def command(self):
        return [sys.executable, "-S", "-m", "http.server", "-b", "127.0.0.1", str(self.port)]


class Broken(Service):
    name = "broken"
    after = ("web",)

    def command(self):
        return ["sh", "-c", "seq 1000; echo no such option >&2; exit 1"]


class StartupTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.sandbox = Sandbox(self.useFixture(fixtures.TempDir()).path)
        self.sandbox.create()
        self.web = Web(self.sandbox)
        self.addCleanup(self.web.process.stop, 0)

    def up(self, *others):
        Startup(self.sandbox.state, [self.web, *others]).run()
        return self.web.process.pid

    def test_a_failure_names_the_service_shows_its_last_words_and_stops_the_rest(self):
        message = str(self.assertRaises(SandboxError, self.up, Broken(self.sandbox)))
        self.assertIn("broken did not start", message)
        self.assertTrue(message.endswith("  1000\n  no such option"))
        self.assertNotIn("  500\n", message)
        self.assertIsNone(self.web.process.pid)

    def test_a_failure_spares_what_already_ran(self):
        pid = self.up()
        self.assertRaises(SandboxError, self.up, Broken(self.sandbox))
        self.assertEqual(pid, self.web.process.pid)

    def test_restarts_only_for_new_configuration_and_keeps_an_edit_by_hand(self):
        first = self.up()
        self.assertEqual(first, self.up())
        self.web.text = "two"
        second = self.up()
        (self.web.etc / "web.conf").write_text("by hand")
        self.assertEqual(3, len({first, second, self.up()}))
        self.assertEqual("by hand", (self.web.etc / "web.conf").read_text())

    def test_a_stranger_on_the_port_is_not_taken_for_the_service(self):
        with socket.create_server(("127.0.0.1", self.web.port)):
            error = self.assertRaises(SandboxError, self.up)
        self.assertIn(f"another program has taken its port, {self.web.port}", str(error))


class TemporarySandboxTest(testtools.TestCase):
    def test_is_stopped_and_removed_when_its_owner_is_killed(self):
        script = (
            "import time; from heat_plugins.sandbox.sandbox import Sandbox\n"
            "with Sandbox.temporary() as box:\n"
            "    box.create(); box.start('maas')\n"
            "    print(box.service('maas').process.pid, box.directory, flush=True); time.sleep(600)"
        )
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as owner:
            line = owner.stdout.readline()
            owner.kill()
        pid, directory = line.decode().strip().split(" ", 1)
        wait_for(lambda: not Path(directory).exists(), "the directory to go")
        self.assertFalse(runs(pid))
