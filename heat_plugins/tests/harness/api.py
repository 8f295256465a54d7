"""Heat's real REST API in front of the in-process engine, for tests of commands."""

import email.utils
import os
from pathlib import Path

import fixtures
import webob
from heat.api.middleware import fault
from heat.api.openstack import v1
from oslo_config import cfg
from oslo_log import _options as log_options

from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.identity import ADMIN

#: It hides the developer's own clouds.yaml. openstacksdk 4.4 refuses an empty file.
NO_CLOUDS = str(Path(__file__).with_name("no_clouds.yaml"))
URL = "http://heat.test"


class Api(fixtures.Fixture):
    """Serves the API to one user, and points the ``OS_*`` variables at it."""

    def __init__(self, heat, user=ADMIN):
        self._heat = heat
        self._user = user
        #: Each request so far, as "METHOD path".
        self.requests = []
        #: If set, called as ``hook(request, send)`` in place of ``send()``.
        self.hook = None

    def _setUp(self):
        cfg.CONF.register_opts(log_options.common_cli_opts)
        self._application = fault.FaultWrapper(v1.API(cfg.CONF))
        self._heat.network.mount(URL, self)
        variables = {
            "OS_AUTH_TYPE": "admin_token",
            "OS_TOKEN": self._user.token,
            "OS_ENDPOINT": f"{URL}/v1/{self._user.project_id}",
            "OS_CLIENT_CONFIG_FILE": NO_CLOUDS,
        }
        for name in {name for name in os.environ if name.startswith("OS_")} | set(variables):
            self.useFixture(fixtures.EnvironmentVariable(name, variables.get(name)))

    def send(self, request, **options):
        self.requests.append(f"{request.method} {request.path_url}")
        if self.hook is not None:
            return self.hook(request, lambda: self._serve(request))
        return self._serve(request)

    def _serve(self, request):
        body = request.body or b""
        inner = webob.Request.blank(
            request.path_url.removeprefix("/v1"),
            base_url=f"{URL}/v1",
            method=request.method,
            headers=dict(request.headers),
            body=body.encode() if isinstance(body, str) else body,
        )
        inner.context = self._heat.context(self._user)
        response = self._heat.timeline.call(lambda: inner.get_response(self._application))
        headers = {
            **response.headers,
            "Date": email.utils.formatdate(self._heat.now(), usegmt=True),
        }
        return network.reply(request, response.status_int, response.body, headers)
