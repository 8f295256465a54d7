"""What can go wrong with one request. Each also serves alone, outside a sweep:

faults.ReplyLost(self.heat, lambda request: "op=allocate" in request.url)
"""

import contextlib

import requests

from heat_plugins.tests.harness import network


class Fault:
    """Strikes once: the engine's nth request from now, or the first that a predicate accepts."""

    def __init__(self, heat, which):
        self.heat = heat
        self.met = False
        self._which = which
        self._count = 0
        heat.network.intercept(self._hook)

    def _hook(self, request, send):
        if self.met:
            return self.afterwards(request, send)
        self._count += 1
        self.met = self._which(request) if callable(self._which) else self._count == self._which
        return self.strike(request, send) if self.met else send()

    def strike(self, request, send):
        raise NotImplementedError

    def afterwards(self, request, send):
        return send()

    def finish(self):
        """Let whatever is still on its way arrive."""


class Refused(Fault):
    """refused with 503"""

    def strike(self, request, send):
        return network.reply(request, 503, "Service Unavailable")


class ReplyLost(Fault):
    """carried out, and the reply lost"""

    def strike(self, request, send):
        send().close()
        raise network.dropped()


class Late(Fault):
    """dropped, and carried out 3 s later"""

    seconds = 3
    _send = None

    def strike(self, request, send):
        self._send = send
        self.heat.later(self.seconds, self._arrive)
        raise network.dropped()

    def _arrive(self):
        send, self._send = self._send, None
        if send is not None:
            # Its sender has given up, so nobody hears if the host refuses the connection.
            with contextlib.suppress(requests.ConnectionError):
                send().close()

    def finish(self):
        if self._send is not None:
            self.heat.run_until(lambda: self._send is None)


class LateAfterLook(Late):
    """dropped, and carried out just after the client's next read"""

    seconds = 120

    def afterwards(self, request, send):
        response = send()
        if request.method in ("GET", "HEAD"):
            self._arrive()
        return response


class DeathBefore(Fault):
    """the engine dies just before it"""

    def strike(self, request, send):
        self.heat.kill()


class DeathAfter(Fault):
    """carried out, and the engine dies just after"""

    def strike(self, request, send):
        send().close()
        self.heat.kill()


DEATHS = {"death-before": DeathBefore, "death-after": DeathAfter}
ALL = {
    "refused": Refused,
    "reply-lost": ReplyLost,
    "late": Late,
    "late-after-look": LateAfterLook,
    **DEATHS,
}
