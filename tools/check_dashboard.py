"""python -m tools.check_dashboard: follow docs/dashboard.md in a separately installed Horizon.

``make check-install`` runs it too. The sandbox supplies Keystone, Heat and MAAS.
"""

import contextlib
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import requests
from keystoneauth1.adapter import Adapter

from heat_plugins.client import inputs
from heat_plugins.client.api import Heat
from heat_plugins.client.operations import Operator
from heat_plugins.client.progress import Progress
from heat_plugins.sandbox.demo.dashboard import TEMPLATE
from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.process import Process
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.service import Service
from tools import check_install

PAGE = check_install.ROOT / "docs/dashboard.md"
SETTINGS = """\
ALLOWED_HOSTS = ["*"]
CACHES = {{"default": {{"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}}}
COMPRESS_OFFLINE = True
DEBUG = False
OPENSTACK_KEYSTONE_URL = {keystone!r}
SECRET_KEY = {key!r}
AVAILABLE_THEMES = [("default", "Default", "themes/default")]
"""


@contextlib.contextmanager
def _horizon(sandbox: Sandbox, python: Path) -> Iterator[str]:
    port, log = sandbox.state.port("other horizon"), sandbox.directory / "horizon.log"
    command = [str(python), "-m", "django", "runserver", "--noreload", "--insecure"]
    command += ["--settings=openstack_dashboard.settings", f"{HOST}:{port}"]
    process = Process(sandbox.directory / "horizon.pid", python.parent)
    process.start(command, check_install.isolated(sandbox.service("heat").environment()), log)
    deadline = time.monotonic() + 300
    try:
        while not Service.answers(port, "/auth/login/"):
            if process.pid is None or time.monotonic() > deadline:
                raise SystemExit(f"{log.read_text()[-4000:]}\nHorizon did not start")
            time.sleep(0.5)
        yield f"http://{HOST}:{port}"
    finally:
        process.stop(grace=0)


def _require_the_fleet(sandbox: Sandbox, url: str, stack_id: str) -> None:
    admin, login = sandbox.identity.admin, f"{url}/auth/login/"
    with requests.Session() as browser:
        browser.trust_env = False
        browser.get(login).raise_for_status()
        form = {"username": admin.username, "password": admin.password, "region": "default"}
        form |= {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        page = browser.post(login, form | {"next": f"/project/fleets/{stack_id}/"})
        ours = re.findall(r'"(/static/heat_plugins/[^"]+)"', page.text)
        if not ("2 healthy and up to date" in page.text and 'id="change"' in page.text and ours):
            raise SystemExit(f"the panel does not show the fleet: {page.status_code} {page.url}")
        for path in ours:
            browser.get(url + path).raise_for_status()


def check(directory: Path, sources: Mapping[str, str]) -> None:
    """heat-dashboard is installed and not enabled, which the panel must do without."""
    python = directory / "horizon/bin/python"
    check_install.run(sys.executable, "-m", "venv", "horizon", cwd=directory)
    check_install.install(python, "horizon")
    [local] = directory.glob("horizon/lib/*/site-packages/openstack_dashboard/local")
    steps = check_install.script(PAGE.read_text("utf-8"), {})
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas"])
        heat = Heat(Adapter(sandbox.identity.admin.session(), service_type="orchestration"))
        body = inputs.gather(str(TEMPLATE), [], {"count": "2", "series": "noble"})
        created = Operator(heat, Progress(heat), "web", 1, False).present(body, {})
        settings = SETTINGS.format(keystone=sandbox.identity.url, key=sandbox.state.secret("other"))
        (local / "local_settings.py").write_text(settings)
        for form, url in sources.items():
            print(f"Following {PAGE.name} from the {form}", flush=True)
            # After a name, the pip that comes with Python 3.11 refuses a git URL with no host.
            wanted = f"heat-plugins[dashboard] @ {url.replace('+file://', '+file://localhost')}"
            script = f"PATH={shlex.quote(str(python.parent))}:$PATH\n" + steps.replace(
                "'.[dashboard]'", shlex.quote(wanted)
            )
            done = subprocess.run(
                ["bash", "-euc", script],
                cwd=python.parent,
                env=check_install.isolated(),
                capture_output=True,
                text=True,
            )
            if done.returncode:
                raise SystemExit(f"{done.stderr[-4000:]}\na command of {PAGE.name} failed")
            with _horizon(sandbox, python) as address:
                _require_the_fleet(sandbox, address, str(created.id))
            check_install.uninstall(python)
            for copied in local.glob("enabled/_1*.py"):
                copied.unlink()
    print(f"The panel works from each of these: {', '.join(sources)}.")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="check-dashboard-") as name:
        directory = Path(name)
        check_install.commit_working_tree(clone := directory / "clone")
        check_install.run(sys.executable, "-m", "venv", "venv", cwd=directory)
        sources = check_install.distribute(directory / "venv/bin/python", clone, directory / "dist")
        check(directory, {form: sources[form] for form in ("wheel", "git URL")})


if __name__ == "__main__":
    main()
