"""Real Swift under the in-process engine, where waiting takes no time; and senders."""

import concurrent.futures
import contextlib
import http.server
import json
import re
import subprocess
import threading
from pathlib import Path

import requests

from heat_plugins.tests.functional.base import FunctionalTest
from heat_plugins.tests.functional.user import object_store
from heat_plugins.tests.harness import identity
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.heat import Heat
from heat_plugins.tests.harness.stack import hot

ROOT = Path(__file__).parents[3]
OURS = ("OS::Swift::SignalHandle", "OS::Swift::Signal")
BUILT_IN = ("OS::Heat::SwiftSignalHandle", "OS::Heat::SwiftSignal")


def template(types=OURS, names=("",), **properties):
    resources, outputs = {}, {}
    for name in names:
        handle = {"handle": {"get_resource": f"handle{name}"}}
        resources[f"handle{name}"] = {"type": types[0]}
        resources[f"wait{name}"] = {
            "type": types[1],
            "properties": handle | {"timeout": 60} | properties,
        }
        outputs[f"data{name}"] = {"get_attr": [f"wait{name}", "data"]}
        outputs[f"url{name}"] = handle["handle"]
    return hot(resources, outputs)


def send(url, content=b""):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    return requests.put(url, data=content, timeout=120).status_code


def at_once(work, number):
    with concurrent.futures.ThreadPoolExecutor(number) as pool:
        return list(pool.map(work, range(number)))


def curl(command, content):
    text = "" if content is None else json.dumps(content)
    script = f"{command} -sS --fail --data-binary '{text}'"
    subprocess.run(["sh", "-c", script], check=True, capture_output=True)


@contextlib.contextmanager
def busy_front_end(command):
    """The command, sent through a proxy that passes on each PUT but answers every other one 503."""
    store = re.search(r"http://([^/]+)", command)[1]
    statuses = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url, headers = f"http://{store}{self.path}", dict(self.headers)
            statuses.append(requests.put(url, content, headers=headers, timeout=120).status_code)
            self.send_response(503 if len(statuses) % 2 else statuses[-1])
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield command.replace(store, f"127.0.0.1:{server.server_port}"), statuses
        finally:
            server.shutdown()


def is_fetch(request):
    return request.method == "GET" and "format=json" not in request.url and "/v1/" in request.url


class OnRealSwift(FunctionalTest):
    services = ("swift",)
    heat = None
    assertComplete = EngineTestCase.assertComplete
    assertFailed = EngineTestCase.assertFailed

    def setUp(self):
        super().setUp()
        token = self.member.session.get_token()
        self.user = identity.User("member", self.member.project_id, token=token)
        self.before = self.account()
        self.reset()
        self.addCleanup(lambda: self.heat.cleanUp())

    def reset(self):
        """A fresh engine. A sweep asks for one before each run."""
        if self.heat is not None:
            self.heat.cleanUp()
        self.heat = Heat()
        self.heat.setUp()
        self.heat.catalog["object-store"] = object_store(self.sandbox)

    def account(self):
        """Its key, and the names of its containers."""
        headers, containers = self.member.swift.get_account()
        return headers.get("x-account-meta-temp-url-key"), {each["name"] for each in containers}

    def assertGone(self, container):
        url = f"{self.member.swift.url}/{container}"
        reply = requests.head(url, headers={"X-Auth-Token": self.user.token}, timeout=60)
        self.assertEqual(404, reply.status_code)
        self.assertNoTrace(container)

    def assertNoTrace(self, container):
        # Swift refuses to delete a container with versions, but one that lands late stays behind
        # in a hidden container, and shows only when the name is used again.
        self.member.swift.put_container(container)
        try:
            listing = self.member.swift.get_container(container, query_string="versions")[1]
            self.assertEqual([], listing)
        finally:
            self.member.swift.delete_container(container)

    def start(self, wanted=None, **properties):
        """A stack that is waiting, and its first handle's URL."""
        stack = self.heat.create(wanted or template(**properties), user=self.user, wait=False)
        self.heat.run_until(lambda: "_IN_PROGRESS" in stack["wait"].status, 60)
        self.heat.advance(3)
        return stack, stack["handle"].data["endpoint"]

    def finish(self, stack):
        container = stack["handle"].data["endpoint"].split("/")[-2]
        self.assertComplete(stack.delete(), "DELETE")
        self.assertGone(container)

    def data(self, stack, name=""):
        return json.loads(stack.outputs[f"data{name}"])

    def fetches(self):
        return list(filter(is_fetch, self.heat.network.sent))
