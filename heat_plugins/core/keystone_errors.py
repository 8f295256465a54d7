"""What keystoneauth's errors mean."""

from keystoneauth1 import exceptions

from heat_plugins.core import http
from heat_plugins.core.errors import NotConfigured, PluginError, RemoteError, Verdict


def translate(error: Exception, service: str, *, writing: bool = False) -> PluginError:
    """Our error for one of keystoneauth's. ``writing`` is for a write that it sent itself."""
    words = http.readable(str(error))
    if isinstance(error, exceptions.CatalogException):
        return NotConfigured(f"Keystone's catalog has no {service} service: {words}")
    if isinstance(error, exceptions.HttpError):
        verdict = http.classify(error.http_status, writing=False)
        message = f"Keystone gave no token for {service}: {words}"
        return RemoteError(message, verdict, request="token")
    unreachable = isinstance(error, exceptions.ConnectionError | exceptions.DiscoveryFailure)
    if unreachable and not isinstance(error, exceptions.SSLError):
        verdict = Verdict.of_breakdown(writing=writing)
        return RemoteError(f"cannot reach OpenStack: {words}", verdict, request="token")
    return RemoteError(f"cannot reach {service}: {words}", Verdict.FINAL, request="token")
