"""python -m tools.check_install: follow docs/install.md beside a separately installed Heat.

The sandbox supplies Keystone, Heat's API, the database, the message bus, Swift and MAAS. Its own
engine is replaced by the heat-engine command of a new virtual environment. The page is followed,
and the demo and the client alone are run, from each form in which the package is distributed.
"""

import configparser
import getpass
import importlib.metadata
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from heatclient import client, exc

from heat_plugins.sandbox import installers
from heat_plugins.sandbox.maas import USER_KEY
from heat_plugins.sandbox.process import Process
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.sandbox.services.maas import Maas

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/install.md"
#: The page's shell asks this process for each restart, and waits for the answer.
STAND_INS = """
systemctl() { [ "$*" = "restart $HEAT_SERVICE" ]; echo "$RESTART"; read -r _; }
sudo() { [ "${*:1:4}" = "-E -H -u $HEAT_USER" ]; "${@:5}"; }
"""
RESTART = "check_install: restarting heat-engine"
AFTERWARDS = """
"$HEAT_PYTHON" -m pip check
cd "$HEAT_ETC"
PATH=$(dirname "$HEAT_PYTHON"):$PATH
heat-plugins doctor --strict --config-file heat.conf --config-dir heat.conf.d
cat > trial.yaml <<EOF
heat_template_version: 2021-04-16
resources:
  node: {type: "OS::MAAS::Deployment"}
  handle: {type: "OS::Swift::SignalHandle"}
EOF
heat-plugins stack present trial -t trial.yaml
heat-plugins stack absent trial
"""
#: Runs a script with an environment's programs and an openrc file.
USER = 'set -o pipefail; PATH=$0:$PATH; . "$1"; eval "$2"'
CLIENT_ALONE = """
python -m pip check
python -I -c 'import importlib.util, sys; sys.exit(bool(importlib.util.find_spec("heat")))'
cat > trial.yaml <<EOF
heat_template_version: 2021-04-16
resources:
  node: {type: "OS::MAAS::Deployment"}
EOF
heat-plugins stack present trial -t trial.yaml --quiet
heat-plugins members list trial | grep 'in service'
heat-plugins members list trial -f ansible | grep ansible_host
heat-plugins supervise --once
(heat-plugins doctor 2>&1 || true) | grep -F 'heat-plugins[engine]'
heat-plugins stack absent trial --yes --quiet
"""
WITH_OPENSTACK = """
openstack stack plan trial -t trial.yaml | grep ADD
openstack stack present trial -t trial.yaml --quiet
openstack stack member list trial | grep 'in service'
openstack stack absent trial --yes --quiet
"""
LONGEST_HELP = 0.5


def script(page: str, host: dict[str, object]) -> str:
    """The page's sh blocks, with this host's values in place of those in the first."""
    first, *rest = re.findall(r"^```sh\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)
    if unknown := host.keys() - set(re.findall(r"^(\w+)=", first, re.MULTILINE)):
        raise SystemExit(f"the page's first block does not set {', '.join(sorted(unknown))}")
    values = [f"{name}={shlex.quote(str(value))}\n" for name, value in host.items()]
    return "".join([first, *values, *rest])


def isolated(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Without the variables through which another Python would find this working tree."""
    return {k: v for k, v in environment.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}


def run(*command: str | Path, cwd: Path) -> None:
    if subprocess.call(command, cwd=cwd, env=isolated()):
        raise SystemExit(f"{shlex.join(map(str, command))} failed")


def install(python: Path, *wanted: str) -> None:
    commands = installers.commands(python)
    if all(subprocess.call([*each, *wanted], env=isolated()) for each in commands):
        raise SystemExit(f"could not install {', '.join(wanted)}")


def uninstall(python: Path) -> None:
    run(python, "-m", "pip", "uninstall", "-qq", "--yes", "heat-plugins", cwd=python.parent)


def commit_working_tree(clone: Path) -> None:
    """Into a new repository, so that uncommitted edits and an unpacked sdist can be checked."""
    clone.mkdir()
    run("git", "init", "--quiet", cwd=clone)
    run("git", f"--git-dir={clone}/.git", f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    author = ("-c", "user.name=check-install", "-c", "user.email=check-install@example.com")
    run("git", *author, "commit", "--quiet", "--no-gpg-sign", "--message=Check", cwd=clone)
    run("git", "reset", "--quiet", "--hard", cwd=clone)


def distribute(python: Path, clone: Path, dist: Path) -> dict[str, str]:
    """The URL of each form of the package. The wheel is built from the sdist."""
    install(python, "build")
    run(python, "-m", "build", "--quiet", "--outdir", dist, clone, cwd=clone.parent)
    [sdist], [wheel] = dist.glob("*.tar.gz"), dist.glob("*.whl")
    return {"sdist": sdist.as_uri(), "wheel": wheel.as_uri(), "git URL": f"git+{clone.as_uri()}"}


class Host:
    """A Heat that was installed and configured before anyone had heard of heat-plugins."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.directory = sandbox.directory / "host"
        self.etc = self.directory / "etc"
        self.python = self.directory / "venv/bin/python"
        self.log = self.directory / "heat-engine.log"
        self.engine = Process(self.directory / "heat-engine.pid", self.directory)
        self.environment = isolated(sandbox.get(Heat).environment())

    def install_heat(self) -> None:
        subprocess.run([sys.executable, "-m", "venv", self.directory / "venv"], check=True)
        # It must be the version of the API and the database that it joins.
        heat = f"openstack-heat=={importlib.metadata.version('openstack-heat')}"
        install(self.python, heat, "PyMySQL")

    def configure_heat(self) -> None:
        conf = configparser.RawConfigParser(default_section="none")
        conf.read(self.sandbox.get(Heat).etc / "heat.conf")
        conf.remove_section("maas")
        conf.remove_option("DEFAULT", "plugin_dirs")
        self.etc.mkdir()
        with (self.etc / "heat.conf").open("w") as file:
            conf.write(file)

    def packages(self) -> dict[str, str]:
        command = [str(self.python), "-I", "-m", "pip", "list", "--format=json"]
        listed = json.loads(subprocess.check_output(command, env=self.environment))
        return {package["name"]: package["version"] for package in listed}

    def restart(self) -> list[str]:
        """Returns the types that the new engine lists."""
        self.engine.stop(grace=0)
        command = [str(self.python.with_name("heat-engine")), f"--config-file={self.etc}/heat.conf"]
        if (self.etc / "heat.conf.d").exists():
            command.append(f"--config-dir={self.etc}/heat.conf.d")
        self.engine.start(command, self.environment, self.log)
        session = self.sandbox.identity.admin.session()
        heat = client.Client("1", session=session, service_type="orchestration")
        deadline = time.monotonic() + 600
        while self.engine.pid and time.monotonic() < deadline:
            try:
                return [each.resource_type for each in heat.resource_types.list()]
            except exc.HTTPException:
                time.sleep(1)
        raise SystemExit(f"{self.log.read_text()[-4000:]}\nheat-engine did not start")

    def remove_plugins(self) -> None:
        uninstall(self.python)
        shutil.rmtree(self.etc / "heat.conf.d", ignore_errors=True)

    def follow(self, page: str, source: str, directory: Path) -> None:
        maas = self.sandbox.get(Maas)
        (deploy_key := self.directory / "deploy.key").write_text(USER_KEY)
        values: dict[str, object] = {
            "SOURCE": source,
            "HEAT_PYTHON": self.python,
            "HEAT_ETC": self.etc,
            "HEAT_USER": getpass.getuser(),
            "MAAS_URL": maas.url,
            "MAAS_KEY_FILE": self.sandbox.get(Heat).etc / "maas.key",
            "DEPLOY_KEY_FILE": deploy_key,
            "OPENRC": self.sandbox.directory / "openrc",
        }
        with subprocess.Popen(
            ["bash", "-euc", STAND_INS + script(page, values) + AFTERWARDS],
            cwd=directory,
            env=self.environment | {"RESTART": RESTART},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as shell:
            assert shell.stdin and shell.stdout
            for line in shell.stdout:
                if not line.startswith("Requirement already satisfied"):
                    print(line, end="", flush=True)
                if line.strip() == RESTART:
                    self.restart()
                    print(file=shell.stdin, flush=True)
        if shell.returncode:
            raise SystemExit(f"{self.log.read_text()[-4000:]}\na command of {PAGE.name} failed")


def check_page(clone: Path, sources: Mapping[str, str]) -> None:
    page = PAGE.read_text("utf-8")
    # The later sections need a clone.
    first_install = page[: page.index("\n## Upgrade\n")]
    with Sandbox.temporary() as sandbox:
        print("Starting the sandbox, and installing Heat apart from it", flush=True)
        sandbox.up(["maas", "swift", "production"])
        sandbox.stop(Heat.name)
        host = Host(sandbox)
        host.install_heat()
        host.configure_heat()
        before = host.packages()
        try:
            if "OS::MAAS::Deployment" in host.restart():
                raise SystemExit("the engine has the plugins before they are installed")
            for form, url in sources.items():
                print(f"Following {PAGE.name} from the {form}", flush=True)
                host.follow(first_install, url, host.directory)
                host.remove_plugins()
            print(f"Following {PAGE.name} from a clone", flush=True)
            host.follow(page, ".", clone)
        finally:
            host.engine.stop(grace=0)
        after = host.packages()
    if changed := sorted(name for name in before if after.get(name) != before[name]):
        raise SystemExit(f"installing changed {', '.join(changed)}")
    added = ", ".join(sorted(after.keys() - before.keys()))
    print(f"{PAGE.name} works. It added {added}, and changed none of {len(before)} packages.")


def check_client(directory: Path, sources: Mapping[str, str]) -> None:
    """In an environment that has never had Heat."""
    python = directory / "client/bin/python"
    run(sys.executable, "-m", "venv", "client", cwd=directory)
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas"])
        for form, url in sources.items():
            print(f"Using the client alone from the {form}", flush=True)
            install(python, f"heat-plugins @ {url}")
            as_user = ("bash", "-euc", USER, python.parent, sandbox.directory / "openrc")
            run(*as_user, CLIENT_ALONE, cwd=directory)
            slowest = max(_seconds_for_help(python, it) for it in ("stack", "members", "supervise"))
            print(f"--help takes {slowest:.2f} s", flush=True)
            if slowest >= LONGEST_HELP:
                raise SystemExit(f"--help must take less than {LONGEST_HELP} s")
            uninstall(python)
        install(python, f"heat-plugins @ {url}", "python-openstackclient")
        run(*as_user, WITH_OPENSTACK, cwd=directory)
    print(f"The client works without Heat from each of these: {', '.join(sources)}.")


def _seconds_for_help(python: Path, command: str) -> float:
    """Of processor time, which other work on the host does not add to."""
    before = os.times()
    words = [str(python.with_name("heat-plugins")), command, "--help"]
    subprocess.run(words, env=isolated(), stdout=subprocess.DEVNULL, check=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def check_demo(python: Path, sources: Mapping[str, str]) -> None:
    for form, url in sources.items():
        print(f"Running the demo from the {form}", flush=True)
        install(python, f"heat-plugins[sandbox] @ {url}")
        run(python.with_name("heat-plugins"), "demo", cwd=python.parent)
        uninstall(python)
    print(f"The demo works from each of these: {', '.join(sources)}.")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="check-install-") as name:
        directory = Path(name)
        clone, python = directory / "clone", directory / "venv/bin/python"
        commit_working_tree(clone)
        run(sys.executable, "-m", "venv", "venv", cwd=directory)
        sources = distribute(python, clone, directory / "dist")
        check_client(directory, sources)
        check_page(clone, sources)
        check_demo(python, sources)


if __name__ == "__main__":
    main()
